"""Training that follows the examples by itself, and when its results are taken into use."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from segstudio.core.learning.network.training import Trained
from segstudio.core.model.examples import ExampleKind
from segstudio.core.model.verdicts import VerdictRecord
from segstudio.core.project import ProjectSettings
from segstudio.core.project.carrying import NewLadders
from segstudio.core.session.child import Child, Listener
from segstudio.core.session.events import Event, Loop
from segstudio.core.session.example_training import (
    TrainingPlan,
    new_ladders,
    outcome,
    settings_after,
    train_examples,
)
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.project_state import ProjectState
from segstudio.core.session.warm_up import warm_up_training

_CARRYING = "carry verdicts"
_MOST_DEATHS = 3


class Trainer(Protocol):
    """It tells its listener of each `Trained`, as a `Child` does."""

    def start(self) -> None: ...

    def train(self, plan: TrainingPlan) -> None: ...

    def stop(self) -> None: ...

    def close(self) -> None: ...


class TrainerProcess(Child):
    def __init__(self, loop: Loop, listener: Listener) -> None:
        super().__init__(loop, listener, warm_up_training)

    def train(self, plan: TrainingPlan) -> None:
        self.run(partial(train_examples, plan, 0))


class _Result(NamedTuple):
    plan: TrainingPlan
    trained: Trained | None
    ladders: NewLadders
    carried: tuple[VerdictRecord, ...] = ()
    """The verdicts whose tiles are among the ladders."""


class Learner:
    """Taking new weights is no undo step: they follow from the examples, whose changes are."""

    def __init__(self, state: ProjectState, jobs: JobRunner, trainer: Callable[[Listener], Trainer]) -> None:
        self.changed = Event[()]()
        """Any of `is_training`, `coming` and `problem`."""
        self.told = Event[str]()
        self.problem = ""
        self.trainer = trainer(Listener(self._hear, self._end, self._restart))
        self._state, self._jobs = state, jobs
        self._examples = set(state.examples)
        self._plan: TrainingPlan | None = None
        self._is_running = self._is_adopting = False
        self._worse: Trained | None = None
        self._latest: Trained | None = None
        self._final: Trained | None = None
        self._adopted: _Result | None = None
        self._waiting: _Result | None = None
        self._queued: _Result | None = None
        self._holders: set[str] = set()
        self._deaths = 0
        settings = state.settings
        self._has_lost_one = bool(
            settings.learning and settings.learning.evidence.examples > len(self._examples)
        )
        self._has_gone_back = bool(settings.taught().setup.network) and not settings.setup.network
        self._follow_soon = jobs.deferred(self._follow)
        state.examples_changed.connect(self._follow_examples)
        state.images_changed.connect(self._follow_soon)
        state.settings_changed.connect(self._follow_settings)
        self._follow_soon()

    @property
    def is_training(self) -> bool:
        return self._is_running or self._jobs.is_busy(_CARRYING)

    @property
    def has_more_to_come(self) -> bool:
        """Whether training is running, or new weights are being held back."""
        return self.is_training or self.coming.setup != self._state.settings.setup

    @property
    def is_behind(self) -> bool:
        """Whether the weights in use are early ones, or of other examples than there now are."""
        project = self._state.project
        if self._waiting and self._waiting is self._adopted and not self.is_training:
            return False  # They only wait to be marked as final.
        return bool(project.settings.setup.network) and not TrainingPlan.of(project).is_up_to_date

    @property
    def coming(self) -> ProjectSettings:
        """The settings as they will be once nobody holds new weights back."""
        if self._waiting is None:
            return self._state.settings
        plan, trained = self._waiting.plan, self._waiting.trained
        settings = settings_after(self._state.settings, plan, trained, is_final=trained is self._final)
        return settings.untaught() if self._has_gone_back else settings

    def start(self) -> None:
        """Have the trainer loaded and compiled by the time that there is an example."""
        if not self._state.project.read_only:
            self.trainer.start()

    def hold(self, who: str, held: bool) -> None:
        """New weights wait while anyone holds them back."""
        self._holders.add(who) if held else self._holders.discard(who)
        self._state.writer.when_free(self._adopt)

    def _follow_examples(self) -> None:
        before, self._examples = self._examples, set(self._state.examples)
        self._has_lost_one |= bool(before - self._examples)
        if not before or any(each.kind != ExampleKind.CORRECTION for each in self._examples - before):
            self._has_gone_back = False
        if self._waiting and not self._examples.issuperset(self._waiting.plan.examples):
            self._waiting = None
        self._follow()

    def _follow_settings(self, before: ProjectSettings) -> None:
        now = self._state.settings
        if not self._is_adopting:
            if bool(before.setup.network) != bool(now.setup.network):
                self._has_gone_back = not now.setup.network
            if before.setup.bands != now.setup.bands:
                self._waiting = None
            if not self.is_training and before.setup != now.setup and not self._waiting:
                self._plan = None  # Undo may have brought back the weights of other examples.
            self._follow()

    def _follow(self) -> None:
        project = self._state.project
        if project.read_only or not (project.examples or project.settings.learning or self._plan):
            return
        plan = TrainingPlan.of(project)
        if self._plan and plan.digest == self._plan.digest:
            return
        self._jobs.cancel(_CARRYING)
        self._plan, self._worse, self._queued, self._deaths, self.problem = plan, None, None, 0, ""
        self._latest = None
        was_running, self._is_running = self._is_running, bool(plan.examples) and not plan.is_up_to_date
        if self._is_running:
            self.trainer.train(plan)
            for note in plan.notes:
                self._jobs.failed.emit(note)
        elif was_running:
            self.trainer.stop()
        if plan.is_up_to_date:
            self._waiting, self._has_lost_one = None, False
        elif not plan.examples:
            self._offer(None)
        self.changed.emit()

    def _hear(self, trained: Trained) -> None:
        """One that is worse than no training counts only if nothing better follows."""
        self._latest = trained
        self._worse = None if trained.is_better else trained
        if trained.is_better:
            self._offer(trained)

    def _end(self, problem: str) -> None:
        self._is_running, self.problem = False, problem
        if problem:
            self._jobs.failed.emit(problem)
        elif self._latest:
            self._final = self._latest
            if self._adopted and self._adopted.trained is self._final:  # Store it again, as final.
                self._waiting = self._adopted
                self._state.writer.when_free(self._adopt)
        if self._worse or (problem and self._has_lost_one):
            self._offer(self._worse)
        self.changed.emit()

    def _restart(self, cause: str) -> None:
        self._deaths += 1
        if self._deaths >= _MOST_DEATHS:
            self._end(
                f"Training has stopped {self._deaths} times ({cause}), perhaps for want of memory. "
                "Your examples are safe, and the next one starts it again."
            )
            return
        self._jobs.failed.emit(f"Training stopped unexpectedly ({cause}), and has been started again.")
        self.trainer.train(self._plan) if self._is_running and self._plan else self.trainer.start()

    def _offer(self, trained: Trained | None) -> None:
        assert self._plan
        if self._jobs.is_busy(_CARRYING):  # Starting over each time, a large project would see no result.
            self._queued = _Result(self._plan, trained, {})
        else:
            self._carry(_Result(self._plan, trained, {}))

    def _carry(self, result: _Result) -> None:
        project, records = self._state.project, self._state.project.given_records

        def wait(ladders: NewLadders) -> None:
            self._waiting = result._replace(ladders=ladders, carried=records)
            queued, self._queued = self._queued, None
            if queued:
                self._carry(queued)
            self._state.writer.when_free(self._adopt)
            self.changed.emit()

        if result.trained and records:
            work = partial(new_ladders, project, result.trained, result.ladders)
            self._jobs.submit(_CARRYING, work, wait, background=True)
        else:
            wait({})

    def _adopt(self) -> None:
        if self._holders or self._waiting is None:
            return
        state, settings, result = self._state, self.coming, self._waiting
        before, self._waiting = state.settings.setup, None
        if result.carried != state.project.given_records:
            if not self._jobs.is_busy(_CARRYING):
                self._carry(result)
            return
        with self._jobs.attempt():
            state.project.save_settings(settings, result.ladders)
            self._has_lost_one, self._is_adopting = False, True
            is_new, self._adopted = result is not self._adopted, result
            try:
                state.catch_up()
            finally:
                self._is_adopting = False
            news = outcome(settings, with_f1=False)  # The panel has the F1, from tiles that were unseen.
            if settings.setup.network and not before.network:
                back = before.segmenter.name
                self.told.emit(f"The project now uses learned; {back} in the header goes back. {news}")
            elif is_new and not (self._has_gone_back or self.problem):
                self.told.emit(news)
        self.changed.emit()
