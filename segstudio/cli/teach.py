"""`segstudio teach`."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from segstudio.cli.options import PixelSize, Stack
from segstudio.cli.segment import parse_numbers
from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.zero import Zero

if TYPE_CHECKING:
    from segstudio.core.project import Project, ProjectImage


def teach(
    paths: Annotated[list[Path], typer.Argument(metavar="IMAGES...", help="Images and folders.")],
    truth: Annotated[
        Path, typer.Option(metavar="T", help="A folder of ground truths named as the images, or one file.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PROJECT", help="A .segstudio file, new or existing.")
    ],
    segmenter: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the project's; learned in a new one.")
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
    zero: Annotated[Zero, typer.Option(help="What 0 in a ground truth stands for.")] = Zero.BACKGROUND,
    mask: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The truth is complete only inside this mask or these polygons."),
    ] = None,
    area: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="The truth is complete only inside this rectangle.")
    ] = None,
    pixel_size: PixelSize = None,
    stack: Stack = None,
) -> None:
    """Add ground truths to a project: as examples for `learned`, or else as the verdicts that they imply."""
    from segstudio.core.imaging.reading import Reading
    from segstudio.core.imaging.tiles import Rect
    from segstudio.core.imaging.working_size import NATIVE, WorkingSize
    from segstudio.core.io.read.folders import scan_images
    from segstudio.core.model.setups import project_segmenter
    from segstudio.core.project.database import SUFFIX
    from segstudio.core.project.opening import is_project, open_project
    from segstudio.core.session.teaching import learns_from_examples, require_one_truth

    if detail is not None and not 0 < detail < math.inf:
        raise SegstudioError(f"The detail is a number above 0, not {detail:g}.")
    changes: dict[str, object] = {"segmenter": project_segmenter(segmenter)} if segmenter else {}
    if working_size:
        changes["working_sizes"] = tuple(dict.fromkeys(map(WorkingSize.parse, working_size)))
    tunes_verdicts = bool(detail) or changes.get("working_sizes", (NATIVE,)) != (NATIVE,)
    if segmenter == "learned" and tunes_verdicts:
        raise SegstudioError(
            "The learned segmenter chooses its own scale: leave out --detail and --working-size."
        )
    if not is_project(output):
        raise SegstudioError(f"{output} cannot be the project: give a file name that ends in {SUFFIX}.")
    corner = parse_numbers("--area", area, count=4, whole=True)
    options: dict[str, Any] = {
        "truth": truth,
        "zero": zero,
        "mask": mask,
        "area": Rect(*corner) if corner else None,
    }
    scan = scan_images(paths)
    files = list(scan.images)
    reading = Reading.parse(pixel_size, stack)
    require_one_truth(files, truth, reading)

    is_new = not output.exists()
    try:
        with open_project(files, output)[0] as project:
            for note in project.notes:
                typer.echo(note, err=True)
            if segmenter == project.settings.setup.segmenter.name:  # It keeps the project's settings.
                del changes["segmenter"]
            if stated := reading.model_dump(exclude_none=True):
                project.save_settings(
                    project.settings.changed(reading=project.settings.reading.model_copy(update=stated))
                )
            by_default = not (segmenter or tunes_verdicts) and (is_new or learns_from_examples(project))
            images, problems = _add(project, files)
            if segmenter == "learned" or by_default:
                problems += _keep_examples(project, images, options)
                if segmenter:
                    project.save_settings(project.settings.taught())
            else:
                problems += _derive_verdicts(project, images, changes, options | {"detail": detail})
    except BaseException:
        if is_new:
            output.unlink(missing_ok=True)
        raise
    for note in scan.notes:
        typer.echo(note, err=True)
    for problem in problems:
        typer.echo(f"Left out: {problem}", err=True)


def _add(project: "Project", files: list[Path]) -> tuple[list["ProjectImage"], list[str]]:
    from segstudio.cli.progress import progress_bar
    from segstudio.core.io.read.folders import digest_among
    from segstudio.core.project.adding import add_images

    with progress_bar("Reading") as progress:
        addition = add_images(project, files, progress)
    known, digests = {ref.digest for ref in project.images}, set()
    for path in files:
        with suppress(SegstudioError):  # It is among the addition's problems.
            digests.add(digest_among(path, known))
    return [image for ref, image in project.images.items() if ref.digest in digests], addition.problems


def _keep_examples(project: "Project", images: list["ProjectImage"], options: dict[str, Any]) -> list[str]:
    from segstudio.cli.progress import progress_bar
    from segstudio.core.session.teaching import teach_examples

    with progress_bar("Teaching") as progress:
        teaching = teach_examples(images, progress=progress, **options)
    teaching.store(project)
    typer.echo(f"{teaching} Run `segstudio train` on the project, or open it, to learn from them.")
    return teaching.problems


def _derive_verdicts(
    project: "Project", images: list["ProjectImage"], changes: dict[str, object], options: dict[str, Any]
) -> list[str]:
    from segstudio.cli.progress import progress_bar
    from segstudio.core.session.teaching import teach_project

    settings = (project.settings.untaught() if changes else project.settings).changed(**changes)
    finest = min(filter(None, (image.ref.pixel_size for image in images)), default=None)
    for size in settings.working_sizes if "working_sizes" in changes else ():
        size.refuse_if_finer(finest)
    with progress_bar("Teaching") as progress:
        teaching = teach_project(images, settings, progress=progress, **options)
    project.save_settings(settings)
    teaching.store(project)
    typer.echo(teaching)
    return teaching.problems
