"""Frequency-tuned saliency within regions: how far blurred pixels lie from their region's mean."""

import math

import numpy as np

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.lab import to_lab
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.regions import RegionStatistics


class Saliency:
    """An image's colours, sharp and blurred: Lab for RGB and gray, otherwise the bands themselves."""

    def __init__(self, normalised: NormalisedImage) -> None:
        bands = normalised.values.shape[2]
        if bands in (1, 3):
            self._colours, self._gain = to_lab(normalised.values, lightness=255), 1.0
        else:
            self._colours, self._gain = normalised.values.astype(np.float32), 1 / math.sqrt(bands)
        if normalised.all_valid:
            self._blurred = _blur(self._colours)
        else:
            self._colours[~normalised.valid] = 0
            self._blurred = _blur(self._colours)
            weights = _blur(normalised.valid[..., None].astype(np.float32))
            np.divide(self._blurred, weights, out=self._blurred, where=weights > 0)

    @property
    def nbytes(self) -> int:
        return self._colours.nbytes + self._blurred.nbytes

    def mean(self, regions: RegionStatistics) -> float:
        """The mean saliency of the labelled pixels."""
        return self._gain * regions.mean_distance(self._blurred, regions.means_of(self._colours))


@inlined
def _mirrored(index: int, size: int) -> int:
    period = max(2 * size - 2, 1)
    return min(index % period, -index % period)


@inlined
def _binomial(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, e: np.ndarray, out: np.ndarray
) -> None:
    for i in range(out.size):
        out[i] = (a[i] + e[i] + np.float32(4) * (b[i] + d[i]) + np.float32(6) * c[i]) * np.float32(1 / 16)


@kernel
def _blur(colours: np.ndarray) -> np.ndarray:
    """Convolve with [1 4 6 4 1] / 16 along both axes, mirrored about the outermost pixels."""
    height, width, step = colours.shape
    rows = colours.reshape(height, width * step)
    blurred = np.empty((height, width * step), np.float32)
    line = np.empty((width + 4) * step, np.float32)
    for y in range(height):
        above, below = rows[_mirrored(y - 1, height)], rows[_mirrored(y + 1, height)]
        top, bottom = rows[_mirrored(y - 2, height)], rows[_mirrored(y + 2, height)]
        _binomial(top, above, rows[y], below, bottom, line[2 * step : (width + 2) * step])
        for x in (-2, -1, width, width + 1):
            for band in range(step):
                line[(x + 2) * step + band] = line[(_mirrored(x, width) + 2) * step + band]
        _binomial(line, line[step:], line[2 * step :], line[3 * step :], line[4 * step :], blurred[y])
    return blurred.reshape(colours.shape)
