"""Examples: parts of images whose objects and background an observer has confirmed."""

import hashlib
import math
import time as clock
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import dimensions
from segstudio.core.imaging.tiles import Rect
from segstudio.core.model.verdicts import ImageRef

UNKNOWN, BACKGROUND = -1, 0
_STORED = np.dtype("<i4")
_LIMIT = 2**31


class ExampleKind(StrEnum):
    TILE = "tile"
    TRUTH = "truth"
    CORRECTION = "correction"
    """Made on the whole image, in whose results it also appears."""


@dataclass(frozen=True)
class Example:
    """One observer's map of a rectangle of an image, in the file's own pixels. `Example.of` makes one.

    Attributes
    ----------
    id : shared by the revisions of an example, of which a project holds one
    time : seconds since 1970
    figures : by name, such as how well the rectangle was segmented before it was fixed
    packed : gives the compressed map, whose SHA-256 is `digest`; a project reads it only then
    """

    id: str
    image: ImageRef
    rect: Rect
    kind: ExampleKind
    observer: str
    time: float
    figures: Mapping[str, float] = field(hash=False)
    digest: str
    packed: Callable[[], bytes] = field(compare=False, repr=False)

    def __post_init__(self) -> None:
        x, y, width, height = self.rect
        if not (0 <= x < _LIMIT and 0 <= y < _LIMIT and width > 0 and 0 < width * height < _LIMIT):
            raise SegstudioError(f"An example cannot be {width}×{height} pixels at ({x}, {y}).")
        if not all(map(math.isfinite, (self.time, *self.figures.values()))):
            raise SegstudioError("An example's time and figures must be finite numbers.")

    @classmethod
    def of(
        cls,
        image: ImageRef,
        rect: Rect,
        labels: ArrayLike,
        observer: str = "",
        kind: ExampleKind = ExampleKind.TILE,
        time: float | None = None,
        figures: Mapping[str, float] | None = None,
        id: str | None = None,
    ) -> Self:
        """An example of `labels`: UNKNOWN or masked, BACKGROUND, and objects from 1.

        It is a revision of the example `id`, or else of the same observer's of that kind and rectangle.
        """
        given: np.ma.MaskedArray = np.ma.asarray(labels)
        rect = Rect(*map(int, rect))
        if given.shape != (rect.height, rect.width):
            raise SegstudioError(
                f"The example's map is {dimensions(given.shape)}, "
                f"but its rectangle is {rect.width}×{rect.height}."
            )
        stated = given.filled(0)
        if given.dtype.kind not in "biu" or not (
            int(stated.min(initial=0)) >= UNKNOWN and int(stated.max(initial=0)) < _LIMIT
        ):
            raise SegstudioError(f"An example's map holds whole numbers from {UNKNOWN} to {_LIMIT - 1:,}.")
        values = stated.astype(_STORED, order="C")
        values[np.ma.getmaskarray(given)] = UNKNOWN
        packed = zlib.compress(values.tobytes())
        subject = f"{image.digest} {image.frame} {tuple(rect)} {kind} {observer}"
        return cls(
            id or content_digest(subject.encode())[:16],
            image,
            rect,
            ExampleKind(kind),
            observer,
            clock.time() if time is None else float(time),
            {name: float(value) for name, value in sorted((figures or {}).items())},
            content_digest(packed),
            partial(bytes, packed),
        )

    def labels(self) -> np.ndarray:
        """The int32 map, unpacked anew on each call."""
        shape, packed = (self.rect.height, self.rect.width), self.packed()
        damaged = SegstudioError(f"An example on {self.image.name} is damaged: delete it.")
        try:
            content = zlib.decompressobj().decompress(packed, math.prod(shape) * _STORED.itemsize + 1)
            labels = np.frombuffer(content, _STORED).reshape(shape).astype(np.int32)
        except (zlib.error, ValueError) as error:
            raise damaged from error
        if labels.min() < UNKNOWN:
            raise damaged
        return labels


def content_digest(content: bytes) -> str:
    """What a map or a network is known by."""
    return hashlib.sha256(content).hexdigest()
