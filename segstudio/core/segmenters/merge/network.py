"""A small pyramid of learned 3×3 filters: a convolutional network shaped like a U-Net.

Maps are float32 and shaped (channels, images, rows, columns), so that fitting runs the same code on batches.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import inlined, kernel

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
    "enter1": Layer(("down0",), 1, 32),
    "down1": Layer(("enter1",), 1, 32),
    "enter2": Layer(("down1",), 2, 48),
    "down2": Layer(("enter2",), 2, 48),
    "enter3": Layer(("down2",), 3, 48),
    "down3": Layer(("enter3",), 3, 48),
    "enter4": Layer(("down3",), 4, 48),
    "down4": Layer(("enter4",), 4, 48),
    "up3": Layer(("down3", "down4"), 3, 48),
    "up2": Layer(("down2", "up3"), 2, 32),
    "mix1": Layer(("down1", "up2"), 1, 32),
    "up1": Layer(("mix1",), 1, 16),
    "up0": Layer(("down0", "up1"), 0, 8),
    "boundary": Layer(("up0",), 0, 4, rectified=False),
    "appearance": Layer(("up1",), 1, 8, rectified=False),
}
_CHUNK = 512


def run_layers(inputs: np.ndarray, weights: Weights) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each layer's name, framed input and output, in turn."""
    maps = {"inputs": inputs}
    for name, layer in LAYERS.items():
        rows, cols = (-(-side >> layer.depth) for side in inputs.shape[2:])
        first, *others = (resample(maps[source], rows, cols) for source in layer.sources)
        framed = frame(sum(others, first))
        floor = 0 if layer.rectified else -np.inf
        maps[name] = correlate(framed, weights[f"{name}.filters"], weights[f"{name}.bias"], floor)
        yield name, framed, maps[name]


def resample(maps: np.ndarray, rows: int, cols: int) -> np.ndarray:
    """Halve by averaging or double by repeating, as it takes to reach this size. Odd sides round up."""
    if (rows, cols) == maps.shape[2:]:
        return maps
    if rows * cols < maps[0, 0].size:
        maps = even_sided(maps)
        pairs = maps[:, :, ::2] + maps[:, :, 1::2]
        return (pairs[..., ::2] + pairs[..., 1::2]) * np.float32(0.25)
    wide = np.stack([maps, maps], axis=-1).reshape(*maps.shape[:3], -1)
    return wide.repeat(2, axis=2)[:, :, :rows, :cols]


def even_sided(maps: np.ndarray) -> np.ndarray:
    """Repeat an odd last row or column."""
    if maps.shape[-2] % 2:
        maps = np.concatenate([maps, maps[..., -1:, :]], axis=-2)
    return np.concatenate([maps, maps[..., -1:]], axis=-1) if maps.shape[-1] % 2 else maps


def logistic(odds: np.ndarray) -> np.ndarray:
    """Probabilities from log odds. NumPy's tanh is vectorised, and needs no import of scipy.special."""
    return 0.5 + 0.5 * np.tanh(odds / 2)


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
            for i in range(count):
                first[i], second[i] = bias[output], bias[output + 1]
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
