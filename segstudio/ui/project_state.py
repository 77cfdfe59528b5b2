"""The open project as the window sees it. Views read it; only its methods change it."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from segstudio.core.errors import SegstudioError
from segstudio.core.project import Change, Project, ProjectImage, ProjectSettings
from segstudio.core.project.history import RemovalStep, SettingsStep, Step, VerdictStep
from segstudio.core.project.index import VerdictIndex
from segstudio.core.project.library import Library
from segstudio.core.verdicts import ImageRef, VerdictRecord
from segstudio.core.words import counted
from segstudio.core.working_size import WorkingSize

Result = TypeVar("Result")


class ProjectState(QObject):
    """A change is saved before it is announced. One that cannot be saved is reported, and does not happen."""

    settings_changed = Signal(object)
    """With the settings as they were before."""
    verdicts_changed = Signal()
    images_changed = Signal()
    current_changed = Signal()
    """Another image or working size is being looked at."""
    observer_changed = Signal()
    history_changed = Signal()
    retraced = Signal(object)
    """A step was undone or redone; with the Step that would reverse that."""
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
        self.undoable: list[Step] = []
        self.redoable: list[Step] = []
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
        if settings := self._attempt(lambda: self.settings.changed(**fields)):
            self.replace_settings(settings)

    def replace_settings(self, settings: ProjectSettings) -> None:
        def save() -> SettingsStep:
            self.project.save_settings(settings)
            return SettingsStep(self.settings, settings)

        if settings == self.settings:
            return
        if (step := self._attempt(save)) is None:
            self.settings_changed.emit(self.settings)  # Puts the controls back.
        elif step.hides_verdicts:
            self.note_undoable(step)
        else:
            self.catch_up()

    def commit(self, words: str, change: Change) -> bool:
        """Change verdicts as one undo step. True once that is on the disk."""
        return self._do(lambda: VerdictStep(words, self.project.apply(change)))

    def remove_images(self, images: Sequence[ProjectImage]) -> bool:
        """As one undo step."""
        restored = RemovalStep(f"removal of {counted(len(images), 'image')}", tuple(images), removed=False)
        return self._do(lambda: restored.revert(self.project))

    def note_undoable(self, step: Step) -> None:
        """Make an undo step of something that the project already holds."""
        self.undoable.append(step)
        self.redoable.clear()
        self.catch_up()
        self.history_changed.emit()

    def adopt_index(self, records: tuple[VerdictRecord, ...], index: VerdictIndex) -> None:
        """Take an index that a job has made of `records`, since indexing thousands would stall the window."""
        if index.setup == self.settings.setup:
            self._known_records, self.verdicts = records, index
            self.verdicts_changed.emit()

    def undo(self) -> None:
        self._retrace(self.undoable, self.redoable)

    def redo(self) -> None:
        self._retrace(self.redoable, self.undoable)

    def catch_up(self) -> None:
        """Take in, and announce, whatever a job has written to the project."""
        project, before = self.project, self.settings
        self.settings, images, records = project.settings, project.images, project.records
        new_images = images is not self._known_images
        new_verdicts = records is not self._known_records or self.settings.setup != before.setup
        if new_verdicts:
            self._index(records)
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

    def _attempt(self, function: Callable[[], Result]) -> Result | None:
        try:
            return function()
        except SegstudioError as error:
            self.failed.emit(str(error))
            return None

    def _do(self, write: Callable[[], Step]) -> bool:
        if step := self._attempt(write):
            self.note_undoable(step)
        return step is not None

    def _retrace(self, source: list[Step], target: list[Step]) -> None:
        if source and (inverse := self._attempt(lambda: source[-1].revert(self.project))):
            source.pop()
            target.append(inverse)
            self.catch_up()
            self.history_changed.emit()
            self.retraced.emit(inverse)

    def _index(self, records: tuple[VerdictRecord, ...]) -> None:
        """Following one change is cheaper than indexing every verdict anew."""
        change = self.project.change_between(self._known_records, records)
        if change and self.verdicts.setup == self.settings.setup:
            self.verdicts.apply(change)
        else:
            self.verdicts = VerdictIndex(records, self.settings.setup)
        self._known_records = records

    def _list(self, images: dict[ImageRef, ProjectImage]) -> None:
        following, self._known_images = self.neighbour(1), images
        self.images = sorted(images.values(), key=attrgetter("order"))
        self.row_of = {image.ref: row for row, image in enumerate(self.images)}
        if self._current not in images:
            spares = (image.ref for image in (following, *self.images[:1]) if image and image.ref in images)
            self._current = next(spares, None)
