"""The scatter, with a search's steps numbered along the tile's curve."""

import math

import pyqtgraph as pg

from segstudio.ui.services.theme import colours
from segstudio.ui.tune.inspection import Inspected
from segstudio.ui.tune.scale_plot import log_ticks
from segstudio.ui.widgets.scatter import Scatter

_MARGIN = 0.8
"""Of the scatter round the steps, in log k."""


class SearchScatter(Scatter):
    def __init__(self) -> None:
        self._numbers: list[pg.TextItem] = []
        super().__init__()
        self.setMinimumHeight(150)

    def show_search(self, shown: Inspected | None, step: int) -> None:
        for item in self._numbers:
            self.getViewBox().removeItem(item)
        self._numbers = []
        if shown is None:
            self.show_curve([])
            return
        study = shown.ladder.study
        points = list(zip(study.columns["k"], study.columns["uw"], strict=True))
        self.show_curve(sorted(shown.search or points), [points[step]])
        fit = shown.adapted.model.fit_at(study.tile.working_size)
        self.show_fit(fit, None, study)
        low, high = math.log(min(study.ks)) - _MARGIN, math.log(max(study.ks)) + _MARGIN
        self.setXRange(low, high, padding=0)
        self.getAxis("bottom").setTicks([log_ticks(low, high)])
        placed: list[float] = []
        for number, (k, uw) in enumerate(shown.search, 1):
            # Late steps lie close together: one that crowds an earlier one goes below the curve, or unnamed.
            crowd = sum(abs(math.log(k) - other) < (high - low) / 28 for other in placed)
            if crowd < 2:
                placed.append(math.log(k))
                item = pg.TextItem(str(number), colours().text, anchor=(0.5, -0.15 if crowd else 1.15))
                item.setPos(math.log(k), uw)
                self.getViewBox().addItem(item, ignoreBounds=True)
                self._numbers.append(item)

    def restyle(self) -> None:
        super().restyle()
        for item in self._numbers:
            item.setColor(colours().text)
