"""The union-find kernels: pixels into leaves, regions into groups, joins into a tree."""

import numpy as np
from numpy import uint32

from segstudio.core._support.jit import inlined, kernel

_BATCH = 256


@inlined
def _root(parents: np.ndarray, node: int | np.int32) -> int | np.int32:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def _basin(parents: np.ndarray, pixel: uint32) -> uint32:
    root = pixel
    while parents[root] >= 0:
        root = uint32(parents[root])
    if root != pixel:
        parents[pixel] = root
    return root


@kernel
def basins(cracks: np.ndarray, pixels: int, width: int, size: int) -> np.ndarray:
    """Flood in the order of `cracks` (2 × pixel, + 1 if below it); basins of `size` pixels stay apart."""
    # A root holds minus its area. A settled pixel is known to lie in a basin of that size.
    parents, settled = np.full(pixels, -1, np.int32), np.zeros(pixels, np.uint8)
    firsts, seconds = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    for start in range(0, len(cracks), _BATCH):
        count = uint32(0)
        for crack in cracks[start : start + _BATCH]:  # Without a branch, which would be mispredicted.
            firsts[count] = first = uint32(crack >> 1)
            seconds[count] = second = uint32(first + 1 + (width - 1) * (crack & 1))
            count = uint32(count + (settled[first] & settled[second] ^ 1))
        for i in range(count):
            a, b = _basin(parents, firsts[i]), _basin(parents, seconds[i])
            one, other = parents[a], parents[b]
            if a != b and max(one, other) > -size:
                root = a if one <= other else b
                one += other
                parents[root], parents[uint32(a ^ b ^ root)] = one, root
            settled[firsts[i]] = settled[seconds[i]] = one <= -size
    roots = np.empty(pixels, np.int32)
    for pixel in range(pixels):
        roots[pixel] = _basin(parents, uint32(pixel))
    return roots


@kernel
def link(
    pairs: np.ndarray, costs: np.ndarray, lengths: np.ndarray, order: np.ndarray, count: int, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Take the borders in `order`, and join two groups if their whole border's mean cost is within `limit`.

    Returns each region's group, and for each border the cost at which it joined two groups, or -1.
    """
    parents, heights = np.empty(count, np.int32), np.zeros(count, np.float32)
    # Each group's border ends (2 × border + side) form a linked list.
    heads, tails, degrees = np.zeros(count, np.int32), np.zeros(count, np.int32), np.zeros(count, np.int32)
    following, joined = np.empty(pairs.size, np.int32), np.empty(len(pairs), np.float32)
    tried = np.zeros(len(pairs), np.int32)
    for region in range(count):
        parents[region] = region
    for end in range(pairs.size):
        region = pairs[end >> 1, end & 1]
        if degrees[region] == 0:
            tails[region] = end
        following[end], heads[region], joined[end >> 1] = heads[region], end, -1
        degrees[region] += 1
    for border in order:
        a, b = _root(parents, pairs[border, 0]), _root(parents, pairs[border, 1])
        if a == b or tried[border]:
            continue
        if degrees[a] < degrees[b]:
            a, b = b, a
        total, length, end = 0.0, 0.0, heads[b]
        for _ in range(degrees[b]):
            if _root(parents, pairs[end >> 1, 1 - (end & 1)]) == a:
                total += costs[end >> 1] * lengths[end >> 1]
                length += lengths[end >> 1]
                tried[end >> 1] = 1
            end = following[end]
        if total <= limit * length:
            joined[border] = heights[a] = max(total / length, heights[a], heights[b])
            parents[b], following[tails[a]], tails[a] = a, heads[b], tails[b]
            degrees[a] += degrees[b]
    groups = 0
    for region in range(count):
        if parents[region] == region:
            heads[region] = groups
            groups += 1
    for region in range(count):
        tails[region] = heads[_root(parents, np.int32(region))]
    return tails, joined


@kernel
def dendrogram(contacts: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join leaves in the order of `contacts`, a forest; join i makes node leaves + i.

    Returns each node's parent (a root is its own), and the area of the smaller side of each join.
    """
    count = len(areas) + len(contacts)
    parents, tops = np.empty(count, np.int32), np.empty(count, np.int32)
    sizes, smaller = np.empty(count), np.empty(len(contacts))
    for node in range(count):
        parents[node] = tops[node] = node
        if node < len(areas):
            sizes[node] = areas[node]
        else:
            join = node - len(areas)
            a, b = _root(tops, contacts[join, 0]), _root(tops, contacts[join, 1])
            parents[a] = parents[b] = tops[a] = tops[b] = node
            sizes[node], smaller[join] = sizes[a] + sizes[b], min(sizes[a], sizes[b])
    return parents, smaller


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """The group of each of `count` nodes that `pairs` link. Groups are numbered as their first nodes come."""
    return _components(np.require(pairs, np.int32, ["C", "W"]), np.arange(count, dtype=np.int32))


@kernel
def _components(pairs: np.ndarray, parents: np.ndarray) -> np.ndarray:
    for pair in range(len(pairs)):
        a, b = _root(parents, pairs[pair, 0]), _root(parents, pairs[pair, 1])
        parents[max(a, b)] = min(a, b)
    count = 0
    for node in range(len(parents)):
        is_first = parents[node] == node
        parents[node] = count if is_first else parents[parents[node]]
        count += is_first
    return parents


@kernel
def meeting_heights(contacts: np.ndarray, heights: np.ndarray, pairs: np.ndarray, count: int) -> np.ndarray:
    """The height at which each pair of leaves comes together, if ever, by a forest of rising joins."""
    # Paths are left as they are, so that each step up says when it was made. Union by size keeps them short.
    parents, sizes = np.arange(count), np.ones(count, np.int32)
    made, met = np.full(count, len(contacts)), np.zeros(len(pairs))
    for join in range(len(contacts)):
        a, b = contacts[join, 0], contacts[join, 1]
        while parents[a] != a:
            a = parents[a]
        while parents[b] != b:
            b = parents[b]
        if sizes[a] < sizes[b]:
            a, b = b, a
        parents[b], made[b] = a, join
        sizes[a] += sizes[b]
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        while a != b:
            if made[a] > made[b]:
                a, b = b, a
            if parents[a] == a:
                met[pair] = np.inf
                break
            met[pair], a = heights[made[a]], parents[a]
    return met
