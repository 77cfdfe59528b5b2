"""What `merge` and `learned` share: leaves found by block, and merged into one hierarchy."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.base import ResizableSegmenter
from segstudio.core.segmenters.merge.blocks.grid import (
    SAMPLED_WHOLE,
    HeldView,
    View,
    Workshop,
    in_memory,
    sample_of,
)
from segstudio.core.segmenters.merge.blocks.sections import merged
from segstudio.core.segmenters.merge.blocks.stitching import Stitched
from segstudio.core.segmenters.merge.exposure import Exposure
from segstudio.core.segmenters.merge.graph import RegionGraph
from segstudio.core.segmenters.merge.hierarchy import Hierarchy

CONTEXT_GRID = 768


class Look(NamedTuple):
    """What every block takes from the whole image: its colour axes, exposure, and whether it seems blank."""

    axes: np.ndarray
    exposure: Exposure
    seems_blank: bool = False


class Merges(NamedTuple):
    """Each pixel's leaf, each leaf's sums (its area first), and the leaves and height of each join."""

    leaves: Labels
    sums: np.ndarray
    contacts: np.ndarray
    heights: np.ndarray


class BlockSegmenter(ResizableSegmenter):
    """One that takes images of any size."""

    calibrated: ClassVar[bool] = True
    summed_columns: ClassVar[int]
    """How many of a leaf's sums `objects` needs."""

    @abstractmethod
    def look(self, sample: NormalisedImage) -> Look: ...

    @abstractmethod
    def leaves(self, view: View, look: Look, workshop: Workshop) -> Stitched: ...

    @abstractmethod
    def costs(self, graph: RegionGraph) -> np.ndarray:
        """Of merging across each border, in 0..1."""

    @abstractmethod
    def ks(self, heights: np.ndarray) -> np.ndarray:
        """The k at which joins of these heights hold."""

    def objects(self, merges: Merges) -> Hierarchy:
        leaves, sums, contacts, heights = merges
        return Hierarchy(leaves, sums[:, 0], contacts, self.ks(heights), self.min_size)

    def prepare(self, normalised: NormalisedImage, look: Look | None = None) -> Hierarchy:
        """With the `look` of a larger image, as a part of that one."""
        return self.objects(self.merges(normalised, look or self.look(sample_of(HeldView(normalised)))))

    def merges(self, normalised: NormalisedImage, look: Look) -> Merges:
        leaves = self.leaves(HeldView(normalised), look, in_memory)
        sums = leaves.sums(leaves.blocks, np.arange(leaves.count, dtype=np.int32), self.summed_columns)
        return Merges(leaves.whole(normalised.shape), sums, *merged(leaves, self.costs))

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        """The whole image or, of a huge one, some squares round the tile, which its neighbours then share."""
        if shape[0] * shape[1] <= SAMPLED_WHOLE:
            return Rect.whole(shape)
        side = CONTEXT_GRID
        around = tile.grown(side // 2, shape)
        left, top = around.x // side * side, around.y // side * side
        right = min(-(-(around.x + around.width) // side) * side, shape[1])
        bottom = min(-(-(around.y + around.height) // side) * side, shape[0])
        return Rect(left, top, right - left, bottom - top)
