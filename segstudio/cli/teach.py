"""`segstudio teach`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from segstudio.core.errors import SegstudioError

if TYPE_CHECKING:
    from segstudio.core.project import Project


def teach(
    paths: Annotated[list[Path], typer.Argument(metavar="IMAGES...", help="Images and folders.")],
    truth: Annotated[Path, typer.Option(metavar="DIR", help="Ground truths, named as the images.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PROJECT", help="A .segstudio file, new or existing.")
    ],
    segmenter: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the project's; graph in a new one.")
    ] = None,
    working_size: Annotated[
        list[str] | None, typer.Option(metavar="N", help="Such as native, 640 or 30m. Repeatable.")
    ] = None,
    detail: Annotated[
        float | None,
        typer.Option(
            metavar="X", help="Merging costs X times splitting. Default: what covers the truths best."
        ),
    ] = None,
) -> None:
    """Add verdicts derived from ground truth to a project."""
    from segstudio.core.io.folders import find_images
    from segstudio.core.project.database import SUFFIX
    from segstudio.core.project.opening import is_project, open_project
    from segstudio.core.project.settings import project_segmenter
    from segstudio.core.project.teaching import require_one_truth
    from segstudio.core.working_size import WorkingSize

    if detail is not None and not 0 < detail < math.inf:
        raise SegstudioError(f"The detail is a number above 0, not {detail:g}.")
    changes: dict[str, object] = {"segmenter": project_segmenter(segmenter)} if segmenter else {}
    if working_size:
        changes["working_sizes"] = tuple(dict.fromkeys(map(WorkingSize.parse, working_size)))
    if not is_project(output):
        raise SegstudioError(f"{output} cannot be the project: give a file name that ends in {SUFFIX}.")
    files = find_images(paths)
    require_one_truth(files, truth)

    is_new = not output.exists()
    try:
        with open_project(files, output)[0] as project:
            if segmenter == project.settings.setup.segmenter.name:  # It keeps the project's settings.
                del changes["segmenter"]
            problems = _teach(project, files, truth, changes, detail)
    except BaseException:
        if is_new:
            output.unlink(missing_ok=True)
        raise
    for problem in problems:
        typer.echo(f"Left out: {problem}", err=True)


def _teach(
    project: "Project", files: list[Path], truth: Path, changes: dict[str, object], detail: float | None
) -> list[str]:
    from segstudio.cli.progress import progress_bar
    from segstudio.core.io.folders import file_digest
    from segstudio.core.project.adding import add_images
    from segstudio.core.project.teaching import teach_project

    with progress_bar("Reading") as progress:
        addition = add_images(project, files, progress)
    digests = {file_digest(path) for path in files}
    images = [image for ref, image in project.images.items() if ref.digest in digests]
    settings = project.settings.changed(**changes)
    with progress_bar("Teaching") as progress:
        teaching = teach_project(images, settings, truth, detail, progress)
    project.save_settings(settings)
    project.record(teaching.records)
    typer.echo(teaching)
    return addition.problems + teaching.problems
