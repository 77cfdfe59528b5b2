"""Reducing an image to a working size."""

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import core_count, parallel_map
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.normalised import NormalisedImage


def reduce_image(normalised: NormalisedImage, shape: tuple[int, int]) -> NormalisedImage:
    """Average the valid pixels by area down to `shape`. A pixel that covers any valid one is valid."""
    if shape == normalised.shape:
        return normalised
    values = np.empty((*shape, normalised.values.shape[2]), np.float32)
    valid = np.empty(shape, bool)
    parallel_map(
        lambda rows: _average_rows(
            normalised.values, normalised.valid, normalised.all_valid, rows, values, valid
        ),
        np.array_split(np.arange(shape[0]), core_count()),
    )
    return NormalisedImage(values, valid)


@kernel
def _average_rows(
    source: np.ndarray, source_valid: Mask, all_valid: bool, rows: np.ndarray, values: np.ndarray, valid: Mask
) -> None:
    # Overlaps are counted in whole units of 1 / (the reduced extent), so that none is lost to rounding.
    source_height, source_width, bands = source.shape
    height, width = valid.shape
    flat = source.reshape(source_height, source_width * bands)
    column_sums = np.empty(source_width * bands)
    column_areas = np.empty(source_width)
    sums = np.empty(bands)
    for row in rows:
        column_sums[:] = 0
        column_areas[:] = 0
        top, bottom = row * source_height, (row + 1) * source_height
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
        for col in range(width):
            left, right = col * source_width, (col + 1) * source_width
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
