"""The older scores that need no ground truth: the four of Lu, Wan and Li, and the two of Frosio and Ratner.

Squared colour differences are scaled by 3 / bands, so that gray scores the same in one band as in three.
All take at least one region.
"""

import math

import numpy as np

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.regions import RegionStatistics

_COUNT_LOG_COUNT = np.arange(1024) * np.log(np.maximum(np.arange(1024), 1))


def f_and_q(regions: RegionStatistics) -> tuple[float, float]:
    """Liu and Yang's F and Borsotti's Q: the colour error, with penalties for many and for small regions."""
    areas = regions.areas[1:]
    errors = np.einsum("ij->i", regions.squared_errors[1:]) * (3 / regions.means.shape[1])
    sizes, alike = np.unique(areas, return_counts=True)
    gain = math.sqrt(regions.n_regions) / regions.n_pixels
    f = (errors / np.sqrt(areas)).sum()
    q = (errors / (1 + np.log10(areas))).sum() + (alike * (alike / sizes) ** 2).sum()
    return float(gain * f / 1000), float(gain * q / 10_000)


def f_rc_and_contrast(normalised: NormalisedImage, regions: RegionStatistics) -> tuple[float, float]:
    """Rosenberger and Chehdi's F_RC, and the inter-class contrast. Both compare regions with neighbours."""
    distance, contrast = _against_neighbours(*regions.borders, regions.areas, regions.means)
    inter = distance / regions.n_regions
    intra = regions.mean_distance(normalised.values, regions.means)
    return math.sqrt(3 / regions.means.shape[1]) * (inter - intra) / 2, contrast / regions.n_pixels


def intra_class_uniformity(regions: RegionStatistics) -> float:
    """The regions' standard deviations, averaged over bands, summed, in units of the full range."""
    deviations = np.sqrt(regions.squared_errors[1:] / regions.areas[1:, None])
    return float(deviations.sum()) / (255 * deviations.shape[1])


def entropy_measure(normalised: NormalisedImage, regions: RegionStatistics) -> float:
    """Zhang, Fritts and Goldman's E: the entropy of the region sizes plus that within regions, in base 10."""
    # By the chain rule the two add up to the joint entropy of region and level.
    bands = normalised.values.shape[2]
    summed = _count_log_counts(normalised.values, regions.labels, regions.areas, _COUNT_LOG_COUNT)
    return max(math.log10(regions.n_pixels) - summed / (bands * regions.n_pixels * math.log(10)), 0.0)


@kernel
def _against_neighbours(
    first: np.ndarray, second: np.ndarray, borders: np.ndarray, areas: np.ndarray, means: np.ndarray
) -> tuple[float, float]:
    """Summed over regions: the mean distance to the neighbours, and area times the mean contrast to them."""
    bands = means.shape[1]
    sums = np.zeros((areas.size, 4))
    for pair in range(first.size):
        i, j = first[pair], second[pair]
        square = contrast = 0.0
        for band in range(bands):
            difference, both = means[i, band] - means[j, band], means[i, band] + means[j, band]
            square += difference * difference
            contrast += abs(difference) / both if both > 0 else 0.0
        for region, other in ((i, j), (j, i)):
            sums[region, 0] += areas[other] * math.sqrt(square)
            sums[region, 1] += areas[other]
            sums[region, 2] += borders[pair] * contrast
            sums[region, 3] += borders[pair]
    distances = contrasts = 0.0
    for region in range(areas.size):
        if sums[region, 1]:
            distances += sums[region, 0] / sums[region, 1]
            contrasts += areas[region] * sums[region, 2] / (sums[region, 3] * bands)
    return distances, contrasts


@inlined
def _group_levels(values: np.ndarray, labels: np.ndarray, bands: int, places: np.ndarray) -> np.ndarray:
    """Each band's rounded levels, region by region. `places` moves from starts to ends."""
    grouped = np.empty((bands, labels.size), np.uint8)
    for pixel in range(labels.size):
        label = np.uint32(labels[pixel])
        if label != 0:
            place = places[label]
            places[label] = place + 1
            for band in range(bands):
                level = np.float32(values[np.uint64(pixel * bands + band)]) + np.float32(0.5)
                grouped[band, np.uint64(place)] = np.int32(level)
    return grouped


@kernel
def _count_log_counts(values: np.ndarray, labels: Labels, areas: np.ndarray, table: np.ndarray) -> float:
    """The sum of c log c over every region's histogram in every band, with one histogram in memory."""
    bands = values.shape[2]
    places = np.zeros(areas.size, np.int64)
    for label in range(2, areas.size):
        places[label] = places[label - 1] + areas[label - 1]
    if bands == 3:  # A known count lets the compiler unroll the loop.
        grouped = _group_levels(values.ravel(), labels.ravel(), 3, places)
    else:
        grouped = _group_levels(values.ravel(), labels.ravel(), bands, places)

    total = 0.0
    histogram = np.zeros(256, np.int64)
    every_level = np.arange(256).astype(np.uint8)
    for band in range(bands):
        for label in range(1, areas.size):
            region = grouped[band, places[label] - areas[label] : places[label]]
            for level in region:
                histogram[level] += 1
            for level in region if region.size < 256 else every_level:
                count = int(histogram[level])
                histogram[level] = 0
                total += table[count] if count < table.size else count * math.log(count)
    return total
