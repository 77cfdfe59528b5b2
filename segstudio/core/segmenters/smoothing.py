"""Gaussian smoothing that leaves invalid pixels out, and gives the same bits on every machine."""

from functools import lru_cache

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.normalised import NormalisedImage


def smooth_planes(normalised: NormalisedImage, sigma: float, rows: range | None = None) -> np.ndarray:
    """The bands as (bands, H, W) float32, blurred with mirrored borders. Invalid pixels are NaN.

    With `rows`, only those rows of the result are made.
    """
    height, width, bands = normalised.values.shape
    rows = range(height) if rows is None else rows
    planes = np.empty((bands, len(rows), width), np.float32)
    _smooth(normalised.values, normalised.valid, normalised.all_valid, _taps(sigma), rows.start, planes)
    return planes


@lru_cache(maxsize=16)
def _taps(sigma: float) -> np.ndarray:
    """The weights from the centre outwards, rounded so that no maths library's last bit shows."""
    radius = int(4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(radius + 1) / sigma) ** 2) if radius else np.ones(1)
    taps = np.round(taps * 2**30)
    return taps / (2 * taps.sum() - taps[0])


@kernel
def _mirrored(index: int, extent: int) -> int:
    index %= 2 * extent
    return min(index, 2 * extent - 1 - index)


@kernel
def _blur_row(padded: np.ndarray, taps: np.ndarray, blurred: np.ndarray) -> None:
    radius, width = taps.size - 1, blurred.size
    middle = padded[radius:]
    for step in range(radius):
        padded[radius - 1 - step] = middle[_mirrored(-1 - step, width)]
        middle[width + step] = middle[_mirrored(width + step, width)]
    tap = taps[0]
    for x in range(width):
        blurred[x] = tap * middle[x]
    for step in range(1, radius + 1):
        tap, left, right = taps[step], padded[radius - step :], padded[radius + step :]
        for x in range(width):
            blurred[x] += tap * (left[x] + right[x])


@kernel
def _blur_columns(lines: np.ndarray, taps: np.ndarray, y: int, sums: np.ndarray) -> None:
    tap, line = taps[0], lines[y]
    for i in range(sums.size):
        sums[i] = tap * line[i]
    for step in range(1, taps.size):
        tap = taps[step]
        above, below = lines[_mirrored(y - step, len(lines))], lines[_mirrored(y + step, len(lines))]
        for i in range(sums.size):
            sums[i] += tap * (np.float64(above[i]) + np.float64(below[i]))


@kernel
def _blur_valid_columns(
    values: np.ndarray, valid: Mask, taps: np.ndarray, y: int, sums: np.ndarray, shares: np.ndarray
) -> None:
    height, width, bands = values.shape
    for i in range(sums.size):
        sums[i] = 0
    for x in range(width):
        shares[x] = 0
    for step in range(1 - taps.size, taps.size):
        row, tap = _mirrored(y + step, height), taps[abs(step)]
        for x in range(width):
            if valid[row, x]:
                shares[x] += tap
                for band in range(bands):
                    sums[np.uint64(x * bands + band)] += tap * values[row, x, band]


@kernel
def _smooth(
    values: np.ndarray, valid: Mask, all_valid: bool, taps: np.ndarray, top: int, planes: np.ndarray
) -> None:
    # Sums are in double precision, so that a flat area stays exactly flat beside invalid pixels.
    height, width, bands = values.shape
    radius = taps.size - 1
    sums = np.empty(width * bands)
    padded = np.empty(width + 2 * radius)
    middle = padded[radius:]
    blurred, shares = np.empty(width), np.empty(width)
    for row in range(planes.shape[1]):
        if all_valid:
            _blur_columns(values.reshape(height, sums.size), taps, top + row, sums)
        else:
            _blur_valid_columns(values, valid, taps, top + row, sums, middle)
            _blur_row(padded, taps, shares)
        for band in range(bands):
            for x in range(width):
                middle[x] = sums[np.uint64(x * bands + band)]
            _blur_row(padded, taps, blurred)
            if not all_valid:
                for x in range(width):
                    blurred[x] = blurred[x] / shares[x] if valid[top + row, x] else np.nan
            for x in range(width):
                planes[band, row, x] = blurred[x]
