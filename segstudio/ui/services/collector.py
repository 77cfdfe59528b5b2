"""Collecting cycles on the GUI thread alone, since they may hold Qt objects."""

import gc

from pyqtgraph.util.garbage_collector import GarbageCollector

_MOST_YOUNG, _MOST_PUT_OFF = 20_000, 20


class Collector(GarbageCollector):
    """Walking the many short-lived objects of a running fit would stall the window, so it waits them out."""

    def __init__(self) -> None:
        super().__init__(interval=0.5)
        self._put_off = 0

    def check(self) -> None:
        self._put_off += 1
        if gc.get_count()[0] < _MOST_YOUNG or self._put_off > _MOST_PUT_OFF:
            self._put_off = 0
            super().check()
