"""`segstudio compare`."""

from pathlib import Path
from typing import Annotated

import typer

from segstudio.cli.options import Overwrite, PixelSize, Stack


def compare(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images and folders.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="REPORT", help="A .html or .csv file; no suffix gives both."),
    ],
    model: Annotated[Path | None, typer.Option(metavar="M", help="Default: the starter model.")] = None,
    working_size: Annotated[
        list[str] | None,
        typer.Option(metavar="N", help="Such as native, 640 or 30m. Repeatable. Default: the model's sizes."),
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Ground truths, named as the images.")
    ] = None,
    pixel_size: PixelSize = None,
    stack: Stack = None,
    overwrite: Overwrite = False,
) -> None:
    """Report how a model compares with one constant k and with SLIC, at the same number of regions."""
    from segstudio.cli.progress import progress_bar
    from segstudio.core.imaging.reading import Reading
    from segstudio.core.imaging.working_size import WorkingSize
    from segstudio.core.io.write.atomic import check_named_output
    from segstudio.core.model.file import load_model, starter_model
    from segstudio.core.report.files import is_report, report_paths, write_report
    from segstudio.core.report.results import make_report, report_images
    from segstudio.core.report.text import findings, size_title

    targets, inputs = report_paths(output), [*paths, *filter(None, [model])]
    for target in targets:
        check_named_output(target, "report", is_report, inputs, overwrite)
    sizes = [WorkingSize.parse(size) for size in working_size or ()]
    chosen = load_model(model) if model else starter_model()
    images, problems = report_images(paths, truth, Reading.parse(pixel_size, stack))
    with progress_bar("Comparing") as progress:
        report = make_report(images, chosen, sizes, problems=problems, progress=progress)
    for problem in report.problems:
        typer.echo("Warning: " * (not problem.left_out) + problem.message, err=True)
    if not any(table.rows for table in report.tables):
        raise typer.Exit(1)
    write_report(report, output, inputs)
    for table in report.tables:
        typer.echo("\n  ".join([size_title(table.working_size), *findings(table)]))
    typer.echo(f"Wrote {' and '.join(map(str, targets))}.")
    if any(problem.left_out for problem in report.problems):
        raise typer.Exit(1)
