"""The pass over the sorted edges that grows regions from pixels.

Most edges change nothing, and which ones cannot be predicted. So the pass takes a block of edges at a
time, drops without branching those that are sure to be idle, and looks closely at the rest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import int64, uint64

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.labels import Labels
from segstudio.core.segmenters.graph.edges import UNITS_PER_LEVEL, SortedEdges

_BLOCK = 256
_CACHED_PIXELS = 2**18
_FOR_READING, _KEEP_CLOSE, _AS_DATA = 0, 3, 1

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


def _emit_prefetch(_: Any, array: Any, index: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (_FOR_READING, _KEEP_CLOSE, _AS_DATA)]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])

    return types.void(array, types.int64), emit


_prefetch: Any = intrinsic(_emit_prefetch)
"""Start loading `array[index]` into the cache, which halves the time that a 6-megapixel image takes."""


@inlined
def _edge_ends(number: int, offsets: np.ndarray) -> tuple[Any, Any]:
    pixel = int64(number) >> 2
    return pixel, pixel + offsets[int64(number) & 3]


@kernel
def _climb(links: np.ndarray, pixel: int) -> int:
    """Two steps towards the root, which nearly always reach it."""
    link = links[uint64(pixel)]
    pixel = link if link >= 0 else pixel
    link = links[uint64(pixel)]
    return link if link >= 0 else pixel


@kernel
def _root(links: np.ndarray, pixel: int, ancestor: int) -> int:
    """The root of a pixel's tree, which becomes its parent. The search starts at a known ancestor."""
    link = links[uint64(ancestor)]
    root = link if link >= 0 else ancestor
    link = links[uint64(root)]
    while link >= 0:
        root = link
        link = links[uint64(root)]
    links[uint64(pixel)] = link if root == pixel else root
    return root


@inlined
def _size_place(size: int, root: int) -> uint64:
    return uint64(size if size < _LARGE else _LARGE + root)


@inlined
def _root_link(limit: float, size: int) -> Any:
    return _ROOT + ((int64(limit) if limit < _HEAVIEST else _HEAVIEST) << 7 | min(size, _LARGE))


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

    chosen = np.empty((_BLOCK, 3), np.int64)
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
                    u, v = _edge_ends(edges[uint64(i + _BLOCK)].number, offsets)
                    _prefetch(links, u)
                    _prefetch(links, v)
                    # These links have arrived by now, so their parents can be sent for.
                    u, v = _edge_ends(edges[uint64(i + _BLOCK // 4)].number, offsets)
                    _prefetch(links, max(links[uint64(u)], 0))
                    _prefetch(links, max(links[uint64(v)], 0))
                u, v = _edge_ends(edges[uint64(i)].number, offsets)
                a, b = _climb(links, u), _climb(links, v)
                place = uint64(count)
                chosen[place, 0], chosen[place, 1], chosen[place, 2] = i, a, b
                count += (a != b) & (links[uint64(a)] >= lightest) & (links[uint64(b)] >= lightest)

            for i in range(count):
                if has_map and beyond_cache and i + 8 < count:
                    _prefetch(k_sums, chosen[i + 8, 1])
                    _prefetch(k_sums, chosen[i + 8, 2])
                edge = edges[uint64(chosen[i, 0])]
                u, v = _edge_ends(edge.number, offsets)
                a, b = _root(links, u, chosen[i, 1]), _root(links, v, chosen[i, 2])
                link_a, link_b = links[uint64(a)], links[uint64(b)]
                weight = top << 16 | edge.bits
                if (a != b) & (_ROOT + (weight << 7) <= min(link_a, link_b)):
                    size_a = sizes[_size_place(link_a & _LARGE, a)]
                    size_b = sizes[_size_place(link_b & _LARGE, b)]
                    root = a if size_a >= size_b else b
                    size = size_a + size_b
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
            root = _root(links, pixel, _climb(links, pixel))
            if labels[uint64(root)] == 0:
                count += 1
                labels[uint64(root)] = count
                region_sizes[count] = sizes[_size_place(links[uint64(root)] & _LARGE, root)]
            labels[pixel] = labels[uint64(root)]
    return count
