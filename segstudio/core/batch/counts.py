"""The table of how many objects were found in each image of an output folder."""

import hashlib
import io
from collections.abc import Iterable
from pathlib import Path

from segstudio.core.batch.delivery import check_replaceable
from segstudio.core.batch.journal import Entry, Journal
from segstudio.core.io.tables import write_csv
from segstudio.core.io.write.atomic import atomic_path, writing

COUNTS_FILE = "object-counts.csv"
_HEADER = ("image", "frame", "objects")


class CountTable:
    """A row for each frame that was segmented with object limits, in whichever run.

    An image is named as its outputs are.
    """

    def __init__(self, journal: Journal, overwrite: bool) -> None:
        self._journal, self._overwrite = journal, overwrite
        self.path = journal.folder / COUNTS_FILE
        with writing(self.path):
            self._content = self.path.read_bytes() if self.path.is_file() else b""
        self._lines = set(self._content.splitlines())
        self._own = set(journal.tables)
        # 0.2.0 recorded no table's digest, but each of its rows.
        if self._content and not journal.tables:
            recorded = {line for entry in journal.entries for line in _table([entry]).splitlines()}
            if self._lines <= recorded:
                self._own.add(_digest(self._content))

    @property
    def is_own(self) -> bool:
        return _digest(self._content) in self._own

    def lists(self, entry: Entry) -> bool:
        return bool(self._lines) and set(_table([entry]).splitlines()) <= self._lines

    def is_counted(self, entry: Entry) -> bool:
        return self.lists(entry) if entry.limited is None else entry.limited

    def check_unchanged(self) -> None:
        if self._journal.tables:
            check_replaceable(self.path, self._own, True, self._overwrite)

    def update(self, staging: Path) -> bool:
        """Bring the file in line with the journal, and tell whether that took writing it."""
        entries = [
            each.entry
            for each in self._journal.histories
            if self.is_counted(each.entry) and (each.present(self._journal.folder) or self.lists(each.entry))
        ]
        if not entries:
            if self.is_own:
                with writing(self.path):
                    self.path.unlink()
            return False
        content = _table(entries)
        digest = _digest(content)
        check_replaceable(self.path, {*self._own, digest}, bool(self._journal.tables), self._overwrite)
        with writing(self.path):
            # The one in place stays on record, in case it cannot be replaced.
            for each in {*self._own, digest}.difference(self._journal.tables):
                self._journal.add_table(each)
        if content == self._content:
            return False
        with atomic_path(self.path, scratch=staging) as temporary:
            temporary.write_bytes(content)
        return True


def _table(entries: Iterable[Entry]) -> bytes:
    rows = sorted((entry.stem, frame, count) for entry in entries for frame, count in enumerate(entry.counts))
    write_csv(text := io.StringIO(newline=""), _HEADER, rows)
    return text.getvalue().encode("utf-8-sig")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
