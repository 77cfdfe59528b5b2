"""What ground truths add to a project: examples, or the verdicts that they imply."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core._support.words import counted
from segstudio.core.imaging.reading import AS_STATED, Reading
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.truth import Truth
from segstudio.core.imaging.zero import Zero
from segstudio.core.io.read.images import probe_image, read_normalised
from segstudio.core.io.read.truths import mask_source, read_truths, truth_source
from segstudio.core.learning.teaching import DERIVED_OBSERVER, MeasuredImage, choose_detail, measure_image
from segstudio.core.model.examples import Example, ExampleKind
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import VerdictRecord
from segstudio.core.project.entries import ProjectImage, require_unchanged
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.project.store import Change, Project
from segstudio.core.session.sampling import sample_tiles

Found = TypeVar("Found")


@dataclass(frozen=True)
class Teaching:
    """Verdicts, the detail they were derived with, and why images were left out."""

    records: list[VerdictRecord]
    detail: float
    problems: list[str]

    def store(self, project: Project) -> Change:
        return project.record(self.records)

    def __str__(self) -> str:
        tiles = {record.tile for record in self.records if record.tile}
        images = {tile.image for tile in tiles}
        return (
            f"Derived {len(self.records):,} verdicts from ground truth, with detail {self.detail:g} "
            f"(tiles: {len(tiles):,}, images: {len(images):,})."
        )


@dataclass(frozen=True)
class ExampleTeaching:
    """Examples, how many objects they hold, and why images were left out."""

    examples: list[Example]
    objects: int
    problems: list[str]

    def store(self, project: Project) -> Change:
        """Each example replaces those that earlier truths left where it lies."""
        held = [each for each in project.examples if each.kind is ExampleKind.TRUTH]
        same = {(each.id, each.digest) for each in held}
        new = {each.image: each for each in self.examples if (each.id, each.digest) not in same}
        replaced = (old for old in held if old.image in new and _overlap(old.rect, new[old.image].rect))
        return project.apply(Change(added_examples=tuple(new.values()), removed_examples=tuple(replaced)))

    def __str__(self) -> str:
        examples, objects = counted(len(self.examples), "example"), counted(self.objects, "object")
        return f"Kept {examples} from ground truth, with {objects}."


def learns_from_examples(project: Project) -> bool:
    """Whether truths go on being kept as examples, rather than turned into verdicts."""
    has_truths = any(example.kind is ExampleKind.TRUTH for example in project.examples)
    return has_truths or project.settings.setup.segmenter.name == "learned"


def teach_examples(
    images: Sequence[ProjectImage],
    truth: Path,
    progress: Progress = no_progress,
    zero: Zero = Zero.BACKGROUND,
    mask: Path | None = None,
    area: Rect | None = None,
) -> ExampleTeaching:
    """An example from each image's ground truth. Nothing is stored.

    Of several people's truths it takes the one with the median number of objects, as they would contradict
    each other.
    """

    def example(image: ProjectImage, truths: list[Truth]) -> tuple[Example, int]:
        counts = [len(np.unique(values[values > 0])) for values in (each.filled(0) for each in truths)]
        middle = np.argsort(counts, kind="stable")[len(counts) // 2]
        known = ~np.ma.getmaskarray(truths[middle])
        if not known.any():
            raise SegstudioError(f"The ground truth of {image.ref.name} leaves every pixel unknown.")
        cols, rows = (np.flatnonzero(known.any(axis)) for axis in (0, 1))
        rect = Rect(cols[0], rows[0], cols[-1] + 1 - cols[0], rows[-1] + 1 - rows[0])
        labels = truths[middle][rect.slices]
        return Example.of(image.ref, rect, labels, DERIVED_OBSERVER, ExampleKind.TRUTH), counts[middle]

    found, problems = _with_truths(example, images, truth, progress, zero, mask, area)
    if not found:
        raise SegstudioError(problems[0])
    return ExampleTeaching([each for each, _ in found], sum(count for _, count in found), problems)


def teach_project(
    images: Sequence[ProjectImage],
    settings: ProjectSettings,
    truth: Path,
    detail: float | None = None,
    progress: Progress = no_progress,
    zero: Zero = Zero.BACKGROUND,
    mask: Path | None = None,
    area: Rect | None = None,
) -> Teaching:
    """Derive verdicts for a project's images at all its working sizes. Nothing is stored.

    Parameters
    ----------
    truth : the folder whose label files are named as the images, polygons, or one image's label file
    detail : the cost of merging relative to splitting; by default the one that covers the truths best
    """
    found, problems = _with_truths(partial(_measure, settings), images, truth, progress, zero, mask, area)
    measured = [pair for pairs in found for pair in pairs]
    if not any(each.ladders for each, _ in measured):
        blank = f"No verdict follows from {truth}: every tile is blank or lies within one true region."
        raise SegstudioError(problems[0] if problems and not measured else blank)
    detail = detail or choose_detail([each for each, _ in measured])
    records = [record for each, setup in measured for record in each.records(setup, detail)]
    return Teaching(records, detail, problems)


def require_one_truth(files: Sequence[Path], truth: Path, reading: Reading = AS_STATED) -> None:
    """Refuse, before any project is touched, if no image file has a ground truth of its size."""
    source, problems = truth_source(truth, files), []
    for path in files:
        try:
            read_truths(source, path, probe_image(path, reading).shape, None)
        except SegstudioError as error:
            problems.append(error)
        else:
            return
    raise problems[0]


def _with_truths(
    use: Callable[[ProjectImage, list[Truth]], Found],
    images: Sequence[ProjectImage],
    truth: Path,
    progress: Progress,
    zero: Zero,
    mask: Path | None,
    area: Rect | None,
) -> tuple[list[Found], list[str]]:
    """What `use` makes of each image and its truths, and a sentence for each image that fails."""
    frame_counts = Counter(image.path for image in images)
    source, found, problems = truth_source(truth, frame_counts), [], []
    masks = mask_source(mask, frame_counts)
    for done, image in enumerate(images):
        progress(done, len(images))
        frame = image.ref.frame if frame_counts[image.path] > 1 else None
        try:
            require_unchanged(image)
            found.append(use(image, read_truths(source, image.path, image.shape, frame, zero, masks, area)))
        except SegstudioError as error:
            problems.append(str(error))
    return found, list(dict.fromkeys(problems))


def _overlap(first: Rect, second: Rect) -> bool:
    return all(
        a.start < b.stop and b.start < a.stop for a, b in zip(first.slices, second.slices, strict=True)
    )


def _measure(
    settings: ProjectSettings, image: ProjectImage, truths: list[Truth]
) -> list[tuple[MeasuredImage, Setup]]:
    setup = image.setup_under(settings.setup)
    measured = []
    for size in settings.working_sizes:
        normalised = read_normalised(image.path, image.ref.frame, setup.bands, size, **dict(image.reading))
        # Further parameters differ from image to image, so that the fit can learn their effect.
        parameters = next((values for _, values in sample_tiles([image], [size], setup)), None)
        measured.append((measure_image(normalised, image.ref, truths, setup, size, parameters), setup))
    return measured
