"""A scene on the screen, with zoom, pan and the hovered region lit up."""

import math

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QApplication, QWidget

from segstudio.core.rendering.pictures import Scene, Style
from segstudio.ui.services.theme import colours
from segstudio.ui.services.viewing import Viewport, ViewStyle
from segstudio.ui.widgets.drawn_view import DrawnView, Look
from segstudio.ui.widgets.parts import deferred

_PIXELS_WHILE_ZOOMING = 1_000_000
"""A window of several times as many zooms coarsely, and is sharp again after `_REST` milliseconds."""
_REST = 120


def draw_caption(painter: QPainter, corner: QPointF, words: str, room: float) -> None:
    """White words on a dark chip whose top left is `corner`, legible over any picture."""
    metrics = painter.fontMetrics()
    words = metrics.elidedText(words, Qt.TextElideMode.ElideRight, int(room) - 14)
    chip = QRectF(corner.x(), corner.y(), metrics.horizontalAdvance(words) + 14, metrics.height() + 4)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(15, 16, 20, 185))
    painter.drawRoundedRect(chip, 4, 4)
    painter.setPen(QColor("white"))
    painter.drawText(chip, Qt.AlignmentFlag.AlignCenter, words)


class Canvas(QWidget):
    """Only the pixels in view are drawn, whatever the image's size. With no `style` it shows the original."""

    hovered = Signal(int, int)
    """The picture's pixel under the mouse, or (-1, -1)."""
    clicked = Signal(int, int)

    def __init__(self, name: str, viewport: Viewport, style: ViewStyle | None = None) -> None:
        super().__init__()
        self.scene: Scene | None = None
        self.caption = ""
        self.placeholder = ""
        self.spare = 0
        """The width at the right that is left out when the picture is fitted and centred."""
        self.viewport = viewport
        self._style = style
        self._highlight = 0
        self._press: QPointF | None = None
        self._dragged = False
        self._drawn, self._zooming = DrawnView(), deferred(self, self.update, _REST)
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(160, 120)
        viewport.zoomed.connect(self._zooming.start)
        viewport.changed.connect(self.update)
        if style:
            style.changed.connect(self.update)

    def show_scene(self, scene: Scene | None, caption: str = "", placeholder: str = "") -> None:
        """`placeholder` is said in place of a missing scene."""
        self.scene, self.caption, self.placeholder, self._highlight = scene, caption, placeholder, 0
        if scene:
            self.viewport.deepest = max(scene.focus.width / 20, 4)
        self.setAccessibleDescription(caption or placeholder)
        self.update()

    def highlight_at(self, x: int, y: int) -> None:
        label = self.scene.label_at(x, y) if self.scene else 0
        if label != self._highlight:
            self._highlight = label
            self.update()

    def transform(self, scene: Scene) -> QTransform:
        """From the scene's pixels to this widget's. It shifts by whole pixels of the device."""
        focus, centre = scene.focus, self.viewport.centre
        width = self.width() - self.spare
        zoom = min(width / focus.width, self.height() / focus.height) * self.viewport.magnification
        x, y = focus.x + centre.x() * focus.width, focus.y + centre.y() * focus.height
        ratio = self.devicePixelRatioF()
        left, top = (round(ratio * each) for each in (width / 2 - x * zoom, self.height() / 2 - y * zoom))
        return QTransform(zoom, 0, 0, zoom, left / ratio, top / ratio)

    def to_picture(self, position: QPointF) -> QPointF:
        return self.transform(self.scene).inverted()[0].map(position) if self.scene else QPointF(-1, -1)

    def draw_scene(
        self, painter: QPainter, drawn: DrawnView, scene: Scene, highlight: int, part: QRectF
    ) -> None:
        """Fill a `part` of this widget."""
        ratio, transform = self.devicePixelRatioF(), self.transform(scene)
        style: Style = self._style.current if self._style else "original"
        look = Look(scene, transform.m11() * ratio, style, highlight, colours().well)
        corner = QPointF(-transform.dx() * ratio, -transform.dy() * ratio).toPoint()
        view, wanted = (
            QTransform.fromScale(ratio, ratio).mapRect(each).toAlignedRect().translated(corner)
            for each in (QRectF(self.rect()), part)
        )
        coarseness = round(
            ratio * math.sqrt(self.window().width() * self.window().height() / _PIXELS_WHILE_ZOOMING)
        )
        painter.save()
        painter.scale(1 / ratio, 1 / ratio)
        painter.translate(-corner)
        if self._zooming.isActive() and coarseness > 1:
            painter.drawImage(wanted, look.coarse(wanted, coarseness))
        else:
            drawn.draw(painter, look, view, wanted)
        painter.restore()

    def draw_contents(self, painter: QPainter, scene: Scene, part: QRectF) -> None:
        """For subclasses to extend: all that lies under the caption."""
        self.draw_scene(painter, self._drawn, scene, self._highlight, part)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.scene is None:
                painter.fillRect(self.rect(), QColor(colours().well))
                painter.setPen(QColor(colours().muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(16, 8, -16, -8), flags, self.placeholder)
                return
            self.draw_contents(painter, self.scene, QRectF(self.rect()))
            if self.caption:
                draw_caption(painter, QPointF(6, 6), self.caption, self.width() - 12)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.scene:
            self.viewport.zoom(1.0018 ** event.angleDelta().y(), self._fraction(self.scene, event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press, self._dragged = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.scene is None:
            return
        position = event.position()
        if self._press is None:
            x, y = self._pixel(position)
            self.highlight_at(x, y)
            self.hovered.emit(x, y)
        elif self._dragged or (position - self._press).manhattanLength() > QApplication.startDragDistance():
            shift = self._fraction(self.scene, self._press) - self._fraction(self.scene, position)
            self._press, self._dragged = position, True
            self.viewport.move_to(self.viewport.centre + shift)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        x, y = self._pixel(event.position())
        if self._press is not None and not self._dragged and x >= 0:
            self.clicked.emit(x, y)
        self._press = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.viewport.fit()

    def leaveEvent(self, event: QEvent) -> None:
        self.highlight_at(-1, -1)
        self.hovered.emit(-1, -1)

    def _pixel(self, position: QPointF) -> tuple[int, int]:
        point = self.to_picture(position)
        height, width = self.scene.shape if self.scene else (0, 0)
        return (
            (int(point.x()), int(point.y()))
            if 0 <= point.x() < width and 0 <= point.y() < height
            else (-1, -1)
        )

    def _fraction(self, scene: Scene, position: QPointF) -> QPointF:
        point, focus = self.to_picture(position), scene.focus
        return QPointF((point.x() - focus.x) / focus.width, (point.y() - focus.y) / focus.height)
