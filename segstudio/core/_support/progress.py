"""How long jobs report progress and get cancelled."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_thread = threading.local()
_PACE_SECONDS = 180

Progress = Callable[[int, int], None]
"""Called with (done, total) between steps. It cancels the job by raising `Cancelled`."""


class Cancelled(Exception):
    """The caller no longer wants the result."""


def no_progress(done: int, total: int) -> None:
    """The default for callers that neither watch nor cancel."""


class TimeLeft:
    """Puts it in words, from the pace of the last minutes. It says nothing until there is a pace."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._steps: deque[tuple[float, int]] = deque()

    def __call__(self, done: int, total: int) -> str:
        steps, now = self._steps, self._clock()
        # The first step is left out: it holds the start-up, and all that an earlier run has done.
        if done and (not steps or done != steps[-1][1]):
            steps.append((now, done))
        while len(steps) > 2 and now - steps[1][0] > _PACE_SECONDS:
            steps.popleft()
        if len(steps) < 2 or now - steps[0][0] < 3 or not steps[0][1] < done < total:
            return ""
        seconds = (total - done) * (steps[-1][0] - steps[0][0]) / (done - steps[0][1])
        if seconds < 55:
            return f"about {max(round(seconds / 5), 1) * 5} s left"
        return (
            f"about {seconds / 60:.0f} min left" if seconds < 5400 else f"about {seconds / 3600:.1f} h left"
        )


def checkpoint() -> None:
    """Called often by loops that hold the GIL, so that whoever runs them can pause or cancel them."""
    if hook := getattr(_thread, "hook", None):
        hook()


@contextmanager
def at_checkpoints(hook: Callable[[], None]) -> Iterator[None]:
    """Call `hook` at each checkpoint that this thread passes."""
    _thread.hook = hook
    try:
        yield
    finally:
        _thread.hook = None
