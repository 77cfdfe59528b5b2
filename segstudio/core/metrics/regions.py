"""The statistics of a label map's regions, which every score builds on."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segstudio.core.jit import kernel
from segstudio.core.labels import Labels
from segstudio.core.levels import Levels
from segstudio.core.metrics.tally import Tally, tally_borders

_ROUNDING = 1e-3
"""Distances below this, in levels, are float32's error and count as 0."""


@dataclass(frozen=True, eq=False)
class RegionStatistics:
    """Arrays indexed by label. Row 0, for no data, holds zeros.

    Attributes
    ----------
    areas : (n + 1,) int array
    means : (n + 1, bands) array
    squared_errors : (n + 1, bands) array
        The summed squared differences of a region's pixels from its mean.
    """

    labels: Labels
    areas: np.ndarray
    means: np.ndarray
    squared_errors: np.ndarray

    @property
    def n_regions(self) -> int:
        return len(self.areas) - 1

    @cached_property
    def n_pixels(self) -> int:
        return int(self.areas.sum())

    @cached_property
    def borders(self) -> Tally:
        """Each pair of 4-adjacent regions once, with the length of their border."""
        return tally_borders(self.labels, self.n_regions)

    def means_of(self, values: np.ndarray) -> np.ndarray:
        """Each region's mean of other (H, W, channels) values."""
        return _moments(values, self.labels, self.n_regions, False)[1]

    def mean_distance(self, values: np.ndarray, centres: np.ndarray) -> float:
        """The mean Euclidean distance from (H, W, channels) values to their own region's centre."""
        return _summed_distance(values, self.labels, centres.astype(np.float32)) / max(self.n_pixels, 1)


def region_statistics(levels: Levels, labels: Labels) -> RegionStatistics:
    """Measure the regions of `labels`, which are 1..n with 0 for no data, as `renumber` gives them."""
    return RegionStatistics(labels, *_moments(levels.values, labels, int(labels.max()), True))


@kernel
def _moments(
    values: np.ndarray, labels: Labels, count: int, with_errors: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bands = values.shape[2]
    flat, pixels = labels.ravel(), values.reshape(labels.size, bands)
    areas = np.zeros(count + 1, np.int64)
    sums, squares = np.zeros((count + 1, bands)), np.zeros((count + 1, bands))
    for pixel in range(flat.size):
        label = np.uint32(flat[pixel])
        areas[label] += 1
        for band in range(bands):
            value = float(pixels[pixel, band])
            sums[label, band] += value
            if with_errors:
                squares[label, band] += value * value
    areas[0] = 0
    for label in range(count + 1):
        for band in range(bands):
            mean = sums[label, band] / areas[label] if areas[label] else 0.0
            error = squares[label, band] - mean * sums[label, band]
            squares[label, band] = error if areas[label] and error > areas[label] * _ROUNDING**2 else 0.0
            sums[label, band] = mean
    return areas, sums, squares


@kernel
def _summed_distance(values: np.ndarray, labels: Labels, centres: np.ndarray) -> float:
    bands = values.shape[2]
    flat, pixels = labels.ravel(), values.reshape(labels.size, bands)
    total = 0.0
    for pixel in range(flat.size):
        label = np.uint32(flat[pixel])
        square = np.float32(0)
        for band in range(bands):
            difference = np.float32(pixels[pixel, band]) - centres[label, band]
            square += difference * difference
        if label and square > _ROUNDING**2:
            total += math.sqrt(square)
    return total
