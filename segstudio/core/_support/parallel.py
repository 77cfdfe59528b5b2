"""Spreading GIL-free kernels over the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from segstudio.core._support.progress import checkpoint

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def core_count() -> int:
    """The cores that this thread's work may spread over."""
    if getattr(_thread, "serial", False):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def split(count: int, least: int = 1) -> list[range]:
    """range(count) in even parts: one for each core, but none shorter than `least` if that can be."""
    parts = max(min(core_count(), count // least), 1)
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


@contextmanager
def serial() -> Iterator[None]:
    """Keep this thread's work on this thread, for callers that already fill the cores."""
    before = getattr(_thread, "serial", False)
    _thread.serial = True
    try:
        yield
    finally:
        _thread.serial = before


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="segstudio-kernel")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
) -> list[Result]:
    """`function` of each item, in order. The caller works too, so a busy pool never holds it up."""
    queue = list(enumerate(items))[::-1]
    if len(queue) == 1:
        return [function(queue[0][1])]
    results: dict[int, Result] = {}

    def work() -> None:
        with serial():
            while True:
                try:
                    index, item = queue.pop()
                except IndexError:
                    return
                try:
                    checkpoint()
                    results[index] = function(item)
                except BaseException:
                    queue.clear()  # The others stop too.
                    raise

    helpers = [_pool().submit(work) for _ in range(min(core_count(), len(queue), at_once or len(queue)) - 1)]
    try:
        work()
    finally:
        queue.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(len(results))]
