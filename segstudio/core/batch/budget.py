"""Sharing the memory among the files that one process segments at once."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from segstudio.core.io.read.limits import available_memory

_SHARE_OF_FREE_MEMORY = 0.7


class MemoryBudget:
    """Admits jobs in order of arrival while they fit together. One that needs more than all runs alone."""

    def __init__(self, limit: int | None = None) -> None:
        self._fixed_limit = limit
        self._limit = self._used = 0
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[int]:
        """Wait for room, and tell how many jobs of this size the budget holds."""
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(
                lambda: self._waiting[0] is ticket and (not self._used or self._used + size <= self._limit)
            )
            if not self._used:
                self._limit = self._fixed_limit or int(_SHARE_OF_FREE_MEMORY * available_memory())
            self._waiting.popleft()
            self._used += size
            self._changed.notify_all()
        try:
            yield self._limit // max(size, 1)
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()
