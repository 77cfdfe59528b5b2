"""Finding the k at which each tile of an image meets a fit's optimal line."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from segstudio.core._support.parallel import parallel_map
from segstudio.core._support.progress import Progress
from segstudio.core.imaging.labels import crop_labels
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.learning.features import STEP_FEATURES, StepMeter
from segstudio.core.metrics.uncertainty import Uncertainty
from segstudio.core.model.fits import Fit
from segstudio.core.model.terms import REFERENCE, source_of
from segstudio.core.pipeline.k_map import fill_from_neighbours, stepped_map, to_ks
from segstudio.core.pipeline.prepared import Tiling, tile_blocks

LARGEST_SEARCHED_WHOLE = 1_500_000
"""In pixels. Beyond it, a segmenter that is slow to label is searched in blocks, which cores can share."""
_TILES_BETWEEN_REPORTS = 64
_MOST_STEPS = 8
_LADDER_STEP = 1.001 * math.log(LADDER[1] / LADDER[0])


class TileCrossings(NamedTuple):
    """The grid of log k on the line (NaN if blank), each tile's (k, U_w) tried, and the tiles segmented."""

    crossings: np.ndarray
    trials: list[list[tuple[float, float]]]
    work: int


def needs_of(fit: Fit) -> set[str]:
    """What must be measured on a tile."""
    return {source_of(term) for term, weight in fit.optimal.coefficients.items() if weight} - {
        "k",
        *fit.parameters,
    }


def search_tiles(
    tiling: Tiling, fit: Fit, expected_ks: np.ndarray | None, progress: Progress
) -> TileCrossings:
    """Search from the grid of `expected_ks`, if there is one."""
    start = None
    if expected_ks is not None and not np.isnan(expected_ks).all():
        start = fill_from_neighbours(np.log(expected_ks))
    if tiling.segmenter.slow_to_label and tiling.normalised.valid.size > LARGEST_SEARCHED_WHOLE:
        return _search_blocks(tiling, fit, start, progress)
    return _Search(tiling, fit, lambda passes: progress(passes, _MOST_STEPS)).run(start)


def _search_blocks(tiling: Tiling, fit: Fit, start: np.ndarray | None, progress: Progress) -> TileCrossings:
    blocks, crossings = tile_blocks(tiling.grid), np.empty(tiling.grid.shape)
    trials: list[list[tuple[float, float]]] = [[]] * crossings.size
    work: list[int] = []

    def search(block: tuple[np.ndarray, ...]) -> None:
        place = np.ix_(*block)
        own = _Search(tiling.block(*block), fit, lambda _: progress(len(work), len(blocks)))
        found = own.run(None if start is None else start[place])
        crossings[place] = found.crossings
        for tile, tried in zip(np.ravel_multi_index(place, crossings.shape).flat, found.trials, strict=True):
            trials[tile] = tried
        work.append(found.work)

    parallel_map(search, blocks)
    return TileCrossings(crossings, trials, sum(work))


