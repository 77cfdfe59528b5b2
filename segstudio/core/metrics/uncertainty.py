"""Frosio and Ratner's weighted uncertainty U_w: how much of an image its segmentation retains."""

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.image import ImageLike, plain
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.normalised import NormalisedImage, normalise

_UNIT = 2**24  # Levels are summed as whole multiples of 1 / _UNIT, which is quick and exact.
_NO_DATA_ROW = 256 << 8  # A cell of the joint histogram is painted level << 8 | original level.
_CELLS = _NO_DATA_ROW + 256
_TABLED_COUNTS = np.arange(4096)
_COUNT_LOG_COUNT = _TABLED_COUNTS * np.log(np.maximum(_TABLED_COUNTS, 1))


def weighted_uncertainty(image: ImageLike | NormalisedImage, labels: ArrayLike) -> float:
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
    normalised = normalise(image)
    return Uncertainty(normalised)(renumber(labels, normalised.valid))


class Uncertainty:
    """U_w of many segmentations of one tile. Threads may share it."""

    def __init__(self, normalised: NormalisedImage) -> None:
        self._shape = normalised.shape
        self._planes = plain(normalised.values.reshape(normalised.valid.size, -1).T)

    @property
    def nbytes(self) -> int:
        return self._planes.nbytes

    def __call__(self, labels: Labels) -> float:
        """U_w of any crop of a label map, in which 0 is no data."""
        if labels.shape != self._shape:
            raise SegstudioError(f"The labels are shaped {labels.shape}, but their tile is {self._shape}.")
        numbers = plain(labels, np.int32).ravel().view(np.uint32)
        if (largest := int(numbers.max())) > numbers.size:
            return self(renumber(labels, labels != 0))
        return _uncertainty(self._planes, numbers, largest, _COUNT_LOG_COUNT)


@inlined
def _count_log_count(count: int, table: np.ndarray) -> float:
    return table[np.uint64(count)] if count < table.size else count * np.log(count)


@kernel
def _uncertainty(planes: np.ndarray, labels: np.ndarray, largest: int, table: np.ndarray) -> float:
    # Neighbours add to the same totals and so wait for each other; a second task in each loop fills the wait.
    areas, sums = np.zeros(largest + 1, np.int64), np.zeros(largest + 1, np.int64)
    for i in range(labels.size):
        areas[labels[i]] += 1
        sums[labels[i]] += np.int64(planes[0, i] * _UNIT)
    # Entropies are kept multiplied by the number of pixels, which cancels out.
    whole = _count_log_count(labels.size - areas[0], table)
    joint = np.zeros(_CELLS, np.uint32)
    filled = np.zeros(min(labels.size, _CELLS) + 1, np.uint32)
    weighted = weights = 0.0
    for band in range(planes.shape[0]):
        plane, following = planes[band], planes[(band + 1) % planes.shape[0]]
        rows = np.zeros(largest + 1, np.uint32)
        rows[0] = _NO_DATA_ROW
        for label in range(1, largest + 1):
            rows[label] = (int(sums[label] / (max(areas[label], 1) * _UNIT) + 0.5) & 255) << 8
            sums[label] = 0

        cell_count = 0
        for i in range(labels.size):
            region = labels[i]
            cell = np.uint64(rows[region] | (np.int64(plane[i] * 2) + 1) >> 1 & 255)
            seen = joint[cell]
            joint[cell] = seen + 1
            filled[np.uint64(cell_count)] = cell
            cell_count += seen == 0
            sums[region] += np.int64(following[i] * _UNIT)

        both = painted = original = whole
        paint_counts, level_counts = np.zeros(256, np.int64), np.zeros(256, np.int64)
        for i in range(cell_count):
            place = filled[i]
            if place < _NO_DATA_ROW:
                both -= _count_log_count(joint[place], table)
                paint_counts[place >> 8] += joint[place]
                level_counts[place & 255] += joint[place]
            joint[place] = 0
        for level in range(256):
            painted -= _count_log_count(paint_counts[level], table)
            original -= _count_log_count(level_counts[level], table)
        if painted > 0:
            weighted += painted * 2 * (painted + original - both) / (painted + original)
            weights += painted
    return min(max(weighted / weights, 0.0), 1.0) if weights > 0 else 0.0
