"""Bands on the 0 to 255 scale that every computation sees, so that one k means one thing."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import Image, ImageLike, Mask, as_image, plain
from segstudio.core.imaging.intensity_range import Range, range_of, survey
from segstudio.core.imaging.tiles import Rect

_SAMPLE_SIDE = 256


@dataclass(frozen=True, eq=False)
class NormalisedImage:
    """C-contiguous (H, W, bands) uint8 or float32 values in 0..255, and which pixels count."""

    values: np.ndarray
    valid: Mask

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @cached_property
    def all_valid(self) -> bool:
        return bool(self.valid.all())

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.valid.nbytes

    def crop(self, rect: Rect) -> "NormalisedImage":
        if rect == Rect.whole(self.shape):
            return self
        return NormalisedImage(plain(self.values[rect.slices]), plain(self.valid[rect.slices]))


class BandMapping(BaseModel):
    """Which bands count (from 0), their weights, and the intensity range of data other than uint8."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    use: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None = None
    weights: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1)] | None = None
    range: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("the intensity range must run from low to high")
        if self.use and self.weights and len(self.use) != len(self.weights):
            raise ValueError("each band in use needs one weight")
        return self


def needs_range(dtype: np.dtype | str) -> bool:
    return np.dtype(dtype) not in (np.uint8, np.bool_)


def estimate_range(images: Iterable[Image], use: tuple[int, ...] | None = None) -> Range | None:
    """One intensity range for all of `images`, or None if none of them needs one."""
    surveys = [
        survey(image, bands_in_use(image.band_count, use))
        for image in images
        if needs_range(image.pixels.dtype)
    ]
    return range_of([each for each in surveys if each]) if surveys else None


def normalise(image: ImageLike | NormalisedImage, mapping: BandMapping | None = None) -> NormalisedImage:
    """Map an image to 0..255. With no range in `mapping`, the file's own is estimated."""
    if isinstance(image, NormalisedImage):
        return image
    image, mapping = as_image(image), mapping or BandMapping()
    bands = bands_in_use(image.band_count, mapping.use)
    values = image.pixels[..., bands] if mapping.use else image.pixels
    if values.dtype == np.bool_:
        values = values * np.uint8(255)
    elif values.dtype != np.uint8:
        own = mapping.range or image.stack_range or estimate_range([image], mapping.use) or (0, 1)
        low, high = in_real_values(own, image, bands) if mapping.range else own
        with np.errstate(over="ignore"):  # A fill value may be the largest of its type.
            # Wide types are shifted first, since float32 may not resolve a narrow range far from zero.
            values = np.subtract(values, low, dtype=np.promote_types(values.dtype, np.float32))
            values /= np.asarray((high - low) / 255, values.dtype)
        values = np.clip(values, 0, 255, out=values).astype(np.float32, copy=False)
        values[~image.valid] = 0
    if mapping.weights:
        if len(mapping.weights) != values.shape[2]:
            raise SegstudioError(f"There are {len(mapping.weights)} weights for {values.shape[2]} bands.")
        values = values * (np.array(mapping.weights, np.float32) / np.float32(max(mapping.weights)))
    return NormalisedImage(plain(values), plain(image.valid))


def bands_in_use(count: int, use: tuple[int, ...] | None) -> list[int]:
    if use and max(use) >= count:
        raise SegstudioError(f"Band {max(use) + 1} is chosen, but the image has {count}.")
    return list(use or range(count))


def sample_pixels(pixels: np.ndarray, valid: Mask) -> np.ndarray:
    """(n, bands) valid pixels from an even grid."""
    step = max(valid.shape) // _SAMPLE_SIDE + 1
    return pixels[::step, ::step][valid[::step, ::step]]


def in_real_values(limits: Range, image: Image, bands: list[int]) -> np.ndarray:
    """The low and high end of a given range, which for a calibrated image may be in its stored values.

    Models and projects of format 1 hold such ranges. Taken for real values, they leave the image blank.
    """
    real = np.array(limits)
    if not image.calibration or not (sample := sample_pixels(image.pixels, image.valid)[:, bands]).size:
        return real
    scales, offsets = np.array([image.calibration.scales, image.calibration.offsets])[:, bands]
    stored = real[:, None] * scales + offsets
    as_real, as_stored = (
        np.clip((sample - low) / (high - low), 0, 1).std(axis=0).max() for low, high in (real, stored)
    )
    return stored if as_stored > 4 * as_real + 1e-9 else real
