"""The two passes over the sorted edges that make regions of pixels.

Most edges change nothing, and which ones cannot be predicted. So both passes take a block of edges at
a time, drop without branching those that are sure to be idle, and look closely at the rest.
"""

import numpy as np
from numpy import int64, uint64

from segstudio.core.image import Mask
from segstudio.core.jit import inlined, kernel
from segstudio.core.labels import Labels
from segstudio.core.segmenters.graph_edges import UNITS_PER_LEVEL, SortedEdges
from segstudio.core.segmenters.graph_hints import choose, prefetch

_BLOCK = 256
_CACHED_PIXELS = 2**18

# One int32 link a pixel is all that most edges touch. A link from 0 up is the pixel's parent. A root's is
# negative, _ROOT + (limit << 7 | size), where the limit is the heaviest edge that its region accepts.
# From _LARGE pixels on, the size is kept in sizes[_LARGE + root]; below that, sizes[size] is size.
_ROOT = -(2**31)
_HEAVIEST = 2**24 - 1
_LARGE = 127


def grow_regions(graph: SortedEdges, valid: Mask, k: float | np.ndarray) -> tuple[Labels, np.ndarray]:
    """Join two regions while an edge between them weighs at most Int(C) + k / |C| for both.

    With a map, a region's k is its mean. Returns the labels, and the size of each label's region.
    """
    # Large arrays come from numpy, which asks the system for huge pages; numba does not.
    links = np.empty(valid.size, np.int32)
    sizes = np.empty(_LARGE + valid.size, np.int32)
    scalar, k_sums = (0.0, k.astype(np.float64).ravel()) if isinstance(k, np.ndarray) else (k, np.empty(0))
    _grow(*graph, scalar, k_sums, links, sizes)
    del k_sums
    labels = np.zeros(valid.shape, np.int32)
    region_sizes = np.empty(valid.size + 1, np.int32)
    count = _number_trees(links, sizes, valid.ravel(), labels.ravel(), region_sizes)
    return labels, region_sizes[: count + 1]


def absorb_small_regions(graph: SortedEdges, labels: Labels, sizes: np.ndarray, min_size: int) -> None:
    """Join regions across each edge in turn while either has under `min_size` pixels, in place."""
    if min_size == 1:
        return
    flat = labels.ravel()
    open_ways = np.zeros(flat.size, np.uint8)
    _mark_open_ways(flat, sizes, min_size, graph.offsets, np.empty(flat.size, np.uint8), open_ways)
    parents = np.arange(sizes.size, dtype=np.int32)
    _absorb(graph.edges, graph.offsets, open_ways, flat, min_size, parents, sizes)
    _follow_parents(parents, np.zeros(sizes.size, np.int32), flat)


@inlined
def _ends(number: int, offsets: np.ndarray) -> tuple[int, int]:
    pixel = int64(number) >> 2
    return pixel, pixel + offsets[int64(number) & 3]


@kernel
def _climb(links: np.ndarray, pixel: int) -> int:
    """Two steps towards the root, which nearly always reach it."""
    link = links[uint64(pixel)]
    pixel = choose(link >= 0, link, pixel)
    link = links[uint64(pixel)]
    return choose(link >= 0, link, pixel)


@kernel
def _root(links: np.ndarray, pixel: int) -> int:
    """The root of a pixel's tree, which becomes its parent."""
    root = _climb(links, pixel)
    link = links[uint64(root)]
    while link >= 0:
        root = link
        link = links[uint64(root)]
    links[uint64(pixel)] = choose(root == pixel, link, root)
    return root


@inlined
def _size_place(size: int, root: int) -> uint64:
    return uint64(choose(size < _LARGE, size, _LARGE + root))


@inlined
def _root_link(limit: float, size: int) -> int:
    return _ROOT + (
        choose(limit < _HEAVIEST, int64(limit), _HEAVIEST) << 7 | choose(size < _LARGE, size, _LARGE)
    )


