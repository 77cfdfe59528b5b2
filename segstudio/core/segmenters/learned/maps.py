"""Running the network over an image at the zoom that suits its objects."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import plain
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.reduction import covering, reduce_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.merge.blocks.grid import (
    MARGIN,
    Arrays,
    ReducedView,
    View,
    Workshop,
    blocks_of,
    overlap,
)
from segstudio.core.segmenters.merge.blocks.segmenter import Look
from segstudio.core.segmenters.merge.colour import opponent_colour
from segstudio.core.segmenters.merge.cues import input_maps
from segstudio.core.segmenters.merge.exposure import Exposure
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
    colour = exposure.apply(opponent_colour(reduce_image(normalised, _seen(normalised.shape, zoom)), axes))
    if zoom <= 1:
        return colour
    height, width = (int(side * zoom) for side in colour.shape[1:])
    return np.stack(
        [_enlarged(plain(plane), height, width, 1 / zoom, 1 / zoom, 0.0, 0.0, 0, 0) for plane in colour]
    )


@dataclass(frozen=True)
class Mapper:
    """Gives the maps of any block, on the image's own pixels. The network's outputs are on cells of 2×2.

    Attributes
    ----------
    zoom : a power of two, at most 2
    kept : below a zoom of 1, the cells of each block of the reduced image, which many blocks share
    """

    view: View
    weights: Weights
    look: Look
    zoom: float
    kept: tuple[tuple[Rect, Arrays], ...] = ()

    @property
    def gain(self) -> int:
        return max(int(self.zoom), 1)

    def ready(self, workshop: Workshop) -> "Mapper":
        if self.zoom >= 1:
            return self
        reduced = replace(self, view=ReducedView(self.view, _seen(self.view.shape, self.zoom)), zoom=1)
        rects = blocks_of(reduced.view)
        cells = workshop("cells", reduced.own_cells, rects)
        return replace(self, kept=tuple(zip(map(self._in_cells, rects), cells, strict=True)))

    def own_cells(self, rect: Rect) -> Arrays:
        outer = rect.grown(MARGIN, self.view.shape)
        rows, cols = self._in_cells(rect.relative_to(outer)).slices
        return {"cells": self._cells(self.view.read(outer))[:, rows, cols].copy()}

    def __call__(self, rect: Rect, window: Rect) -> tuple[ObjectMaps, np.ndarray] | None:
        """The maps and the valid pixels of `window`, which is the block `rect` and a little more."""
        shape, seen = self.view.shape, _seen(self.view.shape, self.zoom)
        outer = window if self.zoom < 1 else rect.grown(MARGIN // self.gain, shape)
        part = self.view.read(outer)
        if not part.valid[rect.relative_to(outer).slices].any():
            return None
        if self.zoom < 1:
            place = self._in_cells(covering(window, shape, seen).grown(4, seen))
            cells = np.zeros((2, place.height, place.width), np.float32)
            for other, kept in self.kept:
                if shared := overlap(other, place):
                    theirs = kept["cells"][:, *shared.relative_to(other).slices]
                    cells[:, *shared.relative_to(place).slices] = theirs
        else:
            place, cells = self._in_cells(outer), self._cells(part)
        down, across = (self.gain * own / side / 2 for own, side in zip(seen, shape, strict=True))
        where = down, across, float(window.y), float(window.x), place.y, place.x
        maps = ObjectMaps(*(_enlarged(plane, window.height, window.width, *where) for plane in cells))
        return maps, part.valid[window.relative_to(outer).slices]

    def _cells(self, part: NormalisedImage) -> np.ndarray:
        colour = zoomed_colour(part, self.look.axes, self.look.exposure, self.gain)
        outputs = run_network(input_maps(plain(even_sided(colour))), self.weights)[0]
        heights = logistic(outputs[DEPTH]) - logistic(np.maximum(outputs[0], outputs[1]))
        return np.stack([heights, logistic(outputs[FOREGROUND])])

    def _in_cells(self, rect: Rect) -> Rect:
        return covering(rect, (2, 2), (self.gain, self.gain))


def _seen(shape: tuple[int, int], zoom: float) -> tuple[int, int]:
    """The shape to which an image is reduced."""
    height, width = (max(round(side * min(zoom, 1)), 1) for side in shape)
    return height, width


@kernel
def _enlarged(
    plane: np.ndarray,
    height: int,
    width: int,
    down: float,
    across: float,
    top: float,
    left: float,
    row: int,
    col: int,
) -> np.ndarray:
    """Bilinear. A pixel of the result is `down` by `across` of the plane's.

    The result starts at (`top`, `left`) of its whole, and the plane at (`row`, `col`) of its own.
    """
    rows, cols = plane.shape
    lefts, rights, shares = (
        np.empty(width, np.uint32),
        np.empty(width, np.uint32),
        np.empty(width, np.float32),
    )
    for x in range(width):
        place = min(max((left + x + 0.5) * across - 0.5 - col, 0), cols - 1)
        lefts[x], rights[x], shares[x] = int(place), min(int(place) + 1, cols - 1), place - int(place)
    result, line = np.empty((height, width), np.float32), np.empty(cols, np.float32)
    for y in range(height):
        place = min(max((top + y + 0.5) * down - 0.5 - row, 0), rows - 1)
        upper, lower, share = plane[int(place)], plane[min(int(place) + 1, rows - 1)], np.float32(place % 1)
        for x in range(cols):
            line[x] = upper[x] + share * (lower[x] - upper[x])
        for x in range(width):
            result[y, x] = line[lefts[x]] + shares[x] * (line[rights[x]] - line[lefts[x]])
    return result
