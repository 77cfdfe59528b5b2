"""What the merge segmenter sees in pixels: where boundaries run, and what looks alike."""

from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import plain
from segstudio.core.segmenters.merge.network import (
    BOUNDARY,
    FOREGROUND,
    Weights,
    even_sided,
    logistic,
    run_network,
)

INPUT_CHANNELS = 8
"""Of three colour planes. Each further plane adds one."""


class Cues(NamedTuple):
    """Maps of one block.

    Attributes
    ----------
    colour : (3, H, W) opponent colour
    ridge : (H, W) boundary strength in 0..1
    inputs : (8, H / 2, W / 2) colour, then texture and gradients
    boundary : (4, H / 2, W / 2) the probability of a boundary: near in x, near in y, far in x, far in y
    objects : (2, H / 2, W / 2) the probability of foreground, and the depth inside a region in 0..1
    appearance : (8, H / 4, W / 4) vectors that lie close together within a region
    """

    colour: np.ndarray
    ridge: np.ndarray
    inputs: np.ndarray
    boundary: np.ndarray
    objects: np.ndarray
    appearance: np.ndarray


def find_cues(colour: np.ndarray, weights: Weights) -> Cues:
    colour = plain(even_sided(colour))
    inputs = input_maps(colour)
    outputs, appearance = run_network(inputs, weights)
    boundary, objects = logistic(outputs[BOUNDARY]), logistic(outputs[FOREGROUND:])
    ridge = _doubled(np.sqrt(np.maximum(boundary[0], boundary[1])))
    return Cues(colour, ridge, inputs, plain(boundary), plain(objects), plain(appearance))


def _doubled(plane: np.ndarray) -> np.ndarray:
    """Bilinear enlargement from cells to their 2×2 pixels."""
    for _ in range(2):
        padded = np.concatenate([plane[:1], plane, plane[-1:]])
        halves = 0.75 * plane + 0.25 * padded[:-2], 0.75 * plane + 0.25 * padded[2:]
        plane = np.stack(halves, axis=1).reshape(-1, plane.shape[1]).T
    return plain(plane)


@kernel
def input_maps(colour: np.ndarray) -> np.ndarray:
    """Colour, fine texture and gradients for each 2×2 cell of a (planes, H, W) opponent-colour image.

    The constants bring each to about zero mean and unit spread on photographs.
    """
    rows, cols = colour.shape[1] // 2, colour.shape[2] // 2
    maps = np.empty((INPUT_CHANNELS + len(colour) - 3, rows, cols), np.float32)
    for y in range(rows):
        for band in range(len(colour)):
            top, bottom = colour[band, 2 * y], colour[band, 2 * y + 1]
            channel = band if band < 3 else band + INPUT_CHANNELS - 3
            for x in range(cols):
                total = top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1]
                maps[channel, y, x] = total / 256 - 1.75 if band == 0 else total / 96
        top, bottom = colour[0, 2 * y], colour[0, 2 * y + 1]
        for x in range(cols):
            a, b, c, d = top[2 * x], top[2 * x + 1], bottom[2 * x], bottom[2 * x + 1]
            maps[3, y, x] = np.sqrt(abs(a - b) + abs(c - d)) / 3 - 1
            maps[4, y, x] = np.sqrt(abs(a - c) + abs(b - d)) / 3 - 1
    for y in range(rows):
        above, below = max(y - 1, 0), min(y + 1, rows - 1)
        for x in range(cols):
            left, right = max(x - 1, 0), min(x + 1, cols - 1)
            maps[5, y, x] = 2 * np.sqrt(abs(maps[0, y, right] - maps[0, y, left])) - 0.7
            maps[6, y, x] = 2 * np.sqrt(abs(maps[0, below, x] - maps[0, above, x])) - 0.7
            change = np.float32(0)
            for band in range(1, 3):
                change += (maps[band, y, right] - maps[band, y, left]) ** 2
                change += (maps[band, below, x] - maps[band, above, x]) ** 2
            maps[7, y, x] = 3 * np.sqrt(np.sqrt(change)) - 1
    return maps
