"""The project itself. There is no Save: a change is on the disk before the call returns."""

import json
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from segstudio.core._support.errors import SegstudioError
from segstudio.core.model.examples import Example
from segstudio.core.model.setups import Setup, project_segmenter
from segstudio.core.model.verdicts import ImageRef, VerdictRecord, matching, setups_of, unknown_segmenters
from segstudio.core.project import rows
from segstudio.core.project.carrying import NewLadders, carried, read_ladders
from segstudio.core.project.database import Database, create_file
from segstudio.core.project.entries import ImageState, ProjectImage
from segstudio.core.project.merging import latest, remaining, subject_of
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.registry import KEEP_UNKNOWN

_IMAGE_COLUMNS = (
    "digest, frame, name, band_count, pixel_size, relative_path, last_path, "
    "height, width, dtype, is_photo, file_size, file_time, band_names"
)


@dataclass(frozen=True)
class Change:
    """Verdicts and examples that came and went in one step."""

    added: tuple[VerdictRecord, ...] = ()
    removed: tuple[VerdictRecord, ...] = ()
    exact: bool = field(default=False, compare=False)
    """Otherwise an added verdict also replaces the same observer's on the same tile at the same k."""
    added_examples: tuple[Example, ...] = ()
    """Each replaces the example that has its id."""
    removed_examples: tuple[Example, ...] = ()

    def __len__(self) -> int:
        return sum(map(len, (self.added, self.removed, self.added_examples, self.removed_examples)))

    def inverse(self) -> "Change":
        return Change(self.removed, self.added, self.exact, self.removed_examples, self.added_examples)


