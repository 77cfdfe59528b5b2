"""What every segmenter offers: prepare an image once, then label it for many k."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from segstudio.core._support.cache import MemoryCache
from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import plain
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect

_LARGEST_K = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Parameter:
    """A positive quantity besides k that verdicts vary and fits learn, on a log scale."""

    name: str
    low: float
    high: float
    default: float
    description: str


class Prepared(Protocol):
    """An image with all the work done that does not depend on k. Threads may share it."""

    @property
    def nbytes(self) -> int: ...

    def labels(self, k: float | np.ndarray, window: Rect | None = None, **parameters: float) -> Labels:
        """Segment at k, a number or an (H, W) map; with `window`, that crop of the result, renumbered.

        Regions are 1..n in raster order. 0 is no data or, on a valid pixel, background.
        """


class Resizable(Prepared, Protocol):
    def labels_above(self, min_size: int, k: float, kept: MemoryCache[np.ndarray]) -> Labels:
        """Segment under another smallest object. Work that other sizes can share goes into `kept`."""


class Segmenter(BaseModel, ABC):
    """An algorithm with its fixed settings, which are the fields that a subclass adds.

    `version` rises whenever the same settings would give other labels.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    version: int

    summary: ClassVar[str]
    takes_k_map: ClassVar[bool] = True
    slow_to_label: ClassVar[bool] = False
    """Whether labelling with a k map costs as much as preparing, and runs on one core."""
    has_reference: ClassVar[bool] = False
    """Whether its tiles are also measured against `merge`'s regions, which slows a ladder a little."""
    calibrated: ClassVar[bool] = False
    """Whether its k was itself learned, so that one k suits most tiles and a fit needs no features."""
    parameters: ClassVar[tuple[Parameter, ...]] = ()

    @abstractmethod
    def prepare(self, normalised: NormalisedImage) -> Prepared: ...

    @abstractmethod
    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        """The part of an image to prepare so that `tile` looks as it does in the whole image's result."""


class ResizableSegmenter(Segmenter):
    """One with a smallest object, which the search for a target scale varies without preparing again."""

    min_size: int

    @abstractmethod
    def prepare(self, normalised: NormalisedImage) -> Resizable: ...


def checked_k(k: float | np.ndarray, shape: tuple[int, ...]) -> float | np.ndarray:
    """k in single precision: a float, or a map of `shape`. A constant map becomes its one value."""
    values = np.asarray(k)
    if values.dtype.kind not in "iuf":
        raise SegstudioError(f"k is a number or a map of numbers, not {type(k).__name__} {k!r:.40}.")
    if values.ndim and values.shape != shape:
        raise SegstudioError(f"A k map is shaped like its image, {shape}, and this one is {values.shape}.")
    low, high = float(values.min()), float(values.max())
    if not 0 <= low <= high <= _LARGEST_K:
        raise SegstudioError(f"k must be finite and not negative, but is {low if low < 0 else high:g}.")
    return float(np.float32(low)) if low == high else plain(values, np.float32)
