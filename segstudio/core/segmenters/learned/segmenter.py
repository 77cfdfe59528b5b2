"""Objects and background, as a project's examples show them."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.base import ResizableSegmenter
from segstudio.core.segmenters.learned.basins import USUAL_DIP, Basins
from segstudio.core.segmenters.learned.maps import object_maps
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.merge.colour import RGB_AXES, colour_axes
from segstudio.core.segmenters.merge.exposure import Exposure, is_blank, measure_exposure
from segstudio.core.segmenters.merge.hierarchy import Hierarchy
from segstudio.core.segmenters.merge.network import Weights
from segstudio.core.segmenters.merge.segmenter import block_context, shipped_weights

ZOOMS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2)


class LearnedSegmenter(ResizableSegmenter):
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
    calibrated: ClassVar[bool] = True

    @field_validator("zoom")
    @classmethod
    def _known_zoom(cls, zoom: float) -> float:
        if zoom not in ZOOMS:
            raise ValueError("the zoom is a power of two from 1/16 to 2")
        return zoom

    def prepare(self, normalised: NormalisedImage) -> Hierarchy:
        return self.objects(self.basins(normalised, measure_exposure(normalised)))

    def basins(self, normalised: NormalisedImage, exposure: Exposure) -> Basins:
        maps = object_maps(normalised, self._weights_for(normalised), exposure, self.zoom)
        inside = normalised.valid & (not is_blank(normalised, exposure))
        return Basins(maps, inside & (maps.foreground > 0.5) if self.has_background else inside)

    def objects(self, basins: Basins) -> Hierarchy:
        return basins.hierarchy(self.dip, self.min_size, self.confidence if self.has_background else None)

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        return block_context(tile, shape)

    @property
    def weights(self) -> Weights:
        return self.network.weights if self.network else shipped_weights()

    def _weights_for(self, normalised: NormalisedImage) -> Weights:
        weights, bands = self.weights, normalised.values.shape[2]
        if self.network is None:
            return {**weights, "axes": colour_axes(normalised)}
        trained = weights["axes"].shape[1]
        if bands == trained or (bands, trained) == (1, 3):  # Gray is three equal bands.
            return weights
        if (bands, trained) == (3, 1):
            return {**weights, "axes": RGB_AXES * np.array([[1], [0], [0]], np.float32)}
        raise SegstudioError(f"The segmenter learned from images of {trained} bands, and this has {bands}.")
