"""A canvas for a layer, with a second one under a wipe, the tile being looked at, and box drawing."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen

from segstudio.core.imaging.tiles import Rect
from segstudio.core.rendering.pictures import Scene
from segstudio.ui.services.viewing import Viewport, ViewStyle
from segstudio.ui.tune.colour_bar import BAR_HEIGHT, draw_colour_bar
from segstudio.ui.tune.layers import PaneLayer
from segstudio.ui.tune.placing import SHADE, PlacedCanvas
from segstudio.ui.widgets.canvas import draw_caption
from segstudio.ui.widgets.drawn_view import DrawnView

_GRIP = 10


class Pane(PlacedCanvas):
    box_drawn = Signal(object)
    """A Rect, in the picture's pixels."""

    def __init__(self, name: str, viewport: Viewport, style: ViewStyle, key: bool = True) -> None:
        """With `key`, it has a scale bar, and a heat map its colour bar."""
        super().__init__(name, viewport, style)
        self._has_key = key
        self.layer: PaneLayer | None = None
        self.under: PaneLayer | None = None
        self.wipe = 0.5
        self._tile: QRectF | None = None
        self._drawing = self._wiping = False
        self._box: tuple[QPointF, QPointF] | None = None
        self._under_highlight, self._under_drawn = 0, DrawnView()

    def show_layer(
        self, layer: PaneLayer | None, under: PaneLayer | None = None, placeholder: str = ""
    ) -> None:
        """`under` shows to the right of the wipe."""
        if layer and under and layer.place.extent != under.place.extent:
            under = None  # One of them is still to follow the view.
        if (layer, under, placeholder) != (self.layer, self.under, self.placeholder):
            self.layer, self.under, self._under_highlight = layer, under, 0
            self.place = layer.place if layer else None
            self.show_scene(layer.scene if layer else None, layer.caption if layer else "", placeholder)

    def show_marks(self, tile: QRectF | None, drawing: bool) -> None:
        if (tile, drawing) != (self._tile, self._drawing):
            self._tile, self._drawing, self._box = tile, drawing, None
            self.setCursor(Qt.CursorShape.CrossCursor if drawing else Qt.CursorShape.ArrowCursor)
            self.update()

    def layer_at(self, x: int) -> PaneLayer | None:
        """The layer that shows in a column of the picture."""
        return self.under if self.under and x >= self.to_picture(QPointF(self._divide, 0)).x() else self.layer

    def light_up(self, label: int) -> None:
        if label != self._highlight:
            self._highlight = label
            self.update()

    def highlight_at(self, x: int, y: int) -> None:
        super().highlight_at(x, y)
        label = self.under.scene.label_at(x, y) if self.under else 0
        if label != self._under_highlight:
            self._under_highlight = label
            self.update()

    def move_wipe(self, wipe: float) -> None:
        self.wipe = min(max(wipe, 0.02), 0.98)
        self.update()

    def accept_box(self) -> None:
        """Take the box as drawn or, from the keyboard, the one in the middle of the view."""
        if self._drawing and self.scene:
            box = self.transform(self.scene).inverted()[0].mapRect(self._box_on_screen()).toAlignedRect()
            self.box_drawn.emit(Rect(box.x(), box.y(), box.width(), box.height()))

    def draw_contents(self, painter: QPainter, scene: Scene, part: QRectF) -> None:
        divide = self._divide if self.under else self.width()
        super().draw_contents(painter, scene, QRectF(0, 0, divide, self.height()))
        if self.under:
            rest = part.adjusted(divide, 0, 0, 0)
            self.draw_scene(painter, self._under_drawn, self.under.scene, self._under_highlight, rest)
            self._draw_wipe(painter, self.under)
        if self._tile:
            _outline(painter, self.transform(scene).mapRect(self._tile), Qt.PenStyle.SolidLine)
        if self._drawing:
            _outline(painter, self._box_on_screen(), Qt.PenStyle.DashLine)
        if self._has_key and not (self.under and self.under.k_range):
            self.draw_scale_bar(painter)
        for layer in filter(None, (self.layer, self.under)):
            if layer.k_range and self._has_key:
                self._draw_key(painter, layer.k_range, on_right=layer is self.under)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._drawing:
            self._box = event.position(), event.position()
        elif self._is_on_grip(event):
            self._wiping = True
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._box:
            self._box = self._box[0], event.position()
            self.update()
        elif self._wiping:
            self.move_wipe(event.position().x() / self.width())
        elif not self._drawing:
            self.setCursor(
                Qt.CursorShape.SplitHCursor if self._is_on_grip(event) else Qt.CursorShape.ArrowCursor
            )
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._box and min(self._box_on_screen().width(), self._box_on_screen().height()) >= 3:
            self.accept_box()
        self._box, self._wiping = None, False
        super().mouseReleaseEvent(event)

    @property
    def _divide(self) -> float:
        return round(self.wipe * self.width())

    def _is_on_grip(self, event: QMouseEvent) -> bool:
        return self.under is not None and abs(event.position().x() - self._divide) <= _GRIP

    def _box_on_screen(self) -> QRectF:
        if self._box:
            return QRectF(*self._box).normalized()
        side = min(self.width(), self.height()) / 4
        return QRectF((self.width() - side) / 2, (self.height() - side) / 2, side, side)

    def _draw_wipe(self, painter: QPainter, under: PaneLayer) -> None:
        x, middle = self._divide, self.height() / 2
        painter.fillRect(QRectF(x - 2, 0, 4, self.height()), SHADE)
        painter.fillRect(QRectF(x - 1, 0, 2, self.height()), QColor("white"))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(SHADE)
        painter.setBrush(QColor("white"))
        painter.drawEllipse(QPointF(x, middle), _GRIP + 2, _GRIP + 2)
        painter.setBrush(SHADE)
        for side in (-1, 1):
            corners = (3, -4), (3, 4), (8, 0)
            painter.drawPolygon([QPointF(x + side * across, middle + down) for across, down in corners])
        width = min(painter.fontMetrics().horizontalAdvance(under.caption) + 16, self.width() / 2 - 12)
        draw_caption(painter, QPointF(self.width() - width - 4, 6), under.caption, width)

    def _draw_key(self, painter: QPainter, k_range: tuple[float, float], on_right: bool) -> None:
        width, height = min(250, self.width() - 12), BAR_HEIGHT + painter.fontMetrics().height() + 12
        chip = QRectF(self.width() - width - 6 if on_right else 6, self.height() - height - 6, width, height)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(SHADE)
        painter.drawRoundedRect(chip, 4, 4)
        draw_colour_bar(painter, chip.adjusted(7, 7, -7, -3), k_range, QColor("white"))


def _outline(painter: QPainter, rect: QRectF, style: Qt.PenStyle) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(SHADE, 4), QPen(QColor("white"), 2, style)):
        pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
        painter.setPen(pen)
        painter.drawRect(rect)
