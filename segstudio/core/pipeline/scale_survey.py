"""Segmenting an image at many scales, to learn which settings give which scale and how good each is."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from segstudio.core._support.cache import MemoryCache
from segstudio.core._support.parallel import parallel_map
from segstudio.core._support.progress import Progress
from segstudio.core.imaging.labels import Labels, compact
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.tiles import K_MAX, K_MIN, LADDER, Rect
from segstudio.core.metrics.quality import QualityMeter, ScaleQuality, scale_offset
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.segmenters.base import Prepared, Resizable, ResizableSegmenter, Segmenter

LARGEST_SURVEYED = 1_000_000
"""In pixels. A larger image's candidates are estimated from patches and an overview."""

_PATCH_SIDE, _PATCH_COUNT = 160, 25
_LARGEST_PATCH_MIN_SIZE = 400
_OVERVIEW_PIXELS = 300_000
_HIGHEST_FORETOLD_K = 320
_KEPT_BYTES = 128 * 2**20
_WIDEST_GAP = 1.2
_GAP_ROUNDS = 3


class ScaleChoice(NamedTuple):
    """What `segment` takes to repeat a candidate. `min_size` is None for a segmenter without it."""

    k: float
    min_size: int | None


@dataclass(frozen=True)
class Candidate:
    """A segmentation that could be chosen. `estimated` says that `quality` comes from less than the whole."""

    k: float
    min_size: int | None
    quality: ScaleQuality
    estimated: bool = False

    @property
    def setting(self) -> ScaleChoice:
        return ScaleChoice(self.k, self.min_size)

    @property
    def scale(self) -> float:
        return self.quality.scale or 0.0

    def offset(self, target_scale: float) -> float:
        """The factor by which it misses a target; infinite if all is background."""
        return scale_offset(self.scale, target_scale) if self.scale else math.inf


class Trials:
    """Segments one image at any setting from one preparation, and keeps the latest results."""

    def __init__(
        self, segmenter: Segmenter, normalised: NormalisedImage, prepared: Prepared | None = None
    ) -> None:
        self.normalised = normalised
        self.n_pixels = int(np.count_nonzero(normalised.valid))
        self.smallest = segmenter.min_size if isinstance(segmenter, ResizableSegmenter) else None
        self._prepared = prepared or segmenter.prepare(normalised)
        self._kept: MemoryCache[np.ndarray] = MemoryCache(_KEPT_BYTES)

    @property
    def nbytes(self) -> int:
        return self._kept.nbytes

    def holds(self, setting: ScaleChoice) -> bool:
        return self._kept.peek(setting) is not None

    def labels(self, setting: ScaleChoice) -> Labels:
        return self._kept.get(setting, lambda: compact(self._segment(setting))).astype(np.int32)

    def stretched(self, setting: ScaleChoice, factor: float) -> ScaleChoice:
        """A setting with k and min_size times `factor`, as far as the ladder and the segmenter allow."""
        size = setting.min_size and max(round(setting.min_size * factor), self.smallest or 1)
        return ScaleChoice(min(max(float(f"{setting.k * factor:.3g}"), K_MIN), K_MAX), size)

    def _segment(self, setting: ScaleChoice) -> Labels:
        if setting.min_size is None:
            return self._prepared.labels(setting.k)
        return cast(Resizable, self._prepared).labels_above(setting.min_size, setting.k, self._kept)


