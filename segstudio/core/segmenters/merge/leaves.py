"""The leaves of the hierarchy: small watershed basins, found block by block to bound memory."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.image import plain
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.merge.colour import colour_axes, opponent_colour
from segstudio.core.segmenters.merge.cues import find_cues
from segstudio.core.segmenters.merge.exposure import Exposure, measure_exposure
from segstudio.core.segmenters.merge.forest import basins
from segstudio.core.segmenters.merge.graph import RegionGraph, sum_by_pair
from segstudio.core.segmenters.merge.measures import (
    BORDER_COLUMNS,
    PLACE_BITS,
    REGION_COLUMNS,
    crack_keys,
    measure_cracks,
    measure_regions,
)
from segstudio.core.segmenters.merge.network import Weights

LEAF_SIZE = 16
BLOCK = 768
"""The side of a block. The last may be a quarter longer, and its cracks must still fit PLACE_BITS."""

MARGIN = 64  # Like BLOCK, a multiple of the coarsest cell, so that all blocks' cells line up.


class _Block(NamedTuple):
    """Sums over a block's leaves; and for each crack on their borders, its two pixels and its measures."""

    regions: np.ndarray
    pixels: np.ndarray
    cracks: np.ndarray


def leaf_graph(
    normalised: NormalisedImage, weights: Weights, size: int = LEAF_SIZE
) -> tuple[Labels, RegionGraph]:
    """Each pixel's leaf, and the graph of the leaves. Leaf 0 is the invalid pixels, and has no borders."""
    axes = colour_axes(normalised)
    exposure = measure_exposure(normalised) if weights["corrects_exposure"] else Exposure()
    leaves = np.zeros(normalised.shape, np.int32)
    rects = blocks_of(normalised)
    blocks = parallel_map(
        lambda rect: _measure(normalised, rect, axes, exposure, weights, size, leaves), rects
    )
    count = 0
    for rect, block in zip(rects, blocks, strict=True):
        np.add(leaves[rect.slices], count, out=leaves[rect.slices], where=normalised.valid[rect.slices])
        count += len(block.regions)
    sums = parallel_map(lambda block: sum_by_pair(leaves.ravel()[block.pixels], block.cracks), blocks)
    regions = np.concatenate([np.ones((1, REGION_COLUMNS)), *(block.regions for block in blocks)])
    pairs = np.concatenate([np.empty((0, 2), np.int32), *(part[0] for part in sums)])
    borders = np.concatenate([np.empty((0, BORDER_COLUMNS), np.float32), *(part[1] for part in sums)])
    return leaves, RegionGraph(regions, pairs, borders, pairs)


def blocks_of(normalised: NormalisedImage) -> list[Rect]:
    """Those that have a valid pixel."""
    rows, cols = (pairwise([0, *range(BLOCK, side - BLOCK // 4, BLOCK), side]) for side in normalised.shape)
    rects = (Rect(x, y, right - x, bottom - y) for (y, bottom), (x, right) in product(rows, cols))
    return [rect for rect in rects if normalised.valid[rect.slices].any()]


def _measure(
    normalised: NormalisedImage,
    rect: Rect,
    axes: np.ndarray,
    exposure: Exposure,
    weights: Weights,
    size: int,
    leaves: Labels,
) -> _Block:
    """Write the block's leaves, numbered from 1, into `leaves`, and measure them."""
    outer = rect.grown(MARGIN, normalised.shape)
    inner, normalised = rect.relative_to(outer), normalised.crop(outer)
    cues = find_cues(exposure.apply(opponent_colour(normalised, axes)), weights)

    valid = plain(normalised.valid[inner.slices])
    keys = crack_keys(cues.colour, cues.ridge, valid, inner.y, inner.x)
    keys.sort()
    roots = basins(keys & (2**PLACE_BITS - 1), valid.size, inner.width, size)
    leaves[rect.slices] = own = renumber(roots.reshape(valid.shape), valid)

    # The neighbouring blocks' pixels count as one foreign leaf, -1, until all blocks are numbered.
    around = np.negative(normalised.valid, dtype=np.int32)
    around[inner.slices] = own
    pixels, cracks = measure_cracks(around, cues, leaves.shape[1])
    regions = measure_regions(around, int(own.max()), cues, outer.y, outer.x)
    return _Block(regions, pixels + outer.y * leaves.shape[1] + outer.x, cracks)
