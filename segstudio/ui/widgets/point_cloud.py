"""Verdicts as markers. pyqtgraph's scatter takes too long over thousands, and again for each new one."""

from dataclasses import dataclass, field

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QImage, QPainter, QTransform

from segstudio.core.verdicts import Verdict
from segstudio.ui.widgets.verdict_marks import draw_marker

_MOST_A_PAINT = 4000
_VERDICTS = list(Verdict)


@dataclass
class _Drawing:
    """The `points` stamped so far, under a `setting` that they would all have to be drawn again to change."""

    setting: tuple[QTransform, QRectF, float, tuple[int, float]]
    image: QImage
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))


class PointCloud(pg.GraphicsObject):
    """New points join a kept picture. A new picture takes several paints, and the old one shows meanwhile."""

    def __init__(self) -> None:
        super().__init__()
        self._points = np.empty((0, 3))
        self._draft: _Drawing | None = None
        self._finished: _Drawing | None = None

    def show_points(self, points: np.ndarray) -> None:
        """Each row holds log k, U_w and the verdict's index."""
        self._points = points
        self.update()

    def boundingRect(self) -> QRectF:
        return self.viewRect() or QRectF()

    def viewTransformChanged(self) -> None:
        super().viewTransformChanged()
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: object) -> None:
        transform, points = painter.transform(), self._points
        look = (9, 0.92) if len(points) < 300 else (6, 0.67) if len(points) < 3000 else (4, 0.43)
        painter.resetTransform()
        if self._exportOpts:
            scale = self._exportOpts["resolutionScale"]
            painter.setOpacity(look[1])
            for x, y, code in _placed(points, transform):
                draw_marker(painter, _VERDICTS[code], QPointF(x, y), look[0] * scale, rim=False)
            return
        device, draft = painter.device(), self._draft
        ratio = device.devicePixelRatioF()
        setting = transform, QRectF(0, 0, device.width(), device.height()), ratio, look
        if not (
            draft and draft.setting == setting and np.array_equal(points[: len(draft.points)], draft.points)
        ):
            image = QImage((setting[1].size() * ratio).toSize(), QImage.Format.Format_ARGB32_Premultiplied)
            image.fill(Qt.GlobalColor.transparent)
            draft = self._draft = _Drawing(setting, image)
        _stamp(draft, points[: len(draft.points) + _MOST_A_PAINT])
        if len(draft.points) < len(points):
            QTimer.singleShot(1, self, self.update)
        else:
            self._finished = draft
        shown = self._finished if self._finished and self._finished.setting == setting else draft
        painter.drawImage(setting[1], shown.image)


def _placed(points: np.ndarray, transform: QTransform) -> "zip[tuple[int, int, int]]":
    xs = points[:, 0] * transform.m11() + transform.dx()
    ys = points[:, 1] * transform.m22() + transform.dy()
    return zip(*(np.rint(each).astype(int).tolist() for each in (xs, ys, points[:, 2])), strict=True)


def _stamp(drawing: _Drawing, points: np.ndarray) -> None:
    """Add the last of `points`, which the drawing lacks."""
    new, drawing.points = points[len(drawing.points) :], points
    if not len(new):
        return
    transform, _, ratio, (size, opacity) = drawing.setting
    reach = int(size * ratio / 2) + 2
    stamps = [QImage(2 * reach, 2 * reach, drawing.image.format()) for _ in _VERDICTS]
    for verdict, stamp in zip(_VERDICTS, stamps, strict=True):
        stamp.fill(Qt.GlobalColor.transparent)
        with QPainter(stamp) as painter:
            painter.setOpacity(opacity)
            draw_marker(painter, verdict, QPointF(reach, reach), size * ratio, rim=False)
    with QPainter(drawing.image) as painter:
        for x, y, code in _placed(new, transform * QTransform(ratio, 0, 0, ratio, -reach, -reach)):
            painter.drawImage(x, y, stamps[code])
