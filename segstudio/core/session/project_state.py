"""The open project, the image being looked at, and undo. Only these methods change them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from segstudio.core._support.words import counted
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.examples import Example, ExampleKind
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Tile, VerdictRecord, matching
from segstudio.core.project import Change, Project, ProjectImage, ProjectSettings
from segstudio.core.project.adding import read_anew
from segstudio.core.session.events import Event
from segstudio.core.session.history import Edit, ImageRemoval, SettingsEdit, VerdictEdit
from segstudio.core.session.image_cache import ImageCache
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.ladders import LadderRequest
from segstudio.core.session.writer import Writer

_MOST_ROWS_AT_ONCE = 500
"""An edit that writes more would stall the window, so a worker takes it."""


class ProjectState:
    """A change is saved before it is announced. One that cannot be saved is reported, and does not happen."""

    def __init__(self, project: Project, observer: str, jobs: JobRunner) -> None:
        self.settings_changed = Event[ProjectSettings]()
        """With the settings as they were before."""
        self.verdicts_changed = Event[()]()
        self.examples_changed = Event[()]()
        self.images_changed = Event[()]()
        self.current_changed = Event[()]()
        """Another image or working size is being looked at."""
        self.observer_changed = Event[()]()
        self.history_changed = Event[()]()
        self.retraced = Event[Edit, bool]()
        """With the Edit that would reverse that, and whether it was an undo rather than a redo."""
        self.project, self.observer, self.settings = project, observer, project.settings
        self.cache, self.verdicts, self.writer = ImageCache(), VerdictIndex(), Writer(jobs)
        self.images: list[ProjectImage] = []
        self.examples: tuple[Example, ...] = ()
        self.row_of: dict[ImageRef, int] = {}
        self.size = self.settings.working_sizes[0]
        self.undoable: list[Edit] = []
        self.redoable: list[Edit] = []
        self._jobs = jobs
        self._current: ImageRef | None = None
        self._known_images: dict[ImageRef, ProjectImage] = {}
        self.catch_up()

    @property
    def image(self) -> ProjectImage | None:
        return self.find(self._current) if self._current else None

    @property
    def inputs(self) -> list[Path]:
        """The files that no export may replace."""
        return [self.project.path, *(image.path for image in self.images)]

    def find(self, ref: ImageRef) -> ProjectImage | None:
        return self._known_images.get(ref)

    def examples_of(self, ref: ImageRef, kind: ExampleKind | None = None) -> list[Example]:
        return [each for each in self.examples if each.image == ref and kind in (None, each.kind)]

    def ladder_request(
        self, tile: Tile, parameters: Mapping[str, float], ks: tuple[float, ...] = LADDER
    ) -> LadderRequest | None:
        """What to ask the cache for. None if the tile's image is not in the project."""
        image, setup = self.find(tile.image), self.settings.setup
        if image is None:
            return None
        values = sorted(
            (each.name, parameters.get(each.name, each.default)) for each in setup.segmenter.parameters
        )
        return LadderRequest(image, tile, setup, self.settings.contrast, tuple(values), ks)

    def look_at(self, ref: ImageRef | None, size: WorkingSize | None = None) -> None:
        size = size or self.size
        if (ref, size) != (self._current, self.size):
            self._current, self.size = ref, size
            self.current_changed.emit()

    def neighbour(self, step: int, suits: Callable[[ProjectImage], bool] = bool) -> ProjectImage | None:
        """The next image (1) or the previous one (-1) that suits. The list wraps round."""
        if self._current is None:
            return None
        here, count = self.row_of[self._current], len(self.images)
        others = (self.images[(here + step * distance) % count] for distance in range(1, count + 1))
        return next(filter(suits, others), None)

    def set_observer(self, name: str) -> None:
        self.observer = name
        self.observer_changed.emit()

    def change_settings(self, **fields: Any) -> None:
        """Fields as for `ProjectSettings.changed`."""
        self.writer.when_free(lambda: self._save_settings(fields))

    def remember(self, name: str, value: str) -> None:
        """Keep a choice in the project or, if that is read-only, until it closes."""
        if value != self.project.properties.get(name, ""):
            self.project.properties[name] = value
            if not self.project.read_only:
                self.writer.write(partial(self.project.remember, name, value))

    def commit(self, words: str, change: Change, done: Callable[[], None] = lambda: None) -> None:
        """Change verdicts or examples as one undo step, and call `done` once that is on the disk."""
        edit = VerdictEdit(words, change.inverse())
        self._revert(edit, lambda undo: self.note_undoable(undo, done))

    def put_examples(
        self,
        examples: Sequence[Example],
        done: Callable[[], None] = lambda: None,
        words: str = "example",
        removed: Sequence[Example] = (),
    ) -> None:
        """As one undo step. Each replaces the example that has its id."""
        self.commit(words, Change(added_examples=tuple(examples), removed_examples=tuple(removed)), done)

    def delete_examples(self, examples: Sequence[Example], done: Callable[[], None] = lambda: None) -> None:
        self.put_examples((), done, f"deletion of {counted(len(examples), 'example')}", examples)

    def remove_images(self, images: Sequence[ProjectImage], done: Callable[[], None]) -> None:
        """As one undo step."""
        edit = ImageRemoval(f"removal of {counted(len(images), 'image')}", tuple(images), removed=False)
        self._revert(edit, lambda undo: self.note_undoable(undo, done))

    def add_frame(self, image: ProjectImage, done: Callable[[], None]) -> None:
        """Take in a frame between those that the project sampled from its video."""

        def announce(_: None) -> None:
            self.catch_up()
            done()

        self.writer.write(lambda: self.project.put_images([image]), announce)

    def note_undoable(self, edit: Edit, done: Callable[[], None] = lambda: None) -> None:
        """Make an undo step of something that the project already holds."""
        self.undoable.append(edit)
        self.redoable.clear()
        self.catch_up()
        self.history_changed.emit()
        done()

    def undo(self) -> None:
        self.writer.when_free(lambda: self._retrace(self.undoable, self.redoable))

    def redo(self) -> None:
        self.writer.when_free(lambda: self._retrace(self.redoable, self.undoable))

    def catch_up(self) -> None:
        """Take in, and announce, whatever a job has written to the project."""
        project, before = self.project, self.settings
        self.settings, images = project.settings, project.images
        new_images = images is not self._known_images
        new_verdicts = self.verdicts.follow(project.records, self.settings.setup)
        new_examples, self.examples = project.examples != self.examples, project.examples
        looked_at = self.image, self.size
        if new_images:
            self._list(images)
        if self.settings.working_sizes != before.working_sizes:
            self.size = self.settings.working_sizes[0]
        if self.settings != before:
            self.settings_changed.emit(before)
        if new_images:
            self.images_changed.emit()
        if (self.image, self.size) != looked_at:
            self.current_changed.emit()
        if new_verdicts:
            self.verdicts_changed.emit()
        if new_examples:
            self.examples_changed.emit()
        if self.settings.reading != before.reading:
            self.writer.write(partial(read_anew, project), lambda _: self.catch_up(), slow=True)

    def _save_settings(self, fields: dict[str, Any]) -> None:
        with self._jobs.attempt():
            edit = SettingsEdit(self.settings, self.settings.changed(**fields))
            if edit.after != edit.before:
                self.project.save_settings(edit.after)
                self.note_undoable(edit) if edit.hides_verdicts else self.catch_up()
            return
        self.settings_changed.emit(self.settings)  # Puts the controls back.

    def _revert(self, edit: Edit, done: Callable[[Edit], None]) -> None:
        project = self.project

        def revert() -> Edit:
            return edit.revert(project)

        self.writer.write(revert, done, slow=edit.size > _MOST_ROWS_AT_ONCE)

    def _retrace(self, source: list[Edit], target: list[Edit]) -> None:
        def done(inverse: Edit) -> None:
            source.pop()
            target.append(inverse)
            self.catch_up()
            self.history_changed.emit()
            self.retraced.emit(inverse, source is self.undoable)

        if source:
            self._revert(source[-1], done)

    def _list(self, images: dict[ImageRef, ProjectImage]) -> None:
        following, self._known_images = self.neighbour(1), images
        self.images = sorted(images.values(), key=attrgetter("order"))
        self.row_of = {image.ref: row for row, image in enumerate(self.images)}
        if self._current not in images:
            spares = (image.ref for image in (following, *self.images[:1]) if image and image.ref in images)
            self._current = next(spares, None)