class ScaleSurvey:
    """Tries a grid of k and min_size on an image, then fills the gaps between the scales that it gave."""

    def __init__(self, image: PreparedImage, whole: Trials, progress: Progress) -> None:
        self._image, self._whole, self._progress = image, whole, progress
        self._smallest = whole.smallest
        self._n_pixels = int(np.count_nonzero(image.source.valid))
        self._tried: set[ScaleChoice] = set()
        self._done = itertools.count()

    def run(self, largest_scale: float = math.inf) -> list[Candidate]:
        """The candidates by rising scale. Those far beyond `largest_scale` may be left out."""
        whole, segmenter = self._whole, self._image.setup.segmenter
        grid = self._grid(min(1 / 3, 4 * largest_scale**2 / self._n_pixels) * whole.n_pixels)
        if whole.normalised.valid.size <= LARGEST_SURVEYED:
            return self._explore(whole, grid)

        # Patches stand in for small regions and an overview for large ones. Neither foretells what a high k
        # does to the whole, so min_size alone leads to the coarse scales.
        grid = [each for each in grid if each.k <= _HIGHEST_FORETOLD_K or each.min_size is None]
        fine = [each for each in grid if (each.min_size or 0) <= _LARGEST_PATCH_MIN_SIZE]
        coarse = [each for each in grid if each not in fine]
        found = self._explore(Trials(segmenter, _mosaic(whole.normalised)), fine) if fine else []
        if coarse:
            factor = math.sqrt(whole.normalised.valid.size / _OVERVIEW_PIXELS)
            height, width = (math.ceil(extent / factor) for extent in whole.normalised.shape)
            overview = Trials(segmenter, reduce_image(whole.normalised, (height, width)))
            found += self._explore(overview, coarse, whole.normalised.valid.size / (height * width))
        return sorted(found, key=lambda each: each.scale)

    def _grid(self, largest_area: float) -> list[ScaleChoice]:
        """The segmenter's own min_size, then doublings that are the same whatever that is."""
        if self._smallest is None:
            return [ScaleChoice(k, None) for k in LADDER[::2]]
        doublings = (int(25 * 2.0**power) for power in range(-3, 27))
        sizes = [self._smallest, *(size for size in doublings if 1.2 * self._smallest < size <= largest_area)]
        # Neighbouring sizes give like scales, so between them they try twice as many values of k.
        return [ScaleChoice(k, self._smallest) for k in (LADDER[0], LADDER[4], LADDER[-1])] + [
            ScaleChoice(k, size) for size in sizes for k in LADDER[8 + size.bit_length() % 2 * 2 : -1 : 4]
        ]

    def _explore(self, trials: Trials, settings: list[ScaleChoice], reduction: float = 1) -> list[Candidate]:
        """Distinct candidates, from `trials` whose pixels each stand for `reduction` of the image's."""
        source = self._image.source
        exact = source.valid.size <= LARGEST_SURVEYED
        meter = QualityMeter(source if exact else trials.normalised)
        gain = self._whole.n_pixels / trials.n_pixels if reduction == 1 else 1

        def measure(setting: ScaleChoice) -> Candidate:
            self._progress(next(self._done), len(self._tried))
            k, size = setting
            labels = trials.labels(
                ScaleChoice(max(k / reduction**0.5, K_MIN), size and math.ceil(size / reduction))
            )
            if exact:
                return Candidate(k, size, meter(self._image.enlarged(labels)))
            quality = meter(labels)
            count, pairs = round(quality.n_regions * gain), round(quality.n_pairs * gain)
            area = self._n_pixels * (np.count_nonzero(labels) / trials.n_pixels)  # Without the background.
            scale = math.sqrt(area / count) if count else None
            quality = replace(quality, scale=scale, n_regions=count, n_pairs=pairs)
            return Candidate(k, size, quality, estimated=True)

        found: list[Candidate] = []
        for _ in range(1 + _GAP_ROUNDS):
            new = [setting for setting in dict.fromkeys(settings) if setting not in self._tried]
            self._tried.update(new)
            distinct = {each.quality: each for each in reversed(found + parallel_map(measure, new))}
            found = sorted(distinct.values(), key=lambda each: (each.scale, each.k, each.min_size))
            settings = [
                _between(finer, coarser)
                for finer, coarser in itertools.pairwise(found)
                if coarser.scale > _WIDEST_GAP * finer.scale
                and finer.quality.n_regions > coarser.quality.n_regions + 1
            ]
        return found


def _between(first: Candidate, second: Candidate) -> ScaleChoice:
    size = round(math.sqrt(first.min_size * second.min_size)) if first.min_size and second.min_size else None
    return ScaleChoice(float(f"{math.sqrt(first.k * second.k):.3g}"), size)


def _mosaic(normalised: NormalisedImage) -> NormalisedImage:
    """Patches from all over an image, side by side at its own resolution."""
    height, width = (min(extent, _PATCH_SIDE) for extent in normalised.shape)
    rects = [
        Rect(x, y, width, height)
        for y in _spread(normalised.shape[0], height)
        for x in _spread(normalised.shape[1], width)
    ]
    rects = [rect for rect in rects if normalised.valid[rect.slices].any()]
    # Steps of the golden ratio spread evenly, without lining up with the rows.
    order = np.argsort(np.arange(len(rects)) * (math.sqrt(5) - 1) / 2 % 1)
    side = math.isqrt(min(len(rects), _PATCH_COUNT))
    chosen = np.sort(order[: side * side]).reshape(side, side)
    values, valid = (
        np.concatenate([np.hstack([array[rects[index].slices] for index in row]) for row in chosen])
        for array in (normalised.values, normalised.valid)
    )
    # Invalid seams keep unrelated patches from counting as neighbours.
    valid[height::height], valid[:, width::width] = False, False
    return NormalisedImage(values, valid) if valid.any() else normalised.crop(rects[0])


def _spread(extent: int, size: int) -> list[int]:
    return np.linspace(0, extent - size, -(-extent // size)).astype(int).tolist()
