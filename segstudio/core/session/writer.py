"""Writes to the project, one at a time and in the order they were asked for."""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

from segstudio.core.session.jobs import JobRunner

Result = TypeVar("Result")

_CHANNEL = "write"


class Writer:
    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._waiting: deque[Callable[[], None]] = deque()

    @property
    def is_busy(self) -> bool:
        return self._jobs.is_busy(_CHANNEL)

    def when_free(self, function: Callable[[], None]) -> None:
        """Call `function` now or, while a slow write is under way, after it."""
        self._waiting.append(function) if self.is_busy else function()

    def write(
        self,
        work: Callable[[], Result],
        done: Callable[[Result], None] = lambda _: None,
        slow: bool = False,
        failed: Callable[[str], None] | None = None,
    ) -> None:
        """A `slow` write runs on a worker, and cannot be cancelled: what is saved needs its undo step."""

        def finish(result: Result) -> None:
            done(result)
            self._go_on()

        def fail(message: str) -> None:
            (failed or self._jobs.failed.emit)(message)
            self._go_on()

        def start() -> None:
            if slow:
                self._jobs.submit(
                    _CHANNEL, lambda _: work(), finish, failed=fail, title="Saving", cancellable=False
                )
                return
            with self._jobs.attempt():
                done(work())

        self.when_free(start)

    def _go_on(self) -> None:
        while self._waiting and not self.is_busy:
            self._waiting.popleft()()
