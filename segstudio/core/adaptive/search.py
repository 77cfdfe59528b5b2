"""Finding the k at which each tile of an image meets a fit's optimal line."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from segstudio.core.adaptive.bisection import MOST_STEPS, find_crossings
from segstudio.core.adaptive.k_map import fill_from_neighbours, stepped_map, to_ks
from segstudio.core.features import STEP_FEATURES, StepMeter
from segstudio.core.labels import crop_labels
from segstudio.core.learning.fits import Fit
from segstudio.core.learning.terms import source_of
from segstudio.core.levels import Levels
from segstudio.core.metrics.uncertainty import Uncertainty
from segstudio.core.parallel import parallel_map
from segstudio.core.progress import Progress
from segstudio.core.segmentation import Step
from segstudio.core.segmenters.base import Prepared, Segmenter
from segstudio.core.tiles import Rect, TileGrid

LARGEST_SEARCHED_WHOLE = 1_500_000
"""In pixels. Beyond it, a segmenter that is slow to label is searched in blocks, which cores can share."""
_BLOCK_SIDE = 800
_TILES_BETWEEN_REPORTS = 64

Features = Mapping[str, float]


class Tiling(NamedTuple):
    """An image or a block of one, with the features of each tile that has something to judge."""

    levels: Levels
    grid: TileGrid
    features: Sequence[Features | None]


class Findings(NamedTuple):
    """The grid of log k on the line (NaN if blank), each tile's (k, U_w) tried, and the tiles segmented."""

    crossings: np.ndarray
    trials: list[list[tuple[float, float]]]
    work: int


def needed_features(fit: Fit) -> set[str]:
    used = {source_of(term) for term, weight in fit.optimal.coefficients.items() if weight}
    return used - {"k", *fit.parameters}


def search_tiles(
    tiling: Tiling,
    segmenter: Segmenter,
    prepared: Prepared,
    fit: Fit,
    expected_ks: np.ndarray | None,
    progress: Progress,
) -> Findings:
    """Search from the grid of `expected_ks`, if there is one. `prepared` is of the whole image."""
    start = None
    if expected_ks is not None and not np.isnan(expected_ks).all():
        start = fill_from_neighbours(np.log(expected_ks))
    if segmenter.slow_to_label and tiling.levels.valid.size > LARGEST_SEARCHED_WHOLE:
        return _search_blocks(tiling, segmenter, fit, start, progress)
    search = _Search(tiling, lambda: prepared, fit, lambda passes: progress(passes, MOST_STEPS))
    return search.run(start, segmenter.takes_k_map)


def _search_blocks(
    tiling: Tiling, segmenter: Segmenter, fit: Fit, start: np.ndarray | None, progress: Progress
) -> Findings:
    grid = tiling.grid
    numbers = np.arange(len(tiling.features)).reshape(grid.shape)
    runs = (
        np.array_split(np.arange(count), min(max(round(count * size / _BLOCK_SIDE), 1), count))
        for count, size in zip(grid.shape, (grid.height, grid.width), strict=True)
    )
    blocks = list(product(*runs))
    found = Findings(np.empty(grid.shape), [[]] * numbers.size, 0)
    work: list[int] = []

    def search(block: tuple[np.ndarray, ...]) -> None:
        rows, cols = block
        place, tiles = np.ix_(rows, cols), numbers[np.ix_(rows, cols)].ravel()
        left, top = grid.xs[cols[0]], grid.ys[rows[0]]
        xs, ys = tuple(grid.xs[col] - left for col in cols), tuple(grid.ys[row] - top for row in rows)
        levels = tiling.levels.crop(Rect(left, top, xs[-1] + grid.width, ys[-1] + grid.height))
        part = Tiling(levels, grid._replace(xs=xs, ys=ys), [tiling.features[tile] for tile in tiles])
        own = _Search(
            part, lambda: segmenter.prepare(levels), fit, lambda _: progress(len(work), len(blocks))
        )
        found.crossings[place], trials, done = own.run(None if start is None else start[place], True)
        for tile, tried in zip(tiles, trials, strict=True):
            found.trials[tile] = tried
        work.append(done)

    parallel_map(search, blocks)
    return found._replace(work=sum(work))


class _Search:
    """Tries a k for every tile in one segmentation, which shows each tile in its context."""

    def __init__(
        self, tiling: Tiling, prepare: Callable[[], Prepared], fit: Fit, report: Callable[[int], None]
    ) -> None:
        self.levels, self.grid, features = tiling
        self.prepare, self.fit, self.report = cache(prepare), fit, report
        self.rects, self.needs = self.grid.rects(), needed_features(fit)
        self.features = {tile: each for tile, each in enumerate(features) if each is not None}
        self.tiles = list(self.features)
        self.trials: list[list[tuple[float, float]]] = [[] for _ in self.rects]
        self.passes = 0

    def run(self, start: np.ndarray | None, each_its_own: bool) -> Findings:
        fit, count = self.fit, len(self.tiles)
        start = None if start is None else start.ravel()[self.tiles]
        if not count:
            log_ks = np.empty(0)
        elif each_its_own:
            log_ks = find_crossings(self._scores, count, fit.log_k_limits, fit.slope, start, fit.shrinkage)
        else:
            log_ks = find_crossings(
                lambda log_k: self._scores(log_k.repeat(count)).mean(keepdims=True),
                1,
                fit.log_k_limits,
                fit.slope,
                None if start is None else start[:1],
            )
        return Findings(self._on_grid(log_ks), self.trials, self.passes * len(self.rects))

    def _on_grid(self, log_ks: np.ndarray) -> np.ndarray:
        grid = np.full(self.grid.shape, np.nan)
        grid.flat[self.tiles] = log_ks
        return grid

    def _scores(self, log_ks: np.ndarray) -> np.ndarray:
        rows = list(self.features.values())
        if self.needs.intersection(STEP_FEATURES):
            rows = [{**row, **found} for row, found in zip(rows, self._try(log_ks), strict=True)]
        values = {name: [row[name] for row in rows] for name in rows[0]}
        return self.fit.score({**values, **self.fit.parameters, "k": np.exp(log_ks)})

    def _try(self, log_ks: np.ndarray) -> list[dict[str, float]]:
        self.report(self.passes)
        self.passes += 1
        tile_ks = to_ks(fill_from_neighbours(self._on_grid(log_ks)))
        k = (
            stepped_map(tile_ks, self.grid, self.levels.shape)
            if np.ptp(log_ks)
            else tile_ks.flat[self.tiles[0]]
        )
        labels = self.prepare().labels(k, None, **self.fit.parameters)

        def measure(tile: int) -> dict[str, float]:
            rect = self.rects[tile]
            levels, crop = self.levels.crop(rect), crop_labels(labels, rect)
            step = Step(float(tile_ks.flat[tile]), crop, Uncertainty(levels)(crop))
            self.trials[tile].append((step.k, step.uw))
            return StepMeter(levels, with_q0="q0" in self.needs)(step)

        found = []
        for first in range(0, len(self.tiles), _TILES_BETWEEN_REPORTS):
            self.report(self.passes)
            found += parallel_map(measure, self.tiles[first : first + _TILES_BETWEEN_REPORTS])
        return found
