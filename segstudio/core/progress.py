"""How long jobs report progress and get cancelled."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with (done, total) between steps. It cancels the job by raising `Cancelled`."""


class Cancelled(Exception):
    """The caller no longer wants the result."""


def no_progress(done: int, total: int) -> None:
    """The default for callers that neither watch nor cancel."""
