"""The model of a project or a table of verdicts, without a window."""

from collections.abc import Sequence
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.warning import warn
from segstudio.core._support.words import counted
from segstudio.core.learning.training import TooFewVerdicts, train
from segstudio.core.model.file import Model
from segstudio.core.model.setups import FitKind
from segstudio.core.model.verdicts import VerdictRecord, matching, most_used_setup, unknown_segmenters
from segstudio.core.project.opening import is_project
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.project.store import Project
from segstudio.core.project.verdict_csv import read_verdicts
from segstudio.core.session.assessment import adjusted_starter


def train_from_file(path: str | Path, fit: FitKind | None = None, observer: str | None = None) -> Model:
    """The model that the window would export for a project; or that of a table's most used settings."""
    path = Path(path)
    records: Sequence[VerdictRecord]
    if is_project(path):
        with Project(path, read_only=True) as project:
            records, settings, notes = project.records, project.settings, project.notes
    else:
        records = read_verdicts(path)
        settings, notes = ProjectSettings(setup=most_used_setup(records)), unknown_segmenters(records)
    if observer is not None and observer not in (names := sorted({record.observer for record in records})):
        raise SegstudioError(f"{path} has no verdicts by '{observer}', only by: {', '.join(names)}.")
    settings = settings.changed(
        fit=fit or settings.training.fit, observer=observer or settings.training.observer
    )
    aside = sum(record.setup.is_known for record in records) - len(matching(records, settings.setup))
    left_out = f"{counted(aside, 'verdict')} given under other settings"
    try:
        model = train(records, settings.setup, settings.training, settings.working_sizes[0])
    except TooFewVerdicts as error:
        cause = str(error).rstrip(".") + (f" (not counting {left_out})" if aside else "")
        problem = f"{path}: {cause[0].lower()}{cause[1:]}"
        if starter := adjusted_starter(settings):
            outcome = "so this is the starter model as you adjusted it, with no verdict in it"
            warn(" ".join([f"{problem}; {outcome}.", *notes]))
            return starter
        raise TooFewVerdicts(" ".join([f"{problem}.", *notes])) from error
    if aside:
        warn(f"{path}: left out {left_out}.")
    for note in notes:
        warn(note)
    return model.keeping(settings.keep)
