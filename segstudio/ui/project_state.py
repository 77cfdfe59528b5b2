"""The open project as the window sees it. Views read it; only its methods change it."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from segstudio.core.errors import SegstudioError
from segstudio.core.project import Change, Project, ProjectImage, ProjectSettings
from segstudio.core.project.index import VerdictIndex
from segstudio.core.project.library import Library
from segstudio.core.verdicts import ImageRef, VerdictRecord
from segstudio.core.words import counted
from segstudio.core.working_size import WorkingSize

_NUMBER = re.compile(r"\d+")


class UndoStep(NamedTuple):
    words: str
    change: Change
    removed_images: tuple[ProjectImage, ...] = ()


class ProjectState(QObject):
    """A change is saved before it is announced. One that cannot be saved is reported, and does not happen."""

    settings_changed = Signal(object)
    """With the settings as they were before."""
    verdicts_changed = Signal()
    images_changed = Signal()
    current_changed = Signal()
    """Another image or working size is being looked at."""
    observer_changed = Signal()
    retraced = Signal(object)
    """An UndoStep was undone or redone."""
    failed = Signal(str)

    def __init__(self, project: Project, observer: str, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.project = project
        self.library = Library()
        self.observer = observer
        self.settings = project.settings
        self.verdicts = VerdictIndex(project.records, self.settings.setup)
        self.images: list[ProjectImage] = []
        self.row_of: dict[ImageRef, int] = {}
        self.size = self.settings.working_sizes[0]
        self.undoable: list[UndoStep] = []
        self.redoable: list[UndoStep] = []
        self._current: ImageRef | None = None
        self._known_images: dict[ImageRef, ProjectImage] = {}
        self._known_records = project.records
        self.catch_up()

    @property
    def image(self) -> ProjectImage | None:
        return self.find(self._current) if self._current else None

    @property
    def inputs(self) -> list[Path]:
        """The files that no export may replace."""
        return [self.project.path, *dict.fromkeys(image.path for image in self.images)]

    def find(self, ref: ImageRef) -> ProjectImage | None:
        return self._known_images.get(ref)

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
        self._saved(lambda: self.replace_settings(self.settings.changed(**fields)))

    def replace_settings(self, settings: ProjectSettings) -> None:
        if settings != self.settings and not self._saved(lambda: self.project.save_settings(settings)):
            self.settings_changed.emit(self.settings)  # Puts the controls back.
        self.catch_up()

    def commit(self, words: str, change: Change) -> bool:
        """Change verdicts as one undo step. True once that is on the disk."""
        done = self._apply(change)
        if done:
            self.note_undoable(words, done)
        return done is not None

    def note_undoable(
        self, words: str, change: Change, removed_images: tuple[ProjectImage, ...] = ()
    ) -> None:
        """Make an undo step of a change that the project already holds."""
        self.undoable.append(UndoStep(words, change, removed_images))
        self.redoable.clear()
        self.catch_up()
        self.verdicts_changed.emit()

    def adopt_index(self, records: tuple[VerdictRecord, ...], index: VerdictIndex) -> None:
        """Take an index that a job has made of `records`, since indexing thousands would stall the window."""
        if index.setup == self.settings.setup:
            self._known_records, self.verdicts = records, index

    def undo(self) -> None:
        self._retrace(self.undoable, self.redoable)

    def redo(self) -> None:
        self._retrace(self.redoable, self.undoable)

    def remove_images(self, images: Sequence[ProjectImage]) -> bool:
        """As one undo step."""
        removed = self._saved(lambda: self.project.remove_images(image.ref for image in images))
        if removed:
            self.note_undoable(f"removal of {counted(len(images), 'image')}", Change(), tuple(images))
        return removed

    def catch_up(self) -> None:
        """Take in, and announce, whatever a job has written to the project."""
        project, before = self.project, self.settings
        self.settings, images, records = project.settings, project.images, project.records
        new_images = images is not self._known_images
        new_verdicts = records is not self._known_records or self.settings.setup != before.setup
        if new_verdicts:
            self._known_records = records
            self.verdicts = VerdictIndex(records, self.settings.setup)
        looked_at = self.image, self.size
        if new_images:
            following = self.neighbour(1)
            self._known_images = images
            self.images = sorted(
                images.values(), key=lambda image: (_natural_order(image.path), image.ref.frame)
            )
            self.row_of = {image.ref: row for row, image in enumerate(self.images)}
            if self._current not in images:
                spares = [
                    image.ref for image in (following, *self.images[:1]) if image and image.ref in images
                ]
                self._current = spares[0] if spares else None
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

    def _saved(self, write: Callable[[], object]) -> bool:
        try:
            write()
        except SegstudioError as error:
            self.failed.emit(str(error))
            return False
        return True

    def _apply(self, change: Change) -> Change | None:
        in_step = self.project.records is self._known_records
        try:
            done = self.project.apply(change)
        except SegstudioError as error:
            self.failed.emit(str(error))
            return None
        # A change of its own is cheaper to follow than to index every verdict anew.
        if in_step and all(not each.tile or self.find(each.tile.image) for each in done.added):
            self._known_records = self.project.records
            self.verdicts.apply(done)
        return done

    def _retrace(self, source: list[UndoStep], target: list[UndoStep]) -> None:
        if not source:
            return
        images, project = source[-1].removed_images, self.project
        if images and source is self.undoable:
            done = Change() if self._saved(lambda: project.put_images(images)) else None
        elif images:
            done = (
                Change() if self._saved(lambda: project.remove_images(each.ref for each in images)) else None
            )
        else:
            done = self._apply(source[-1].change.inverse())
        if done:
            target.append(source.pop()._replace(change=done))
            self.catch_up()
            self.verdicts_changed.emit()
            self.retraced.emit(target[-1])


@lru_cache(100_000)
def _natural_order(path: Path) -> str:
    return _NUMBER.sub(lambda digits: digits[0].zfill(12), str(path).casefold())
