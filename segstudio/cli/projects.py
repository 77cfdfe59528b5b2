"""The commands that work on a project: `open`, `verdicts`, `examples` and `train`."""

import io
import sys
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from segstudio.cli.options import Overwrite
from segstudio.core._support.errors import SegstudioError


def open_window(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="A project, images or folders.")
    ] = None,
    project: Annotated[
        Path | None, typer.Option(metavar="P", help="Where to keep verdicts. Default: with the images.")
    ] = None,
) -> None:
    """Open the window, at the first question."""
    from segstudio.ui.services.system_libraries import why_no_window

    for path in paths or ():
        if not path.exists():
            raise SegstudioError(f"There is no file or folder {path}.")
    if obstacle := why_no_window():
        raise SegstudioError(obstacle)
    from segstudio.ui.shell.app import run

    raise typer.Exit(run(paths or [], project))


def verdicts(
    project: Annotated[Path, typer.Argument(metavar="PROJECT")],
    source: Annotated[
        Path | None, typer.Option("--import", metavar="CSV", help="Add the verdicts of a table or a project.")
    ] = None,
) -> None:
    """Print a project's verdicts as CSV, or add a file's."""
    from segstudio.core.project import Project
    from segstudio.core.project.exchange import import_verdicts
    from segstudio.core.project.verdict_csv import write_verdicts

    with Project(project, read_only=source is None) as opened:
        for note in opened.notes:
            typer.echo(note, err=True)
        if source:
            print(import_verdicts(opened, source))
            return
        write_verdicts(opened.given_records, _table_stream())


def examples(
    project: Annotated[Path, typer.Argument(metavar="PROJECT")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="Also write them as ground truths.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Print a project's examples as CSV."""
    from segstudio.core._support.words import counted
    from segstudio.core.project import Project
    from segstudio.core.project.example_files import write_example_table, write_example_truths

    with Project(project, read_only=True) as opened:
        for note in opened.notes:
            typer.echo(note, err=True)
        if output:
            written = write_example_truths(opened, output, overwrite)
            typer.echo(f"Wrote {counted(len(written), 'ground truth')} to {output}.", err=True)
        write_example_table(opened.examples, _table_stream())


def _table_stream() -> TextIO:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    return sys.stdout


def train(
    source: Annotated[Path, typer.Argument(metavar="PROJECT|CSV")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The JSON file to write.")],
    fit: Annotated[
        Literal["ordinal", "paper"] | None, typer.Option(help="Default: the project's, or ordinal.")
    ] = None,
    observer: Annotated[str | None, typer.Option(metavar="NAME", help="Fit this observer alone.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="For training on examples. Default: 0.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a model from a project's examples and verdicts, or from a table of verdicts."""
    from segstudio.cli.progress import progress_bar
    from segstudio.core.io.write.atomic import check_named_output
    from segstudio.core.model.file import save_model
    from segstudio.core.report.text import evidence_facts
    from segstudio.core.session.file_training import train_from_file

    check_named_output(output, "model", lambda start: b'"segstudio-model"' in start, [source], overwrite)
    with progress_bar("Training") as progress:
        model = train_from_file(source, fit, observer, seed, progress)
    save_model(model, output, (source,))
    print(f"Wrote {output}.", *(f"{title}: {words}" for title, words in evidence_facts(model)), sep="\n")
