"""Q_0 and Q_r of every candidate against its scale."""

import math
from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent

from segstudio.core.metrics.quality import ScaleQuality
from segstudio.core.pipeline.target_scale import TOLERANCE
from segstudio.ui.services.theme import colours, faded
from segstudio.ui.widgets.plot import Plot


def log_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Round values for an axis of natural logarithms, few enough for a narrow plot."""
    firsts = (1, 2, 5) if high - low < 4.5 else (1, 3) if high - low < 7 else (1,)
    ticks = (first * 10**power for power in range(5) for first in firsts)
    return [(math.log(tick), f"{tick:,}") for tick in ticks if low + 0.1 < math.log(tick) < high - 0.25]


class ScalePlot(Plot):
    scale_chosen = Signal(float)

    def __init__(self) -> None:
        super().__init__("Q_0 and Q_r of the candidates, by scale")
        self.setMinimumHeight(110)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._near = pg.LinearRegionItem(movable=False, pen=pg.mkPen(None))
        self._target = pg.InfiniteLine()
        self.q0, self.qr = pg.ScatterPlotItem(size=4, pen=None), pg.ScatterPlotItem(size=5, pen=None)
        self.suggested = pg.ScatterPlotItem(size=13, brush=None)
        self.adaptive = pg.ScatterPlotItem(size=11, symbol="d")
        for item in (self._near, self._target, self.q0, self.qr, self.suggested, self.adaptive):
            self.getViewBox().addItem(item, ignoreBounds=True)
        self._drawn: object = None
        self.restyle()

    def show_qualities(
        self,
        target: float,
        candidates: Sequence[ScaleQuality],
        suggested: ScaleQuality | None,
        adaptive: ScaleQuality | None,
    ) -> None:
        if self._drawn == (drawn := (target, candidates, suggested, adaptive)):
            return
        self._drawn = drawn
        for item, qualities, score in (
            (self.q0, candidates, "q0"),
            (self.qr, candidates, "qr"),
            (self.suggested, [suggested], "qr"),
            (self.adaptive, [adaptive], "qr"),
        ):
            known = [each.at(target) for each in qualities if each and each.q0 is not None]
            item.setData(
                [math.log(each.scale or 1) for each in known], [getattr(each, score) for each in known]
            )
        self._target.setValue(math.log(target))
        self._near.setRegion((math.log(target / TOLERANCE), math.log(target * TOLERANCE)))
        defined = [each for each in (*candidates, adaptive) if each and each.q0 is not None]
        scales = [each.scale or 1 for each in defined] if candidates and defined else [target / 5, target * 5]
        low, high = math.log(min(scales)) - 0.25, math.log(max(scales)) + 0.3
        self.getAxis("bottom").setTicks([[(x, f"{words} px") for x, words in log_ticks(low, high)]])
        top = max((each.q0 or 0 for each in defined), default=0) or 1
        # The headroom has no tick, whose label the upper edge would cut.
        ticks = self.getAxis("left").tickValues(0, top, 100)[0][1]
        self.getAxis("left").setTicks([[(y, f"{y:g}") for y in ticks if 0 <= y <= top]])
        self.setRange(xRange=(low, high), yRange=(0, 1.12 * top), padding=0)

    def restyle(self) -> None:
        super().restyle()
        shades = colours()
        self._near.setBrush(faded(shades.accent, 28))
        self._target.setPen(pg.mkPen(shades.accent))
        self.q0.setBrush(faded(shades.muted, 130))
        self.qr.setBrush(faded(shades.accent, 210))
        self.suggested.setPen(pg.mkPen(shades.text, width=1.8))
        self.adaptive.setPen(pg.mkPen(shades.panel))
        self.adaptive.setBrush(shades.text)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        view = self.getViewBox()
        low, high = view.viewRange()[0]
        x = view.mapSceneToView(self.mapToScene(event.position().toPoint())).x()
        self.scale_chosen.emit(math.exp(min(max(x, low), high)))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self.mousePressEvent(event)
