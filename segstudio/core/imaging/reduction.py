"""Reducing an image to a working size."""

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import core_count, parallel_map
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect


def reduce_image(normalised: NormalisedImage, shape: tuple[int, int]) -> NormalisedImage:
    """Average the valid pixels by area down to `shape`. A pixel that covers any valid one is valid."""
    if shape == normalised.shape:
        return normalised
    return reduce_window(normalised, normalised.shape, shape, Rect.whole(shape))


def reduce_window(
    part: NormalisedImage, full: tuple[int, int], shape: tuple[int, int], window: Rect
) -> NormalisedImage:
    """`window` of `reduce_image`'s result, from the `part` `covering` it in an image shaped `full`."""
    values = np.empty((window.height, window.width, part.values.shape[2]), np.float32)
    valid = np.empty(values.shape[:2], bool)
    grids = np.array([*full, *shape, window.y, window.x], np.int64)
    parallel_map(
        lambda rows: _average_rows(part.values, part.valid, part.all_valid, grids, rows, values, valid),
        np.array_split(np.arange(window.height), core_count()),
    )
    return NormalisedImage(values, valid)


def covering(rect: Rect, shape: tuple[int, int], other: tuple[int, int]) -> Rect:
    """The pixels of a grid of shape `other` that cover a rectangle on one of `shape`."""
    left, top = rect.x * other[1] // shape[1], rect.y * other[0] // shape[0]
    right = -(-(rect.x + rect.width) * other[1] // shape[1])
    bottom = -(-(rect.y + rect.height) * other[0] // shape[0])
    return Rect(left, top, right - left, bottom - top)


@kernel
def _average_rows(
    source: np.ndarray,
    source_valid: Mask,
    all_valid: bool,
    grids: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    valid: Mask,
) -> None:
    # Overlaps are counted in whole units of 1 / (the reduced extent), so that none is lost to rounding.
    full_height, full_width, height, width, first_row, first_col = grids
    first_y, first_x = first_row * full_height // height, first_col * full_width // width
    source_height, source_width, bands = source.shape
    flat = source.reshape(source_height, source_width * bands)
    column_sums = np.empty(source_width * bands)
    column_areas = np.empty(source_width)
    sums = np.empty(bands)
    for row in rows:
        column_sums[:] = 0
        column_areas[:] = 0
        top = (first_row + row) * full_height - first_y * height
        bottom = top + full_height
        for y in range(top // height, (bottom - 1) // height + 1):
            share = float(min((y + 1) * height, bottom) - max(y * height, top))
            if all_valid:
                for i in range(source_width * bands):
                    column_sums[i] += share * flat[y, i]
            for x in range(source_width):
                if source_valid[y, x]:
                    column_areas[x] += share
                    if not all_valid:
                        for band in range(bands):
                            column_sums[x * bands + band] += share * source[y, x, band]
        for col in range(valid.shape[1]):
            left = (first_col + col) * full_width - first_x * width
            right = left + full_width
            area = 0.0
            sums[:] = 0
            for x in range(left // width, (right - 1) // width + 1):
                share = float(min((x + 1) * width, right) - max(x * width, left))
                area += share * column_areas[x]
                for band in range(bands):
                    sums[band] += share * column_sums[x * bands + band]
            valid[row, col] = area > 0
            for band in range(bands):
                values[row, col, band] = sums[band] / area if area > 0 else 0
