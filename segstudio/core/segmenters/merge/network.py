"""A small convolutional network shaped like a U-Net.

`run_layers` is its one definition. Applying it passes the numba operations of this file, on float32 maps
shaped (channels, rows, columns); training passes JAX's.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy import uint64

from segstudio.core._support.jit import inlined, kernel

Weights = Mapping[str, np.ndarray]
"""For each layer, NAME.filters shaped (outputs, inputs, 9) and NAME.bias. These shapes set its width."""

Maps = TypeVar("Maps")


class Layer(NamedTuple):
    """3×3 filters over the sum of `sources`, on a grid that is `halvings` below the inputs'."""

    sources: tuple[str, ...]
    halvings: int
    rectified: bool = True


LAYERS = {
    "down0": Layer(("inputs",), 0),
    "enter1": Layer(("down0",), 1),
    "down1": Layer(("enter1",), 1),
    "enter2": Layer(("down1",), 2),
    "down2": Layer(("enter2",), 2),
    "enter3": Layer(("down2",), 3),
    "down3": Layer(("enter3",), 3),
    "enter4": Layer(("down3",), 4),
    "down4": Layer(("enter4",), 4),
    "up3": Layer(("down3", "down4"), 3),
    "up2": Layer(("down2", "up3"), 2),
    "mix1": Layer(("down1", "up2"), 1),
    "up1": Layer(("mix1",), 1),
    "up0": Layer(("down0", "up1"), 0),
    "outputs": Layer(("up0",), 0, rectified=False),
    "appearance": Layer(("up1",), 1, rectified=False),
}
BOUNDARY, FOREGROUND, DEPTH, OUTPUTS = slice(0, 4), 4, 5, 6
"""The channels of the layer `outputs`, all in log odds."""

_LAST_READERS = {source: name for name, layer in LAYERS.items() for source in layer.sources}
_CHUNK = 1024


def run_layers(
    inputs: Maps, resample: Callable[[Maps, int], Maps], convolve: Callable[[Maps, str], Maps]
) -> tuple[Maps, Maps]:
    """The outputs and the appearance. `resample` brings maps to a grid, and `convolve` applies a layer."""
    maps = {"inputs": inputs}
    for name, layer in LAYERS.items():
        first, *others = (resample(maps[source], layer.halvings) for source in layer.sources)
        maps[name] = convolve(sum(others, first), name)  # type: ignore[call-overload]
        for source in layer.sources:
            if _LAST_READERS[source] == name:
                del maps[source]
    return maps["outputs"], maps["appearance"]


def run_network(inputs: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    return run_layers(inputs, partial(_resample, inputs.shape[1:]), partial(_convolve, weights))


def even_sided(maps: np.ndarray) -> np.ndarray:
    """Repeat an odd last row or column."""
    if maps.shape[-2] % 2:
        maps = np.concatenate([maps, maps[..., -1:, :]], axis=-2)
    return np.concatenate([maps, maps[..., -1:]], axis=-1) if maps.shape[-1] % 2 else maps


def logistic(odds: np.ndarray) -> np.ndarray:
    """Probabilities from log odds. NumPy's tanh is vectorised, and needs no import of scipy.special."""
    return 0.5 + 0.5 * np.tanh(odds / 2)


def _resample(shape: tuple[int, ...], maps: np.ndarray, halvings: int) -> np.ndarray:
    """Halve by averaging or double by repeating, as it takes to reach that grid. Odd sides round up."""
    rows, cols = (-(-side >> halvings) for side in shape)
    if (rows, cols) == maps.shape[1:]:
        return maps
    if rows * cols < maps[0].size:
        maps = even_sided(maps)
        pairs = maps[:, ::2] + maps[:, 1::2]
        return (pairs[..., ::2] + pairs[..., 1::2]) * np.float32(0.25)
    wide = np.stack([maps, maps], axis=-1).reshape(*maps.shape[:2], -1)
    return wide.repeat(2, axis=1)[:, :rows, :cols]


def _convolve(weights: Weights, maps: np.ndarray, name: str) -> np.ndarray:
    """Apply a layer, with zeros beyond the edge."""
    filters, bias = weights[f"{name}.filters"], weights[f"{name}.bias"]
    framed = np.zeros((len(maps), maps.shape[1] + 2, maps.shape[2] + 2), np.float32)
    framed[:, 1:-1, 1:-1] = maps
    result = np.empty((len(filters), *framed.shape[1:]), np.float32)
    flat, flat_result = framed.reshape(len(framed), -1), result.reshape(len(result), -1)
    floor = np.float32(0 if LAYERS[name].rectified else -np.inf)
    _correlate(flat, framed.shape[2], filters, bias, floor, flat_result)
    return result[:, :-2, :-2]


@inlined
def _taps(filters: np.ndarray, output: int, channel: int) -> tuple:
    f = filters[output, channel]
    return f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8]


@inlined
def _three(maps: np.ndarray, channel: int, place: uint64) -> tuple:
    return maps[channel, place], maps[channel, place + uint64(1)], maps[channel, place + uint64(2)]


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
    # Four outputs share each load of the inputs, and unsigned indices spare the test for negative ones.
    length, last = maps.shape[1] - 2 * width - 2, len(filters) - 1
    s0, s1 = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    s2, s3 = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    for start in range(0, length, _CHUNK):
        count = uint64(min(_CHUNK, length - start))
        a, b, c = uint64(start), uint64(start + width), uint64(start + 2 * width)
        for o0 in range(0, len(filters), 4):
            o1, o2, o3 = min(o0 + 1, last), min(o0 + 2, last), min(o0 + 3, last)
            for i in range(count):
                s0[i], s1[i], s2[i], s3[i] = bias[o0], bias[o1], bias[o2], bias[o3]
            for channel in range(len(maps)):
                f0, f1 = _taps(filters, o0, channel), _taps(filters, o1, channel)
                f2, f3 = _taps(filters, o2, channel), _taps(filters, o3, channel)
                for i in range(count):
                    v = (
                        _three(maps, channel, a + i)
                        + _three(maps, channel, b + i)
                        + _three(maps, channel, c + i)
                    )
                    s0[i] += _dot(f0, v)
                    s1[i] += _dot(f1, v)
                    s2[i] += _dot(f2, v)
                    s3[i] += _dot(f3, v)
            for output, sums in (o0, s0), (o1, s1), (o2, s2), (o3, s3):
                for i in range(count):
                    result[output, a + i] = max(sums[i], floor)
