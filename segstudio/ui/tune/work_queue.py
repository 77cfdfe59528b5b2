"""Work that is asked for by saying what is needed, again and again, until it is there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from segstudio.core._support.progress import Progress
from segstudio.core.session.jobs import JobRunner
from segstudio.ui.widgets.parts import deferred

Value = TypeVar("Value")


@dataclass(eq=False)
class WorkState(Generic[Value]):
    """How far the work for one key has come."""

    key: object
    value: Value | None = None
    problem: str = ""
    stopped: bool = False
    running: bool = False

    @property
    def is_over(self) -> bool:
        return self.value is not None or bool(self.problem) or self.stopped


class WorkQueue(QObject):
    """After any change it calls `plan`, and then has the views redrawn.

    Work that a round of planning does not ask for is cancelled and forgotten. Nothing runs while inactive.
    """

    changed = Signal()

    def __init__(self, jobs: JobRunner, plan: Callable[[], None], parent: QObject) -> None:
        super().__init__(parent)
        self._jobs, self._plan = jobs, plan
        self._outcomes: dict[str, WorkState[Any]] = {}
        self._asked: set[str] = set()
        self._active = False
        self._soon = deferred(self, self._run)
        jobs.cancelled.connect(self._note_cancelled)

    @property
    def stopped(self) -> bool:
        """Whether the user has cancelled work that is still needed."""
        return any(outcome.stopped for outcome in self._outcomes.values())

    def touch(self, *_: object) -> None:
        self._soon.start()

    def set_active(self, active: bool) -> None:
        self._active = active
        if active:
            self._run()
        else:
            self._forget(lambda _, outcome: outcome.running)

    def restart(self) -> None:
        self._forget(lambda _, outcome: outcome.stopped or bool(outcome.problem))
        self.touch()

    def need(
        self, name: str, key: object, work: Callable[[Progress], Value], title: str = "", start: bool = True
    ) -> WorkState[Value]:
        """The outcome of `work`, which runs once for each `key`, and not before `start` is true."""
        channel = f"tune {name}"
        self._asked.add(channel)
        if channel in self._outcomes and self._outcomes[channel].key != key:
            self._forget(lambda each, _: each == channel)
        outcome = self._outcomes.setdefault(channel, WorkState(key))

        def finish(value: Value | None = None, problem: str = "") -> None:
            outcome.value, outcome.problem, outcome.running = value, problem, False
            self.touch()

        if start and not (outcome.running or outcome.is_over):
            outcome.running = True
            self._jobs.submit(channel, work, finish, failed=lambda words: finish(None, words), title=title)
        return outcome

    def _run(self) -> None:
        if self._active:
            self._asked.clear()
            self._plan()
            self._forget(lambda channel, _: channel not in self._asked)
            self.changed.emit()

    def _forget(self, suits: Callable[[str, WorkState[Any]], bool]) -> None:
        for channel in [channel for channel, outcome in self._outcomes.items() if suits(channel, outcome)]:
            del self._outcomes[channel]
            self._jobs.cancel(channel)

    def _note_cancelled(self, channel: str) -> None:
        """One Cancel stops all of Tune's work, or the next job would take its place in the status bar."""
        if outcome := self._outcomes.get(channel):
            outcome.stopped, outcome.running = True, False
            for other in [name for name, each in self._outcomes.items() if each.running]:
                self._jobs.cancel(other)
            self.touch()
