"""A hierarchy of region merges, ordered by how likely people are to keep two regions apart.

Pixels become cues (colour, exposure, network, cues), cues become a graph of leaves (leaves, measures, graph),
the graph is merged in stages (features, cost), and k cuts the result (hierarchy).
"""

from functools import cache
from importlib.resources import files
from typing import ClassVar, Final, Literal

import numpy as np
from pydantic import Field

from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.segmenters.merge.blocks.grid import View, Workshop
from segstudio.core.segmenters.merge.blocks.segmenter import BlockSegmenter, Look
from segstudio.core.segmenters.merge.blocks.stitching import Stitched
from segstudio.core.segmenters.merge.cost import learned_costs
from segstudio.core.segmenters.merge.graph import RegionGraph
from segstudio.core.segmenters.merge.leaves import LEAF_SIZE, find_leaves, look_of
from segstudio.core.segmenters.merge.network import Weights

NEWEST: Final = 2


class MergeSegmenter(BlockSegmenter):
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
    summed_columns: ClassVar[int] = 1

    def look(self, sample: NormalisedImage) -> Look:
        return look_of(sample, shipped_weights(self.version))

    def leaves(self, view: View, look: Look, workshop: Workshop) -> Stitched:
        size = LEAF_SIZE if self.version == 1 else min(self.min_size, LEAF_SIZE)
        return find_leaves(view, look, shipped_weights(self.version), size, workshop)

    def costs(self, graph: RegionGraph) -> np.ndarray:
        return learned_costs(graph, shipped_weights(self.version))

    def ks(self, heights: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(heights, shipped_weights(self.version)["ladder_heights"], np.log(LADDER)))


@cache
def shipped_weights(version: int = NEWEST) -> Weights:
    """What scripts/fit_merge.py learned."""
    with (files("segstudio.resources") / f"merge-weights-{version}.npz").open("rb") as stream:
        return dict(np.load(stream))
