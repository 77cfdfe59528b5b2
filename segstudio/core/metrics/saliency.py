"""Frequency-tuned saliency within regions: how far blurred pixels lie from their region's mean."""

import math

import numpy as np

from segstudio.core.levels import Levels
from segstudio.core.metrics.regions import RegionStatistics


class Saliency:
    def __init__(self, levels: Levels) -> None:
        from scipy.ndimage import correlate1d
        from skimage.color import rgb2lab

        v = levels.values.astype(np.float32)
        self._gain = 1.0
        if v.shape[2] in (1, 3):
            v = rgb2lab(np.broadcast_to(v, (*levels.shape, 3)) / 255) * np.float32([2.55, 1, 1])
        else:
            self._gain = 1 / math.sqrt(v.shape[2])
        w = np.array([1, 4, 6, 4, 1]) / 16
        m = levels.valid[..., None].astype(np.float32)
        a, b = (correlate1d(correlate1d(x, w, 0, mode="mirror"), w, 1, mode="mirror") for x in (v * m, m))
        self._colours, self._blurred = np.ascontiguousarray(v), np.ascontiguousarray(a / np.maximum(b, 1e-6))

    @property
    def nbytes(self) -> int:
        return self._colours.nbytes + self._blurred.nbytes

    def mean(self, regions: RegionStatistics) -> float:
        return self._gain * regions.mean_distance(self._blurred, regions.means_of(self._colours))
