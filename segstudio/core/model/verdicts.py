"""Verdicts, and the record of what each was given on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from segstudio.core._support.words import counted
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
FEATURES_VERSION = 1
"""Rises whenever a tile would get another value for a feature. U_w is the paper's, and never does."""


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
    band_names: tuple[str, ...] = field(default=(), compare=False)

    @property
    def is_name_only(self) -> bool:
        """A table gave its name but not its content, so no file can be matched to it."""
        return self.digest.startswith(NAME_ONLY)

    def at_frame(self, frame: int) -> "ImageRef":
        """Another frame of the same file."""
        return replace(self, frame=frame, name=frame_name(self.name.rpartition(", frame ")[0], frame))


def shared_band_names(names: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """The names of some images' bands, if all have the same."""
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else ()


def frame_name(file_name: str, frame: int) -> str:
    """The name of one frame among several, by the number that tables give it."""
    return f"{file_name}, frame {frame}"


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
    features_version : of what measured the features
    carried_from : the verdict as it was given, if that was on an earlier segmenter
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
    features_version: int = FEATURES_VERSION
    carried_from: "VerdictRecord | None" = field(default=None, compare=False, repr=False)

    @property
    def k(self) -> float:
        return self.parameters["k"]

    @property
    def uw(self) -> float:
        return self.features["uw"]

    @property
    def was_on_untaught(self) -> bool:
        """Whether it was carried to a trained network from a segmenter that knew no example."""
        return self.carried_from is not None and not self.carried_from.setup.network

    @property
    def is_placed(self) -> bool:
        """Whether it is known which tile was judged."""
        return self.tile is not None and self.tile.rect.width > 0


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


def most_used_setup(records: Sequence[VerdictRecord]) -> Setup:
    """Among those whose segmenter is known."""
    known = [setup for setup in setups_of(records) if setup.is_known]
    return max(reversed(known), key=lambda setup: len(matching(records, setup)), default=Setup())


def unknown_segmenters(records: Iterable[VerdictRecord]) -> list[str]:
    """A sentence for each segmenter among the verdicts that this segstudio lacks."""
    counts = Counter(str(record.setup.segmenter) for record in records if not record.setup.is_known)
    return [f"Kept aside: {counted(count, 'verdict')} on {name}." for name, count in sorted(counts.items())]
