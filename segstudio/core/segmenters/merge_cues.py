"""What the merge segmenter sees in pixels: boundary strength and appearance, from a small filter pyramid.

Maps are float32 and shaped (channels, images, rows, columns), so that fitting runs the same code on batches.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from segstudio.core.jit import inlined, kernel

Weights = Mapping[str, np.ndarray]


class Layer(NamedTuple):
    """3×3 filters over the sum of `sources`, on a grid `depth` halvings below the inputs'."""

    sources: tuple[str, ...]
    depth: int
    channels: int
    rectified: bool = True


INPUT_CHANNELS = 8
LAYERS = {
    "down0": Layer(("inputs",), 0, 16),
    "enter1": Layer(("down0",), 1, 24),
    "down1": Layer(("enter1",), 1, 24),
    "enter2": Layer(("down1",), 2, 32),
    "down2": Layer(("enter2",), 2, 32),
    "enter3": Layer(("down2",), 3, 32),
    "down3": Layer(("enter3",), 3, 32),
    "up2": Layer(("down2", "down3"), 2, 24),
    "up1": Layer(("down1", "up2"), 1, 16),
    "up0": Layer(("down0", "up1"), 0, 8),
    # Log odds that a boundary parts the pixels to either side: near in x, near in y, far in x, far in y.
    "boundary": Layer(("up0",), 0, 4, rectified=False),
    # Vectors that lie close together where people see one region.
    "appearance": Layer(("up1",), 1, 8, rectified=False),
}
GRID = 16
"""The side in pixels of the coarsest layer's cells. Images are padded to a multiple of it."""

_CHUNK = 512


def run_layers(inputs: np.ndarray, weights: Weights) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each layer's name, framed input and output, in turn."""
    maps = {"inputs": inputs}
    for name, layer in LAYERS.items():
        first, *others = (resample(maps[source], inputs.shape[2] >> layer.depth) for source in layer.sources)
        framed = frame(sum(others, first))
        floor = 0 if layer.rectified else -np.inf
        maps[name] = correlate(framed, weights[f"{name}.filters"], weights[f"{name}.bias"], floor)
        yield name, framed, maps[name]


def resample(maps: np.ndarray, rows: int) -> np.ndarray:
    """Halve by averaging or double by repeating, as it takes to have `rows` rows."""
    if rows < maps.shape[2]:
        pairs = maps[:, :, ::2] + maps[:, :, 1::2]
        return (pairs[..., ::2] + pairs[..., 1::2]) * np.float32(0.25)
    if rows > maps.shape[2]:
        return np.stack([maps, maps], axis=-1).reshape(*maps.shape[:3], -1).repeat(2, axis=2)
    return maps


def frame(maps: np.ndarray) -> np.ndarray:
    """Surround each map with one cell of zeros."""
    framed = np.zeros((*maps.shape[:2], maps.shape[2] + 2, maps.shape[3] + 2), np.float32)
    framed[:, :, 1:-1, 1:-1] = maps
    return framed


def correlate(framed: np.ndarray, filters: np.ndarray, bias: np.ndarray, floor: float) -> np.ndarray:
    """Apply (outputs, inputs, 9) filters inside the frame. Outputs come in even numbers."""
    result = np.empty((len(filters), *framed.shape[1:]), np.float32)
    flat, flat_result = framed.reshape(len(framed), -1), result.reshape(len(result), -1)
    _correlate(flat, framed.shape[3], filters, bias, np.float32(floor), flat_result)
    return result[:, :, :-2, :-2]


@inlined
def _taps(filters: np.ndarray, output: int, channel: int) -> tuple:
    f = filters[output, channel]
    return f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8]


@inlined
def _dot(f: tuple, v: tuple) -> float:
    return (
        (f[0] * v[0] + f[1] * v[1] + f[2] * v[2])
        + (f[3] * v[3] + f[4] * v[4] + f[5] * v[5])
        + (f[6] * v[6] + f[7] * v[7] + f[8] * v[8])
    )


@kernel
def _correlate(
    maps: np.ndarray, width: int, filters: np.ndarray, bias: np.ndarray, floor: np.float32, result: np.ndarray
) -> None:
    # Rows are run together, so that the inner loop is long enough to vectorise even on the coarsest grid.
    length = maps.shape[1] - 2 * width - 2
    first, second = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    for start in range(0, length, _CHUNK):
        count = min(_CHUNK, length - start)
        for output in range(0, len(filters), 2):
            first[:] = bias[output]
            second[:] = bias[output + 1]
            for channel in range(len(maps)):
                f, g = _taps(filters, output, channel), _taps(filters, output + 1, channel)
                a = maps[channel, start:]
                b = maps[channel, start + width :]
                c = maps[channel, start + 2 * width :]
                for i in range(count):
                    v = a[i], a[i + 1], a[i + 2], b[i], b[i + 1], b[i + 2], c[i], c[i + 1], c[i + 2]
                    first[i] += _dot(f, v)
                    second[i] += _dot(g, v)
            upper, lower = result[output, start:], result[output + 1, start:]
            for i in range(count):
                upper[i] = max(first[i], floor)
                lower[i] = max(second[i], floor)


@kernel
def input_maps(colour: np.ndarray) -> np.ndarray:
    """Colour, fine texture and gradients for each 2×2 cell of a (3, H, W) opponent-colour image."""
    rows, cols = colour.shape[1] // 2, colour.shape[2] // 2
    maps = np.empty((INPUT_CHANNELS, 1, rows, cols), np.float32)
    for y in range(rows):
        for band in range(3):
            top, bottom = colour[band, 2 * y], colour[band, 2 * y + 1]
            for x in range(cols):
                total = top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1]
                maps[band, 0, y, x] = total / 256 - 1.75 if band == 0 else total / 96
        top, bottom = colour[0, 2 * y], colour[0, 2 * y + 1]
        for x in range(cols):
            a, b, c, d = top[2 * x], top[2 * x + 1], bottom[2 * x], bottom[2 * x + 1]
            maps[3, 0, y, x] = np.sqrt(abs(a - b) + abs(c - d)) / 3 - 1
            maps[4, 0, y, x] = np.sqrt(abs(a - c) + abs(b - d)) / 3 - 1
    for y in range(rows):
        above, below = max(y - 1, 0), min(y + 1, rows - 1)
        for x in range(cols):
            left, right = max(x - 1, 0), min(x + 1, cols - 1)
            maps[5, 0, y, x] = 2 * np.sqrt(abs(maps[0, 0, y, right] - maps[0, 0, y, left])) - 0.7
            maps[6, 0, y, x] = 2 * np.sqrt(abs(maps[0, 0, below, x] - maps[0, 0, above, x])) - 0.7
            change = np.float32(0)
            for band in range(1, 3):
                change += (maps[band, 0, y, right] - maps[band, 0, y, left]) ** 2
                change += (maps[band, 0, below, x] - maps[band, 0, above, x]) ** 2
            maps[7, 0, y, x] = 3 * np.sqrt(np.sqrt(change)) - 1
    return maps
