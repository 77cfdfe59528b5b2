"""The model, kept in step with the verdicts: first the lines, then the whole model, then its assessment."""

from collections.abc import Callable

from segstudio.core._support.progress import Progress
from segstudio.core._support.words import counted
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.learning.training import train
from segstudio.core.model.file import Model
from segstudio.core.project import ProjectSettings
from segstudio.core.session.assessment import (
    Assessment,
    Plane,
    adjusted_starter,
    assess,
    completed,
    fit_planes,
    project_starter,
)
from segstudio.core.session.events import Event
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.project_state import ProjectState

_PAUSE = 0.12
"""Seconds without a verdict before the slower stages start."""


class LiveModel:
    def __init__(self, state: ProjectState, jobs: JobRunner) -> None:
        self.planes_changed = Event[()]()
        self.model_changed = Event[()]()
        """`current` is another model, or none."""
        self.assessed = Event[()]()
        self.planes: dict[WorkingSize, Plane] = {}
        self.assessments: dict[WorkingSize, Assessment] = {}
        self.learned: Model | None = None
        self.loaded: Model | None = None
        self.loaded_name = ""
        self._state, self._jobs = state, jobs
        self._stale = True
        self._waiting: list[Callable[[], None]] = []
        self._fit_soon = jobs.deferred(self._fit_lines)
        self._train_later = jobs.deferred(self._train)
        state.verdicts_changed.connect(self._invalidate)
        state.settings_changed.connect(self._follow_settings)
        self._invalidate()

    @property
    def plane(self) -> Plane:
        """Of the working size being looked at."""
        return self.planes.get(self._state.size) or Plane()

    @property
    def assessment(self) -> Assessment:
        return self.assessments.get(self._state.size) or Assessment()

    @property
    def exportable(self) -> Model | None:
        settings = self._state.settings
        return self.loaded or (
            completed(self.learned, settings) if self.learned else adjusted_starter(settings)
        )

    @property
    def limits(self) -> RegionFilter:
        return (self.loaded or self._state.settings).keep

    @property
    def current(self) -> Model | None:
        """What Tune previews: the model that Export would write or, without one, the starter."""
        return self.exportable or project_starter(self._state.settings)

    @property
    def origin(self) -> str:
        """Where `current` comes from, as a phrase."""
        if self.loaded:
            return f"Loaded from {self.loaded_name}"
        if (model := self.current) and model.provenance.examples:
            return f"Learned from {counted(model.provenance.examples.examples, 'example')}"
        if self.learned:
            count = sum(
                each.over + each.well + each.under for each in self.learned.provenance.evidence.values()
            )
            return f"Learned from {count:,} verdicts"
        return "Starter model, not learned from your verdicts" if self.current else "No model yet"

    @property
    def what_is_missing(self) -> str:
        wanted = ", ".join(verdict.title() for verdict in self.plane.missing)
        return f"A model needs a verdict of each kind. Still missing: {wanted}." if wanted else ""

    @property
    def is_stale(self) -> bool:
        return self._stale

    @property
    def is_testing(self) -> bool:
        """Whether newer `assessments` are to come."""
        return self._stale or self._jobs.is_busy("assessment")

    def when_fresh(self, function: Callable[[], None]) -> None:
        """Call `function` once the model takes in every verdict so far."""
        self._waiting.append(function) if self._stale else function()

    def load(self, model: Model | None, name: str = "") -> None:
        """Use a model file in place of the learned model, until the verdicts change or this gets None."""
        self.loaded, self.loaded_name = model, name
        self.model_changed.emit()

    def shift(self, shift: float) -> None:
        """Move the optimal line of `current`; above 0 is coarser."""
        if self.loaded:
            self.load(self.loaded.shifted(shift), self.loaded_name)
        elif self.learned:
            self._state.change_settings(shift=shift)
        else:
            self._state.change_settings(starter_shift=shift)

    def set_limits(self, keep: RegionFilter) -> None:
        if self.loaded:
            self.load(self.loaded.keeping(keep), self.loaded_name)
        else:
            self._state.change_settings(keep=keep)

    def _follow_settings(self, before: ProjectSettings) -> None:
        now = self._state.settings
        if now.setup != before.setup:  # The old lines must not be shown, or used, under the new setup.
            self.planes, self.learned, self.loaded = {}, None, None
            self.planes_changed.emit()
            self.model_changed.emit()
        elif (now.training, now.working_sizes) == (before.training, before.working_sizes):
            if (now.keep, now.starter_shift) != (before.keep, before.starter_shift):
                self.model_changed.emit()
            return
        elif not self._stale and before.changed(shift=now.training.shift) == now:
            self._take_model(self.learned and self.learned.shifted(now.training.shift), assess_again=False)
            return
        self._invalidate()
        self.assessments = {}  # Another fit's figures must not stand under this one's lines.
        self.assessed.emit()

    def _invalidate(self) -> None:
        self._stale = True
        for channel in ("lines", "model", "assessment"):
            self._jobs.cancel(channel)
        self._fit_soon()
        self._train_later(_PAUSE + len(self._state.verdicts.records) / 20_000)
        if self.loaded:
            self.load(None)

    def _fit_lines(self) -> None:
        records, settings = self._state.verdicts.records, self._state.settings
        like = {size: plane.fit for size, plane in self.planes.items() if plane.fit}
        like |= self.learned.fits if self.learned else {}
        self._jobs.submit(
            "lines",
            lambda _: fit_planes(records, settings, like),
            self._take_planes,
            background=not like,  # Without earlier choices to keep, it is a whole fit.
        )

    def _take_planes(self, planes: dict[WorkingSize, Plane]) -> None:
        self.planes = planes
        self.planes_changed.emit()

    def _train(self) -> None:
        records, settings = self._state.verdicts.records, self._state.settings
        self._jobs.submit(
            "model",
            lambda _: train(records, settings.setup, settings.training, settings.working_sizes[0]),
            self._take_model,
            failed=lambda _: self._take_model(None),
            background=True,
        )

    def _take_model(self, model: Model | None, assess_again: bool = True) -> None:
        self.learned, self._stale = model, False
        self._fit_lines()
        if assess_again:
            self._assess()
        self.model_changed.emit()
        while self._waiting:
            self._waiting.pop(0)()

    def _assess(self) -> None:
        records, settings = self._state.verdicts.records, self._state.settings
        like = self.learned.fits if self.learned else {}

        def work(progress: Progress) -> dict[WorkingSize, Assessment]:
            planes = fit_planes(records, settings, like)
            return {size: assess(plane, records, settings, progress) for size, plane in planes.items()}

        self._jobs.submit("assessment", work, self._take_assessments, background=True)

    def _take_assessments(self, assessments: dict[WorkingSize, Assessment]) -> None:
        self.assessments = assessments
        self.assessed.emit()