class Project:
    """An open project; a context manager that closes it.

    `settings`, `images`, `records` and `examples` are snapshots, which are replaced and never altered.
    While a trained network is in use, `records` has the earlier verdicts of `given_records` carried to it.
    """

    settings: ProjectSettings
    _stored_setup: Setup
    """As the file has it, which differs from that of `settings` if its segmenter is unknown."""
    _examples: dict[str, Example]
    _ladders: NewLadders

    def __init__(self, path: str | Path, read_only: bool = False) -> None:
        self.path = Path(path).resolve()
        self._database = Database(self.path, read_only)
        self.images: dict[ImageRef, ProjectImage] = {}
        self._writing = threading.RLock()
        self._lost_network = False
        try:
            with self._database.loading() as connection:
                self._load(connection)
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(cls, path: str | Path, settings: ProjectSettings | None = None) -> Self:
        create_file(Path(path), (settings or ProjectSettings()).untaught().model_dump_json())
        project = cls(path)
        if settings and settings.setup.network:
            project.save_settings(settings)
        return project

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
        """`given_records`, and those of removed images."""
        return list(self._verdicts.values())

    @property
    def stored_examples(self) -> list[Example]:
        """`examples`, and those of removed images."""
        return list(self._examples.values())

    @property
    def notes(self) -> list[str]:
        """What to tell whoever opens the project."""
        notes = []
        if copy := self._database.old_copy:
            notes.append(f"The project was upgraded to a newer format, and the old file kept as {copy.name}.")
        if not self._stored_setup.is_known:
            wanted, used = self._stored_setup.segmenter, self.settings.setup.segmenter
            notes.append(f"The project is set to {wanted}, so {used.name} version {used.version} stands in.")
        if self._lost_network:
            notes.append("The project's trained network is damaged or missing: train on its examples again.")
        return notes + unknown_segmenters(self.records)

    def save_settings(self, settings: ProjectSettings, ladders: NewLadders | None = None) -> None:
        """With the networks that they name, and the `ladders` that carry verdicts to a newly trained one.

        An unknown segmenter stays in the file until its stand-in is changed.
        """
        settings = self._with_weights(settings)
        stored = settings
        if not self._stored_setup.is_known and settings.setup.segmenter == self.settings.setup.segmenter:
            stored = settings.changed(segmenter=self._stored_setup.segmenter)
        texts = {"settings": stored.model_dump_json()}
        if ladders is not None:
            texts["ladders"] = json.dumps(ladders)
        with self._writing:
            with self._database.transaction() as connection:
                connection.executemany("INSERT OR REPLACE INTO properties VALUES (?, ?)", texts.items())
                _write_networks(connection, _segmenters_of(settings))
                self._prune_networks(connection, texts["settings"])
            self.properties.update(texts)
            before, self._stored_setup, self.settings = self.settings, stored.setup, _runnable(settings)
            self._ladders = self._ladders if ladders is None else ladders
            if ladders is not None or (self._ladders and self.settings.setup != before.setup):
                self._publish()

    def remember(self, name: str, value: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO properties VALUES (?, ?)", (name, value))
        self.properties[name] = value

    def put_images(self, images: Iterable[ProjectImage]) -> None:
        """Add images, or note where known ones are now. A read-only project notes it until it closes."""
        with self._writing:
            images = [self._as_judged(image) for image in images]
            if not self.read_only or any(image.ref not in self.images for image in images):
                with self._database.transaction() as connection:
                    self._write_images(connection, images)
            self._take_images(images)

    def remove_images(self, refs: Iterable[ImageRef]) -> None:
        """Their verdicts and examples go out of use but stay in the file, and return with the image."""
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

    def merge(self, records: Iterable[VerdictRecord], examples: Iterable[Example] = ()) -> Change:
        """Store the verdicts and examples that are new, or later than the ones they meet."""
        with self._writing:
            kept = dict(self._examples)
            for example in examples:
                kept[example.id] = latest([kept.get(example.id, example), example])
            later = tuple(example for id_, example in kept.items() if example != self._examples.get(id_))
            offers = defaultdict(list)
            for record in map(self._with_shared_setup, records):
                offers[self.subject(record)].append(record)
            added, removed = [], []
            for subject, offered in offers.items():
                held = [self._verdicts[id_] for id_ in self._ids.get(subject, ())]
                for record in remaining(held, offered):
                    held.remove(record) if record in held else added.append(record)
                removed += held
            return self.apply(Change(tuple(added), tuple(removed), exact=True, added_examples=later))

    def apply(self, change: Change) -> Change:
        """Make a change, and return all that it did, so that its inverse undoes it."""
        with self._writing:
            news = [(self.subject(record), self._with_shared_setup(record)) for record in change.added]
            displaced = self._ids_of(record.carried_from or record for record in change.removed)
            if not change.exact:
                placed = {subject: record for subject, record in news if record.is_placed}
                news = [*placed.items(), *(pair for pair in news if not pair[1].is_placed)]
                displaced |= {id_: subject for subject in placed for id_ in self._ids.get(subject, ())}
            added = tuple(record for _, record in news)
            examples = {example.id: example for example in change.added_examples}
            dropped = {each.id for each in change.removed_examples if self._examples.get(each.id) == each}
            old = tuple(each for id_, each in self._examples.items() if id_ in dropped or id_ in examples)
            refs = {record.tile.image for record in added if record.tile}
            refs |= {example.image for example in examples.values()}
            strangers = [
                ProjectImage(ref, self.path.parent / ref.name, state=ImageState.MISSING)
                for ref in sorted(refs - self.removed, key=lambda ref: ref.name)
                if ref not in self.images
            ]
            with self._database.transaction() as connection:
                new = self._write_examples(connection, list(examples.values()), old)
                self._write_images(connection, strangers)
                ids = self._write_verdicts(connection, added, displaced)
            removed = tuple(map(self._verdicts.pop, displaced))
            for id_, subject in displaced.items():
                self._ids[subject].remove(id_)
            for id_, (subject, record) in zip(ids, news, strict=True):
                self._hold(id_, subject, record)
            if old or new:
                rest = {id_: each for id_, each in self._examples.items() if id_ not in dropped}
                self._examples = rest | {example.id: example for example in new}
            self._take_images(strangers)
            if removed or old or new or refs & self.removed or self._bear_on_carrying(added):
                self._publish()
            else:
                self.records += added
                self.given_records += added
            return Change(added, removed, True, new, old)

    def take_networks(self, other: "Project") -> None:
        """Copy those that the other project's verdicts were given on."""
        texts = "".join(setup.model_dump_json() for setup in setups_of(other.stored_records))
        with self._database.transaction() as connection:
            named = other._database.connection.execute(
                "SELECT * FROM networks WHERE instr(?, digest)", (texts,)
            )
            connection.executemany("INSERT OR IGNORE INTO networks VALUES (?, ?)", named)

    def _prune_networks(self, connection: sqlite3.Connection, settings: str) -> None:
        """By their digest in the text, which also finds those of a segmenter that this segstudio lacks."""
        connection.execute(
            "DELETE FROM networks WHERE NOT instr(?, digest) AND NOT EXISTS (SELECT 1 FROM setups "
            "WHERE instr(setup, networks.digest) AND id IN (SELECT setup FROM verdicts))",
            (settings,),
        )

    def _with_weights(self, settings: ProjectSettings) -> ProjectSettings:
        """Stored settings, and those of verdicts, only name their networks."""

        def whole(segmenter: Segmenter) -> Segmenter:
            network = getattr(segmenter, "network", None)
            if not isinstance(network, Network) or network.data:
                return segmenter
            content = self._database.network(network.digest)
            return segmenter.model_copy(update={"network": Network.from_bytes(content)})

        if (learning := settings.learning) and learning.segmenter:
            settings = settings.changed(
                learning=learning.model_copy(update={"segmenter": whole(learning.segmenter)})
            )
        return (
            settings.changed(segmenter=whole(settings.setup.segmenter))
            if settings.setup.network
            else settings
        )

    def _bear_on_carrying(self, added: tuple[VerdictRecord, ...]) -> bool:
        """Whether some are to be carried, or may take the place of one that is."""
        if not (self._ladders and self.settings.setup.network):
            return False
        tiles = {record.tile for record in added}
        return len(matching(added, self.settings.setup)) < len(added) or not tiles.isdisjoint(
            self._carried_to
        )

    def _as_judged(self, image: ProjectImage) -> ProjectImage:
        """Tiles at a working size in metres stay in place only under the pixel size that they were cut at."""
        known = self.images.get(image.ref)
        if known and known.ref.pixel_size not in (None, image.ref.pixel_size):
            tiles = (
                each.tile for each in self.given_records if each.tile and each.working_size.kind == "metres"
            )
            if any(tile.image == image.ref for tile in tiles):
                return replace(image, ref=replace(image.ref, pixel_size=known.ref.pixel_size))
        return image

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
        settings = ProjectSettings.model_validate_json(self.properties["settings"], context=KEEP_UNKNOWN)
        try:
            settings = self._with_weights(settings)
        except SegstudioError:
            settings, self._lost_network = settings.untaught().changed(learning=None), True
        self._stored_setup, self.settings = settings.setup, _runnable(settings)
        self._ladders = read_ladders(self.properties.get("ladders", "{}"))
        setups = {id_: Setup.from_stored(text) for id_, text in connection.execute("SELECT * FROM setups")}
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
            self._hold(int(row[0]), (row[4], subject_of(record)), record)
        self._examples = {
            row[0]: rows.example_from_row(row, refs, self.path)
            for row in connection.execute("SELECT * FROM examples")
        }
        if not self.read_only:
            # A deleted example's map stays until now, for Undo and for whoever still holds the example.
            unused = connection.execute("SELECT digest FROM maps EXCEPT SELECT map FROM examples").fetchall()
            connection.executemany("DELETE FROM maps WHERE digest = ?", unused)
        self._publish()

    def _publish(self) -> None:
        records = self.stored_records
        if self.removed:
            records = [
                record for record in records if not record.tile or record.tile.image not in self.removed
            ]
        self.given_records: tuple[VerdictRecord, ...] = tuple(records)
        self.records: tuple[VerdictRecord, ...] = tuple(carried(records, self.settings, self._ladders))
        self._carried_to = {record.tile for record in self.records if record.carried_from}
        examples = (each for each in self._examples.values() if each.image not in self.removed)
        self.examples = tuple(sorted(examples, key=lambda example: (example.time, example.id)))

    def _take_images(self, images: list[ProjectImage]) -> None:
        if images:
            self.images = self.images | {each.ref: each for each in images if not each.ref.is_name_only}
        if returned := self.removed.intersection(image.ref for image in images):
            self.removed -= returned
            self._publish()

    def _write_images(self, connection: sqlite3.Connection, images: list[ProjectImage]) -> None:
        slots = ", ".join(f"?{number}" for number in range(1, 15))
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
                _write_networks(connection, [record.setup.segmenter])
            row = rows.verdict_row(record, setup_id)
            ids.append(
                connection.execute(f"INSERT INTO verdicts VALUES (NULL{', ?' * 17})", row).lastrowid or 0
            )
        return ids

    def _write_examples(
        self, connection: sqlite3.Connection, examples: list[Example], displaced: Iterable[Example]
    ) -> tuple[Example, ...]:
        """Returns the examples as they will load, holding no map in memory."""
        connection.executemany("DELETE FROM examples WHERE id = ?", [(each.id,) for each in displaced])
        written = []
        for example in examples:
            ref, image = example.image, self.images.get(example.image)
            if image and image.shape[0] and example.rect.grown(0, image.shape) != example.rect:
                raise SegstudioError(f"That example lies outside {image.ref.name}.")
            if not connection.execute("SELECT 1 FROM maps WHERE digest = ?", (example.digest,)).fetchone():
                connection.execute("INSERT INTO maps VALUES (?, ?)", (example.digest, example.packed()))
            row = rows.example_row(example)
            connection.execute(f"INSERT INTO examples VALUES (?{', ?' * 11})", row)
            written.append(rows.example_from_row(row, {(ref.digest, ref.frame): ref}, self.path))
        return tuple(written)

    def _setup_entry(self, setup: Setup) -> tuple[int, Setup]:
        entry = self._setups.get(setup)
        if entry is None:
            entry = self._setups[setup] = (
                1 + max((id_ for id_, _ in self._setups.values()), default=0),
                setup,
            )
        return entry

    def _with_shared_setup(self, record: VerdictRecord) -> VerdictRecord:
        return replace(record, setup=self._setup_entry(record.setup)[1], carried_from=None)

    def subject(self, record: VerdictRecord) -> Hashable:
        """What the verdicts share that answer the same question."""
        return self._setup_entry(record.setup)[0], subject_of(record)


def _segmenters_of(settings: ProjectSettings) -> list[Segmenter | None]:
    return [settings.setup.segmenter, settings.learning.segmenter if settings.learning else None]


def _write_networks(connection: sqlite3.Connection, segmenters: Iterable[Segmenter | None]) -> None:
    for segmenter in segmenters:
        if isinstance(network := getattr(segmenter, "network", None), Network) and network.data:
            connection.execute(
                "INSERT INTO networks VALUES (?1, ?2) "
                "ON CONFLICT (digest) DO UPDATE SET content = ?2 WHERE content != ?2",
                (network.digest, network.data),
            )


def _runnable(settings: ProjectSettings) -> ProjectSettings:
    """An unknown segmenter gives way to today's version of it, or else to that of a new project."""
    if settings.setup.is_known:
        return settings
    name = settings.setup.segmenter.name
    with suppress(SegstudioError):
        return settings.changed(segmenter=project_segmenter(name))
    return settings.changed(segmenter=ProjectSettings().setup.segmenter)
