"""The project itself. There is no Save: a change is on the disk before the call returns."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, VerdictRecord
from segstudio.core.project import rows
from segstudio.core.project.database import Database, create_file
from segstudio.core.project.entries import ImageState, ProjectImage
from segstudio.core.project.merging import remaining, subject_of
from segstudio.core.project.settings import ProjectSettings, stored_settings

_IMAGE_COLUMNS = (
    "digest, frame, name, band_count, pixel_size, relative_path, last_path, "
    "height, width, dtype, is_photo, file_size, file_time"
)


@dataclass(frozen=True)
class Change:
    """Verdicts that came and went in one step."""

    added: tuple[VerdictRecord, ...] = ()
    removed: tuple[VerdictRecord, ...] = ()
    exact: bool = field(default=False, compare=False)
    """Otherwise an added verdict also replaces the same observer's on the same tile at the same k."""

    def inverse(self) -> "Change":
        return Change(self.removed, self.added, self.exact)


class Project:
    """An open project; a context manager that closes it.

    `settings`, `images` and `records` are snapshots, which are replaced and never altered.
    """

    def __init__(self, path: str | Path, read_only: bool = False) -> None:
        self.path = Path(path).resolve()
        self._database = Database(self.path, read_only)
        self.images: dict[ImageRef, ProjectImage] = {}
        self._writing = threading.RLock()
        try:
            with self._database.snapshot() as connection:
                self._load(connection)
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(cls, path: str | Path, settings: ProjectSettings | None = None) -> Self:
        create_file(Path(path), (settings or ProjectSettings()).model_dump_json())
        return cls(path)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def read_only(self) -> bool:
        return self._database.read_only

    @property
    def stored_records(self) -> list[VerdictRecord]:
        """`records`, and those of removed images."""
        return list(self._verdicts.values())

    def save_settings(self, settings: ProjectSettings) -> None:
        self.remember("settings", settings.model_dump_json())
        self.settings = settings

    def remember(self, name: str, value: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO properties VALUES (?, ?)", (name, value))
        self.properties[name] = value

    def put_images(self, images: Iterable[ProjectImage]) -> None:
        """Add images, or note where known ones are now. A read-only project notes it until it closes."""
        images = list(images)
        with self._writing:
            if not self.read_only or any(image.ref not in self.images for image in images):
                with self._database.transaction() as connection:
                    self._write_images(connection, images)
            self._take_images(images)

    def remove_images(self, refs: Iterable[ImageRef]) -> None:
        """Their verdicts leave the fit but stay in the file, and return if the image is added again."""
        gone = set(refs)
        with self._writing:
            with self._database.transaction() as connection:
                keys = [(ref.digest, ref.frame) for ref in gone]
                connection.executemany("UPDATE images SET removed = 1 WHERE digest = ? AND frame = ?", keys)
            self.removed |= gone
            self.images = {ref: image for ref, image in self.images.items() if ref not in gone}
            self._publish()

    def record(self, records: Iterable[VerdictRecord]) -> Change:
        """Store verdicts, each in place of the same observer's on the same tile at the same k."""
        return self.apply(Change(tuple(records)))

    def merge(self, records: Iterable[VerdictRecord]) -> Change:
        """Store the verdicts that are new, or later than the ones they meet."""
        with self._writing:
            offers = defaultdict(list)
            for record in map(self._with_shared_setup, records):
                offers[self.subject(record)].append(record)
            added, removed = [], []
            for subject, offered in offers.items():
                held = [self._verdicts[id_] for id_ in self._ids.get(subject, ())]
                for record in remaining(held, offered):
                    held.remove(record) if record in held else added.append(record)
                removed += held
            return self.apply(Change(tuple(added), tuple(removed), exact=True))

    def apply(self, change: Change) -> Change:
        """Make a change, and return all that it did, so that its inverse undoes it."""
        with self._writing:
            news = [(self.subject(record), self._with_shared_setup(record)) for record in change.added]
            displaced = self._ids_of(change.removed)
            if not change.exact:
                placed = {subject: record for subject, record in news if record.is_placed}
                news = [*placed.items(), *(pair for pair in news if not pair[1].is_placed)]
                displaced |= {id_: subject for subject in placed for id_ in self._ids.get(subject, ())}
            added = tuple(record for _, record in news)
            refs = {record.tile.image for record in added if record.tile}
            strangers = [
                ProjectImage(ref, self.path.parent / ref.name, state=ImageState.MISSING)
                for ref in sorted(refs - self.removed, key=lambda ref: ref.name)
                if ref not in self.images
            ]
            with self._database.transaction() as connection:
                self._write_images(connection, strangers)
                ids = self._write_verdicts(connection, added, displaced)
            removed = tuple(map(self._verdicts.pop, displaced))
            for id_, subject in displaced.items():
                self._ids[subject].remove(id_)
            for id_, (subject, record) in zip(ids, news, strict=True):
                self._hold(id_, subject, record)
            self._take_images(strangers)
            if removed or refs & self.removed:
                self._publish()
            else:
                self.records += added
            return Change(added, removed, exact=True)

    def _ids_of(self, records: Iterable[VerdictRecord]) -> dict[int, Hashable]:
        """A stored row for each of the records that has one, with its subject."""
        found: dict[int, Hashable] = {}
        for record in records:
            subject = self.subject(record)
            for id_ in reversed(self._ids.get(subject, ())):
                if id_ not in found and self._verdicts[id_] == record:
                    found[id_] = subject
                    break
        return found

    def _hold(self, id_: int, subject: Hashable, record: VerdictRecord) -> None:
        self._verdicts[id_] = record
        self._ids.setdefault(subject, []).append(id_)

    def _load(self, connection: sqlite3.Connection) -> None:
        self.properties: dict[str, str] = dict(connection.execute("SELECT name, value FROM properties"))
        self.settings = stored_settings(self.properties)
        setups = {
            id_: Setup.model_validate_json(text) for id_, text in connection.execute("SELECT * FROM setups")
        }
        self._setups = {setup: (id_, setup) for id_, setup in setups.items()}
        self.removed: set[ImageRef] = set()
        refs = {}
        for removed, *row in connection.execute(
            f"SELECT removed, {_IMAGE_COLUMNS} FROM images ORDER BY rowid"
        ):
            image = rows.image_from_row(tuple(row), self.path.parent)
            if removed:
                self.removed.add(image.ref)
            elif not image.ref.is_name_only:
                self.images[image.ref] = image
            refs[image.ref.digest, image.ref.frame] = image.ref
        self._verdicts: dict[int, VerdictRecord] = {}
        self._ids: dict[Hashable, list[int]] = {}
        for row in connection.execute("SELECT * FROM verdicts ORDER BY id"):
            record = rows.verdict_from_row(row[1:], setups, refs)
            self._hold(row[0], (row[4], subject_of(record)), record)
        self._publish()

    def _publish(self) -> None:
        records = self.stored_records
        if self.removed:
            records = [
                record for record in records if not record.tile or record.tile.image not in self.removed
            ]
        self.records: tuple[VerdictRecord, ...] = tuple(records)

    def _take_images(self, images: list[ProjectImage]) -> None:
        if images:
            self.images = self.images | {each.ref: each for each in images if not each.ref.is_name_only}
        if returned := self.removed.intersection(image.ref for image in images):
            self.removed -= returned
            self._publish()

    def _write_images(self, connection: sqlite3.Connection, images: list[ProjectImage]) -> None:
        slots = ", ".join(f"?{number}" for number in range(1, 14))
        connection.executemany(
            f"INSERT INTO images ({_IMAGE_COLUMNS}) VALUES ({slots}) "
            f"ON CONFLICT (digest, frame) DO UPDATE SET ({_IMAGE_COLUMNS}) = ({slots}), removed = 0",
            (rows.image_row(image, self.path.parent) for image in images),
        )

    def _write_verdicts(
        self, connection: sqlite3.Connection, records: Iterable[VerdictRecord], displaced: Iterable[int]
    ) -> list[int]:
        connection.executemany("DELETE FROM verdicts WHERE id = ?", [(id_,) for id_ in displaced])
        ids, written_setups = [], set()
        for record in records:
            setup_id = self._setup_entry(record.setup)[0]
            if setup_id not in written_setups:
                written_setups.add(setup_id)
                text = record.setup.model_dump_json()
                connection.execute("INSERT OR IGNORE INTO setups VALUES (?, ?)", (setup_id, text))
            row = rows.verdict_row(record, setup_id)
            ids.append(
                connection.execute(f"INSERT INTO verdicts VALUES (NULL{', ?' * 16})", row).lastrowid or 0
            )
        return ids

    def _setup_entry(self, setup: Setup) -> tuple[int, Setup]:
        entry = self._setups.get(setup)
        if entry is None:
            entry = self._setups[setup] = (
                1 + max((id_ for id_, _ in self._setups.values()), default=0),
                setup,
            )
        return entry

    def _with_shared_setup(self, record: VerdictRecord) -> VerdictRecord:
        return replace(record, setup=self._setup_entry(record.setup)[1])

    def subject(self, record: VerdictRecord) -> Hashable:
        """What the verdicts share that answer the same question."""
        return self._setup_entry(record.setup)[0], subject_of(record)
