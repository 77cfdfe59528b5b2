"""The model of a project or a table of verdicts, without a window."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core._support.warning import warn
from segstudio.core._support.words import counted
from segstudio.core.learning.training import TooFewVerdicts, train
from segstudio.core.model.file import Model
from segstudio.core.model.setups import FitKind
from segstudio.core.model.verdicts import VerdictRecord, matching, most_used_setup, unknown_segmenters
from segstudio.core.project.carrying import carried
from segstudio.core.project.locating import locate_images
from segstudio.core.project.opening import is_project
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.project.store import Project
from segstudio.core.project.verdict_csv import read_verdicts
from segstudio.core.session.assessment import adjusted_starter, completed, project_starter
from segstudio.core.session.example_training import (
    TrainingPlan,
    adopt,
    new_ladders,
    outcome,
    settings_after,
    train_examples,
)


class _Basis(NamedTuple):
    """What a model is fitted from. `failure` is why the examples, if there are any, taught nothing."""

    records: Sequence[VerdictRecord]
    settings: ProjectSettings
    notes: list[str]
    failure: SegstudioError | None = None


def train_from_file(
    path: str | Path,
    fit: FitKind | None = None,
    observer: str | None = None,
    seed: int | None = None,
    progress: Progress = no_progress,
) -> Model:
    """The model that the window would export for a project; or that of a table's most used settings.

    A project's examples are trained on, unless it holds the result already, for this `seed` if one is given.
    The project keeps that result.
    """
    path = Path(path)
    records, settings, notes, failure = (
        _of_project(path, observer, seed, progress) if is_project(path) else _of_table(path, observer)
    )
    settings = settings.changed(
        fit=fit or settings.training.fit, observer=observer or settings.training.observer
    )
    aside = sum(record.setup.is_known for record in records) - len(matching(records, settings.setup))
    left_out = f"{counted(aside, 'verdict')} given under other settings"
    if settings.learning and not settings.learning.segmenter:
        notes.append(outcome(settings))
    try:
        model = completed(
            train(records, settings.setup, settings.training, settings.working_sizes[0]), settings
        )
    except TooFewVerdicts as error:
        if failure:
            raise failure from None
        cause = str(error).rstrip(".") + (f" (not counting {left_out})" if aside else "")
        problem = f"{path}: {cause[0].lower()}{cause[1:]}"
        if (settings.learning or settings.setup.network) and (starter := project_starter(settings)):
            model = starter
        elif starter := adjusted_starter(settings):
            result = "so this is the starter model as you adjusted it, with no verdict in it"
            warn(" ".join([f"{problem}; {result}.", *notes]))
            return starter
        else:
            raise TooFewVerdicts(" ".join([f"{problem}.", *notes])) from error
    if failure:
        warn(f"{failure} This model comes from the verdicts alone.")
    if aside:
        warn(f"{path}: left out {left_out}.")
    for note in notes:
        warn(note)
    return model


def _of_table(path: Path, observer: str | None) -> _Basis:
    records = read_verdicts(path)
    _require_observer(path, observer, {record.observer for record in records})
    setup = most_used_setup(records)
    if setup.network:
        raise SegstudioError(f"{path} has verdicts on a trained network, which only their project holds.")
    return _Basis(records, ProjectSettings(setup=setup), unknown_segmenters(records))


def _of_project(path: Path, observer: str | None, seed: int | None, progress: Progress) -> _Basis:
    with Project(path, read_only=True) as project:
        names = {each.observer for each in project.records} | {each.observer for each in project.examples}
        _require_observer(path, observer, names)
        if project.examples:
            locate_images(project)
        plan, settings = TrainingPlan.of(project, observer), project.settings
    learning = settings.learning
    if plan.is_up_to_date and (seed is None or not learning or learning.evidence.seed == seed):
        return _Basis(project.records, settings, project.notes + plan.notes * (not learning))
    trained, seed = None, seed or 0
    try:
        if plan.examples or plan.missing:
            trained = deque(train_examples(plan, seed, progress), maxlen=1).pop()
    except SegstudioError as error:
        return _Basis(project.given_records, settings.untaught().changed(learning=None), project.notes, error)
    ladders, notes = new_ladders(project, trained, progress=progress), plan.notes
    if observer in (None, settings.training.observer):
        try:
            with Project(path) as writable:
                adopt(writable, plan, trained, ladders, seed)
                return _Basis(writable.records, writable.settings, writable.notes + notes)
        except SegstudioError as error:
            notes.append(f"The project does not keep this training. {error}")
    settings = settings_after(settings, plan, trained, seed)
    return _Basis(carried(project.given_records, settings, ladders), settings, project.notes + notes)


def _require_observer(path: Path, observer: str | None, names: set[str]) -> None:
    if observer is not None and observer not in names:
        raise SegstudioError(f"{path} has no verdicts by '{observer}', only by: {', '.join(sorted(names))}.")
