"""Segmenting an image at many scales, to learn which settings give which scale and how good each is."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segstudio.core.adaptive import PreparedImage
from segstudio.core.cache import MemoryCache
from segstudio.core.labels import Labels, enlarge_labels
from segstudio.core.levels import Levels
from segstudio.core.metrics.quality import QualityMeter, ScaleQuality
from segstudio.core.parallel import parallel_map
from segstudio.core.progress import Progress
from segstudio.core.segmenters.base import Prepared, Segmenter
from segstudio.core.tiles import LADDER, Rect

LARGEST_SURVEYED = 1_000_000
"""In pixels. A larger image's candidates are estimated from a part of it, or at its working size."""

_PATCH_SIDE, _PATCH_COUNT = 128, 36
_FEWEST_SAMPLED_REGIONS = 24
_KEPT_BYTES = 128 * 2**20
_WIDEST_GAP, _WIDEST_COSTLY_GAP = 1.2, 1.5
_GAP_ROUNDS = 3


class Setting(NamedTuple):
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
    def setting(self) -> Setting:
        return Setting(self.k, self.min_size)

    @property
    def scale(self) -> float:
        return self.quality.scale or 0.0


class Trials:
    """Segments one image at any setting from one preparation, and keeps the latest results."""

    def __init__(self, segmenter: Segmenter, levels: Levels, prepared: Prepared | None = None) -> None:
        self.levels = levels
        self.n_pixels = int(np.count_nonzero(levels.valid))
        self._segmenter = segmenter
        self._prepared = prepared or segmenter.prepare(levels)
        self._kept: MemoryCache[np.ndarray] = MemoryCache(_KEPT_BYTES)

    @property
    def nbytes(self) -> int:
        return self._kept.nbytes

    def labels(self, setting: Setting) -> Labels:
        return self._kept.get(setting, lambda: self._compact_labels(setting)).astype(np.int32)

    def _compact_labels(self, setting: Setting) -> np.ndarray:
        prepared = self._prepared
        if setting.min_size != getattr(self._segmenter, "min_size", None):
            if hasattr(prepared, "with_min_size"):
                prepared = prepared.with_min_size(setting.min_size)
            else:
                prepared = self._segmenter.model_copy(update={"min_size": setting.min_size}).prepare(
                    self.levels
                )
        labels = prepared.labels(setting.k)
        return labels.astype(np.min_scalar_type(labels.max()))


