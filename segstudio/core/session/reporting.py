"""A report on a project's images."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.images import probe_image
from segstudio.core.io.read.pairing import TruthFolder
from segstudio.core.model.file import Model
from segstudio.core.project.entries import ProjectImage, require_unchanged
from segstudio.core.report.results import Problem, Report, ReportImage, make_report, problem_with


@dataclass(frozen=True)
class ReportRequest:
    """All that decides a report: equal requests give equal reports."""

    model: Model
    images: tuple[ProjectImage, ...]
    working_sizes: tuple[WorkingSize, ...]
    truth_folder: Path | None = None
    observers: tuple[str, ...] = ()


def report_project(
    request: ReportRequest, progress: Progress = no_progress
) -> tuple[Report, dict[ReportImage, ProjectImage]]:
    """The report, and the project's image behind each row. Missing and changed files are left out."""
    paths = [image.path for image in request.images]
    folder = TruthFolder(request.truth_folder, paths) if request.truth_folder else None
    frame_count = cache(lambda path, reading: probe_image(path, reading).frame_count)
    sources: dict[ReportImage, ProjectImage] = {}
    problems = []
    for image, name in zip(request.images, _names(request.images), strict=True):
        progress(0, 0)
        try:
            require_unchanged(image)
            frame = image.ref.frame if frame_count(image.path, image.reading) > 1 else None
            truth = folder.find(image.path) if folder else None
        except SegstudioError as error:
            cause = str(error)
            if cause.startswith(image.ref.name):  # A row may have a longer name.
                cause = f"{image.path}{cause.removeprefix(image.ref.name)}"
            problems.append(problem_with(ReportImage(name, image.path), cause))
            continue
        if folder and not truth:
            problems.append(Problem(name, f"{name} has no ground truth.", left_out=False))
        sources[ReportImage(name, image.path, frame, truth, image.reading)] = image
    report = make_report(
        list(sources),
        request.model,
        request.working_sizes,
        observers=request.observers,
        problems=problems,
        progress=progress,
    )
    return report, sources


def _common_folder(images: tuple[ProjectImage, ...]) -> Path | None:
    """The deepest folder that holds all the images, if they are on one drive."""
    try:
        return Path(os.path.commonpath({image.path.parent for image in images}))
    except ValueError:
        return None


def _names(images: tuple[ProjectImage, ...]) -> list[str]:
    """With their subfolders, if two are alike."""
    names = [image.ref.name for image in images]
    if len(set(names)) == len(names):
        return names
    top = _common_folder(images)
    folders = (image.path.parent.relative_to(top) if top else image.path.parent for image in images)
    return [(folder / name).as_posix() for folder, name in zip(folders, names, strict=True)]
