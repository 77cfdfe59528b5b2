"""What a project's verdicts add up to, in the forms that the window shows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.learning.review import Agreement, ordinal_alpha
from segstudio.core.learning.training import TooFewVerdicts, fit_verdicts
from segstudio.core.learning.validation import has_settled, learning_curve
from segstudio.core.model.file import Model, starter_of
from segstudio.core.model.fits import Fit, HeldOut
from segstudio.core.model.setups import FitOptions
from segstudio.core.model.verdicts import ORDERED, Verdict, VerdictRecord
from segstudio.core.project.settings import ProjectSettings

_CODES = {verdict: code for code, verdict in enumerate(Verdict)}


@dataclass(frozen=True, eq=False)
class Plane:
    """One working size's verdicts as points in the (log k, U_w) plane, and their fit if there is one.

    `codes` index `Verdict`.
    """

    records: Sequence[VerdictRecord] = ()
    log_k: np.ndarray = field(default_factory=lambda: np.empty(0))
    uw: np.ndarray = field(default_factory=lambda: np.empty(0))
    codes: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    fit: Fit | None = None

    def count(self, verdict: Verdict) -> int:
        return int(np.count_nonzero(self.codes == _CODES[verdict]))

    @property
    def missing(self) -> list[Verdict]:
        return [] if self.fit else [verdict for verdict in ORDERED if not self.count(verdict)]


@dataclass(frozen=True)
class Assessment:
    """The slower findings about one working size: `curve` is (verdicts so far, held-out figures)."""

    curve: Sequence[tuple[int, HeldOut]] = ()
    settled: bool = False
    other_fit: Fit | None = None
    observers: Agreement | None = None


def fit_planes(
    records: Iterable[VerdictRecord], settings: ProjectSettings, like: Mapping[WorkingSize, Fit]
) -> dict[WorkingSize, Plane]:
    """A plane for each working size. A fit in `like` lends its cross-validated choices, which is quick."""
    by_size: dict[WorkingSize, list[VerdictRecord]] = defaultdict(list)
    observer, size, group = settings.training.observer, None, list[VerdictRecord]()
    for record in records:
        if observer in (None, record.observer):
            if record.working_size is not size:  # Hashing a size for each of thousands is slow.
                size, group = record.working_size, by_size[record.working_size]
            group.append(record)
    return {
        size: Plane(
            group,
            np.log([record.k for record in group]),
            np.array([record.uw for record in group]),
            np.array([_CODES[record.verdict] for record in group]),
            _fit_or_none(group, settings, settings.training, like.get(size)),
        )
        for size, group in by_size.items()
    }


def assess(
    plane: Plane,
    everyone: Sequence[VerdictRecord],
    settings: ProjectSettings,
    progress: Progress = no_progress,
) -> Assessment:
    """Assess a plane's fit. `everyone` holds all observers' verdicts."""
    observers = ordinal_alpha(everyone) if len({record.observer for record in everyone}) > 1 else None
    if plane.fit is None:
        return Assessment(observers=observers)
    setup, training = settings.setup, settings.training
    other = training.model_copy(update={"fit": "paper" if training.fit == "ordinal" else "ordinal"})
    curve = learning_curve(plane.records, setup, training, progress=progress)
    progress(0, 0)
    settled = has_settled(plane.records, setup, training) and not is_contradicted(curve)
    progress(0, 0)
    return Assessment(curve, settled, _fit_or_none(plane.records, settings, other, None), observers)


def is_contradicted(curve: Sequence[tuple[int, HeldOut]]) -> bool:
    """Whether the model misses most of the verdicts that the observer chose to give, as the panel shows."""
    return any(last.counted == "unguided" and last.agreement < 0.5 for _, last in curve[-1:])


def project_starter(settings: ProjectSettings) -> Model | None:
    """The starter model of the project's segmenter, with the project's setup and working size."""
    starter, size = starter_of(settings.setup.segmenter), settings.working_sizes[0]
    if not (starter and (settings.training.starter or settings.setup.network)):
        return None
    fields = {"setup": settings.setup, "default_size": size, "fits": {size: starter.fit_at(size)}}
    shift = settings.training.shift if settings.starter_shift is None else settings.starter_shift
    return completed(starter.model_copy(update=fields).shifted(shift), settings)


def adjusted_starter(settings: ProjectSettings) -> Model | None:
    """The project's starter, if the user has made it their own by training, moving or limiting it."""
    starter = project_starter(settings)
    is_own = starter and (settings.setup.network or starter.fit_at().shift or starter.keep != RegionFilter())
    return starter if is_own else None


def completed(model: Model, settings: ProjectSettings) -> Model:
    """With what the project adds to a fit: its limits, and the examples behind a trained network."""
    model, learning = model.keeping(settings.keep), settings.learning
    if not model.setup.network:
        return model
    is_last = learning and learning.network == model.setup.network
    return model.trained_on(learning.evidence if learning and is_last else None)


def _fit_or_none(
    records: Sequence[VerdictRecord], settings: ProjectSettings, training: FitOptions, like: Fit | None
) -> Fit | None:
    try:
        return fit_verdicts(records, settings.setup, training, like)
    except TooFewVerdicts:
        return None
