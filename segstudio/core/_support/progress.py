"""How long jobs report progress and get cancelled."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_thread = threading.local()

Progress = Callable[[int, int], None]
"""Called with (done, total) between steps. It cancels the job by raising `Cancelled`."""


class Cancelled(Exception):
    """The caller no longer wants the result."""


def no_progress(done: int, total: int) -> None:
    """The default for callers that neither watch nor cancel."""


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
