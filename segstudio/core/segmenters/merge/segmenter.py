"""A hierarchy of region merges, ordered by how likely people are to keep two regions apart.

Pixels become cues (colour, filters, cues), cues become a graph of leaves (leaves, measures, graph),
the graph is merged in stages (features, cost), and k cuts the result (hierarchy).
"""

from functools import cache, partial
from importlib.resources import files
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.segmenters.base import Resizable, ResizableSegmenter
from segstudio.core.segmenters.merge.cost import learned_costs, merge_stages
from segstudio.core.segmenters.merge.hierarchy import Hierarchy
from segstudio.core.segmenters.merge.leaves import BLOCK, LEAF_SIZE, leaf_graph
from segstudio.core.segmenters.merge.measures import AREA
from segstudio.core.segmenters.merge.network import Weights

WEIGHTS_FILE = "merge-weights.npz"

_LARGEST_CONTEXT = 4096**2


class MergeSegmenter(ResizableSegmenter):
    name: Literal["merge"] = "merge"
    version: Literal[1, 2] = Field(1, description=f"Only 2 has regions under {LEAF_SIZE} pixels.")
    min_size: int = Field(
        LEAF_SIZE,
        ge=1,
        le=10**9,
        title="Smallest object",
        description=f"Smaller regions join a neighbour (pixels). Below {LEAF_SIZE} it is slower.",
    )

    summary: ClassVar[str] = "Merges regions in the order that people would; keeps textured objects whole."
    calibrated: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _versioned(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """The versions agree from LEAF_SIZE up, so there version 1 stands, and with it its verdicts."""
        is_small = fields.get("min_size") in range(LEAF_SIZE)
        return {"version": 2 if is_small else 1} | fields

    def prepare(self, normalised: NormalisedImage) -> Resizable:
        weights = shipped_weights()
        leaf_size = LEAF_SIZE if self.version == 1 else min(self.min_size, LEAF_SIZE)
        leaves, graph = leaf_graph(normalised, weights, leaf_size)
        contacts, heights = [np.empty((0, 2), np.int32)], [np.empty(0)]
        for stage in merge_stages(graph, partial(learned_costs, weights=weights)):
            contacts.append(stage.contacts)
            heights.append(stage.heights)
        ks = np.exp(np.interp(np.concatenate(heights), weights["ladder_heights"], np.log(LADDER)))
        return Hierarchy(leaves, graph.regions[:, AREA], np.concatenate(contacts), ks, self.min_size)

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        """The whole image or, of a huge one, the blocks round the tile, which its neighbours then share."""
        if shape[0] * shape[1] <= _LARGEST_CONTEXT:
            return Rect.whole(shape)
        around = tile.grown(BLOCK // 2, shape)
        left, top = around.x // BLOCK * BLOCK, around.y // BLOCK * BLOCK
        right = min(-(-(around.x + around.width) // BLOCK) * BLOCK, shape[1])
        bottom = min(-(-(around.y + around.height) // BLOCK) * BLOCK, shape[0])
        return Rect(left, top, right - left, bottom - top)


@cache
def shipped_weights() -> Weights:
    """What scripts/fit_merge.py learned from BSDS500's train split."""
    with (files("segstudio.resources") / WEIGHTS_FILE).open("rb") as stream:
        return dict(np.load(stream))
