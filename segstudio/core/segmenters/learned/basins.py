"""From the network's maps to a hierarchy of objects.

A pixel's height is its depth inside an object less the strength of a boundary there. Each peak gathers the
pixels that climb to it, and these basins join in the order of how little their border dips below them.
"""

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.tiles import K_MAX
from segstudio.core.segmenters.learned.maps import ObjectMaps
from segstudio.core.segmenters.merge.cost import all_joins
from segstudio.core.segmenters.merge.graph import RegionGraph, sum_by_pair
from segstudio.core.segmenters.merge.hierarchy import Hierarchy

AREA, PEAK, CORE, FOREGROUND = 0, 1, 2, 3
"""The columns of a basin. PEAK holds exp(_SHARPNESS × its top), so that a sum of them is nearly a maximum."""

MIDDLE_K, USUAL_DIP = 100.0, 0.7
_SHARPNESS, _DEEPEST_DIP = 40, 1.4


class Basins:
    """The basins of the pixels `inside`, and the dip at which they join."""

    def __init__(self, maps: ObjectMaps, inside: Mask) -> None:
        self.leaves, count = _climb(maps.heights, inside)
        self.sums, sides, cracks = _measure(self.leaves, count, *maps)
        self.sums[:, PEAK] = np.exp(_SHARPNESS * self.sums[:, PEAK])
        pairs, borders, _ = sum_by_pair(sides, cracks)
        self.contacts, heights = all_joins(RegionGraph(self.sums, pairs, borders, pairs), _dips)
        self.dips = heights * _DEEPEST_DIP

    def hierarchy(self, dip: float, min_size: int, confidence: float | None) -> Hierarchy:
        """In which `dip` parts objects at MIDDLE_K. Those too small or below `confidence` are background."""
        ks = MIDDLE_K ** (self.dips / dip)
        ks, areas = np.minimum(ks, K_MAX), self.sums[:, AREA]
        if confidence is None:
            return Hierarchy(self.leaves, areas, self.contacts, ks, min_size)
        objects = Hierarchy(self.leaves, areas, self.contacts, ks, min_size).groups(MIDDLE_K)
        area, core, foreground = (
            np.bincount(objects, self.sums[:, each]) for each in (AREA, CORE, FOREGROUND)
        )
        kept = ((area >= min_size) & (foreground >= confidence * core))[objects]
        joins = kept[self.contacts].all(axis=1)
        leaves = np.where(kept, np.arange(len(kept), dtype=np.int32), 0)[self.leaves]
        return Hierarchy(leaves, areas, self.contacts[joins], ks[joins], min_size)


def _dips(graph: RegionGraph) -> np.ndarray:
    """In 0..1. A border is measured half against its lower peak, and half against a usual one."""
    peaks = np.log(graph.regions[:, PEAK])[graph.pairs].min(axis=1) / _SHARPNESS
    dips = (peaks + 0.8) / 2 - graph.borders[:, 1] / graph.borders[:, 0]
    return np.clip(dips / _DEEPEST_DIP, 0, 1).astype(np.float32)


@kernel
def _climb(heights: np.ndarray, inside: Mask) -> tuple[Labels, int]:
    height, width = heights.shape
    steps = np.empty(heights.size, np.int32)
    leaves, count = np.zeros(heights.size, np.int32), 0
    for y in range(height):
        for x in range(width):
            pixel = y * width + x
            best, step = heights[y, x], pixel
            if inside[y, x]:
                # A tie goes to the earlier pixel, so that a plateau is one basin.
                if x + 1 < width and inside[y, x + 1] and heights[y, x + 1] > best:
                    best, step = heights[y, x + 1], pixel + 1
                if y + 1 < height and inside[y + 1, x] and heights[y + 1, x] > best:
                    best, step = heights[y + 1, x], pixel + width
                if x and inside[y, x - 1] and heights[y, x - 1] >= best:
                    best, step = heights[y, x - 1], pixel - 1
                if y and inside[y - 1, x] and heights[y - 1, x] >= best:
                    step = pixel - width
                if step == pixel:
                    leaves[pixel] = count = count + 1
            steps[pixel] = step
    for pixel in range(steps.size):
        if steps[pixel] != pixel and not leaves[pixel]:
            ahead = steps[pixel]
            while not leaves[ahead]:
                ahead = steps[ahead]
            leaf, behind = leaves[ahead], np.int32(pixel)
            while behind != ahead:
                leaves[behind], behind = leaf, steps[behind]
    return leaves.reshape(height, width), count


@kernel
def _measure(
    leaves: Labels, count: int, heights: np.ndarray, foreground: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = leaves.shape
    regions = np.zeros((count + 1, 4))
    regions[0, AREA] = 1
    regions[:, PEAK] = -1
    cracks = 0
    for y in range(height):
        for x in range(width):
            leaf = leaves[y, x]
            if leaf:
                core = (heights[y, x] + np.float32(1.01)) ** 4
                regions[leaf, AREA] += 1
                regions[leaf, PEAK] = max(regions[leaf, PEAK], heights[y, x])
                regions[leaf, CORE] += core
                regions[leaf, FOREGROUND] += core * foreground[y, x]
                for other in leaves[y, min(x + 1, width - 1)], leaves[min(y + 1, height - 1), x]:
                    cracks += (other != leaf) & (other != 0)
    sides, measures = np.empty((cracks, 2), np.int32), np.ones((cracks, 2), np.float32)
    crack = 0
    for down in range(2):
        for y in range(height - down):
            for x in range(width - 1 + down):
                other = leaves[y + down, x + 1 - down]
                if leaves[y, x] and other and other != leaves[y, x]:
                    sides[crack, 0], sides[crack, 1] = leaves[y, x], other
                    measures[crack, 1] = min(heights[y, x], heights[y + down, x + 1 - down])
                    crack += 1
    return regions, sides, measures
