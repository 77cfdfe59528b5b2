"""Finding a project's images again by their content."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.io.read.folders import digest_among, find_images
from segstudio.core.project.adding import describe_file
from segstudio.core.project.entries import ImageState, ProjectImage, file_stamp
from segstudio.core.project.store import Project


def locate_images(
    project: Project, folders: Iterable[Path] = (), progress: Progress = no_progress
) -> list[ProjectImage]:
    """Check every image against its file, and return those that are still changed or missing.

    Lost ones are looked for where they were, in the project's folder, and in `folders`.
    """
    lost: dict[str, list[ProjectImage]] = defaultdict(list)
    for image in project.images.values():
        if image.state is not ImageState.PRESENT or file_stamp(image.path) != image.stamp:
            lost[image.ref.digest].append(image)
    if not lost:
        return []

    old_paths = [images[0].path for images in lost.values()]
    old_folders = [path.parent if path.parent.is_dir() else path.parent.parent for path in old_paths]
    sizes = {images[0].stamp[0] for images in lost.values()}  # 0 stands for any size.
    seen: set[Path] = set()
    found: list[ProjectImage] = []
    for place in dict.fromkeys([*old_paths, *folders, *old_folders, project.path.parent]):
        files = _images_in(place) if lost and place != place.parent else []
        for done, path in enumerate(files):
            progress(done, len(files))
            stamp = file_stamp(path)
            if lost and stamp and path not in seen and (0 in sizes or stamp[0] in sizes):
                seen.add(path)
                with suppress(SegstudioError):
                    if digest := digest_among(path, lost):
                        frames = [image.ref.frame for image in lost[digest]]
                        found += describe_file(path, frames, project.settings.reading, digest)
                        del lost[digest]
    flagged = [
        replace(image, state=ImageState.CHANGED if file_stamp(image.path) else ImageState.MISSING)
        for images in lost.values()
        for image in images
    ]
    project.put_images(image for image in found + flagged if image.ref in project.images)
    return flagged


def _images_in(place: Path) -> list[Path]:
    try:
        return find_images([place])
    except SegstudioError:
        return []