class Survey:
    """Tries a grid of k and min_size on an image, then fills the gaps between the scales that it gave."""

    def __init__(self, image: PreparedImage, whole: Trials, progress: Progress) -> None:
        self._image, self._whole, self._progress = image, whole, progress
        self._smallest: int | None = getattr(image.setup.segmenter, "min_size", None)
        self._n_pixels = int(np.count_nonzero(image.source.valid))
        self._tried: set[Setting] = set()
        self._done = itertools.count()

    def run(self, largest_scale: float = math.inf) -> list[Candidate]:
        """The distinct candidates by rising scale. Those far beyond `largest_scale` may be left out."""
        whole = self._whole
        largest_area = min(whole.n_pixels / 3, 4 * largest_scale**2 * whole.n_pixels / self._n_pixels)
        if whole.levels.valid.size <= LARGEST_SURVEYED:
            return self._explore(whole, self._grid(largest_area), [], _WIDEST_GAP)

        sample = Trials(self._image.setup.segmenter, _mosaic(whole.levels))
        sampled_area = sample.n_pixels / (2 * _FEWEST_SAMPLED_REGIONS)
        found = self._explore(sample, self._grid(min(largest_area, sampled_area)), [], _WIDEST_GAP)
        # A sample says little about a few large regions, so those are made whole, at one promising k.
        found = [each for each in found if each.quality.n_pairs and self._is_sampled_well(each, sample)]
        k = max(found[-12:], key=lambda each: each.quality.q0 or 0).k if found else LADDER[20]
        coarse = [Setting(k, size) for size in self._sizes(largest_area) if size and size > sampled_area]
        if not found:
            self._tried.clear()
            coarse.append(Setting(k, self._smallest))
        return self._explore(whole, coarse, found, _WIDEST_COSTLY_GAP) if coarse else found

    def _is_sampled_well(self, candidate: Candidate, sample: Trials) -> bool:
        return candidate.quality.n_regions * sample.n_pixels >= _FEWEST_SAMPLED_REGIONS * self._whole.n_pixels

    def _sizes(self, largest: float) -> list[int | None]:
        """The segmenter's own min_size, then doublings that are the same whatever that is."""
        if self._smallest is None:
            return [None]
        doublings = (int(25 * 2.0**power) for power in range(-3, 27))
        return [self._smallest, *(size for size in doublings if 1.2 * self._smallest < size <= largest)]

    def _grid(self, largest_area: float) -> list[Setting]:
        settings = [Setting(k, self._smallest) for k in (LADDER[0], LADDER[4], LADDER[-1])]
        for size in self._sizes(largest_area):
            # Neighbouring sizes give like scales, so between them they try twice as many values of k.
            ks = LADDER[::2] if size is None else LADDER[8 + size.bit_length() % 2 * 2 : -1 : 4]
            settings += [Setting(k, size) for k in ks]
        return settings

    def _explore(
        self, trials: Trials, settings: Iterable[Setting], found: list[Candidate], widest_gap: float
    ) -> list[Candidate]:
        source = self._image.source
        exact = trials is self._whole and (trials.levels is source or source.valid.size <= LARGEST_SURVEYED)
        meter = QualityMeter(source if exact else trials.levels)

        def measure(setting: Setting) -> Candidate:
            self._progress(next(self._done), len(self._tried))
            labels = trials.labels(setting)
            if exact:
                return Candidate(*setting, meter(enlarge_labels(labels, source.valid)))
            return Candidate(*setting, self._extended(meter(labels), trials), estimated=True)

        for _ in range(1 + _GAP_ROUNDS):
            new = [setting for setting in dict.fromkeys(settings) if setting not in self._tried]
            self._tried.update(new)
            distinct = {each.quality: each for each in reversed(found + parallel_map(measure, new))}
            found = sorted(distinct.values(), key=lambda each: (each.scale, each.k, each.min_size))
            settings = [
                _between(finer, coarser)
                for finer, coarser in itertools.pairwise(found)
                if coarser.scale > widest_gap * finer.scale
                and finer.quality.n_regions > coarser.quality.n_regions + 1
            ]
        return found

    def _extended(self, quality: ScaleQuality, trials: Trials) -> ScaleQuality:
        """The quality of a sample or of a reduced image, as an estimate for the source image."""
        gain = self._whole.n_pixels / trials.n_pixels
        count, pairs = round(quality.n_regions * gain), round(quality.n_pairs * gain)
        return replace(quality, scale=math.sqrt(self._n_pixels / count), n_regions=count, n_pairs=pairs)


def _between(first: Candidate, second: Candidate) -> Setting:
    size = round(math.sqrt(first.min_size * second.min_size)) if first.min_size and second.min_size else None
    return Setting(float(f"{math.sqrt(first.k * second.k):.3g}"), size)


def _mosaic(levels: Levels) -> Levels:
    """Patches from all over an image, side by side at its own resolution."""
    height, width = (min(extent, _PATCH_SIDE) for extent in levels.shape)
    rects = [
        Rect(x, y, width, height)
        for y in _spread(levels.shape[0], height)
        for x in _spread(levels.shape[1], width)
    ]
    rects = [rect for rect in rects if levels.valid[rect.slices].any()]
    # Steps of the golden ratio spread evenly, without lining up with the rows.
    order = np.argsort(np.arange(len(rects)) * (math.sqrt(5) - 1) / 2 % 1)
    side = math.isqrt(min(len(rects), _PATCH_COUNT))
    chosen = np.sort(order[: side * side]).reshape(side, side)
    values, valid = (
        np.concatenate([np.hstack([array[rects[index].slices] for index in row]) for row in chosen])
        for array in (levels.values, levels.valid)
    )
    return Levels(values, valid)


def _spread(extent: int, size: int) -> list[int]:
    return np.linspace(0, extent - size, -(-extent // size)).astype(int).tolist()
