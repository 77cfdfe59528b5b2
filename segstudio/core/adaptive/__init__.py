"""Adaptive segmentation: a k for each tile, smoothed into a map, and one segmentation with that map."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segstudio.core.adaptive.k_map import fill_from_neighbours, smooth_map, stepped_map
from segstudio.core.adaptive.search import MOST_STEPS, find_crossings
from segstudio.core.features import STEP_FEATURES, StepMeter, nothing_to_judge, tile_features
from segstudio.core.image import ImageLike, as_image
from segstudio.core.labels import Labels, crop_labels, enlarge, enlarge_labels
from segstudio.core.learning.fits import Fit
from segstudio.core.learning.terms import source_of
from segstudio.core.levels import to_levels
from segstudio.core.metrics.uncertainty import Uncertainty
from segstudio.core.model import Model
from segstudio.core.model_checks import refuse_other_bands, warn_if_unlike
from segstudio.core.parallel import parallel_map
from segstudio.core.progress import Progress, no_progress
from segstudio.core.reduction import reduce_levels
from segstudio.core.segmentation import Step
from segstudio.core.setups import Setup
from segstudio.core.tiles import K_MAX, K_MIN, Rect, TileGrid, tile_grid
from segstudio.core.working_size import NATIVE, WorkingSize

_TILES_BETWEEN_REPORTS = 64


@dataclass(frozen=True, eq=False)
class AdaptiveResult:
    """An adaptive segmentation, and how it came about.

    Attributes
    ----------
    labels, k_map : (H, W) arrays on the source image's pixel grid
    grid : the tiles, in pixels of the working size
    tile_ks : (rows, cols) array, the k that each tile gave to the map
    crossings : (rows, cols) array, the k at which each tile met the optimal line; NaN if it is blank
    searches : for each tile, row by row, the (k, U_w) that were tried; empty where no search was needed
    parameters : the segmenter's parameters besides k
    tile_segmentations : the search's work: its segmentations of the image, times the tiles
    """

    labels: Labels
    k_map: np.ndarray
    grid: TileGrid
    tile_ks: np.ndarray
    crossings: np.ndarray
    searches: list[list[tuple[float, float]]]
    parameters: dict[str, float]
    working_size: WorkingSize
    tile_segmentations: int

    @property
    def nbytes(self) -> int:
        return self.labels.nbytes + self.k_map.nbytes


class PreparedImage:
    """An image with all the work done that no fit affects. Threads may share it.

    Attributes
    ----------
    source, levels : the image's levels on its own pixel grid, and at the working size
    prepared : the segmenter's preparation of `levels`
    """

    def __init__(self, image: ImageLike, setup: Setup, working_size: WorkingSize = NATIVE) -> None:
        self.image = as_image(image)
        self.setup = setup
        self.working_size = working_size
        self.source = to_levels(self.image, setup.bands)
        self.levels = reduce_levels(
            self.source, working_size.shape_for(self.image.shape, self.image.pixel_size)
        )
        self.grid = tile_grid(self.levels.shape, setup.tile_size)
        self.prepared = setup.segmenter.prepare(self.levels)

    @property
    def nbytes(self) -> int:
        arrays = (self.image.pixels, self.image.valid, self.source.values, self.levels.values)
        return self.prepared.nbytes + sum({id(array): array.nbytes for array in arrays}.values())

    @cached_property
    def survey(self) -> tuple[list[dict[str, float]], np.ndarray]:
        """Each tile's features, and whether it has something to judge."""

        def look(rect: Rect) -> tuple[dict[str, float], bool]:
            tile = self.levels.crop(rect)
            features = tile_features(tile)
            return features, not nothing_to_judge(tile, features)

        features, judged = zip(*parallel_map(look, self.grid.rects()), strict=True)
        return list(features), np.array(judged)


def adaptive_segment(
    image: ImageLike,
    model: Model,
    working_size: WorkingSize | str | int | None = None,
    progress: Progress = no_progress,
) -> AdaptiveResult:
    """Segment an image with the k that a model chooses for each part of it (Frosio and Ratner, 2015).

    Parameters
    ----------
    image : Image or array shaped (H, W) or (H, W, bands)
    model : Model
        From `load_model` or `starter_model`. It refuses an image with other bands, and warns of one far
        outside its intensity range or pixel size.
    working_size : optional
        Such as "native", 640 or "30m". By default the model's own.

    Returns
    -------
    result : AdaptiveResult
        Its ``labels`` and ``k_map`` lie on the image's own pixel grid.
    """
    image = as_image(image)
    refuse_other_bands(model, image)
    size = model.default_size if working_size is None else WorkingSize.parse(working_size)
    return adapt(PreparedImage(image, model.setup, size), model, progress=progress)


