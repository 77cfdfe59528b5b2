"""The one way that work leaves the loop's thread."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import serial
from segstudio.core._support.progress import Cancelled, Progress, at_checkpoints, checkpoint
from segstudio.core.session.events import Event, Loop

Result = TypeVar("Result")

_REPORT_EVERY = 0.05
_ANSWER_TIME, _BUILDING_TIME = 0.09, 0.5


@dataclass(eq=False)
class Job:
    channel: str
    work: Callable[[Progress], Any]
    done: Callable[[Any], None] | None
    failed: Callable[[str], None] | None
    progressed: Callable[[int, int], None] | None
    title: str
    background: bool
    cancellable: bool
    cancelled: bool = False
    progress: tuple[int, int] = (0, 0)


class _Pause:
    until = 0.0

    def sit_out(self, job: Job) -> None:
        while not job.cancelled and (left := self.until - time.monotonic()) > 0:
            time.sleep(min(left, _REPORT_EVERY))
        if job.cancelled:
            raise Cancelled


class JobRunner:
    """Runs one job at a time on each channel. A newer job cancels the older, whose answer is dropped.

    Callbacks run on the loop's thread. Work must touch nothing that changes: hand it frozen values.
    """

    def __init__(self, loop: Loop) -> None:
        self.failed = Event[str]()
        """A job with no handler of its own raised a SegstudioError."""
        self.changed = Event[()]()
        """A job with a title started, advanced or ended."""
        self.cancelled = Event[str]()
        self._loop = loop
        self._pool = ThreadPoolExecutor(max_workers=32, thread_name_prefix="segstudio-job")
        self._running: dict[str, Job] = {}
        self._waiting: dict[str, Job] = {}
        self._closed = False
        self._pause = _Pause()

    def submit(
        self,
        channel: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], None] | None = None,
        *,
        failed: Callable[[str], None] | None = None,
        progressed: Callable[[int, int], None] | None = None,
        title: str = "",
        background: bool = False,
        cancellable: bool = True,
    ) -> None:
        """A `title` shows the job in the status bar, with its progress and, if `cancellable`, Cancel.

        A `background` job keeps to one core, and pauses whenever the window asks it to give way.
        """
        if self._closed:
            return
        job = Job(channel, work, done, failed, progressed, title, background, cancellable)
        if channel in self._running:
            self._running[channel].cancelled = True
            self._waiting[channel] = job
        else:
            self._start(job)
        if title:
            self.changed.emit()

    def deferred(self, function: Callable[[], None], seconds: float = 0) -> Callable[..., None]:
        """Each call of the result puts off one call of `function`, by `seconds` or those that it is given."""
        latest = None

        def start(delay: float = seconds) -> None:
            nonlocal latest
            latest = this = object()
            self._loop.call_later(delay, lambda: function() if latest is this and not self._closed else None)

        return start

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """For work that is too quick to need a worker: a refusal ends it, and is told as a job's is."""
        try:
            yield
        except SegstudioError as error:
            self.failed.emit(str(error))

    def cancel(self, channel: str) -> None:
        if self.is_busy(channel) and self._running[channel].cancellable:
            self._waiting.pop(channel, None)
            self._running[channel].cancelled = True
            self.changed.emit()
            self.cancelled.emit(channel)

    def give_way(self, seconds: float = _ANSWER_TIME) -> None:
        """The user has acted. Python that runs on a worker would slow the answer several times over."""
        self._pause.until = time.monotonic() + seconds

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """For work on the loop's thread that takes longer than an answer, such as building a view."""
        self.give_way(_BUILDING_TIME)
        yield
        self.give_way()

    def is_busy(self, channel: str) -> bool:
        return channel in self._waiting or (channel in self._running and not self._running[channel].cancelled)

    @property
    def is_idle(self) -> bool:
        return not self._running

    def titled(self) -> list[Job]:
        jobs = (*self._running.values(), *self._waiting.values())
        return [job for job in jobs if job.title and not job.cancelled]

    def shutdown(self) -> None:
        """Cancel everything, and wait for the threads. No callback runs afterwards."""
        self._closed = True
        self._waiting.clear()
        for job in self._running.values():
            job.cancelled = True
        self._pool.shutdown()
        self._running.clear()

    def _start(self, job: Job) -> None:
        self._running[job.channel] = job
        self._pool.submit(self._run, job)

    def _run(self, job: Job) -> None:
        reported, pause, post = 0.0, partial(self._pause.sit_out, job), self._loop.call_soon_threadsafe

        def progress(done: int, total: int) -> None:
            nonlocal reported
            if job.cancelled:
                raise Cancelled
            checkpoint()
            job.progress = done, total
            if (job.title or job.progressed) and time.monotonic() - reported > _REPORT_EVERY:
                reported = time.monotonic()
                post(partial(self._report, job))

        try:
            with ExitStack() as manners:
                if job.background:
                    manners.enter_context(serial())
                    manners.enter_context(at_checkpoints(pause))
                    pause()
                result = job.work(progress)
            post(partial(self._deliver, job, result, None))
        except Exception as error:  # It is raised again on the loop's thread.
            post(partial(self._deliver, job, None, error))

    def _report(self, job: Job) -> None:
        if not job.cancelled:
            if job.progressed:
                job.progressed(*job.progress)
            self.changed.emit()

    def _deliver(self, job: Job, result: object, error: Exception | None) -> None:
        if self._closed:
            return
        del self._running[job.channel]
        if job.channel in self._waiting:
            self._start(self._waiting.pop(job.channel))
        if job.title:
            self.changed.emit()
        if error is not None and not isinstance(error, SegstudioError | Cancelled):
            raise error
        if job.cancelled:
            return
        if error is not None:
            (job.failed or self.failed.emit)(str(error))
        elif job.done:
            job.done(result)
