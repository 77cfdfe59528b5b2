"""Bringing image files into a project, and the settings that follow from them."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.normalised import needs_range
from segstudio.core.imaging.reading import AS_STATED, Reading
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.read.folders import image_digest, scan_images
from segstudio.core.io.read.images import sample_frames
from segstudio.core.io.read.ranges import frames_range
from segstudio.core.io.read.sources.base import reading as reading_file
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.model.verdicts import ImageRef, frame_name
from segstudio.core.project.entries import ImageState, ProjectImage, file_stamp
from segstudio.core.project.store import Project

PHOTO_SIZE = WorkingSize.parse(640)
LARGE_PHOTO = 1000
"""The long side above which a tile of a photograph shows too little to judge."""

_LARGEST_PHOTO = 110_000_000  # More pixels are a slide or a mosaic, whose objects are small.
_FIRST_BATCH, _BATCH = 24, 200

Item = TypeVar("Item")


@dataclass
class Addition:
    images: list[ProjectImage] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def describe_file(
    path: Path, frames: Iterable[int] | None = None, reading: Reading = AS_STATED, digest: str | None = None
) -> list[ProjectImage]:
    """An entry for each frame that a project takes from the file."""
    path = path.absolute()
    stamp, name = file_stamp(path) or (0, 0), path.name.encode(errors="replace").decode()
    entries = []
    with open_source(path, reading=reading) as source, reading_file(path):
        digest, count = digest or image_digest(path), source.info.frame_count
        for frame in sample_frames(source.info) if frames is None else frames:
            info = source.frame_info(frame) if frame < count else source.info
            title = frame_name(name, frame) if count > 1 else name
            ref = ImageRef(digest, frame, title, info.band_count, info.pixel_size, info.band_names)
            entries.append(ProjectImage(ref, path, info.shape, info.dtype, info.is_photo, stamp))
    return entries


def read_anew(project: Project) -> None:
    """Describe the project's files as its settings now say to read them.

    A stack that has verdicts or examples stays bands or frames, since they would be of other pixels.
    """
    judged = {each.tile.image.digest for each in project.given_records if each.tile}
    judged |= {each.image.digest for each in project.examples}
    files = defaultdict(list)
    for image in filter(_is_present, project.images.values()):
        files[image.ref.digest].append(image)
    found: list[ProjectImage] = []
    gone: set[ImageRef] = set()
    for digest, images in files.items():
        first, reading = images[0], project.settings.reading
        if digest in judged:
            reading = reading.model_copy(update={"stack": first.reading.stack})
        with suppress(SegstudioError):  # That is reported when the image is shown.
            entries = describe_file(first.path, [image.ref.frame for image in images], reading, digest)
            if entries[0].ref.band_count != first.ref.band_count:
                entries = describe_file(first.path, None, reading, digest)
                gone |= {image.ref for image in images} - {image.ref for image in entries}
            found += entries
    project.put_images(found)
    project.remove_images(gone)


def add_images(
    project: Project, paths: Iterable[str | Path], progress: Progress = no_progress, restore: bool = True
) -> Addition:
    """Add files and folders. An unreadable file is reported and the rest go on; if all are, that is an error.

    Images arrive in batches, each before a call of `progress`, so that judging can start at once.
    Without `restore`, images that were removed from the project stay out.
    """
    known = {
        image.path: image.stamp for image in project.images.values() if image.state is ImageState.PRESENT
    }
    scan = scan_images(paths)
    files = [path for path in scan.images if known.get(path.absolute(), ()) != file_stamp(path)]
    # The first batch sets the working size and intensity range, so it samples the whole collection.
    first = spread(files, _FIRST_BATCH)
    rest = sorted(set(files) - set(first))
    addition, done = Addition(notes=scan.notes), 0
    for batch in [first, *(rest[start : start + _BATCH] for start in range(0, len(rest), _BATCH))]:
        found: dict[ImageRef, ProjectImage] = {}
        for path in batch:
            progress(done, len(files))
            done += 1
            try:
                for image in describe_file(path, None, project.settings.reading):
                    if restore or image.ref not in project.removed:
                        found.setdefault(image.ref, image)
            except SegstudioError as error:
                addition.problems.append(str(error))
        addition.images += take_images(project, list(found.values()))
    progress(done, len(files))
    if addition.problems and len(addition.problems) == len(files) and not project.images:
        raise SegstudioError(addition.problems[0])
    return addition


def take_images(project: Project, images: list[ProjectImage]) -> list[ProjectImage]:
    """Store those that are not yet present, after choosing the settings that the project still lacks."""
    images = [image for image in images if not _is_present(project.images.get(image.ref))]
    if not images:
        return []
    bands = project.settings.setup.bands
    found = intensity_range(images, bands.use) if bands.range is None else None
    settings = project.settings  # Read only now: the user may have changed them meanwhile.
    if not project.images and settings.working_sizes == (NATIVE,):
        settings = settings.changed(working_sizes=(usual_size(images),))
    if found and settings.setup.bands.range is None:
        settings = settings.changed(bands=settings.setup.bands.model_copy(update={"range": found}))
    if settings != project.settings:
        project.save_settings(settings)
    project.put_images(images)
    return images


def usual_size(images: Sequence[ProjectImage]) -> WorkingSize:
    """The working size that a new project of these images starts at."""
    sides = [
        max(image.shape) * (image.is_photo and math.prod(image.shape) <= _LARGEST_PHOTO) for image in images
    ]
    return PHOTO_SIZE if sides and statistics.median_high(sides) > LARGE_PHOTO else NATIVE


def intensity_range(
    images: Iterable[ProjectImage], use: tuple[int, ...] | None
) -> tuple[float, float] | None:
    """One range for the images together, from a sample of those that need one."""
    deep = [image for image in images if image.state is ImageState.PRESENT and needs_range(image.dtype)]
    return frames_range(
        [(image.path, image.ref.frame, image.reading) for image in spread(deep, _FIRST_BATCH)], use
    )


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _is_present(image: ProjectImage | None) -> bool:
    return image is not None and image.state is ImageState.PRESENT and file_stamp(image.path) == image.stamp
