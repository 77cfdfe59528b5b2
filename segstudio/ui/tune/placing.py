"""A canvas whose scene is a part of an image, or all of it, with a scale bar."""

import math

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QTransform

from segstudio.core.imaging.geometry import pixel_sides
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.images import ImageInfo
from segstudio.core.rendering.pictures import Scene
from segstudio.ui.services.viewing import Viewport, ViewStyle
from segstudio.ui.tune.layers import Place
from segstudio.ui.widgets.canvas import Canvas
from segstudio.ui.widgets.drawn_view import DrawnView

SHADE = QColor(15, 16, 20, 185)
_LONGEST_BAR = 110
_UNITS = (("km", 1e3), ("m", 1), ("mm", 1e-3), ("µm", 1e-6), ("nm", 1e-9))


class PlacedCanvas(Canvas):
    """The viewport is that of the whole image. Round a part of it, the overview shows."""

    pointed = Signal(str)
    """Where the pointer is, in words."""

    def __init__(self, name: str, viewport: Viewport, style: ViewStyle | None = None) -> None:
        super().__init__(name, viewport, style)
        self.place: Place | None = None
        self._overview_drawn = DrawnView()
        self._pointer: QPointF | None = None
        viewport.changed.connect(self._tell_position)

    def show_scene(self, scene: Scene | None, caption: str = "", placeholder: str = "") -> None:
        super().show_scene(scene, caption, placeholder)
        if self.place:
            self.viewport.deepest = max(self.place.info.shape[1] / 20, 4)

    def transform(self, scene: Scene) -> QTransform:
        place = self.place
        if not (place and place.overview):
            return super().transform(scene)
        extent = Rect.whole(place.info.shape) if scene is place.overview else place.extent
        return self._placing(extent, extent.width / scene.shape[1], place.info.shape)

    def seen(self) -> tuple[Rect, float] | None:
        """The file's pixels in view, and how many of the device's each takes."""
        if self.place is None:
            return None
        shape = self.place.info.shape
        placing = self._placing(Rect.whole(shape), 1, shape)
        box = placing.inverted()[0].mapRect(QRectF(self.rect())).toAlignedRect()
        return Rect(box.x(), box.y(), box.width(), box.height()).grown(
            0, shape
        ), placing.m11() * self.devicePixelRatioF()

    def draw_scene(
        self, painter: QPainter, drawn: DrawnView, scene: Scene, highlight: int, part: QRectF
    ) -> None:
        overview = self.place.overview if self.place else None
        if overview and scene is not overview:
            own = self.transform(scene).mapRect(QRectF(*Rect.whole(scene.shape))).adjusted(1, 1, -1, -1)
            if not own.contains(part):
                super().draw_scene(painter, self._overview_drawn, overview, 0, part)
            part = part.intersected(own)
        if not part.isEmpty():
            super().draw_scene(painter, drawn, scene, highlight, part)

    def draw_scale_bar(self, painter: QPainter) -> None:
        if not (self.place and (seen := self.seen())):
            return
        length, words = scale_bar(self.place.info, seen[1] / self.devicePixelRatioF())
        metrics = painter.fontMetrics()
        width, height = max(length, metrics.horizontalAdvance(words)) + 14, metrics.height() + 11
        chip = QRectF(self.width() - width - 6, self.height() - height - 6, width, height)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(SHADE)
        painter.drawRoundedRect(chip, 4, 4)
        painter.fillRect(
            QRectF(chip.center().x() - length / 2, chip.bottom() - 8, length, 3), QColor("white")
        )
        painter.setPen(QColor("white"))
        painter.drawText(chip.adjusted(0, 1, 0, -9), Qt.AlignmentFlag.AlignCenter, words)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        super().mouseMoveEvent(event)
        self._tell_position()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.pointed.emit("")
        super().leaveEvent(event)

    def _tell_position(self) -> None:
        """The file's pixel under the pointer, and where that is on the map or in real units."""
        if self.place is None or self._pointer is None:
            return
        info = self.place.info
        point = self._placing(Rect.whole(info.shape), 1, info.shape).inverted()[0].map(self._pointer)
        x, y = math.floor(point.x()), math.floor(point.y())
        inside = 0 <= x < info.shape[1] and 0 <= y < info.shape[0]
        self.pointed.emit(f"x {x}, y {y}{_real_position(info, x + 0.5, y + 0.5)}" if inside else "")

    def _placing(self, extent: Rect, step: float, shape: tuple[int, int]) -> QTransform:
        """From pixels that are `step` of the file's and start at `extent`, to this widget's."""
        centre, ratio = self.viewport.centre, self.devicePixelRatioF()
        width = self.width() - self.spare
        zoom = min(width / shape[1], self.height() / shape[0]) * self.viewport.magnification
        left = round(ratio * (width / 2 - centre.x() * shape[1] * zoom)) + round(ratio * extent.x * zoom)
        top = round(ratio * (self.height() / 2 - centre.y() * shape[0] * zoom)) + round(
            ratio * extent.y * zoom
        )
        return QTransform(zoom * step, 0, 0, zoom * step, left / ratio, top / ratio)

    def _fraction(self, scene: Scene, position: QPointF) -> QPointF:
        if self.place is None:
            return super()._fraction(scene, position)
        shape = self.place.info.shape
        point = self._placing(Rect.whole(shape), 1, shape).inverted()[0].map(position)
        return QPointF(point.x() / shape[1], point.y() / shape[0])


def scale_bar(info: ImageInfo, zoom: float) -> tuple[float, str]:
    """A round length across the picture: on the screen, and in words."""
    sides = pixel_sides(info.pixel_size, info.pixel_aspect)
    side = sides[0] if sides else 1
    longest = _LONGEST_BAR / zoom * side
    power = 10 ** math.floor(math.log10(longest))
    length = max(step * power for step in (1, 2, 5) if step * power <= longest * 1.0001)
    unit, size = _unit_for(length) if sides else ("px", 1)
    return length / side * zoom, f"{length / size:,g} {unit}"


def _unit_for(metres: float) -> tuple[str, float]:
    return next((each for each in _UNITS if each[1] <= metres * 1.0001), _UNITS[-1])


def _real_position(info: ImageInfo, x: float, y: float) -> str:
    if (place := info.georeference) and place.crs:
        east, north = place.to_map(np.array([x, x + 1]), np.array([y, y]))
        digits = _digits(math.hypot(east[1] - east[0], north[1] - north[0]))
        return f" · map {east[0]:.{digits}f}, {north[0]:.{digits}f}"
    if sides := pixel_sides(info.pixel_size, info.pixel_aspect):
        unit, size = _unit_for(100 * sides[0])
        digits = _digits(sides[0] / size)
        return f" · {x * sides[0] / size:.{digits}f}, {y * sides[1] / size:.{digits}f} {unit}"
    return ""


def _digits(step: float) -> int:
    """The decimals that tell one pixel from the next."""
    return max(math.ceil(-math.log10(step)), 0) if step > 0 else 0