class _Search:
    """Tries a k for every tile in one segmentation, which shows each tile in its context."""

    def __init__(self, tiling: Tiling, fit: Fit, report: Callable[[int], None]) -> None:
        self.tiling, self.fit, self.report = tiling, fit, report
        self.normalised, self.grid, self.rects = tiling.normalised, tiling.grid, tiling.grid.rects()
        self.needs = needs_of(fit)
        self.features = tiling.features if self.needs else {tile: {} for tile in range(len(self.rects))}
        self.tiles = list(self.features)
        self.trials: list[list[tuple[float, float]]] = [[] for _ in self.rects]
        self.passes = 0

    def run(self, start: np.ndarray | None) -> TileCrossings:
        fit, count = self.fit, len(self.tiles)
        start = None if start is None else start.ravel()[self.tiles]
        if not count:
            log_ks = np.empty(0)
        elif self.tiling.segmenter.takes_k_map:
            log_ks = find_crossings(self._scores, count, fit.log_k_limits, fit.slope, start, fit.shrinkage)
        else:
            log_ks = find_crossings(
                lambda log_k: self._scores(log_k.repeat(count)).mean(keepdims=True),
                1,
                fit.log_k_limits,
                fit.slope,
                None if start is None else start[:1],
            )
        return TileCrossings(self._on_grid(log_ks), self.trials, self.passes * len(self.rects))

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
            stepped_map(tile_ks, self.grid, self.normalised.shape)
            if np.ptp(log_ks)
            else tile_ks.flat[self.tiles[0]]
        )
        labels = self.tiling.prepared.labels(k, None, **self.fit.parameters)
        reference = self.tiling.reference if self.needs.intersection(REFERENCE) else None

        def measure(tile: int) -> dict[str, float]:
            rect = self.rects[tile]
            normalised, crop = self.normalised.crop(rect), crop_labels(labels, rect)
            uw = Uncertainty(normalised)(crop)
            self.trials[tile].append((float(tile_ks.flat[tile]), uw))
            own = None if reference is None else reference[rect.slices]
            return StepMeter(normalised, own, with_q0="q0" in self.needs)(crop, uw)

        found = []
        for first in range(0, len(self.tiles), _TILES_BETWEEN_REPORTS):
            self.report(self.passes)
            found += parallel_map(measure, self.tiles[first : first + _TILES_BETWEEN_REPORTS])
        return found


def find_crossings(
    scores_at: Callable[[np.ndarray], np.ndarray],
    count: int,
    limits: tuple[float, float],
    slope: float,
    start: np.ndarray | None = None,
    shrinkage: float = 0.0,
) -> np.ndarray:
    """Bisect `count` rising curves for their zeros, or the nearer of `limits` where they have none.

    Parameters
    ----------
    scores_at : gives each curve's score at its own log k; one call is one segmentation of the image
    slope : the curves' usual slope
    start : where the zeros are expected
        A curve that is found near 0 there is done at once. Otherwise its search steps to where the
        slope puts the zero, and twice as boldly each time, until the zero is enclosed.
    shrinkage : how far the zeros will be drawn to their mean
        A search with a `start` ends once what is left to find would hardly move any k.
    """
    low, high = np.full(count, limits[0], float), np.full(count, limits[1], float)
    low_score, high_score = np.full((2, count), np.nan)
    trial = (low + high) / 2 if start is None else np.clip(start, *limits)
    searching = high > low
    for step in range(_MOST_STEPS):
        if not searching.any():
            break
        scores = scores_at(trial)
        over, under = searching & (scores <= 0), searching & (scores > 0)
        low[over], low_score[over] = trial[over], scores[over]
        high[under], high_score[under] = trial[under], scores[under]
        searching &= high - low > _LADDER_STEP / 2
        following = (low + high) / 2
        if start is not None:
            searching &= (np.abs(scores) > slope * _LADDER_STEP) & (high - low > 2 * _LADDER_STEP)
            between, quarter = _interpolated(low, high, low_score, high_score), (high - low) / 4
            outward = np.clip(trial - 2**step * scores / slope, low, high)
            following = np.where(np.isnan(between), outward, np.clip(between, low + quarter, high - quarter))
            left = np.where(searching, np.minimum(np.abs(scores) / slope, high - low), 0)
            if (1 - shrinkage) * left.max() + shrinkage * left.mean() < _LADDER_STEP / 2 * min(step + 1, 2):
                break
        trial = np.where(searching, following, trial)
    found = _interpolated(low, high, low_score, high_score)
    for beyond in (low - low_score / slope, high - high_score / slope, trial):
        found = np.where(np.isnan(found), beyond, found)
    return np.clip(found, low, high)


def _interpolated(
    low: np.ndarray, high: np.ndarray, low_score: np.ndarray, high_score: np.ndarray
) -> np.ndarray:
    """The zero of the chord, or NaN while the score at an end is unknown."""
    return low + (high - low) * low_score / (low_score - high_score)
