"""Adding the verdicts that ground truths imply to a project."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.zero import Zero
from segstudio.core.io.read.images import probe_image, read_normalised
from segstudio.core.io.read.truths import TruthSource, read_truths, truth_source
from segstudio.core.learning.teaching import MeasuredImage, choose_detail, measure_image
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import VerdictRecord
from segstudio.core.project.entries import ProjectImage, require_unchanged
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.session.sampling import sample_tiles


@dataclass(frozen=True)
class Teaching:
    """Verdicts for `Project.record`, the detail they were derived with, and why images were left out."""

    records: list[VerdictRecord]
    detail: float
    problems: list[str]

    def __str__(self) -> str:
        tiles = {record.tile for record in self.records if record.tile}
        images = {tile.image for tile in tiles}
        return (
            f"Derived {len(self.records):,} verdicts from ground truth, with detail {self.detail:g} "
            f"(tiles: {len(tiles):,}, images: {len(images):,})."
        )


def teach_project(
    images: Sequence[ProjectImage],
    settings: ProjectSettings,
    truth: Path,
    detail: float | None = None,
    progress: Progress = no_progress,
    zero: Zero = Zero.BACKGROUND,
) -> Teaching:
    """Derive verdicts for a project's images at all its working sizes. Nothing is stored.

    Parameters
    ----------
    truth : the folder whose label files are named as the images, polygons, or one image's label file
    detail : the cost of merging relative to splitting; by default the one that covers the truths best
    """
    frame_counts = Counter(image.path for image in images)
    source = truth_source(truth, frame_counts)
    measured: list[tuple[MeasuredImage, Setup]] = []
    problems: dict[str, None] = {}
    for done, image in enumerate(images):
        progress(done, len(images))
        try:
            measured += _measure(image, source, settings, zero, is_frame=frame_counts[image.path] > 1)
        except SegstudioError as error:
            problems[str(error)] = None
    if not any(each.ladders for each, _ in measured):
        blank = f"No verdict follows from {truth}: every tile is blank or lies within one true region."
        raise SegstudioError(next(iter(problems)) if problems and not measured else blank)
    detail = detail or choose_detail([each for each, _ in measured])
    records = [record for each, setup in measured for record in each.records(setup, detail)]
    return Teaching(records, detail, list(problems))


def require_one_truth(files: Sequence[Path], truth: Path) -> None:
    """Refuse, before any project is touched, if no image file has a ground truth of its size."""
    source, problems = truth_source(truth, files), []
    for path in files:
        try:
            read_truths(source, path, probe_image(path).shape, None)
        except SegstudioError as error:
            problems.append(error)
        else:
            return
    raise problems[0]


def _measure(
    image: ProjectImage, truth: TruthSource, settings: ProjectSettings, zero: Zero, is_frame: bool
) -> list[tuple[MeasuredImage, Setup]]:
    require_unchanged(image)
    truths = read_truths(truth, image.path, image.shape, image.ref.frame if is_frame else None, zero)
    setup = image.setup_under(settings.setup)
    measured = []
    for size in settings.working_sizes:
        normalised = read_normalised(
            image.path, image.ref.frame, setup.bands, size, pixel_size=image.ref.pixel_size
        )
        # Further parameters differ from image to image, so that the fit can learn their effect.
        parameters = next((values for _, values in sample_tiles([image], [size], setup)), None)
        measured.append((measure_image(normalised, image.ref, truths, setup, size, parameters), setup))
    return measured
