"""The command line. Commands import the core when they run, so that --help answers at once."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from segstudio.cli.compare import compare
from segstudio.cli.projects import examples, open_window, train, verdicts
from segstudio.cli.score import score
from segstudio.cli.segment import segment
from segstudio.cli.teach import teach
from segstudio.core._support.errors import SegstudioError, SegstudioWarning

app = typer.Typer(
    help="Choose a segmentation scale by judging a few tiles. With no command, opens the window.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("open")(open_window)
app.command()(verdicts)
app.command()(examples)
app.command()(train)
app.command()(teach)
app.command()(segment)
app.command()(score)
app.command()(compare)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print("segstudio", metadata.version("segstudio"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        open_window()
    elif context.invoked_subcommand != "open":
        # Much of a short command is the collector walking over loaded libraries, at start and at exit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    warnings.simplefilter("default", SegstudioWarning)
    _prepare_streams()
    try:
        try:
            app(prog_name="segstudio")
        finally:
            sys.stdout.flush()  # At exit, a failure could no longer be told.
    except SegstudioError as error:
        sys.exit(str(error))
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more.
        if isinstance(error, BrokenPipeError):  # The reader, such as `head`, has had enough.
            sys.exit(1)
        subject = f"{error.filename} cannot be used" if error.filename else "The output cannot be written"
        sys.exit(f"{subject}: {error.strerror or error}.")


def _prepare_streams() -> None:
    """Results fail on a closed stream as on a full one, and no name fails for the stream's encoding."""
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
