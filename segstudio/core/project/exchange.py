"""Verdicts that come from a file: someone's project, or a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from segstudio.core.doubts import doubt
from segstudio.core.errors import SegstudioError
from segstudio.core.io.verdict_csv import read_verdicts
from segstudio.core.learning.training import TooFewVerdicts, train
from segstudio.core.model import Model
from segstudio.core.project.locating import locate_images
from segstudio.core.project.opening import is_project
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.project.store import Change, Project
from segstudio.core.setups import FitKind, Setup
from segstudio.core.verdicts import VerdictRecord, matching, setups_of
from segstudio.core.words import counted


@dataclass(frozen=True)
class Import:
    change: Change
    offered: int
    other_settings: int
    """How many of those added were given under other settings, and so stay out of the present fit."""

    def __str__(self) -> str:
        added, replaced = len(self.change.added), len(self.change.removed)
        parts = [f"Added {added - replaced:,} of {self.offered:,} verdicts"]
        if replaced:
            parts.append(f"{replaced:,} replaced the same observer's earlier ones")
        if self.offered > added:
            parts.append(f"{self.offered - added:,} were there already")
        if self.other_settings:
            parts.append(f"{self.other_settings:,} were given under other settings and stay out of the fit")
        return "; ".join(parts) + "."


def import_verdicts(project: Project, path: Path) -> Import:
    """Add the verdicts of a project or CSV file, all or none."""
    settings, their_images = project.settings, []
    if is_project(path):
        with Project(path, read_only=True) as other:
            records, their_images = list(other.records), list(other.images.values())
    else:
        records = read_verdicts(path, settings.setup, settings.working_sizes[0])
    before = set(project.images)
    change = project.merge(records)
    if newcomers := set(project.images) - before:
        project.put_images(image for image in their_images if image.ref in newcomers)
        locate_images(project, [path.parent])
    return Import(change, len(records), len(change.added) - len(matching(change.added, settings.setup)))


def train_from_file(path: str | Path, fit: FitKind | None = None, observer: str | None = None) -> Model:
    """The model that the window would export for a project; or that of a table's most used settings."""
    path = Path(path)
    records: Sequence[VerdictRecord]
    if is_project(path):
        with Project(path, read_only=True) as project:
            records, settings = project.records, project.settings
    else:
        records = read_verdicts(path)
        used = sorted(setups_of(records), key=lambda setup: len(matching(records, setup)))
        settings = ProjectSettings(setup=used[-1] if used else Setup())
    if observer is not None and observer not in (names := sorted({record.observer for record in records})):
        raise SegstudioError(f"{path} has no verdicts by '{observer}', only by: {', '.join(names)}.")
    settings = settings.changed(
        fit=fit or settings.training.fit, observer=observer or settings.training.observer
    )
    aside = len(records) - len(matching(records, settings.setup))
    left_out = f"{counted(aside, 'verdict')} given under other settings"
    try:
        model = train(records, settings.setup, settings.training, settings.working_sizes[0])
    except TooFewVerdicts as error:
        cause = str(error).rstrip(".") + (f" (not counting {left_out})" if aside else "")
        raise TooFewVerdicts(f"{path}: {cause[0].lower()}{cause[1:]}.") from error
    if aside:
        doubt(f"{path}: left out {left_out}.")
    return model
