"""Merging the leaves of an image whose graph may be too large to hold.

A graph that fits is merged as a whole. Of a larger one, the early stages are done section by section, each
with a ring of blocks around it: regions are still small then, so what lies further off hardly bears on them.
The far smaller graph that is left is finished as a whole.
"""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from segstudio.core.segmenters.joining import spanning_pairs
from segstudio.core.segmenters.merge.blocks.stitching import Stitched
from segstudio.core.segmenters.merge.cost import LIMITS, all_joins
from segstudio.core.segmenters.merge.forest import components, meeting_heights
from segstudio.core.segmenters.merge.graph import RegionGraph

MOST_REGIONS = 400_000
"""In a graph that is held, at about 1 kB each."""

Cost = Callable[[RegionGraph], np.ndarray]
Joins = tuple[np.ndarray, np.ndarray]


def merged(leaves: Stitched, cost: Cost) -> Joins:
    """The two leaves that each join links, and its height, lowest first."""
    if not leaves.rects:
        return np.empty((0, 2), np.int32), np.empty(0)
    if leaves.count <= MOST_REGIONS:
        return all_joins(leaves.graph(leaves.blocks, np.arange(leaves.count, dtype=np.int32)), cost)
    parts = (_section_joins(leaves, *section, cost) for section in _sections(leaves))
    contacts, heights = map(np.concatenate, zip(*parts, strict=True))
    contacts, heights = _spanning(contacts, heights, leaves.count)
    done = np.searchsorted(heights, LIMITS, "right")
    stages = min(int(np.count_nonzero(leaves.count - done > MOST_REGIONS)) + 1, len(LIMITS))
    contacts, heights = contacts[: done[stages - 1]], heights[: done[stages - 1]]
    later = all_joins(leaves.graph(leaves.blocks, components(contacts, leaves.count)), cost, stages)
    return np.concatenate([contacts, later[0]]), np.concatenate([heights, later[1]])


def _sections(leaves: Stitched) -> list[tuple[list[int], list[int]]]:
    """The blocks of each, without and with its ring."""
    fullest = max(len(leaves.leaves_in(block)) for block in leaves.blocks)
    side = max(math.isqrt(MOST_REGIONS // fullest) - 2, 1)
    cols, rows = (np.unique(starts, return_inverse=True)[1] for starts in np.transpose(leaves.rects)[:2])
    cores, rings = defaultdict(list), defaultdict(list)
    for block, (row, col) in enumerate(zip(rows.tolist(), cols.tolist(), strict=True)):
        cores[row // side, col // side].append(block)
        for section in {((row + y) // side, (col + x) // side) for y in (-1, 0, 1) for x in (-1, 0, 1)}:
            rings[section].append(block)
    return [(core, rings[section]) for section, core in cores.items()]


def _section_joins(leaves: Stitched, core: list[int], blocks: list[int], cost: Cost) -> Joins:
    """When the two sides of each border in the `core` come together, less what the others imply.

    The joins alone would not do: two sections may each place the same join in the other.
    """
    members = np.unique(np.concatenate([[0], *map(leaves.leaves_in, blocks)], dtype=np.int32))
    own = np.zeros(leaves.count, np.int32)
    own[members] = np.arange(len(members))
    contacts, heights = all_joins(leaves.graph(blocks, own), cost)
    in_core = np.zeros(leaves.count, bool)
    in_core[np.concatenate([leaves.leaves_in(block) for block in core])] = True
    # The joins' own contacts go first, since a region that is too small goes to the leaf that they name.
    pairs = own[np.concatenate([contacts[in_core[contacts].all(axis=1)], *map(leaves.borders, core)])]
    pairs = pairs[pairs.all(axis=1)]
    pairs, heights = _spanning(
        pairs, meeting_heights(own[contacts], heights, pairs, len(members)), len(members)
    )
    return members[pairs], heights


def _spanning(pairs: np.ndarray, heights: np.ndarray, count: int) -> Joins:
    order = np.argsort(heights, kind="stable")
    order = order[spanning_pairs(pairs[order, 0], pairs[order, 1], count) & np.isfinite(heights)[order]]
    return pairs[order], heights[order]