@kernel
def _grow(
    edges: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    k: float,
    k_sums: np.ndarray,
    links: np.ndarray,
    sizes: np.ndarray,
) -> None:
    has_map, beyond_cache = k_sums.size > 0, links.size > _CACHED_PIXELS
    for size in range(_LARGE):
        sizes[size] = size
    highest = _ROOT
    for pixel in range(links.size):
        links[pixel] = _root_link((k_sums[pixel] if has_map else k) * UNITS_PER_LEVEL, 1)
        highest = max(highest, links[pixel])

    chosen = np.empty(_BLOCK, np.uint64)
    for top in range(starts.size - 1):
        for first in range(starts[top], starts[top + 1], _BLOCK):
            last = min(first + _BLOCK, starts[top + 1])
            # A region that refuses the block's lightest edge will refuse every later one.
            lightest = _ROOT + ((top << 16 | edges[first].bits) << 7)
            if lightest > highest:
                return
            count = 0
            for i in range(first, last):
                if beyond_cache and i + _BLOCK < edges.size:
                    u, v = _ends(edges[uint64(i + _BLOCK)].number, offsets)
                    prefetch(links, u)
                    prefetch(links, v)
                u, v = _ends(edges[uint64(i)].number, offsets)
                a, b = _climb(links, u), _climb(links, v)
                chosen[uint64(count)] = i
                count += (a != b) & (links[uint64(a)] >= lightest) & (links[uint64(b)] >= lightest)

            for i in range(count):
                if has_map and beyond_cache and i + 8 < count:
                    u, v = _ends(edges[chosen[i + 8]].number, offsets)
                    prefetch(k_sums, _climb(links, u))
                    prefetch(k_sums, _climb(links, v))
                edge = edges[chosen[i]]
                u, v = _ends(edge.number, offsets)
                a, b = _root(links, u), _root(links, v)
                link_a, link_b = links[uint64(a)], links[uint64(b)]
                weight = top << 16 | edge.bits
                if (a != b) & (_ROOT + (weight << 7) <= min(link_a, link_b)):
                    size_a = sizes[_size_place(link_a & _LARGE, a)]
                    size_b = sizes[_size_place(link_b & _LARGE, b)]
                    root, size = choose(size_a >= size_b, a, b), size_a + size_b
                    if has_map:
                        total = k_sums[uint64(root)] = k_sums[uint64(a)] + k_sums[uint64(b)]
                        tolerance = total * UNITS_PER_LEVEL / (size * size)
                    else:
                        tolerance = k * UNITS_PER_LEVEL / size
                    link = _root_link(weight + tolerance, size)
                    sizes[_size_place(size, root)] = size
                    links[uint64(a ^ b ^ root)] = root
                    links[uint64(root)] = link
                    highest = max(highest, link)


@kernel
def _number_trees(
    links: np.ndarray, sizes: np.ndarray, valid: Mask, labels: np.ndarray, region_sizes: np.ndarray
) -> int:
    count = region_sizes[0] = 0
    for pixel in range(links.size):
        if valid[pixel]:
            root = _root(links, pixel)
            if labels[uint64(root)] == 0:
                count += 1
                labels[uint64(root)] = count
                region_sizes[count] = sizes[_size_place(links[uint64(root)] & _LARGE, root)]
            labels[pixel] = labels[uint64(root)]
    return count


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
def _eldest(parents: np.ndarray, region: int) -> int:
    eldest = parents[uint64(parents[uint64(region)])]
    while parents[uint64(eldest)] != eldest:
        eldest = parents[uint64(eldest)]
    parents[uint64(region)] = eldest
    return eldest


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
            u, v = _ends(firsts[i], offsets)
            firsts[i], seconds[i] = labels[uint64(u)], labels[uint64(v)]

        count = 0
        for i in range(crossing):
            one, other = firsts[i], seconds[i]
            a, b = parents[uint64(parents[one])], parents[uint64(parents[other])]
            firsts[uint64(count)], seconds[uint64(count)] = one, other
            count += (a != b) & (min(sizes[uint64(a)], sizes[uint64(b)]) < min_size)

        for i in range(count):
            a, b = _eldest(parents, int64(firsts[i])), _eldest(parents, int64(seconds[i]))
            size_a, size_b = sizes[uint64(a)], sizes[uint64(b)]
            if (a != b) & (min(size_a, size_b) < min_size):
                root = choose(size_a >= size_b, a, b)
                parents[uint64(a ^ b ^ root)] = root
                sizes[uint64(root)] = size_a + size_b


@kernel
def _follow_parents(parents: np.ndarray, numbers: np.ndarray, labels: np.ndarray) -> None:
    count = 0
    for region in range(1, parents.size):
        eldest = uint64(_eldest(parents, region))
        count += numbers[eldest] == 0
        numbers[region] = numbers[eldest] = choose(numbers[eldest] == 0, count, numbers[eldest])
    for pixel in range(labels.size):
        labels[pixel] = numbers[uint64(labels[pixel])]
