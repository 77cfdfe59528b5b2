"""Running the network over an image at the zoom that suits its objects."""

from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.image import plain
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.merge.colour import opponent_colour
from segstudio.core.segmenters.merge.cues import input_maps
from segstudio.core.segmenters.merge.exposure import Exposure
from segstudio.core.segmenters.merge.leaves import MARGIN, blocks_of
from segstudio.core.segmenters.merge.network import (
    DEPTH,
    FOREGROUND,
    Weights,
    even_sided,
    logistic,
    run_network,
)


class ObjectMaps(NamedTuple):
    """(H, W) float32: depth inside an object less boundary strength, and the chance of foreground."""

    heights: np.ndarray
    foreground: np.ndarray


def zoomed_colour(
    normalised: NormalisedImage, axes: np.ndarray, exposure: Exposure, zoom: float
) -> np.ndarray:
    """(planes, H × zoom, W × zoom) as the network takes them."""
    colour = exposure.apply(opponent_colour(_reduced(normalised, zoom), axes))
    if zoom <= 1:
        return colour
    height, width = (int(side * zoom) for side in colour.shape[1:])
    return np.stack([_enlarged(plain(plane), height, width, 1 / zoom, 1 / zoom) for plane in colour])


def object_maps(normalised: NormalisedImage, weights: Weights, exposure: Exposure, zoom: float) -> ObjectMaps:
    """On the image's own pixels. `zoom` is a power of two, at most 2."""
    reduced, gain = _reduced(normalised, zoom), max(int(zoom), 1)
    cells = np.zeros((2, *(-(-side * gain // 2) for side in reduced.shape)), np.float32)

    def in_cells(rect: Rect) -> tuple[slice, ...]:
        return slice(None), *(
            slice(each.start * gain // 2, -(-each.stop * gain // 2)) for each in rect.slices
        )

    def measure(rect: Rect) -> None:
        outer = rect.grown(MARGIN // gain, reduced.shape)
        colour = zoomed_colour(reduced.crop(outer), weights["axes"], exposure, gain)
        outputs = run_network(input_maps(plain(even_sided(colour))), weights)[0][
            in_cells(rect.relative_to(outer))
        ]
        heights, foreground = cells[in_cells(rect)]
        heights[:] = logistic(outputs[DEPTH]) - logistic(np.maximum(outputs[0], outputs[1]))
        foreground[:] = logistic(outputs[FOREGROUND])

    parallel_map(measure, blocks_of(reduced))
    steps = [gain * own / side / 2 for own, side in zip(reduced.shape, normalised.shape, strict=True)]
    return ObjectMaps(*parallel_map(lambda plane: _enlarged(plane, *normalised.shape, *steps), cells))


def _reduced(normalised: NormalisedImage, zoom: float) -> NormalisedImage:
    height, width = (max(round(side * min(zoom, 1)), 1) for side in normalised.shape)
    return reduce_image(normalised, (height, width))


@kernel
def _enlarged(plane: np.ndarray, height: int, width: int, down: float, across: float) -> np.ndarray:
    """Bilinear. A pixel of the result is `down` by `across` of the plane's."""
    rows, cols = plane.shape
    lefts, rights, shares = (
        np.empty(width, np.uint32),
        np.empty(width, np.uint32),
        np.empty(width, np.float32),
    )
    for x in range(width):
        place = min(max((x + 0.5) * across - 0.5, 0), cols - 1)
        lefts[x], rights[x], shares[x] = int(place), min(int(place) + 1, cols - 1), place - int(place)
    result, line = np.empty((height, width), np.float32), np.empty(cols, np.float32)
    for y in range(height):
        place = min(max((y + 0.5) * down - 0.5, 0), rows - 1)
        upper, lower, share = plane[int(place)], plane[min(int(place) + 1, rows - 1)], np.float32(place % 1)
        for x in range(cols):
            line[x] = upper[x] + share * (lower[x] - upper[x])
        for x in range(width):
            result[y, x] = line[lefts[x]] + shares[x] * (line[rights[x]] - line[lefts[x]])
    return result
