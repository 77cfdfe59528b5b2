"""The edges of the 8-connected pixel grid, weighed and sorted.

An edge is numbered 4 * pixel + way, where the ways lead right, down-left, down and down-right. Its
weight is a whole number of 1/32768 levels, about what single precision resolves of a smoothed pixel.
That makes 24 bits, which a stable radix sort orders in two passes, so that ties fall the same way
on every machine and for any number of cores.
"""

from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import parallel_map, split
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.segmenters.smoothing import smooth_planes

MAX_PIXELS = 10**9  # Edge numbers have 32 bits.
UNITS_PER_LEVEL = 2**15
_NO_EDGE = 2**24 - 1
_LOW_BITS = 11
_LOW_DIGITS, _HIGH_DIGITS = 2**_LOW_BITS, 2 ** (24 - _LOW_BITS)
_STRIP_VALUES = 2**17
_PIXELS_PER_CORE = 2**15

# Six bytes an edge: the weight's other bits follow from the edge's place in the order.
_EDGE = np.dtype([("number", np.uint32), ("bits", np.uint16)])


class SortedEdges(NamedTuple):
    """Edges by rising weight. Those from starts[top] to starts[top + 1] weigh top << 16 | bits."""

    edges: np.ndarray
    starts: np.ndarray
    offsets: np.ndarray
    """How many pixels further on each way leads."""


def sorted_edges(normalised: NormalisedImage, sigma: float) -> SortedEdges:
    """The edges between valid pixels, each weighing the distance between their smoothed values."""
    width = normalised.shape[1]
    edges, starts = _sorted_by_high(*_sorted_by_low(normalised, sigma))
    tops = starts[:: 2 ** (16 - _LOW_BITS)].astype(np.int64)
    return SortedEdges(edges, tops, np.array([1, width - 1, width, width + 1], np.int64))


def _sorted_by_low(normalised: NormalisedImage, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges in order of their low digit, with the high digit as `bits`, and where each digit starts."""
    height, width = normalised.shape
    strips = split(height, _PIXELS_PER_CORE // width + 1)
    weights = np.empty((height, 4, width), np.uint32)
    starts, shares = _share_out(strips, lambda rows: _weigh_strip(normalised, sigma, rows, weights))
    edges = np.empty(starts[-1], _EDGE)
    parallel_map(lambda share: _place_by_low(weights, *share, edges), shares)
    return edges, starts


def _sorted_by_high(by_low: np.ndarray, low_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parts = split(by_low.size, 4 * _PIXELS_PER_CORE)
    starts, shares = _share_out(parts, lambda part: _count_high(by_low[part.start : part.stop]))
    edges = np.empty_like(by_low)
    parallel_map(lambda share: _place_by_high(by_low, low_starts, *share, edges), shares)
    return edges, starts


def _share_out(
    parts: list[range], count_digits: Callable[[range], np.ndarray]
) -> tuple[np.ndarray, list[tuple[int, int, np.ndarray]]]:
    """Where each digit's edges start; and each part's bounds, with the places for its first of them."""
    counts = parallel_map(count_digits, parts)
    starts = np.zeros(counts[0].size + 1, np.uint32)
    np.cumsum(reduce(np.add, counts), dtype=np.uint32, out=starts[1:])
    places = accumulate(counts[:-1], initial=starts[:-1].copy())
    return starts, [(part.start, part.stop, place) for part, place in zip(parts, places, strict=True)]


def _weigh_strip(normalised: NormalisedImage, sigma: float, rows: range, weights: np.ndarray) -> np.ndarray:
    """Smooth a few rows at a time, which stay in the cache. Returns the count of each low digit."""
    height, width, bands = normalised.values.shape
    counts = np.zeros(_LOW_DIGITS, np.uint32)
    step = max(_STRIP_VALUES // (width * bands), 16)
    for top in rows[::step]:
        bottom = min(top + step, rows.stop)
        _weigh(
            smooth_planes(normalised, sigma, range(top, min(bottom + 1, height))), weights[top:bottom], counts
        )
    return counts


@kernel
def _weigh(planes: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    bands, rows, width = planes.shape
    gain = np.float32(3 / bands * UNITS_PER_LEVEL**2)
    squares = np.empty(width, np.float32)
    for y in range(weights.shape[0]):
        for way in range(4):
            down, first = min(way, 1), int(way == 1)
            other = int(way == 0 or way == 3)
            count = width - first - other if y + down < rows else 0
            for x in range(count):
                squares[x] = 0
            for band in range(bands if count else 0):
                here, there = planes[band, y, first:], planes[band, y + down, other:]
                for x in range(count):
                    difference = here[x] - there[x]
                    squares[x] += difference * difference
            for x in range(width):
                weights[y, way, x] = _NO_EDGE
            line = weights[y, way, first:]
            for x in range(count):
                weight = np.sqrt(squares[x] * gain) + np.float32(0.5)
                line[x] = np.int32(weight if weight < np.float32(_NO_EDGE) else np.float32(_NO_EDGE))
            for x in range(count):
                counts[line[x] & (_LOW_DIGITS - 1)] += line[x] != _NO_EDGE


@kernel
def _place_by_low(weights: np.ndarray, top: int, bottom: int, places: np.ndarray, edges: np.ndarray) -> None:
    width = weights.shape[2]
    for y in range(top, bottom):
        for way in range(4):
            line = weights[y, way]
            for x in range(width):
                weight = line[x]
                if weight != _NO_EDGE:
                    digit = weight & (_LOW_DIGITS - 1)
                    place = places[digit]
                    places[digit] = place + 1
                    edges[place].number = 4 * (y * width + x) + way
                    edges[place].bits = weight >> _LOW_BITS


@kernel
def _count_high(edges: np.ndarray) -> np.ndarray:
    counts = np.zeros(_HIGH_DIGITS, np.uint32)
    for i in range(edges.size):
        counts[edges[i].bits] += 1
    return counts


@kernel
def _place_by_high(
    by_low: np.ndarray, starts: np.ndarray, first: int, last: int, places: np.ndarray, edges: np.ndarray
) -> None:
    for low in range(_LOW_DIGITS):
        for i in range(max(starts[low], first), min(starts[low + 1], last)):
            edge = by_low[np.uint64(i)]
            high, number = edge.bits, edge.number
            place = places[high]
            places[high] = place + 1
            edges[place].number = number
            edges[place].bits = (high << _LOW_BITS | low) & 0xFFFF
