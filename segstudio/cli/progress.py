"""Progress on standard error: a bar on a terminal, and elsewhere a line each minute."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from segstudio.core._support.progress import Progress, TimeLeft

_LINE_SECONDS = 60


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _lines(title)
        return
    from rich import progress as bars
    from rich.console import Console

    time_left, words = TimeLeft(), bars.TextColumn("{task.fields[left]}")
    columns = (*bars.Progress.get_default_columns()[:-1], bars.MofNCompleteColumn(), words)
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None, left="")
        yield lambda done, total: bar.update(task, completed=done, total=total, left=time_left(done, total))


def _lines(title: str) -> Progress:
    time_left, said = TimeLeft(), time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal said
        if (left := time_left(done, total)) and time.monotonic() - said > _LINE_SECONDS:
            print(f"{title}: {done:,} of {total:,}, {left}.", file=sys.stderr)
            said = time.monotonic()

    return report
