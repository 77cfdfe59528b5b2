"""The table of how many objects a batch found in each image."""

from collections.abc import Iterable
from pathlib import Path

from segstudio.core.batch.journal import Entry
from segstudio.core.errors import SegstudioError
from segstudio.core.io.atomic import atomic_path
from segstudio.core.io.tables import write_csv

COUNTS_FILE = "object-counts.csv"
_HEADER = ("image", "frame", "objects")


def is_count_table(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.readline(100).decode("utf-8-sig", "replace").rstrip() == ",".join(_HEADER)
    except OSError:
        return False


def write_counts(path: Path, entries: Iterable[Entry], staging: Path) -> None:
    """A row for each frame. An image is named as its outputs are."""
    if path.exists() and not is_count_table(path):
        raise SegstudioError(
            f"{path} was not made by segstudio, so it is not overwritten: choose another folder."
        )
    rows = sorted((entry.stem, frame, count) for entry in entries for frame, count in enumerate(entry.counts))
    with (
        atomic_path(path, scratch=staging) as temporary,
        temporary.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        write_csv(file, _HEADER, rows)
