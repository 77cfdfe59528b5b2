"""Frosio and Ratner's weighted uncertainty U_w: how much of an image its segmentation retains."""

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core.errors import SegstudioError
from segstudio.core.image import ImageLike, plain
from segstudio.core.jit import inlined, kernel
from segstudio.core.labels import Labels, renumber
from segstudio.core.levels import Levels, to_levels

_TABLED_COUNTS = np.arange(4096)
_COUNT_LOG_COUNT = _TABLED_COUNTS * np.log(np.maximum(_TABLED_COUNTS, 1))


def weighted_uncertainty(image: ImageLike | Levels, labels: ArrayLike) -> float:
    """U_w of a segmentation, from 0 (one region) to 1 (nothing of the image is lost).

    Each region is painted in its mean colour. For each band, the painting's normalised mutual
    information with the image is taken, and the bands are weighted by the painting's entropy.

    Parameters
    ----------
    image : Image or array shaped (H, W) or (H, W, bands)
    labels : (H, W) array
        Any integers, 0 included. Only the image's invalid pixels are left out.

    Examples
    --------
    >>> weighted_uncertainty(np.array([[0, 0, 9, 9]], np.uint8), [[1, 1, 2, 2]])
    1.0
    """
    levels = to_levels(image)
    return Uncertainty(levels)(renumber(labels, levels.valid))


class Uncertainty:
    """U_w of many segmentations of one tile. Threads may share it."""

    def __init__(self, levels: Levels) -> None:
        self._shape = levels.shape
        values = levels.values.reshape(levels.valid.size, -1)
        if not levels.all_valid:
            values = values * levels.valid.reshape(-1, 1)
        self._planes = plain(values.T)

    @property
    def nbytes(self) -> int:
        return self._planes.nbytes

    def __call__(self, labels: Labels) -> float:
        """U_w of any crop of a label map, in which 0 is no data."""
        if labels.shape != self._shape or labels.min() < 0:
            raise SegstudioError(f"U_w needs labels from 0 up, shaped {self._shape}.")
        return _uncertainty(self._planes, plain(labels, np.int32).ravel().view(np.uint32), _COUNT_LOG_COUNT)


@inlined
def _count_log_count(count: int, table: np.ndarray) -> float:
    return table[count] if count < table.size else count * np.log(count)


@kernel
def _uncertainty(planes: np.ndarray, labels: np.ndarray, table: np.ndarray) -> float:
    areas = np.zeros(labels.max() + 1, np.int64)
    for label in labels:
        areas[label] += 1
    total = labels.size - areas[0]
    weighted = weights = 0.0
    for plane in planes:
        sums = np.zeros(areas.size)
        for i in range(labels.size):
            sums[labels[i]] += plane[i]
        joint = np.zeros((257, 256), np.int32)
        paint = np.full(areas.size, 256)
        for label in range(1, areas.size):
            paint[label] = int(sums[label] / max(areas[label], 1) + 0.5)
        for i in range(labels.size):
            joint[paint[labels[i]], int(plane[i] + 0.5)] += 1
        both = painted = original = _count_log_count(total, table)
        for level in range(256):
            painted -= _count_log_count(joint[level].sum(), table)
            original -= _count_log_count(joint[:256, level].sum(), table)
            for count in joint[level]:
                both -= _count_log_count(count, table)
        if painted > 0:
            weighted += painted * 2 * (painted + original - both) / (painted + original)
            weights += painted
    return min(max(weighted / weights, 0.0), 1.0) if weights > 0 else 0.0