def adapt(
    prepared_image: PreparedImage,
    model: Model,
    previous: AdaptiveResult | None = None,
    progress: Progress = no_progress,
) -> AdaptiveResult:
    """Apply a model to an image prepared with its setup. The search starts from a `previous` video frame."""
    image, grid = prepared_image, prepared_image.grid
    refuse_other_bands(model, image.image)
    warn_if_unlike(model, image.image, image.working_size)
    fit = model.fit_at(image.working_size)
    search = _Search(image, fit, progress)
    crossings = search.run(previous.crossings if previous and previous.grid == grid else None)
    log_ks = search.filled(crossings)
    if not np.isnan(crossings).all():
        log_ks += fit.shrinkage * (np.nanmean(crossings) - log_ks)
    tile_ks = _ks(log_ks)

    progress(MOST_STEPS, MOST_STEPS + 1)
    if np.ptp(log_ks) < 1e-9:
        labels = image.prepared.labels(float(tile_ks[0, 0]), None, **fit.parameters)
        k_map = np.full(image.source.shape, tile_ks[0, 0], np.float32)
    else:
        k_map = smooth_map(tile_ks, grid, image.levels.shape)
        labels = image.prepared.labels(k_map, None, **fit.parameters)
    return AdaptiveResult(
        labels=enlarge_labels(labels, image.source.valid),
        k_map=k_map if k_map.shape == image.source.shape else enlarge(k_map, image.source.shape),
        grid=grid,
        tile_ks=tile_ks,
        crossings=np.exp(crossings),
        searches=search.steps,
        parameters=dict(fit.parameters),
        working_size=image.working_size,
        tile_segmentations=search.passes * tile_ks.size,
    )


class _Search:
    """Tries a k for every tile in one segmentation of the image, which shows each tile in its context."""

    def __init__(self, image: PreparedImage, fit: Fit, progress: Progress) -> None:
        self.image, self.fit, self.progress = image, fit, progress
        self.rects = image.grid.rects()
        self.steps: list[list[tuple[float, float]]] = [[] for _ in self.rects]
        self.passes = 0
        self.needs = {source_of(term) for term, weight in fit.optimal.coefficients.items() if weight}
        self.needs -= {"k", *fit.parameters}
        self.features, judged = (
            image.survey if self.needs else ([{}] * len(self.rects), [True] * len(self.rects))
        )
        self.tiles = np.flatnonzero(judged)

    def run(self, expected_ks: np.ndarray | None) -> np.ndarray:
        """The grid of log k at which the tiles meet the optimal line."""
        if not len(self.tiles):
            return self._on_grid(np.empty(0))
        fit, each_its_own = self.fit, self.image.setup.segmenter.takes_k_map
        start = None
        if expected_ks is not None and not np.isnan(expected_ks).all():
            start = fill_from_neighbours(np.log(expected_ks)).ravel()[self.tiles]
        if each_its_own:
            return self._on_grid(
                find_crossings(
                    self._scores, len(self.tiles), fit.log_k_limits, fit.slope, start, fit.shrinkage
                )
            )
        return self._on_grid(
            find_crossings(
                lambda log_k: self._scores(log_k.repeat(len(self.tiles))).mean(keepdims=True),
                1,
                fit.log_k_limits,
                fit.slope,
                None if start is None else start[:1],
            )
        )

    def filled(self, log_ks: np.ndarray) -> np.ndarray:
        """The grid with a log k for the blank tiles too."""
        if np.isnan(log_ks).all():
            return np.full(log_ks.shape, math.log(self.fit.typical_k) + self.fit.shift)
        return fill_from_neighbours(log_ks).copy()

    def _on_grid(self, log_ks: np.ndarray) -> np.ndarray:
        grid = np.full(self.image.grid.shape, np.nan)
        grid.flat[self.tiles] = log_ks
        return grid

    def _scores(self, log_ks: np.ndarray) -> np.ndarray:
        rows = [self.features[tile] for tile in self.tiles]
        if self.needs.intersection(STEP_FEATURES):
            rows = [row | found for row, found in zip(rows, self._try(log_ks), strict=True)]
        values = {name: [row[name] for row in rows] for name in rows[0]}
        return self.fit.score({**values, **self.fit.parameters, "k": np.exp(log_ks)})

    def _try(self, log_ks: np.ndarray) -> list[dict[str, float]]:
        self.progress(self.passes, MOST_STEPS + 1)
        self.passes += 1
        image, tile_ks = self.image, _ks(self.filled(self._on_grid(log_ks)))
        k = (
            stepped_map(tile_ks, image.grid, image.levels.shape)
            if np.ptp(log_ks)
            else tile_ks.flat[self.tiles[0]]
        )
        labels = image.prepared.labels(k, None, **self.fit.parameters)

        def measure(tile: int) -> dict[str, float]:
            rect = self.rects[tile]
            levels = image.levels.crop(rect)
            crop = crop_labels(labels, rect)
            step = Step(float(tile_ks.flat[tile]), crop, Uncertainty(levels)(crop))
            self.steps[tile].append((step.k, step.uw))
            return StepMeter(levels, with_q0="q0" in self.needs)(step)

        found = []
        for first in range(0, len(self.tiles), _TILES_BETWEEN_REPORTS):
            self.progress(self.passes, MOST_STEPS + 1)
            found += parallel_map(measure, self.tiles[first : first + _TILES_BETWEEN_REPORTS].tolist())
        return found


def _ks(log_ks: np.ndarray) -> np.ndarray:
    return np.clip(np.exp(log_ks), K_MIN, K_MAX)
