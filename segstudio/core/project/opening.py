"""From what the user points at to an open project, without asking anything."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import platformdirs

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.folders import find_images
from segstudio.core.io.read.images import read_overview
from segstudio.core.io.read.sources.kinds import is_folder_of_images
from segstudio.core.project.database import SUFFIX, is_writable
from segstudio.core.project.store import Project

# Photographs that scikit-image ships as public domain or CC0.
SAMPLE_PHOTOGRAPHS = ("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "rocket.jpg")


def is_project(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX and not path.is_dir()


def open_project(
    paths: Sequence[Path], project_path: Path | None = None, current: Project | None = None
) -> tuple[Project, list[Path]]:
    """The project among `paths`, or else the one for the images there; and the paths left to add to it.

    A project is created only once an image has been read. `current` is returned if it is the one meant.
    """
    projects = [path for path in paths if is_project(path)]
    others = [path for path in paths if not is_project(path)]
    if len(projects) + bool(project_path) > 1:
        raise SegstudioError("Only one project opens at a time: open one, then merge the other into it.")
    images = find_images(others) if others else []
    project_path = projects[0] if projects else project_path or default_project_path(others)
    if current and project_path.resolve() == current.path:
        return current, others
    if projects or project_path.exists():
        return Project(project_path), others
    if images:
        _require_one_readable(images)
    return Project.create(project_path), others


def default_project_path(paths: Sequence[Path]) -> Path:
    """With the images, so that they move together; in the user's data folder if theirs is read-only."""
    folders = [path.resolve() if is_folder_of_images(path) else path.resolve().parent for path in paths]
    folder = folders[0]
    existing = sorted(path for path in folder.glob(f"*{SUFFIX}") if not path.name.startswith("."))
    named = folder / f"{folder.name or 'project'}{SUFFIX}"
    if existing:
        return named if named in existing else max(existing, key=lambda path: path.stat().st_mtime)
    if is_writable(folder):
        return named
    place = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
    return platformdirs.user_data_path("segstudio") / "projects" / place / named.name


def sample_folder() -> Path:
    """A folder of the user's own, holding the sample photographs."""
    folder = platformdirs.user_data_path("segstudio") / "Sample"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in SAMPLE_PHOTOGRAPHS:
            if not (folder / name).exists():
                shutil.copyfile(str(files("skimage") / "data" / name), folder / name)
    except OSError as error:
        raise SegstudioError(f"The sample cannot be made in {folder}: {error.strerror}.") from error
    return folder


def _require_one_readable(images: list[Path]) -> None:
    problems = []
    for path in images:
        try:
            read_overview(path, 0, 64)
        except SegstudioError as error:
            problems.append(error)
        else:
            return
    raise problems[0]
