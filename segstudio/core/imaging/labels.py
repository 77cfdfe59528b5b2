"""Label maps: regions 1..n in raster order of their first pixel, 0 for no data."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.jit import kernel
from segstudio.core._support.words import dimensions
from segstudio.core.imaging.image import Mask, plain
from segstudio.core.imaging.tiles import Rect

Labels = NDArray[np.int32]


def renumber(regions: ArrayLike, valid: Mask) -> Labels:
    """Number any integers, 0 included, as labels. Only `valid` leaves pixels out."""
    regions = np.asarray(regions)
    if regions.shape != valid.shape:
        size, wanted = dimensions(regions.shape), dimensions(valid.shape)
        raise SegstudioError(f"The label map is {size} pixels, but the image is {wanted}.")
    if regions.dtype.kind not in "biuf" or (regions.dtype.kind == "f" and np.any(regions[valid] % 1 != 0)):
        raise SegstudioError("A label map holds whole numbers, and this one does not.")
    if regions.dtype.kind == "f" or regions.min() < 0 or regions.max() > max(4 * regions.size, 2**16):
        regions = _ranks(regions.ravel()).reshape(valid.shape)
    regions = plain(regions, np.int32)
    return _in_raster_order(regions, plain(valid), int(regions.max()))


def crop_labels(labels: Labels, window: Rect | None) -> Labels:
    """The part of a label map in `window`, renumbered."""
    if window is None or window == Rect.whole(labels.shape):
        return labels
    crop = labels[window.slices]
    return renumber(crop, crop > 0)


def compact(labels: Labels) -> np.ndarray:
    """In the narrowest type, for keeping."""
    return labels.astype(np.min_scalar_type(labels.max()))


def enlarge(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Give each pixel of `shape` the value under its centre."""
    rows, cols = (
        (2 * np.arange(shape[axis]) + 1) * values.shape[axis] // (2 * shape[axis]) for axis in (0, 1)
    )
    return values.take(cols, axis=1).take(rows, axis=0)


def _ranks(values: np.ndarray) -> Labels:
    """Each value's rank among the distinct ones. Only the first of a run of equal values is sorted."""
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    ranks = np.unique(values[starts], return_inverse=True)[1].astype(np.int32)
    return ranks.repeat(np.diff(starts, append=values.size))


@kernel
def _in_raster_order(regions: Labels, valid: Mask, largest: int) -> Labels:
    numbers = np.zeros(largest + 1, np.int32)
    labels = np.zeros(regions.shape, np.int32)
    count = 0
    for y in range(regions.shape[0]):
        for x in range(regions.shape[1]):
            if valid[y, x]:
                region = regions[y, x]
                if numbers[region] == 0:
                    count += 1
                    numbers[region] = count
                labels[y, x] = numbers[region]
    return labels
