"""The project itself. There is no Save: a change is on the disk before the call returns."""

import sqlite3
import threading
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from segstudio.core.project import rows
from segstudio.core.project.database import Database, create_file
from segstudio.core.project.entries import ImageState, ProjectImage
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.setups import Setup
from segstudio.core.verdicts import ImageRef, VerdictRecord

_IMAGE_COLUMNS = (
    "digest, frame, name, band_count, pixel_size, relative_path, last_path, "
    "height, width, dtype, is_photo, file_size, file_time"
)


@dataclass(frozen=True)
class Change:
    """Verdicts that came and went in one step."""

    added: tuple[VerdictRecord, ...] = ()
    removed: tuple[VerdictRecord, ...] = ()

    def inverse(self) -> "Change":
        return Change(self.removed, self.added)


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
            with self._database.reading():
                self._load(self._database.connection)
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
        """Store the verdicts that are new, or later than the one they contradict."""
        with self._writing:
            news = []
            for record in records:
                _, held = self._verdicts.get(self._identity(record), (0, None))
                if held is None or (held.verdict != record.verdict and not 0 < record.time < held.time):
                    news.append(record)
            return self.record(news)

    def apply(self, change: Change) -> Change:
        """Make a change, and return all that it did, so that its inverse undoes it."""
        with self._writing:
            added = {self._identity(record): self._with_shared_setup(record) for record in change.added}
            displaced = {*added, *map(self._identity, change.removed)} & self._verdicts.keys()
            refs = {record.tile.image for record in added.values() if record.tile}
            strangers = [
                ProjectImage(ref, self.path.parent / ref.name, state=ImageState.MISSING)
                for ref in sorted(refs - self.removed, key=lambda ref: ref.name)
                if ref not in self.images
            ]
            with self._database.transaction() as connection:
                self._write_images(connection, strangers)
                ids = self._write_verdicts(connection, added.values(), displaced)
            removed = tuple(self._verdicts.pop(identity)[1] for identity in displaced)
            self._verdicts.update(zip(added, zip(ids, added.values(), strict=True), strict=True))
            self._take_images(strangers)
            if removed or refs & self.removed:
                self._publish()
            else:
                self.records += tuple(added.values())
            return Change(tuple(added.values()), removed)

    def _load(self, connection: sqlite3.Connection) -> None:
        self.properties: dict[str, str] = dict(connection.execute("SELECT name, value FROM properties"))
        self.settings = ProjectSettings.model_validate_json(self.properties["settings"])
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
        self._verdicts: dict[Hashable, tuple[int, VerdictRecord]] = {}
        for row in connection.execute("SELECT * FROM verdicts ORDER BY id"):
            record = rows.verdict_from_row(row[1:], setups, refs)
            self._verdicts[_identity(record, row[4])] = (row[0], record)
        self._publish()

    def _publish(self) -> None:
        records = [record for _, record in self._verdicts.values()]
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
        self, connection: sqlite3.Connection, records: Iterable[VerdictRecord], displaced: set[Hashable]
    ) -> list[int]:
        connection.executemany(
            "DELETE FROM verdicts WHERE id = ?", [self._verdicts[key][:1] for key in displaced]
        )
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

    def _identity(self, record: VerdictRecord) -> Hashable:
        return _identity(record, self._setup_entry(record.setup)[0])


def _identity(record: VerdictRecord, setup_id: int) -> Hashable:
    """What two verdicts share when the later replaces the earlier. Spreadsheets round, hence six digits."""
    parameters = tuple(sorted((name, f"{value:.6g}") for name, value in record.parameters.items()))
    subject = record.tile or (record.working_size, f"{record.uw:.6g}", record.verdict)
    return subject, setup_id, parameters, record.observer
