"""An image as a project knows it."""

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.normalised import needs_range
from segstudio.core.imaging.reading import Reading
from segstudio.core.imaging.tiles import TileGrid, tile_grid
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.folders import digest_among
from segstudio.core.io.read.sources.kinds import file_state
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Tile


class ImageState(StrEnum):
    PRESENT = "present"
    MISSING = "missing"
    CHANGED = "changed"


@dataclass(frozen=True)
class ProjectImage:
    """Where an image was last seen and what its header said.

    `shape` is (0, 0) for an image known only from someone else's verdicts.
    `stamp` is the file's size and time of change when it was hashed.
    """

    ref: ImageRef
    path: Path
    shape: tuple[int, int] = (0, 0)
    dtype: str = "uint8"
    is_photo: bool = False
    stamp: tuple[int, int] = (0, 0)
    state: ImageState = ImageState.PRESENT
    _read_as: tuple[int | None, float | None] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # Read in another way it is the same image to verdicts, but not to whatever keeps its pixels.
        object.__setattr__(self, "_read_as", (self.ref.band_count, self.ref.pixel_size))

    @cached_property
    def order(self) -> tuple[str, int]:
        """Sorts by path as people would: 9 before 10, whatever the case."""
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(self.path).casefold()), self.ref.frame

    @property
    def reading(self) -> Reading:
        """What reads its file as it was added: with that pixel size, and with that many bands."""
        count = self.ref.band_count
        stack: Literal["bands", "frames"] | None = None if not count else "frames" if count == 1 else "bands"
        return Reading(pixel_size=self.ref.pixel_size or None, stack=stack)

    def suits(self, size: WorkingSize) -> bool:
        """Whether tiles of it can be shown at that working size."""
        return self.state is ImageState.PRESENT and (size.kind != "metres" or bool(self.ref.pixel_size))

    def setup_under(self, setup: Setup) -> Setup:
        """What its verdicts record: no intensity range if that does not affect it."""
        return setup if needs_range(self.dtype) else setup.without_range()

    def shape_at(self, size: WorkingSize) -> tuple[int, int]:
        return size.shape_for(self.shape, self.ref.pixel_size)

    def grid(self, size: WorkingSize, tile_size: tuple[int, int]) -> TileGrid:
        return tile_grid(self.shape_at(size), tile_size)

    def tile(self, size: WorkingSize, tile_size: tuple[int, int], index: int) -> Tile:
        """The tile at `index`, counted row by row."""
        grid = self.grid(size, tile_size)
        row, col = divmod(index, len(grid.xs))
        return Tile(self.ref, size, grid.rect(row, col), row, col)

    def tile_count(self, size: WorkingSize, tile_size: tuple[int, int]) -> int:
        rows, cols = self.grid(size, tile_size).shape
        return rows * cols


def file_stamp(path: Path) -> tuple[int, int] | None:
    try:
        return file_state(path)[1:]
    except OSError:
        return None


def last_seen(relative: bytes, full: bytes, folder: Path) -> Path:
    """Where an image lies from the project's folder; or where it was, if the project alone has moved."""
    path, last = Path(os.path.normpath(folder / os.fsdecode(relative))), Path(os.fsdecode(full))
    return last if file_stamp(path) is None and file_stamp(last) else path


def require_unchanged(image: ProjectImage) -> None:
    """Other pixels must never be shown, or judged, under an image's identity."""
    stamp = file_stamp(image.path)
    if stamp is None or image.state is ImageState.MISSING:
        raise SegstudioError(f"{image.ref.name} is missing. Its verdicts are kept.")
    # A copy has another stamp, and the same content.
    if image.state is ImageState.CHANGED or (
        stamp != image.stamp and not _has_digest(image.path, stamp, image.ref.digest)
    ):
        raise SegstudioError(f"{image.ref.name} has changed since it was added. Its verdicts are kept.")


@lru_cache(maxsize=4096)
def _has_digest(path: Path, stamp: tuple[int, int], digest: str) -> bool:
    return digest_among(path, [digest]) is not None
