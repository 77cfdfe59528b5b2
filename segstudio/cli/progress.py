"""A progress bar on standard error, shown only on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from segstudio.core.progress import Progress


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (*bars.Progress.get_default_columns(), bars.MofNCompleteColumn())
    with bars.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
