"""Verdicts, and the record of what each was given on."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.setups import Setup


class Verdict(StrEnum):
    OVER = "over"
    WELL = "well"
    UNDER = "under"
    BOTH = "both"
    """Pieces and merges at once. It stays out of every fit."""


ORDERED = (Verdict.OVER, Verdict.WELL, Verdict.UNDER)
NAME_ONLY = "name:"


class Origin(StrEnum):
    """How a verdict came about."""

    GUIDED = "guided"
    RANDOM = "random"
    BROWSED = "browsed"
    RANGE = "range"
    DERIVED = "derived"
    IMPORTED = "imported"


@dataclass(frozen=True, slots=True)
class ImageRef:
    """An image is a file's content and a frame of it. The other fields only describe it."""

    digest: str
    frame: int = 0
    name: str = field(default="", compare=False)
    band_count: int | None = field(default=None, compare=False)
    pixel_size: float | None = field(default=None, compare=False)

    @property
    def is_name_only(self) -> bool:
        """A table gave its name but not its content, so no file can be matched to it."""
        return self.digest.startswith(NAME_ONLY)

    def at_frame(self, frame: int) -> "ImageRef":
        """Another frame of the same file."""
        return replace(self, frame=frame, name=frame_name(self.name.rpartition(", frame ")[0], frame))


def frame_name(file_name: str, frame: int) -> str:
    """The name of one frame among several, by the number that tables give it."""
    return f"{file_name}, frame {frame}"


def stored_name(name: str, frame: int) -> str:
    """An image's name as read from a project or table, where format 1 counted frames from #1."""
    numbered = re.fullmatch(r"(.*) #\d+", name)
    return frame_name(numbered[1], frame) if numbered else name


@dataclass(frozen=True, slots=True)
class Tile:
    """A rectangle of an image at a working size, and its place in the tile grid.

    Of an image known only by name, no pixels are known: the rectangle is one cell of the grid, or is empty
    if the table gave no place.
    """

    image: ImageRef
    working_size: WorkingSize
    rect: Rect
    row: int = field(default=0, compare=False)
    col: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class VerdictRecord:
    """One observer's verdict on one tile at one k.

    Attributes
    ----------
    parameters : k and the segmenter's further parameters, by name
    features : uw and the tile's further features, by name
    tile : None for a row of a table that names no image; `working_size` holds in either case
    setup : without an intensity range if the image is 8-bit
    time : seconds since 1970
    """

    verdict: Verdict
    parameters: Mapping[str, float]
    features: Mapping[str, float]
    setup: Setup
    working_size: WorkingSize
    tile: Tile | None = None
    observer: str = ""
    origin: Origin = Origin.BROWSED
    time: float = 0.0

    @property
    def k(self) -> float:
        return self.parameters["k"]

    @property
    def uw(self) -> float:
        return self.features["uw"]

    @property
    def is_placed(self) -> bool:
        """Whether it is known which tile was judged."""
        if self.tile and self.tile.image.is_name_only:
            # Format 1 gave whole rectangles, and lined up the tiles without a place in row 0.
            return self.tile.rect.width == 1 or self.tile.row > 0
        return self.tile is not None


def matching(records: Iterable[VerdictRecord], setup: Setup) -> list[VerdictRecord]:
    """The verdicts that were given under `setup`."""
    accepted = (setup, setup.without_range())
    # Thousands of records share a few setup objects, and comparing one is slow.
    seen: dict[int, tuple[Setup, bool]] = {}
    chosen = []
    for record in records:
        if id(record.setup) not in seen:
            seen[id(record.setup)] = (record.setup, record.setup in accepted)
        if seen[id(record.setup)][1]:
            chosen.append(record)
    return chosen


def setups_of(records: Iterable[VerdictRecord]) -> list[Setup]:
    """The setups that the verdicts were given under, each once."""
    return list(dict.fromkeys({id(record.setup): record.setup for record in records}.values()))