class VerdictIndex:
    """The verdicts of one setup by image, under plain tuples: hashing each reference is too slow."""

    def __init__(self) -> None:
        self._start(None)

    def _start(self, setup: Setup | None) -> None:
        self.records: tuple[VerdictRecord, ...] = ()
        self.observers: set[str] = set()
        self._known: tuple[VerdictRecord, ...] = ()
        self._setup = setup
        self._by_image: dict[tuple[str, int], list[VerdictRecord]] = defaultdict(list)

    def follow(self, records: tuple[VerdictRecord, ...], setup: Setup) -> bool:
        """Take in all of a project's `records`, and say whether anything has changed."""
        if records is self._known and setup == self._setup:
            return False
        if setup != self._setup or records[: len(self._known)] != self._known:
            self._start(setup)
        added = matching(records[len(self._known) :], setup)
        self._known, self.records = records, (*self.records, *added)
        self.observers.update(map(attrgetter("observer"), added))
        for record in added:
            if tile := record.tile:
                self._by_image[tile.image.digest, tile.image.frame].append(record)
        return True

    def of_image(self, image: ImageRef) -> list[VerdictRecord]:
        return self._by_image.get((image.digest, image.frame), [])

    def given_by(self, observer: str, tile: Tile) -> list[VerdictRecord]:
        nearby = (each for each in self.of_image(tile.image) if each.observer == observer)
        return [each for each in nearby if each.tile and each.tile.rect == tile.rect and each.tile == tile]
