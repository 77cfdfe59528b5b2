"""Bands on the 0 to 255 scale that every computation sees, so that one k means one thing."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from segstudio.core.errors import SegstudioError
from segstudio.core.image import Image, ImageLike, Mask, as_image, plain
from segstudio.core.tiles import Rect

_RANGE_SAMPLE = 1_000_000


@dataclass(frozen=True, eq=False)
class Levels:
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

    def crop(self, rect: Rect) -> "Levels":
        if rect == Rect.whole(self.shape):
            return self
        return Levels(plain(self.values[rect.slices]), plain(self.valid[rect.slices]))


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


def estimate_range(images: Iterable[Image], use: tuple[int, ...] | None = None) -> tuple[float, float] | None:
    """One intensity range for all of `images`, or None if none of them needs one."""
    samples = [_sample(image, use) for image in images if needs_range(image.pixels.dtype)]
    if not samples:
        return None
    values = np.concatenate(samples)
    if values.size == 0:
        return 0.0, 1.0
    low, high = (float(value) for value in np.percentile(values, [0.1, 99.9]))
    if low == high:  # Nearly blank: the few other pixels are the picture.
        low, high = float(values.min()), float(values.max())
    if values.dtype == np.uint16 and high >= 2**15:
        return 0.0, 65535.0
    if values.dtype.kind == "f" and low >= 0 and high <= 1:
        return 0.0, 1.0
    return (low, high) if high > low else (low, low + max(abs(low), 1.0))


def to_levels(image: ImageLike | Levels, mapping: BandMapping | None = None) -> Levels:
    """Map an image to 0..255. With no range in `mapping`, the file's own is estimated."""
    if isinstance(image, Levels):
        return image
    image, mapping = as_image(image), mapping or BandMapping()
    values = _chosen_bands(image.pixels, mapping.use)
    if values.dtype == np.bool_:
        values = values * np.uint8(255)
    elif values.dtype != np.uint8:
        low, high = mapping.range or image.stack_range or estimate_range([image], mapping.use) or (0, 1)
        # Wide types are shifted first, since float32 may not resolve a narrow range far from zero.
        values = np.subtract(values, low, dtype=np.promote_types(values.dtype, np.float32))
        values /= (high - low) / 255
        values = np.clip(values, 0, 255, out=values).astype(np.float32, copy=False)
        values[~image.valid] = 0
    if mapping.weights:
        if len(mapping.weights) != values.shape[2]:
            raise SegstudioError(f"There are {len(mapping.weights)} weights for {values.shape[2]} bands.")
        values = values * (np.array(mapping.weights, np.float32) / np.float32(max(mapping.weights)))
    return Levels(plain(values), plain(image.valid))


def _chosen_bands(pixels: np.ndarray, use: tuple[int, ...] | None) -> np.ndarray:
    if use is None:
        return pixels
    if max(use) >= pixels.shape[-1]:
        raise SegstudioError(f"Band {max(use) + 1} is chosen, but the image has {pixels.shape[-1]}.")
    return pixels[..., list(use)]


def _sample(image: Image, use: tuple[int, ...] | None) -> np.ndarray:
    step = max(int((image.valid.size / _RANGE_SAMPLE) ** 0.5), 1)
    return _chosen_bands(image.pixels[::step, ::step], use)[image.valid[::step, ::step]].ravel()
