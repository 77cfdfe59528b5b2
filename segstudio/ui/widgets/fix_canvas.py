"""A canvas on which the pointer fixes regions."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHideEvent, QMouseEvent, QPainter, QPen, QPolygonF, QWheelEvent

from segstudio.core.imaging.tiles import Rect
from segstudio.core.rendering.outlines import BACKDROP, FIXED, outline_view
from segstudio.core.rendering.pictures import Scene, Style
from segstudio.core.session.editing.editor import Editor, Tool
from segstudio.core.session.editing.gestures import label_at
from segstudio.ui.services.viewing import Viewport, ViewStyle
from segstudio.ui.widgets.canvas import Canvas
from segstudio.ui.widgets.fix_tools import FixTools

_SLACK = 7
"""How far a hand strays, in pixels of the screen."""
_INKS = {
    Tool.DRAW: QColor(*FIXED),
    Tool.CUT: QColor(255, 90, 90),
    Tool.BACKGROUND: QColor(*BACKDROP).lighter(),
}
_SHADE = QColor(15, 16, 20, 170)
_CLICKED = Tool.GROW, Tool.SHRINK


@dataclass(frozen=True, eq=False)
class _EditedScene(Scene):
    """It shows the editor's regions as they are now. Its `focus` is only what the view fits."""

    editor: Editor = field(kw_only=True)

    def label_at(self, x: int, y: int) -> int:
        return max(label_at(self.editor.sheet, np.array([x, y])), 0)

    def box_of(self, label: int) -> Rect:
        return self.editor.sheet.box([label]) if label else Rect(0, 0, 0, 0)

    def render(
        self,
        size: tuple[int, int],
        origin: tuple[float, float] = (0, 0),
        zoom: float = 1,
        style: Style = "mean",
        highlight: int = 0,
        outlines: bool = True,
    ) -> np.ndarray:
        view = Scene(self.pyramid, self.valid, Rect.whole(self.shape)).render(size, origin, zoom, "original")
        if style != "original":
            sheet = self.editor.sheet
            outline_view(view, origin, zoom, sheet.labels, sheet.touched, self.editor.focus, highlight)
        return view


class FixCanvas(Canvas):
    """The left button makes gestures, and any other pans. Undoing is the owner's."""

    began = Signal()
    """The button went down. Keep the editor until `ended`."""
    continued = Signal()
    ended = Signal()
    gestured = Signal()
    """The regions changed, also by undo and redo."""

    def __init__(self, name: str, viewport: Viewport, style: ViewStyle, tools: FixTools) -> None:
        super().__init__(name, viewport, style)
        self.editor: Editor | None = None
        self._tools = tools
        self._stroke: list[QPointF] = []
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setCursor(Qt.CursorShape.CrossCursor)
        tools.commands.attach_local_keys(self)
        tools.commands.bind(self, rest_background=self._clear_rest)

    @property
    def is_busy(self) -> bool:
        return bool(self._stroke)

    def edit(
        self, editor: Editor | None, scene: Scene | None, caption: str = "", placeholder: str = ""
    ) -> None:
        """`scene` is the picture under the editor's regions. Its focus is what the view fits."""
        if self.editor:
            self.editor.changed.disconnect(self._show_change)
        self.editor, self._stroke = editor, []
        if editor and scene:
            editor.changed.connect(self._show_change)
            scene = _EditedScene(scene.pyramid, scene.valid, scene.focus, editor=editor)
        self.show_scene(scene, caption, placeholder)

    def cancel_stroke(self) -> None:
        if self._stroke:
            self._stroke = []
            self.update()
            self.ended.emit()

    def draw_contents(self, painter: QPainter, scene: Scene, part: QRectF) -> None:
        super().draw_contents(painter, scene, part)
        transform = self.transform(scene)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        if self.editor and self.editor.focus != Rect.whole(scene.shape):
            edge = transform.mapRect(QRectF(*self.editor.focus)).toRect().adjusted(-1, -1, 0, 0)
            for pen in QPen(_SHADE, 0), QPen(QColor("white"), 0, Qt.PenStyle.DashLine):
                painter.setPen(pen)
                painter.drawRect(edge)
        if len(self._stroke) > 1:
            line, ink = transform.map(QPolygonF(self._stroke)), _INKS.get(self._tools.tool, QColor("white"))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            # Qt draws separate segments much faster than a long wide line.
            segments = [QLineF(*ends) for ends in pairwise(line.toList())]
            for pen in QPen(QColor(_SHADE.rgb()), 3.5), QPen(ink, 2):
                painter.setPen(pen)
                painter.drawLines(segments)
            if self._tools.tool is Tool.DRAW:
                painter.setPen(QPen(ink, 1, Qt.PenStyle.DotLine))
                painter.drawLine(line.last(), line.first())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            self.cancel_stroke()
            super().mousePressEvent(event)
        elif self.editor:
            self._stroke = [self._point(event)]
            if self._tools.tool is Tool.DRAW:
                self.highlight_at(-1, -1)
            self.began.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)  # Two quick clicks are two gestures.

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._stroke:
            super().mouseMoveEvent(event)
        elif self._tools.tool not in _CLICKED:
            self._stroke.append(self._point(event))
            self.continued.emit()
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not (self._stroke and self.editor and self.scene):
            super().mouseReleaseEvent(event)
            return
        points = [(point.x(), point.y()) for point in (*self._stroke, self._point(event))]
        slack = max(_SLACK / self.transform(self.scene).m11(), 0.5)
        self._stroke = []
        self._tools.tell_outcome(self.editor.apply(self._tools.tool, points, slack))
        self.highlight_at(-1, -1)  # So that the result shows in its own colour.
        self.update()
        self.ended.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self._stroke:
            super().wheelEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self.cancel_stroke()

    def _point(self, event: QMouseEvent) -> QPointF:
        return self.to_picture(event.position() + QPointF(0.5, 0.5))

    def _clear_rest(self) -> None:
        """Of a whole image, only what the user can see."""
        if (editor := self.editor) and self.scene and self.isVisible() and not self._stroke:
            seen = self.transform(self.scene).inverted()[0].mapRect(QRectF(self.rect())).toAlignedRect()
            in_view = Rect(seen.x(), seen.y(), seen.width(), seen.height()).grown(0, self.scene.shape)
            editor.rest_is_background(in_view if editor.focus == Rect.whole(self.scene.shape) else None)

    def _show_change(self, rect: Rect) -> None:
        self._drawn.forget(QRectF(*rect))
        self.update()
        self.gestured.emit()
