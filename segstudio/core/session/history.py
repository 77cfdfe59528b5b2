"""Edits that can be taken back. Reverting one gives the edit that would redo it, and writes `size` rows."""

from dataclasses import dataclass, replace
from typing import Self

from segstudio.core.project.entries import ProjectImage
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.project.store import Change, Project


@dataclass(frozen=True)
class VerdictEdit:
    words: str
    change: Change

    @property
    def size(self) -> int:
        return len(self.change)

    def revert(self, project: Project) -> Self:
        return replace(self, change=project.apply(self.change.inverse()))


@dataclass(frozen=True)
class ImageRemoval:
    words: str
    images: tuple[ProjectImage, ...]
    removed: bool = True

    @property
    def size(self) -> int:
        return len(self.images)

    def revert(self, project: Project) -> Self:
        if self.removed:
            project.put_images(self.images)
        else:
            project.remove_images(image.ref for image in self.images)
        return replace(self, removed=not self.removed)


@dataclass(frozen=True)
class SettingsEdit:
    before: ProjectSettings
    after: ProjectSettings
    words: str = "change of settings"
    size = 1

    @property
    def hides_verdicts(self) -> bool:
        """If so it must be undoable: Undo would otherwise take back a verdict that is out of sight."""
        return self.before.questions != self.after.questions

    def revert(self, project: Project) -> Self:
        """Only what this edit changed goes back."""
        fields = {name: value for name, value in self.before if value != getattr(self.after, name)}
        setup = fields.pop("setup", project.settings.setup)
        project.save_settings(project.settings.changed(**fields).with_setup(setup))
        return replace(self, before=self.after, after=self.before)


Edit = VerdictEdit | ImageRemoval | SettingsEdit
