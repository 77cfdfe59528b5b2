"""Edge thresholding in YUV, Frosio and Ratner's second segmenter.

Pixels whose gradient is above the threshold are edges, and what they enclose are regions. Edge pixels
join the region that lies downhill, so that borders follow the crest of an edge. Every dip in the
gradient is a region to begin with; a rising threshold joins them, so one hierarchy serves every k.
"""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from segstudio.core._support.jit import inlined, kernel
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.base import Resizable, ResizableSegmenter
from segstudio.core.segmenters.joining import spanning_pairs
from segstudio.core.segmenters.merge.hierarchy import Hierarchy
from segstudio.core.segmenters.smoothing import smooth_planes

_THRESHOLD_AT_1, _THRESHOLD_POWER = 0.5, 0.45  # From 0.5 levels a pixel at k = 1 to 32 at 10,000.
_MARGIN = 360
_STRIP_ROWS = 64


class EdgesSegmenter(ResizableSegmenter):
    name: Literal["edges"] = "edges"
    version: Literal[1] = 1
    min_size: int = Field(
        20, ge=1, le=10**9, title="Smallest object", description="Smaller regions join a neighbour (pixels)."
    )
    sigma: float = Field(
        1.0, ge=0, le=20, title="Smoothing", description="Blur before finding edges (pixels)."
    )

    summary: ClassVar[str] = "Keeps apart what strong edges enclose; suits objects with clear outlines."

    def prepare(self, normalised: NormalisedImage) -> Resizable:
        gradient = _yuv_gradient(normalised, self.sigma)
        basins = renumber(_lowest_downhill(gradient), normalised.valid)
        areas = np.bincount(basins.ravel())
        heights, firsts, seconds = _sorted_passes(gradient, basins)
        lowest = spanning_pairs(firsts, seconds, areas.size)
        contacts = np.stack([firsts[lowest], seconds[lowest]], axis=1)
        ks = (heights[lowest].astype(np.float64) / _THRESHOLD_AT_1) ** (1 / _THRESHOLD_POWER)
        return Hierarchy(basins, areas.astype(np.float64), contacts, ks, self.min_size)

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        return tile.grown(_MARGIN, shape)


def _yuv_gradient(normalised: NormalisedImage, sigma: float) -> np.ndarray:
    """The length of the gradient in levels a pixel, NaN at invalid pixels.

    Three bands are taken as RGB and measured in YUV. Any other number gives their root mean square.
    """
    height = normalised.shape[0]
    gradient = np.empty(normalised.shape, np.float32)

    def measure(top: int) -> None:
        rows = range(max(top - 1, 0), min(top + _STRIP_ROWS + 1, height))
        planes = smooth_planes(normalised, sigma, rows)
        gain = 1 / len(planes)
        if len(planes) == 3:
            red, green, blue = planes
            luma = green + 0.299 * (red - green) + 0.114 * (blue - green)  # Exact for gray.
            planes, gain = np.stack([luma, 0.492 * (blue - luma), 0.877 * (red - luma)]), 1.0
        _measure_gradient(planes, top - rows.start, gain, gradient[top : top + _STRIP_ROWS])

    parallel_map(measure, range(0, height, _STRIP_ROWS))
    return gradient


def _sorted_passes(gradient: np.ndarray, basins: Labels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the lowest up, the height of each step from one basin into another, and those two basins."""
    keys = np.empty(2 * basins.size, np.uint64)
    keys = keys[: _list_passes(gradient.view(np.uint32), basins, keys)]
    keys.sort()
    steps = keys.astype(np.uint32)
    keys >>= 32
    heights = keys.astype(np.uint32).view(np.float32)
    del keys
    pixels = steps >> 1
    others = pixels + 1 + (steps & 1) * (basins.shape[1] - 1)
    return heights, basins.ravel()[pixels], basins.ravel()[others]


@inlined
def _slope(before: float, centre: float, after: float) -> float:
    """The central difference; where a neighbour is missing, the centre stands in for it."""
    return ((centre if np.isnan(after) else after) - (centre if np.isnan(before) else before)) / 2


@kernel
def _measure_gradient(planes: np.ndarray, first: int, gain: float, gradient: np.ndarray) -> None:
    bands, rows, width = planes.shape
    for y in range(first, first + gradient.shape[0]):
        above, below = max(y - 1, 0), min(y + 1, rows - 1)
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            total = 0.0
            for band in range(bands):
                centre = planes[band, y, x]
                across = _slope(planes[band, y, left], centre, planes[band, y, right])
                down = _slope(planes[band, above, x], centre, planes[band, below, x])
                total += across * across + down * down
            gradient[y - first, x] = np.nan if np.isnan(planes[0, y, x]) else np.sqrt(gain * total)


@kernel
def _lowest_downhill(gradient: np.ndarray) -> np.ndarray:
    """The pixel at which each one's steepest descent ends. On level ground it goes up or left."""
    height, width = gradient.shape
    flat = gradient.ravel()
    ends = np.empty(flat.size, np.int32)
    for y in range(height):
        for x in range(width):
            pixel = lowest = y * width + x
            level = flat[pixel]
            if x > 0 and flat[pixel - 1] <= level:
                lowest, level = pixel - 1, flat[pixel - 1]
            if y > 0 and flat[pixel - width] <= level:
                lowest, level = pixel - width, flat[pixel - width]
            if x + 1 < width and flat[pixel + 1] < level:
                lowest, level = pixel + 1, flat[pixel + 1]
            if y + 1 < height and flat[pixel + width] < level:
                lowest = pixel + width
            ends[pixel] = lowest
    for pixel in range(flat.size):
        end = walker = ends[pixel]
        while ends[end] != end:
            end = ends[end]
        ends[pixel] = end
        while walker != end:
            ends[walker], walker = end, ends[walker]
    return ends.reshape(height, width)


@kernel
def _list_passes(gradient_bits: np.ndarray, basins: Labels, keys: np.ndarray) -> int:
    """Write height << 32 | 2 × pixel, + 1 for a step down. Positive floats sort as their bits do."""
    height, width = basins.shape
    count = 0
    for y in range(height):
        for x in range(width):
            for down in range(2):
                row, col = min(y + down, height - 1), min(x + 1 - down, width - 1)
                here, there = basins[y, x], basins[row, col]
                bits = np.int64(max(gradient_bits[y, x], gradient_bits[row, col]))
                keys[count] = bits << 32 | 2 * (y * width + x) + down
                count += (here != there) & (here > 0) & (there > 0)
    return count
