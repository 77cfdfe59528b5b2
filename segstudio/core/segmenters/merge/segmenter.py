"""A hierarchy of region merges, ordered by how likely people are to keep two regions apart.

Pixels become cues (colour, exposure, network, cues), cues become a graph of leaves (leaves, measures, graph),
the graph is merged in stages (features, cost), and k cuts the result (hierarchy).
"""

from functools import cache, partial
from importlib.resources import files
from typing import ClassVar, Final, Literal

import numpy as np
from pydantic import Field

from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.segmenters.base import ResizableSegmenter
from segstudio.core.segmenters.merge.cost import all_joins, learned_costs
from segstudio.core.segmenters.merge.hierarchy import Hierarchy
from segstudio.core.segmenters.merge.leaves import BLOCK, LEAF_SIZE, leaf_graph
from segstudio.core.segmenters.merge.measures import AREA
from segstudio.core.segmenters.merge.network import Weights

NEWEST: Final = 2
_LARGEST_CONTEXT = 4096**2


class MergeSegmenter(ResizableSegmenter):
    name: Literal["merge"] = "merge"
    version: Literal[1, 2] = Field(NEWEST, description="Each has weights of its own.")
    min_size: int = Field(
        LEAF_SIZE,
        ge=1,
        le=10**9,
        title="Smallest object",
        description=f"Smaller regions join a neighbour (pixels). Below {LEAF_SIZE} it is slower.",
    )

    summary: ClassVar[str] = "Merges regions in the order that people would; keeps textured objects whole."
    calibrated: ClassVar[bool] = True

    def prepare(self, normalised: NormalisedImage) -> Hierarchy:
        leaf_size = LEAF_SIZE if self.version == 1 else min(self.min_size, LEAF_SIZE)
        return merge_hierarchy(normalised, shipped_weights(self.version), leaf_size, self.min_size)

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        return block_context(tile, shape)


def merge_hierarchy(
    normalised: NormalisedImage, weights: Weights, leaf_size: int, min_size: int
) -> Hierarchy:
    leaves, graph = leaf_graph(normalised, weights, leaf_size)
    contacts, heights = all_joins(graph, partial(learned_costs, weights=weights))
    ks = np.exp(np.interp(heights, weights["ladder_heights"], np.log(LADDER)))
    return Hierarchy(leaves, graph.regions[:, AREA], contacts, ks, min_size)


def block_context(tile: Rect, shape: tuple[int, int]) -> Rect:
    """The whole image or, of a huge one, the blocks round the tile, which its neighbours then share."""
    if shape[0] * shape[1] <= _LARGEST_CONTEXT:
        return Rect.whole(shape)
    around = tile.grown(BLOCK // 2, shape)
    left, top = around.x // BLOCK * BLOCK, around.y // BLOCK * BLOCK
    right = min(-(-(around.x + around.width) // BLOCK) * BLOCK, shape[1])
    bottom = min(-(-(around.y + around.height) // BLOCK) * BLOCK, shape[0])
    return Rect(left, top, right - left, bottom - top)


@cache
def shipped_weights(version: int = NEWEST) -> Weights:
    """What scripts/fit_merge.py learned."""
    with (files("segstudio.resources") / f"merge-weights-{version}.npz").open("rb") as stream:
        return dict(np.load(stream))
