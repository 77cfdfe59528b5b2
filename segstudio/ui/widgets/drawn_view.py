"""The part of a magnified scene that is in view, kept so that panning draws only what comes into it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np
from PySide6.QtCore import QPoint, QRect, QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QRegion

from segstudio.core.rendering.pictures import Scene, Style


class Look(NamedTuple):
    """All that decides the pixels. `zoom` is pixels of the device to one of the scene."""

    scene: Scene
    zoom: float
    style: Style
    highlight: int
    background: str

    def render(self, part: QRect, coarseness: int = 1) -> QImage:
        size = -(-part.width() // coarseness), -(-part.height() // coarseness)
        # A pixel whose centre lies on a border must round alike, whichever part it is drawn in.
        origin = part.x() / self.zoom + 1e-7, part.y() / self.zoom + 1e-7
        return to_qimage(self.scene.render(size, origin, self.zoom / coarseness, self.style, self.highlight))

    @property
    def lit(self) -> QRect:
        """All that the highlight changes: its region, and the outline just beyond that."""
        return self.around(QRectF(*self.scene.box_of(self.highlight)))

    def around(self, box: QRectF) -> QRect:
        """A part of the scene, magnified, with room for its outlines."""
        return (
            QRectF(box.topLeft() * self.zoom, box.size() * self.zoom).toAlignedRect().adjusted(-3, -3, 3, 3)
        )

    def coarse(self, part: QRect, coarseness: int) -> QImage:
        """Opaque, and in the screen's format, which Qt enlarges quickest."""
        picture = self.render(part, coarseness)
        result = QImage(picture.size(), QImage.Format.Format_RGB32)
        result.fill(QColor(self.background))
        with QPainter(result) as painter:
            painter.drawImage(0, 0, picture)
        return result


def to_qimage(pixels: np.ndarray, pixel_ratio: float = 1) -> QImage:
    """A view of C-contiguous RGBA pixels, which it keeps alive."""
    layout = QImage.Format.Format_RGBA8888_Premultiplied
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], layout)
    image.setDevicePixelRatio(pixel_ratio)
    return image


class DrawnView:
    """Rectangles are in pixels of the magnified scene. The store wraps round, so no kept pixel ever moves."""

    def __init__(self) -> None:
        self._look: Look | None = None
        self._store, self._kept = QImage(), QRegion()

    def forget(self, changed: QRectF) -> None:
        """The scene has changed in this part, which is in its own pixels."""
        if self._look:
            self._kept = self._kept.subtracted(QRegion(self._look.around(changed)))

    def draw(self, painter: QPainter, look: Look, view: QRect, wanted: QRect) -> None:
        """Draw the `wanted` part of the `view`, with a painter that counts in the same pixels."""
        before, self._look = self._look, look
        if view.size() != self._store.size():
            self._store, self._kept = QImage(view.size(), QImage.Format.Format_RGB32), QRegion()
        if before is None or before._replace(highlight=look.highlight) != look:
            self._kept = QRegion()
        elif before.highlight != look.highlight:
            self._kept = self._kept.subtracted(QRegion(before.lit).united(look.lit))
        with QPainter(self._store) as store:
            for part in cast(Iterable[QRect], QRegion(wanted).subtracted(self._kept)):
                picture = look.render(part)
                for corner in self._corners(view):
                    store.fillRect(part.translated(-corner), QColor(look.background))
                    store.drawImage(part.topLeft() - corner, picture)
        self._kept = self._kept.intersected(view).united(wanted)
        for corner in self._corners(view):
            if not (part := wanted.intersected(QRect(corner, view.size()))).isEmpty():
                painter.drawImage(part.topLeft(), self._store, part.translated(-corner))

    def _corners(self, view: QRect) -> Iterator[QPoint]:
        """Of the four repeats of the store that the view can overlap."""
        width, height = view.width(), view.height()
        left, top = view.x() // width * width, view.y() // height * height
        return (QPoint(x, y) for x in (left, left + width) for y in (top, top + height))
