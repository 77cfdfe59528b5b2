"""Exporting all of a large raster. It runs in a child process, where it cannot stall the window."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, cast

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Cancelled, Progress
from segstudio.core.batch import Recipe, Summary, run_batch
from segstudio.core.model.examples import Example
from segstudio.core.session.child import Child, Listener
from segstudio.core.session.events import Loop

_PULSE = 0.1


def export_whole(
    path: Path, folder: Path, recipe: Recipe, corrections: Sequence[Example], progress: Progress
) -> Summary:
    """For a worker. Cancelling waits until the batch has tidied up, so that it can resume."""
    held = [replace(each, packed=partial(bytes, each.packed())) for each in corrections]
    inbox, news, endings = _Inbox(), list[Any](), list[str]()
    listener = Listener(
        news.append, endings.append, lambda cause: endings.append(f"The export died ({cause}).")
    )
    with closing(Child(cast(Loop, inbox), listener, _nothing)) as child:
        child.run(partial(_export, path, folder, recipe, held))
        try:
            while not endings:
                inbox.serve()
                progress(*(news[-1] if news and isinstance(news[-1], tuple) else (0, 0)))
        except Cancelled:
            if not endings:
                child.run(_nothing)
            while not endings:
                inbox.serve()
            raise
    if problems := endings[0] or " ".join(news[-1].failures):
        raise SegstudioError(problems)
    return news[-1]


class _Inbox:
    """As much of an event loop as a Child needs."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self.call_soon_threadsafe = self._calls.put

    def serve(self) -> None:
        with suppress(Empty):
            self._calls.get(timeout=_PULSE)()


def _nothing(_: Progress) -> tuple[()]:
    return ()


def _export(
    path: Path, folder: Path, recipe: Recipe, corrections: Sequence[Example], progress: Progress
) -> Iterator[tuple[int, int] | Summary]:
    latest = 0, 0

    def note(done: int, total: int) -> None:
        nonlocal latest
        progress(done, total)
        latest = done, total

    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(run_batch, [path], folder, recipe, note, corrections=corrections)
        while not wait([batch], _PULSE).done:
            yield latest
        yield batch.result()
