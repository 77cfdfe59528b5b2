"""One table of the objects of all images in an output folder."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TextIO

from segstudio.core.batch.delivery import check_replaceable
from segstudio.core.batch.journal import Journal
from segstudio.core.io.read.folders import file_digest
from segstudio.core.io.tables import write_csv
from segstudio.core.io.write.atomic import atomic_path, writing
from segstudio.core.io.write.formats import FORMATS

POOLED_FILE = "all-objects.csv"
_SUFFIX = FORMATS["csv"].suffix


class _Part(NamedTuple):
    """An image's own table. One that holds several frames names them itself."""

    image: str
    frame: int
    path: Path
    digest: str


class PooledTable:
    """The rows of every table that a batch wrote into the folder, in whichever run, and that is unchanged.

    It is made before a run writes `formats` for `stems`, and refuses a file that it may not replace.
    """

    def __init__(
        self, journal: Journal, formats: Iterable[str], stems: Iterable[str], overwrite: bool
    ) -> None:
        self._folder, self._overwrite = journal.folder, overwrite
        self.path = journal.folder / POOLED_FILE
        tabled = {part.image for part in _parts(journal)}
        is_affected = "csv" in formats or not tabled.isdisjoint(stems)
        with writing(self.path):
            if is_affected:
                check_replaceable(self.path, journal.pools, bool(journal.pools), overwrite)
            self._is_due = is_affected or self._is_own(journal)
        self._is_withdrawn = False

    def withdraw(self, journal: Journal) -> None:
        """Before an output is replaced, so that not even a kill leaves a table that contradicts it."""
        if self._is_due and not self._is_withdrawn:
            with writing(self.path):
                if self._is_own(journal):
                    self.path.unlink()
            self._is_withdrawn = True

    def update(self, staging: Path, warn: Callable[[str], None]) -> list[Path]:
        """Bring the file in line with the folder. Returns it, if that took writing it."""
        if not self._is_due:
            return []
        # Read afresh, since another batch may have added to the folder meanwhile.
        journal, parts, draft = Journal(self._folder), [], staging / POOLED_FILE
        for part in _parts(journal):
            if file_digest(part.path) == part.digest:
                parts.append(part)
            else:
                warn(f"{part.path} was changed after segstudio wrote it, so {POOLED_FILE} leaves it out.")
        with writing(self.path):
            if not parts:
                if self._is_own(journal):
                    self.path.unlink()
                return []
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                _pool(parts, file)
            digest = file_digest(draft)
            there = check_replaceable(
                self.path, {*journal.pools, digest}, bool(journal.pools), self._overwrite
            )
            if digest not in journal.pools:
                journal.add_pool(digest)
        if there == digest:
            return []
        with atomic_path(self.path, scratch=staging) as temporary:
            draft.replace(temporary)
        return [self.path]

    def _is_own(self, journal: Journal) -> bool:
        return bool(journal.pools) and self.path.is_file() and file_digest(self.path) in journal.pools


def _parts(journal: Journal) -> Iterator[_Part]:
    for entry in sorted((each.entry for each in journal.histories), key=lambda entry: entry.stem):
        for ending, digest in sorted(entry.outputs.items()):
            path = journal.folder / (entry.stem + ending)
            if ending.endswith(_SUFFIX) and path.is_file():
                frame = re.search(r"/(\d+)", ending)
                yield _Part(entry.stem, int(frame[1]) if frame else 0, path, digest)


def _pool(parts: list[_Part], pooled: TextIO) -> None:
    """Every column of any part, which stays empty in the rows of those that lack it."""
    names: dict[str, None] = {}
    for part in parts:
        with part.path.open(encoding="utf-8", newline="") as file:
            names |= dict.fromkeys(next(csv.reader(file)))
    header = ["frame", *(name for name in names if name != "frame")]
    write_csv(pooled, ["image", *header], [])
    for part in parts:
        write_csv(start := io.StringIO(newline=""), [part.image], [])
        image = start.getvalue().removesuffix("\n") + ","
        with part.path.open(encoding="utf-8", newline="") as file:
            own = next(csv.reader(file))
            frame = "" if "frame" in own else f"{part.frame},"
            own = ["frame", *own] if frame else own
            if own == header:
                pooled.writelines(image + frame + line for line in file)
                continue
            # Below the header there are only numbers, so every comma parts two cells.
            pick = itemgetter(*(own.index(name) if name in own else -1 for name in header))
            for line in file:
                pooled.write(image + ",".join(pick(f"{frame}{line.rstrip()},".split(","))) + "\n")
