"""The statistics of a label map's regions, which every score builds on."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core._support.cache import lazy
from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.image import Mask, plain
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tally import Tally, tally_borders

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

    @lazy
    def n_pixels(self) -> int:
        return int(self.areas.sum())

    @lazy
    def borders(self) -> Tally:
        """Each pair of 4-adjacent regions once, with the length of their border."""
        return tally_borders(self.labels, self.n_regions)

    def means_of(self, values: np.ndarray) -> np.ndarray:
        """Each region's mean of other (H, W, channels) values."""
        return _means(values, self.labels, self.areas)

    def mean_distance(self, values: np.ndarray, centres: np.ndarray) -> float:
        """The mean Euclidean distance from (H, W, channels) values to their own region's centre."""
        return _summed_distance(values, self.labels, centres.astype(np.float32)) / max(self.n_pixels, 1)


def region_statistics(normalised: NormalisedImage, labels: Labels) -> RegionStatistics:
    """Measure the regions of `labels`, which are 1..n with 0 for no data, as `renumber` gives them."""
    labels = plain(labels, np.int32)
    if labels.shape != normalised.shape or labels.min() < 0:
        labels = renumber(labels, normalised.valid)
    return RegionStatistics(labels, *_moments(normalised.values, labels, int(labels.max())))


def known_pixels(regions: ArrayLike, valid: Mask) -> Mask:
    """`valid` without the pixels that a label map, given as a masked array, declares to be no data."""
    if not isinstance(regions, np.ma.MaskedArray) or regions.shape != valid.shape:
        return valid
    masked = np.ma.getmaskarray(regions)
    return valid & ~masked if (valid & masked).any() else valid


# Each loop below is compiled twice: knowing that there are three bands lets the compiler unroll it.


@inlined
def _add_moments(values: np.ndarray, labels: np.ndarray, bands: int, totals: np.ndarray) -> None:
    for pixel in range(labels.size):
        row = np.int64(labels[pixel]) * (2 * bands + 1)
        for band in range(bands):
            value = np.float64(values[np.uint64(pixel * bands + band)])
            totals[np.uint64(row + 2 * band)] += value
            totals[np.uint64(row + 2 * band + 1)] += value * value
        totals[np.uint64(row + 2 * bands)] += 1


@kernel
def _moments(values: np.ndarray, labels: Labels, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bands = values.shape[2]
    totals = np.zeros((count + 1, 2 * bands + 1))
    if bands == 3:
        _add_moments(values.ravel(), labels.ravel(), 3, totals.ravel())
    else:
        _add_moments(values.ravel(), labels.ravel(), bands, totals.ravel())
    areas = np.zeros(count + 1, np.int64)
    means, errors = np.zeros((count + 1, bands)), np.zeros((count + 1, bands))
    for label in range(1, count + 1):
        area = areas[label] = int(totals[label, 2 * bands])
        for band in range(bands):
            mean = means[label, band] = totals[label, 2 * band] / max(area, 1)
            error = totals[label, 2 * band + 1] - mean * totals[label, 2 * band]
            errors[label, band] = error if error > area * _ROUNDING**2 else 0.0
    return areas, means, errors


@inlined
def _add_values(values: np.ndarray, labels: np.ndarray, bands: int, sums: np.ndarray) -> None:
    for pixel in range(labels.size):
        row = np.int64(labels[pixel]) * bands
        for band in range(bands):
            sums[np.uint64(row + band)] += values[np.uint64(pixel * bands + band)]


@kernel
def _means(values: np.ndarray, labels: Labels, areas: np.ndarray) -> np.ndarray:
    bands = values.shape[2]
    sums = np.zeros((areas.size, bands))
    if bands == 3:
        _add_values(values.ravel(), labels.ravel(), 3, sums.ravel())
    else:
        _add_values(values.ravel(), labels.ravel(), bands, sums.ravel())
    for label in range(areas.size):
        for band in range(bands):
            sums[label, band] = sums[label, band] / areas[label] if areas[label] else 0.0
    return sums


@inlined
def _add_distances(values: np.ndarray, labels: np.ndarray, bands: int, centres: np.ndarray) -> float:
    total = 0.0
    for pixel in range(labels.size):
        row = np.int64(labels[pixel]) * bands
        square = np.float32(0)
        for band in range(bands):
            difference = np.float32(values[np.uint64(pixel * bands + band)]) - centres[np.uint64(row + band)]
            square += difference * difference
        if row and square > np.float32(_ROUNDING**2):
            total += math.sqrt(square)
    return total


@kernel
def _summed_distance(values: np.ndarray, labels: Labels, centres: np.ndarray) -> float:
    if values.shape[2] == 3:
        return _add_distances(values.ravel(), labels.ravel(), 3, centres.ravel())
    return _add_distances(values.ravel(), labels.ravel(), values.shape[2], centres.ravel())
