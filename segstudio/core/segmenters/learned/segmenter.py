"""Objects and background, as a project's examples show them."""

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.learned.basins import (
    USUAL_DIP,
    Basins,
    basin_piece,
    dip_ks,
    dips,
    without_background,
)
from segstudio.core.segmenters.learned.maps import Mapper
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.merge.blocks.grid import Arrays, View, Workshop, blocks_of
from segstudio.core.segmenters.merge.blocks.segmenter import BlockSegmenter, Look
from segstudio.core.segmenters.merge.blocks.stitching import Stitched
from segstudio.core.segmenters.merge.colour import RGB_AXES, colour_axes
from segstudio.core.segmenters.merge.exposure import Exposure, is_blank, levels_of, measure_exposure
from segstudio.core.segmenters.merge.graph import RegionGraph
from segstudio.core.segmenters.merge.hierarchy import Hierarchy
from segstudio.core.segmenters.merge.network import Weights
from segstudio.core.segmenters.merge.segmenter import shipped_weights

ZOOMS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2)


class LearnedSegmenter(BlockSegmenter):
    """Training chooses every setting. With no network it has the shipped weights, and has learned nothing."""

    name: Literal["learned"] = "learned"
    version: Literal[1] = 1
    min_size: int = Field(
        16,
        ge=1,
        le=10**9,
        title="Smallest object",
        description="Smaller ones join a neighbour, or go (pixels).",
    )
    network: Network | None = Field(None, description="An .npz file of the weights, in Base64.")
    zoom: float = Field(1, description="At which the network sees images.")
    has_background: bool = Field(False, description="Whether what is no object gets the label 0.")
    confidence: float = Field(
        0.8, ge=0, le=1, description="An object's core is foreground at least so surely."
    )
    dip: float = Field(USUAL_DIP, gt=0, le=2, description="Between two objects, at the ladder's middle.")

    summary: ClassVar[str] = "Finds the objects that the examples show."
    summed_columns: ClassVar[int] = 4

    @field_validator("zoom")
    @classmethod
    def _known_zoom(cls, zoom: float) -> float:
        if zoom not in ZOOMS:
            raise ValueError("the zoom is a power of two from 1/16 to 2")
        return zoom

    def look(self, sample: NormalisedImage, exposure: Exposure | None = None) -> Look:
        exposure = exposure or measure_exposure(sample)
        return Look(self._axes_for(sample), exposure, is_blank([levels_of(sample, exposure)], exposure))

    def leaves(self, view: View, look: Look, workshop: Workshop) -> Stitched:
        if look.seems_blank and (
            rects := blocks_of(view)
        ):  # A sample may miss the few objects of a large image.
            found = workshop("levels", partial(_levels, view, look.exposure), rects)
            if is_blank([each["levels"] for each in found], look.exposure):
                return Stitched([], [])
        mapper = Mapper(view, self.weights, look, self.zoom).ready(workshop)
        rects = blocks_of(view, mapper.gain)
        return Stitched(rects, workshop("leaves", partial(basin_piece, mapper, self.has_background), rects))

    def costs(self, graph: RegionGraph) -> np.ndarray:
        return dips(graph)

    def ks(self, heights: np.ndarray) -> np.ndarray:
        return dip_ks(heights, self.dip)

    def basins(self, normalised: NormalisedImage, exposure: Exposure) -> Basins:
        """What `objects` takes, and neither `dip`, `confidence` nor `min_size` affects."""
        return self.merges(normalised, self.look(normalised, exposure))

    def objects(self, merges: Basins) -> Hierarchy:
        if not self.has_background:
            return super().objects(merges)
        return without_background(merges, self.ks(merges.heights), self.min_size, self.confidence)

    @property
    def weights(self) -> Weights:
        return self.network.weights if self.network else shipped_weights()

    def _axes_for(self, normalised: NormalisedImage) -> np.ndarray:
        if self.network is None:
            return colour_axes(normalised)
        axes, bands = self.weights["axes"], normalised.values.shape[2]
        trained = axes.shape[1]
        if bands == trained or (bands, trained) == (1, 3):  # Gray is three equal bands.
            return axes
        if (bands, trained) == (3, 1):
            return RGB_AXES * np.array([[1], [0], [0]], np.float32)
        raise SegstudioError(f"The segmenter learned from images of {trained} bands, and this has {bands}.")


def _levels(view: View, exposure: Exposure, rect: Rect) -> Arrays:
    return {"levels": levels_of(view.read(rect), exposure)}
