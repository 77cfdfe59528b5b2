"""What every segmenter offers: prepare an image once, then label it for many k."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect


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
        """Segment at k, a number or an (H, W) map; with `window`, that crop of the result, renumbered."""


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
    parameters: ClassVar[tuple[Parameter, ...]] = ()

    @abstractmethod
    def prepare(self, normalised: NormalisedImage) -> Prepared: ...

    @abstractmethod
    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        """The part of an image to prepare so that `tile` looks as it does in the whole image's result."""
