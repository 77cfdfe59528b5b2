"""Segmenting a scene block by block. The labels are never held: any window of them is made when asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from segstudio.core._support.cache import MemoryCache
from segstudio.core._support.progress import no_progress
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.tiles import Rect, TileGrid, tile_grid
from segstudio.core.model.fits import Fit
from segstudio.core.pipeline.adaptive import shrunk
from segstudio.core.pipeline.k_map import smooth_map, to_ks
from segstudio.core.pipeline.prepared import Tiling, tile_blocks
from segstudio.core.pipeline.scene import RasterScene
from segstudio.core.pipeline.search import needs_of, search_tiles
from segstudio.core.segmenters.learned.basins import MIDDLE_K
from segstudio.core.segmenters.merge.blocks.grid import BLOCK, CELL, MARGIN, Arrays, Workshop, overlap
from segstudio.core.segmenters.merge.blocks.sections import merged
from segstudio.core.segmenters.merge.blocks.segmenter import BlockSegmenter, Merges
from segstudio.core.segmenters.merge.blocks.stitching import Stitched
from segstudio.core.segmenters.merge.forest import components
from segstudio.core.segmenters.merge.hierarchy import leaf_sums


@dataclass(frozen=True)
class TileKs:
    """A k map that is known by its tiles' k."""

    ks: np.ndarray
    grid: TileGrid
    shape: tuple[int, int]

    def __call__(self, window: Rect) -> np.ndarray:
        return smooth_map(self.ks, self.grid, self.shape, window)


@dataclass(frozen=True)
class SceneLabels:
    """By window of a scene: its regions 1..count, in any order, and its k."""

    count: int
    labels: Callable[[Rect], Labels]
    k: float | Callable[[Rect], np.ndarray]


def choose_k(scene: RasterScene, fit: Fit, workshop: Workshop) -> float | TileKs:
    """As `adapt` does. The tiles are searched in blocks, each with its surroundings."""
    grid = tile_grid(scene.shape, scene.setup.tile_size)
    if not needs_of(fit):  # All tiles are alike to it.
        first = Rect(0, 0, grid.width, grid.height)
        return float(
            to_ks(
                shrunk(_crossings(scene, tile_grid(first[:1:-1], first[2:]), fit, first)["crossings"], fit)
            )[0, 0]
        )
    blocks = {}
    for rows, cols in tile_blocks(grid):
        first, last = grid.rect(rows[0], cols[0]), grid.rect(rows[-1], cols[-1])
        rect = first._replace(width=last.x + last.width - first.x, height=last.y + last.height - first.y)
        if not scene.is_empty(rect):
            blocks[rect] = np.ix_(rows, cols)
    crossings = np.full(grid.shape, np.nan)
    found = workshop("search", partial(_crossings, scene, grid, fit), list(blocks))
    for place, each in zip(blocks.values(), found, strict=True):
        crossings[place] = each["crossings"]
    log_ks = shrunk(crossings, fit)
    return TileKs(to_ks(log_ks), grid, scene.shape) if np.ptp(log_ks) >= 1e-9 else float(to_ks(log_ks)[0, 0])


def _crossings(scene: RasterScene, grid: TileGrid, fit: Fit, rect: Rect) -> Arrays:
    """Of the tiles that lie in `rect`."""
    outer = rect._replace(x=rect.x // CELL * CELL, y=rect.y // CELL * CELL).grown(MARGIN, scene.shape)
    xs = tuple(x - outer.x for x in grid.xs if rect.x <= x <= rect.x + rect.width - grid.width)
    ys = tuple(y - outer.y for y in grid.ys if rect.y <= y <= rect.y + rect.height - grid.height)
    tiling = Tiling(scene.read(outer), grid._replace(xs=xs, ys=ys), scene.setup.segmenter, scene.look)
    return {"crossings": search_tiles(tiling, fit, None, no_progress).crossings}


def label_scene(scene: RasterScene, k: float | TileKs, workshop: Workshop) -> SceneLabels:
    """The regions that the whole scene, held and prepared, would have at k."""
    segmenter, look = scene.setup.segmenter, scene.look
    assert isinstance(segmenter, BlockSegmenter) and look
    leaves = segmenter.leaves(scene, look, workshop)
    contacts, heights = merged(leaves, segmenter.costs)

    # What is joined at every k in question needs no place in the hierarchy.
    lowest = np.float32(min(k.ks.min() if isinstance(k, TileKs) else k, MIDDLE_K))
    early = np.count_nonzero(segmenter.ks(heights) <= lowest)
    parts = components(contacts[:early], leaves.count)
    sums = leaves.sums(leaves.blocks, parts, segmenter.summed_columns)
    each_once = np.arange(len(sums), dtype=np.int32)[None]
    hierarchy = segmenter.objects(Merges(each_once, sums, parts[contacts[early:]], heights[early:]))
    if isinstance(k, TileKs):
        totals = np.zeros(len(sums))
        for block, rect in enumerate(leaves.rects):
            leaf_sums(k(rect), leaves.pixels(block, parts), totals)
        groups = hierarchy.groups(hierarchy.node_means(totals))
    else:
        groups = hierarchy.groups(float(np.float32(k)))
    regions = np.unique(groups[hierarchy.leaves[0]], return_inverse=True)[1].astype(np.int32)
    return SceneLabels(int(regions.max()), _Painter(leaves, regions[parts], scene.shape[1]), k)


class _Painter:
    """Paints windows from blocks, and keeps a row of those for the next strip."""

    def __init__(self, leaves: Stitched, regions: np.ndarray, width: int) -> None:
        self._leaves, self._regions = leaves, regions
        self._kept: MemoryCache[np.ndarray] = MemoryCache(4 * BLOCK * (width + BLOCK))

    def __call__(self, window: Rect) -> Labels:
        labels = np.zeros((window.height, window.width), np.int32)
        for block, rect in enumerate(self._leaves.rects):
            if rect.y < window.y + window.height and (shared := overlap(rect, window)):
                pixels = self._kept.get(block, partial(self._leaves.pixels, block, self._regions))
                labels[shared.relative_to(window).slices] = pixels[shared.relative_to(rect).slices]
        return labels
