"""The leaves of the hierarchy: small watershed basins, found block by block to bound memory."""

from functools import partial

import numpy as np

from segstudio.core.imaging.image import plain
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.merge.blocks.grid import (
    MARGIN,
    Arrays,
    HeldView,
    View,
    Workshop,
    blocks_of,
    in_memory,
)
from segstudio.core.segmenters.merge.blocks.pieces import Fragments
from segstudio.core.segmenters.merge.blocks.segmenter import Look
from segstudio.core.segmenters.merge.blocks.stitching import Stitched
from segstudio.core.segmenters.merge.colour import colour_axes, opponent_colour
from segstudio.core.segmenters.merge.cues import find_cues
from segstudio.core.segmenters.merge.exposure import Exposure, measure_exposure
from segstudio.core.segmenters.merge.forest import basins
from segstudio.core.segmenters.merge.graph import RegionGraph
from segstudio.core.segmenters.merge.measures import cracks_by_height, measure_cracks, measure_regions
from segstudio.core.segmenters.merge.network import Weights

LEAF_SIZE = 16
_FLOOD_MARGIN = 32  # Whether a crack parts two basins depends only on the small basins near it.


def look_of(sample: NormalisedImage, weights: Weights) -> Look:
    return Look(colour_axes(sample), measure_exposure(sample) if weights["corrects_exposure"] else Exposure())


def find_leaves(view: View, look: Look, weights: Weights, size: int, workshop: Workshop) -> Stitched:
    rects = blocks_of(view)
    return Stitched(rects, workshop("leaves", partial(_piece, view, look, weights, size), rects))


def leaf_graph(normalised: NormalisedImage, weights: Weights) -> tuple[Labels, RegionGraph]:
    """Each pixel's leaf, and the graph of the leaves, for fitting the cost. Leaf 0 is the invalid pixels."""
    leaves = find_leaves(HeldView(normalised), look_of(normalised, weights), weights, LEAF_SIZE, in_memory)
    return leaves.whole(normalised.shape), leaves.graph(
        leaves.blocks, np.arange(leaves.count, dtype=np.int32)
    )


def _piece(view: View, look: Look, weights: Weights, size: int, rect: Rect) -> Arrays:
    outer = rect.grown(MARGIN, view.shape)
    inner, part = rect.relative_to(outer), view.read(outer)
    if not part.valid[inner.slices].any():
        return {}
    cues = find_cues(look.exposure.apply(opponent_colour(part, look.axes)), weights)

    flooded = inner.grown(_FLOOD_MARGIN, part.shape)
    valid = plain(part.valid[flooded.slices])
    order = cracks_by_height(cues.colour, cues.ridge, valid, flooded.y, flooded.x)
    leaves = np.zeros(part.shape, np.int32)
    leaves[flooded.slices] = (basins(order, valid.size, flooded.width, size).reshape(valid.shape) + 1) * valid

    fragments = Fragments(leaves, inner)
    sides, cracks = measure_cracks(fragments.around, cues)
    regions = measure_regions(fragments.around, fragments.count, cues, outer.y, outer.x)
    return fragments.piece(rect, view.shape[1], regions, sides, cracks)
