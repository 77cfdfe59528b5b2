"""Joining regions in a given order while they are small."""

import numpy as np
from numpy import int64, uint64

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.image import Mask, plain
from segstudio.core.imaging.labels import Labels

_BLOCK = 256


def absorb_small_regions(
    graph: tuple[np.ndarray, ...], labels: Labels, sizes: np.ndarray, min_size: int
) -> None:
    """Join regions across `SortedEdges` in turn while either has under `min_size` pixels, in place."""
    if min_size == 1:
        return
    edges, _, offsets = graph
    flat = labels.ravel()
    open_ways = np.zeros(flat.size, np.uint8)
    _mark_open_ways(flat, sizes, min_size, offsets, np.empty(flat.size, np.uint8), open_ways)
    parents = np.arange(sizes.size, dtype=np.int32)
    _absorb(edges, offsets, open_ways, flat, min_size, parents, sizes)
    _follow_parents(parents, np.zeros(sizes.size, np.int32), flat)


def join_pairs(
    labels: Labels, firsts: np.ndarray, seconds: np.ndarray, sizes: np.ndarray, min_size: int
) -> Labels:
    """Join the listed pairs of regions in turn while either has under `min_size` pixels."""
    parents, joined = np.arange(sizes.size, dtype=np.int32), labels.copy()
    _join_pairs(plain(firsts, np.int32), plain(seconds, np.int32), min_size, parents, sizes.astype(np.int32))
    _follow_parents(parents, np.zeros(sizes.size, np.int32), joined.ravel())
    return joined


def spanning_pairs(firsts: np.ndarray, seconds: np.ndarray, count: int) -> Mask:
    """Which pairs of `count` regions link two that no earlier pairs have linked (Kruskal's algorithm)."""
    parents, sizes = np.arange(count, dtype=np.int32), np.ones(count, np.int32)
    return _join_pairs(plain(firsts, np.int32), plain(seconds, np.int32), count, parents, sizes)


@kernel
def _mark_open_ways(
    labels: np.ndarray,
    sizes: np.ndarray,
    min_size: int,
    offsets: np.ndarray,
    small: np.ndarray,
    open_ways: np.ndarray,
) -> None:
    """Set a pixel's bit for each way that crosses the border of a small region."""
    for pixel in range(labels.size):
        small[pixel] = sizes[uint64(labels[pixel])] < min_size
    for way in range(4):
        offset = offsets[way]
        for pixel in range(labels.size - offset):
            other = uint64(pixel + offset)
            open_ways[pixel] |= ((labels[pixel] != labels[other]) & (small[pixel] | small[other])) << way


@kernel
def _eldest(parents: np.ndarray, region: int | int64) -> int:
    eldest = parents[uint64(parents[uint64(region)])]
    while parents[uint64(eldest)] != eldest:
        eldest = parents[uint64(eldest)]
    parents[uint64(region)] = eldest
    return eldest


@inlined
def _join(parents: np.ndarray, sizes: np.ndarray, one: int64, other: int64, min_size: int) -> bool:
    a, b = _eldest(parents, one), _eldest(parents, other)
    size_a, size_b = sizes[uint64(a)], sizes[uint64(b)]
    joins = (a != b) & (min(size_a, size_b) < min_size)
    root = a if size_a >= size_b else b
    child = a ^ b ^ root
    parents[uint64(child)] = root if joins else child
    sizes[uint64(root)] += min(size_a, size_b) if joins else 0
    return joins


@kernel
def _absorb(
    edges: np.ndarray,
    offsets: np.ndarray,
    open_ways: np.ndarray,
    labels: np.ndarray,
    min_size: int,
    parents: np.ndarray,
    sizes: np.ndarray,
) -> None:
    firsts, seconds = np.empty(_BLOCK, np.uint64), np.empty(_BLOCK, np.uint64)
    for first in range(0, edges.size, _BLOCK):
        crossing = 0
        for i in range(first, min(first + _BLOCK, edges.size)):
            number = int64(edges[uint64(i)].number)
            firsts[uint64(crossing)] = number
            crossing += open_ways[number >> 2] >> (number & 3) & 1
        for i in range(crossing):
            u = int64(firsts[i]) >> 2
            v = u + offsets[int64(firsts[i]) & 3]
            firsts[i], seconds[i] = labels[uint64(u)], labels[uint64(v)]

        count = 0
        for i in range(crossing):
            one, other = firsts[i], seconds[i]
            a, b = parents[uint64(parents[one])], parents[uint64(parents[other])]
            firsts[uint64(count)], seconds[uint64(count)] = one, other
            count += (a != b) & (min(sizes[uint64(a)], sizes[uint64(b)]) < min_size)

        for i in range(count):
            _join(parents, sizes, int64(firsts[i]), int64(seconds[i]), min_size)


@kernel
def _join_pairs(
    firsts: np.ndarray, seconds: np.ndarray, min_size: int, parents: np.ndarray, sizes: np.ndarray
) -> Mask:
    joined = np.empty(firsts.size, np.bool_)
    for i in range(firsts.size):
        joined[i] = _join(parents, sizes, int64(firsts[i]), int64(seconds[i]), min_size)
    return joined


@kernel
def _follow_parents(parents: np.ndarray, numbers: np.ndarray, labels: np.ndarray) -> None:
    count = 0
    for region in range(1, parents.size):
        eldest = uint64(_eldest(parents, region))
        count += numbers[eldest] == 0
        numbers[region] = numbers[eldest] = count if numbers[eldest] == 0 else numbers[eldest]
    for pixel in range(labels.size):
        labels[pixel] = numbers[uint64(labels[pixel])]
