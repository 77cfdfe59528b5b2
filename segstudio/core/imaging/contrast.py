"""Which bands are on display, and at what contrast. No result depends on it."""

from typing import Annotated, Self, TypeGuard

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from segstudio.core.imaging.image import Image
from segstudio.core.imaging.intensity_range import Range
from segstudio.core.imaging.normalised import NormalisedImage, sample_pixels

_AUTOMATIC_PERCENTILES = (0.5, 99.8)


class ShownBand(BaseModel):
    """A band (from 0), and the file's values for black and white. By default each image has its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    band: NonNegativeInt
    levels: Range | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.levels and self.levels[0] >= self.levels[1]:
            raise ValueError("a band's contrast must run from low to high")
        return self


ShownBands = Annotated[tuple[ShownBand, ...], Field(min_length=1, max_length=3)]
Contrast = Range | ShownBands
"""The segmented bands between two levels of the 0..255 scale; or bands of the file, each with its own."""


def has_own_bands(contrast: Contrast | None) -> TypeGuard[ShownBands]:
    return contrast is not None and isinstance(contrast[0], ShownBand)


def with_levels(shown: ShownBands, whole: Image) -> ShownBands:
    """With the levels that are missing taken from the whole image. Bands that it lacks are left out."""
    sample = sample_pixels(whole.pixels, whole.valid)

    def levels(band: int) -> Range:
        values = sample[:, band].astype(float) if sample.size else np.zeros(1)
        low, high = np.percentile(values, _AUTOMATIC_PERCENTILES)
        high = high if high > low else values.max()
        return float(low), float(high if high > low else low + max(abs(low), 1))

    present = [each for each in shown if each.band < whole.band_count] or [ShownBand(band=0)]
    return tuple(ShownBand(band=each.band, levels=each.levels or levels(each.band)) for each in present)


def stretched(image: Image, shown: ShownBands) -> NormalisedImage:
    """The bands on display, each from 0 for black to 255 for white."""
    shown = with_levels(shown, image)
    values = np.empty((*image.shape, len(shown)), np.uint8)
    for place, each in enumerate(shown):
        low, high = each.levels or (0, 255)
        band = np.where(
            image.valid, image.pixels[..., each.band], low if image.pixels.dtype.kind == "f" else 0
        )
        above = np.subtract(band, low, dtype=np.promote_types(band.dtype, np.float32))
        values[..., place] = np.clip(above * (255 / (high - low)) + 0.5, 0, 255)
    return NormalisedImage(values, image.valid)
