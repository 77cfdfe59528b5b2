"""Verdicts as markers, of which a new one can be added without drawing thousands again."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QGraphicsItem

from segstudio.core.verdicts import Verdict
from segstudio.ui import theme

_MOST_RECENT = 200


class PointCloud:
    """Two layers: the bulk, whose pixels are cached, and the points that have come since."""

    def __init__(self) -> None:
        self._bulk, self._recent = _Layer(), _Layer()
        self.items = [*self._bulk.items, *self._recent.items]

    def show(self, points: np.ndarray) -> None:
        """Each row holds log k, U_w and the verdict's index."""
        look = (9, 235) if len(points) < 300 else (6, 170) if len(points) < 3000 else (4, 110)
        kept = len(self._bulk.points)
        if len(points) > kept + _MOST_RECENT or not np.array_equal(points[:kept], self._bulk.points):
            kept = max(len(points) - _MOST_RECENT // 2, 0)  # Leaves room to undo, too.
        self._bulk.show(points[:kept], look)
        self._recent.show(points[kept:], look)


class _Layer:
    def __init__(self) -> None:
        self.items = [pg.ScatterPlotItem() for _ in Verdict]
        self.points = np.empty((0, 3))
        self._look = 0, 0
        for item in self.items:
            item.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
            item.hide()

    def show(self, points: np.ndarray, look: tuple[int, int]) -> None:
        for code, (verdict, item) in enumerate(zip(Verdict, self.items, strict=True)):
            now, before = (each[each[:, 2] == code] for each in (points, self.points))
            if look != self._look or not np.array_equal(now, before):
                item.setData(
                    now[:, 0],
                    now[:, 1],
                    symbol=theme.VERDICT_MARKERS[verdict],
                    size=look[0] - (verdict is Verdict.UNDER),
                    pen=None,
                    brush=theme.faded(theme.VERDICT_COLOURS[verdict], look[1]),
                )
                item.setVisible(len(now) > 0)
        self.points, self._look = points, look
