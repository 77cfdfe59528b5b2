"""Warnings that a caller on one thread can gather, which `warnings.catch_warnings` cannot do safely."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from segstudio.core._support.errors import SegstudioWarning

_gathered: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def warn(message: str) -> None:
    """Warn about a result: to whoever gathers warnings, or else as a `SegstudioWarning`."""
    gathered = _gathered.get()
    if gathered is None:
        warnings.warn(message, SegstudioWarning, stacklevel=3)
    elif message not in gathered:
        gathered.append(message)


@contextmanager
def gathered_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings, each once."""
    messages: list[str] = []
    token = _gathered.set(messages)
    try:
        yield messages
    finally:
        _gathered.reset(token)
