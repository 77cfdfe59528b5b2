"""Verdicts as markers. pyqtgraph's scatter takes too long over thousands, and again for each new one."""

from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QImage, QPaintEngine, QPainter, QTransform

from segstudio.core.model.verdicts import Verdict
from segstudio.ui.widgets.verdict_marks import draw_marker

_MOST_A_PAINT = 2500
_VERDICTS = list(Verdict)


class _Setting(NamedTuple):
    """All that decides the picture besides the points."""

    transform: QTransform
    whole: QRectF
    pixel_ratio: float
    size: int
    opacity: float


class _Drawing:
    def __init__(self, setting: _Setting) -> None:
        self.setting, self.points = setting, np.empty((0, 3))
        self.image = _clear_image((setting.whole.size() * setting.pixel_ratio).toSize())

    def extend(self, points: np.ndarray) -> None:
        """Stamp the last of `points`, which are not yet there."""
        new, self.points = points[len(self.points) :], points
        if not len(new):
            return
        transform, _, ratio, size, opacity = self.setting
        reach = int(size * ratio / 2) + 2
        stamps = [_clear_image(QSize(2 * reach, 2 * reach)) for _ in _VERDICTS]
        for verdict, stamp in zip(_VERDICTS, stamps, strict=True):
            with QPainter(stamp) as painter:
                painter.setOpacity(opacity)
                draw_marker(painter, verdict, QPointF(reach, reach), size * ratio, rim=False)
        with QPainter(self.image) as painter:
            for x, y, code in _placed(new, transform * QTransform(ratio, 0, 0, ratio, -reach, -reach)):
                painter.drawImage(round(x), round(y), stamps[code])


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
        size, opacity = (9, 0.92) if len(points) < 300 else (6, 0.67) if len(points) < 3000 else (4, 0.43)
        painter.resetTransform()
        if painter.paintEngine().type() == QPaintEngine.Type.SVG:
            painter.setOpacity(opacity)
            for x, y, code in _placed(points, transform):
                draw_marker(painter, _VERDICTS[code], QPointF(x, y), size, rim=False)
            return
        size *= self._exportOpts["resolutionScale"] if self._exportOpts else 1
        device = painter.device()
        whole = QRectF(0, 0, device.width(), device.height())
        setting, draft = _Setting(transform, whole, device.devicePixelRatioF(), size, opacity), self._draft
        if not (
            draft and draft.setting == setting and np.array_equal(points[: len(draft.points)], draft.points)
        ):
            draft = self._draft = _Drawing(setting)
        draft.extend(points if self._exportOpts else points[: len(draft.points) + _MOST_A_PAINT])
        if len(draft.points) < len(points):
            QTimer.singleShot(1, self, self.update)
        else:
            self._finished = draft
        shown = self._finished if self._finished and self._finished.setting == setting else draft
        painter.drawImage(whole, shown.image)


def _placed(points: np.ndarray, transform: QTransform) -> "zip[tuple[float, float, int]]":
    xs = points[:, 0] * transform.m11() + transform.dx()
    ys = points[:, 1] * transform.m22() + transform.dy()
    return zip(xs.tolist(), ys.tolist(), points[:, 2].astype(int).tolist(), strict=True)


def _clear_image(size: QSize) -> QImage:
    image = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent)
    return image
