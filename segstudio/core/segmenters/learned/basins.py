"""From the network's maps to a hierarchy of objects.

A pixel's height is its depth inside an object less the strength of a boundary there. Each peak gathers the
pixels that climb to it, and these basins join in the order of how little their border dips below them.
"""

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import Mask, plain
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.tiles import K_MAX, Rect
from segstudio.core.segmenters.learned.maps import Mapper
from segstudio.core.segmenters.merge.blocks.grid import Arrays
from segstudio.core.segmenters.merge.blocks.pieces import Fragments
from segstudio.core.segmenters.merge.blocks.segmenter import Merges
from segstudio.core.segmenters.merge.graph import RegionGraph
from segstudio.core.segmenters.merge.hierarchy import Hierarchy

AREA, PEAK, CORE, FOREGROUND = 0, 1, 2, 3
"""The columns of a basin. PEAK holds exp(_SHARPNESS × its top), so that a sum of them is nearly a maximum."""

MIDDLE_K, USUAL_DIP = 100.0, 0.8
_SHARPNESS, _DEEPEST_DIP = 40, 1.4


Basins = Merges


def basin_piece(mapper: Mapper, has_background: bool, rect: Rect) -> Arrays:
    """A block's share of the basins."""
    window = rect.grown(2, mapper.view.shape)
    if not (found := mapper(rect, window)):
        return {}
    (heights, foreground), inside = found
    inside = inside & (foreground > 0.5) if has_background else plain(inside)
    inner = rect.relative_to(window)
    leaves, tops = _climb(heights, inside, *inner.grown(1, inside.shape))
    fragments = Fragments(leaves, inner)
    if not fragments.count:
        return {}
    sums, sides, cracks = _measure(fragments.around, fragments.count, heights, foreground)
    rows, cols = np.divmod(tops[fragments.around.ravel()[tops] > 0], window.width)
    peaked, seeds = fragments.around[rows, cols] - 1, np.full(fragments.count, -1)
    sums[peaked, PEAK] = np.exp(_SHARPNESS * heights[rows, cols].astype(float))
    seeds[peaked] = (rows - inner.y) * rect.width + cols - inner.x
    return fragments.piece(rect, mapper.view.shape[1], sums, sides, cracks, seeds)


def dip_ks(heights: np.ndarray, dip: float) -> np.ndarray:
    """On which `dip` parts objects at MIDDLE_K."""
    return np.minimum(MIDDLE_K ** (heights * _DEEPEST_DIP / dip), K_MAX)


def without_background(basins: Basins, ks: np.ndarray, min_size: int, confidence: float) -> Hierarchy:
    """Objects that are too small or below `confidence` are background."""
    leaves, sums, contacts, _ = basins
    objects = Hierarchy(leaves, sums[:, AREA], contacts, ks, min_size).groups(MIDDLE_K)
    area, core, foreground = (np.bincount(objects, sums[:, each]) for each in (AREA, CORE, FOREGROUND))
    kept = ((area >= min_size) & (foreground >= confidence * core))[objects]
    joins = kept[contacts].all(axis=1)
    leaves = np.where(kept, np.arange(len(kept), dtype=np.int32), 0)[leaves]
    return Hierarchy(leaves, sums[:, AREA], contacts[joins], ks[joins], min_size)


def dips(graph: RegionGraph) -> np.ndarray:
    """In 0..1. A border is measured half against its lower peak, and half against a usual one."""
    peaks = (
        np.log(np.maximum(graph.regions[:, PEAK], np.exp(-_SHARPNESS)))[graph.pairs].min(axis=1) / _SHARPNESS
    )
    dips = (peaks + 0.8) / 2 - graph.borders[:, 1] / graph.borders[:, 0]
    return np.clip(dips / _DEEPEST_DIP, 0, 1).astype(np.float32)


@kernel
def _climb(
    heights: np.ndarray, inside: Mask, left: int, top: int, cols: int, rows: int
) -> tuple[Labels, np.ndarray]:
    """Each pixel's basin, and their tops. Pixels outside the rectangle stay: their way up is not known."""
    height, width = heights.shape
    steps, tops = np.empty(heights.size, np.int32), np.empty(heights.size, np.int32)
    leaves, count = np.zeros(heights.size, np.int32), 0
    for y in range(height):
        for x in range(width):
            pixel = y * width + x
            best, step = heights[y, x], pixel
            if inside[y, x] and top <= y < top + rows and left <= x < left + cols:
                # A tie goes to the earlier pixel, so that a plateau is one basin.
                if x + 1 < width and inside[y, x + 1] and heights[y, x + 1] > best:
                    best, step = heights[y, x + 1], pixel + 1
                if y + 1 < height and inside[y + 1, x] and heights[y + 1, x] > best:
                    best, step = heights[y + 1, x], pixel + width
                if x and inside[y, x - 1] and heights[y, x - 1] >= best:
                    best, step = heights[y, x - 1], pixel - 1
                if y and inside[y - 1, x] and heights[y - 1, x] >= best:
                    step = pixel - width
            if inside[y, x] and step == pixel:
                tops[count] = pixel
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
    return leaves.reshape(height, width), tops[:count]


@kernel
def _measure(
    leaves: Labels, count: int, heights: np.ndarray, foreground: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = leaves.shape
    regions = np.zeros((count + 1, 4))
    cracks = 0
    for y in range(height):
        for x in range(width):
            leaf = leaves[y, x]
            if leaf > 0:
                core = (heights[y, x] + np.float32(1.01)) ** 4
                regions[leaf, AREA] += 1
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
                if leaves[y, x] > 0 and other and other != leaves[y, x]:
                    sides[crack, 0], sides[crack, 1] = leaves[y, x], other
                    measures[crack, 1] = min(heights[y, x], heights[y + down, x + 1 - down])
                    crack += 1
    return regions[1:], sides, measures
