"""The comparison of methods over many images: Frosio and Ratner's tables 1 and 2 for one's own."""

import itertools
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import parallel_map
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core._support.warning import gathered_warnings, warn
from segstudio.core.imaging.reading import AS_STATED, Reading
from segstudio.core.imaging.truth import Truth
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.folders import scan_images
from segstudio.core.io.read.images import probe_image, read_image, sample_frames
from segstudio.core.io.read.sources.limits import check_fits
from segstudio.core.io.read.truths import TruthFolder, read_truths
from segstudio.core.metrics.objects import pool_counts
from segstudio.core.metrics.score_info import OBJECT_SCORES, SCORE_INFO, TRUTH_SCORES
from segstudio.core.metrics.scores import Scores
from segstudio.core.model.checks import with_bands_of
from segstudio.core.model.file import Model
from segstudio.core.model.verdicts import frame_name
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.report.comparison import METHODS, Pictures, compare_methods, draw_pictures

MOST_PICTURED = 24
SAME_WITHIN = 0.01
"""Scores that differ by less than this share count as the same."""
_ONE_K_WITHIN = 1.05
_SHOWN = (
    "n_regions",
    *OBJECT_SCORES,
    "covering",
    "object_covering",
    "inter_class",
    "intra_class",
    "ratio",
    "q0",
)
_LARGEST_SIDE_BY_SIDE = 2_000_000  # Pixels. Larger images take turns, which bounds the memory.


class ReportImage(NamedTuple):
    """An image or one frame of a file, the name that its row shows, and its ground truth's file."""

    name: str
    path: Path
    frame: int | None = None
    truth: Path | None = None
    reading: Reading = AS_STATED


@dataclass(frozen=True)
class ReportRow:
    """One image's scores by method."""

    image: ReportImage
    scores: dict[str, Scores]
    constant_k: float
    k_range: tuple[float, float]
    pictures: Pictures | None = field(default=None, repr=False)

    @property
    def has_one_k(self) -> bool:
        """Whether the k map is as good as constant, so that constant k is no other method."""
        return self.k_range[1] <= _ONE_K_WITHIN * self.k_range[0]

    def values(self, key: str) -> dict[str, float | None]:
        """One score by method."""
        return {method: self.scores[method].get(key) for method in METHODS}


class Wins(NamedTuple):
    """On how many images the adaptive method scores better than another, the same, and worse."""

    better: int
    same: int
    worse: int


@dataclass(frozen=True)
class ReportTable:
    """The rows at one working size.

    A score's mean, median and outcome count the images on which it is defined for all three methods.
    """

    working_size: WorkingSize
    rows: tuple[ReportRow, ...]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The scores worth a column on screen: those against any truth, the paper's, and Q_0."""
        return tuple(key for key in _SHOWN if key not in TRUTH_SCORES or self._is_defined(key))

    def mean(self, key: str) -> dict[str, float | None]:
        """Object scores are those of all the images' objects together."""
        if key in OBJECT_SCORES:
            truths = {method: [row.scores[method].truth for row in self.rows] for method in METHODS}
            pooled = {method: pool_counts(t.objects for t in each if t) for method, each in truths.items()}
            return {method: getattr(counts, key) for method, counts in pooled.items()}
        return {name: statistics.fmean(each) if each else None for name, each in self._columns(key).items()}

    def median(self, key: str) -> dict[str, float | None]:
        return {name: statistics.median(each) if each else None for name, each in self._columns(key).items()}

    def outcome(self, key: str, rival: str) -> Wins:
        """Against constant k, only the images whose k varies count."""
        rows = tuple(row for row in self.rows if not (rival == "constant" and row.has_one_k))
        columns = replace(self, rows=rows)._columns(key)
        pairs = zip(columns["adaptive"], columns[rival], strict=True)
        winners = [best_methods(key, {"adaptive": ours, rival: theirs}) for ours, theirs in pairs]
        return Wins(winners.count({"adaptive"}), winners.count(set()), winners.count({rival}))

    def _is_defined(self, key: str) -> bool:
        return any(value is not None for value in self.mean(key).values())

    def _columns(self, key: str) -> dict[str, list]:
        rows = [values for row in self.rows if None not in (values := row.values(key)).values()]
        return {method: [values[method] for values in rows] for method in METHODS}


def best_methods(key: str, values: Mapping[str, float | None]) -> set[str]:
    """The methods within SAME_WITHIN of the best of one score; none if all are."""
    direction = SCORE_INFO[key].higher_is_better
    defined = {method: value for method, value in values.items() if value is not None}
    if direction is None or not defined:
        return set()
    best = (max if direction else min)(defined.values())
    near = {method for method, value in defined.items() if math.isclose(value, best, rel_tol=SAME_WITHIN)}
    return near if len(near) < len(defined) else set()


class Problem(NamedTuple):
    """An image that was left out, or whose result is in doubt, and a sentence that names it and says why."""

    name: str
    message: str
    left_out: bool = True


@dataclass(frozen=True)
class Report:
    """A table for each working size, the model that made them, and the files that were read."""

    model: Model
    tables: tuple[ReportTable, ...]
    problems: tuple[Problem, ...]
    observers: tuple[str, ...]
    inputs: tuple[Path, ...]


def report_images(
    paths: Iterable[str | Path], truth_folder: str | Path | None = None, reading: Reading = AS_STATED
) -> tuple[list[ReportImage], list[Problem]]:
    """The images in files and folders, with every frame of a stack and a spread of a video's."""
    scan = scan_images(paths)
    images, problems = [], [Problem("", note, left_out=False) for note in scan.notes]
    found = scan.images
    truths = TruthFolder(truth_folder, found) if truth_folder else None
    are_distinct = len(set(found.values())) == len(found)
    for path, short in found.items():
        name = (short if are_distinct else path).as_posix()
        try:
            info = probe_image(path, reading)
            truth = truths.find(path) if truths else None
        except SegstudioError as error:
            problems.append(problem_with(ReportImage(name, path), error))
            continue
        if truths and not truth:
            problems.append(Problem(name, f"{name} has no ground truth.", left_out=False))
        if info.frame_count == 1:
            images.append(ReportImage(name, path, None, truth, reading))
        else:
            images += [ReportImage(frame_name(name, n), path, n, truth, reading) for n in sample_frames(info)]
    return images, problems


def make_report(
    images: Sequence[ReportImage],
    model: Model,
    working_sizes: Iterable[WorkingSize] = (),
    *,
    observers: Iterable[str] = (),
    problems: Iterable[Problem] = (),
    pictured: int = MOST_PICTURED,
    progress: Progress = no_progress,
) -> Report:
    """Compare the methods on every image. An image that fails is listed, and the rest go on.

    Parameters
    ----------
    working_sizes : by default those that the model has a fit for
    observers : who gave the model's verdicts
    problems : those already known, as from `report_images`
    pictured : how many images, evenly spread, get pictures
    progress : counts images times working sizes, and may be called from several threads
    """
    sizes = list(dict.fromkeys(working_sizes)) or sorted(model.fits)
    with_pictures = set(np.linspace(0, len(images) - 1, min(pictured, len(images))).round().tolist())
    jobs = list(itertools.product(sizes, range(len(images))))
    finished: dict[tuple[WorkingSize, int], tuple[ReportRow | None, list[Problem]]] = {}

    def tick(*_: int) -> None:
        progress(len(finished), len(jobs))

    def run(job: tuple[WorkingSize, int]) -> None:
        tick()
        finished[job] = _attempt(images[job[1]], model, job[0], job[1] in with_pictures, tick)

    parallel_map(run, (job for job in jobs if _is_small(images[job[1]])))
    for job in jobs:
        if job not in finished:
            run(job)
    tick()
    tables = [
        ReportTable(size, tuple(row for n in range(len(images)) if (row := finished[size, n][0])))
        for size in sizes
    ]
    found = dict.fromkeys([*problems, *(problem for job in jobs for problem in finished[job][1])])
    inputs = dict.fromkeys(path for image in images for path in (image.path, image.truth) if path)
    return Report(model, tuple(tables), tuple(found), tuple(observers), tuple(inputs))


def _is_small(image: ReportImage) -> bool:
    try:
        return bool(np.prod(probe_image(image.path, image.reading).shape) <= _LARGEST_SIDE_BY_SIDE)
    except SegstudioError:
        return True


def _attempt(
    source: ReportImage, model: Model, size: WorkingSize, with_pictures: bool, progress: Progress
) -> tuple[ReportRow | None, list[Problem]]:
    try:
        info = probe_image(source.path, source.reading)
        model.size_for(size, info.pixel_size)
        check_fits(source.path, info, info.shape, size.shape_for(info.shape, info.pixel_size))
        image = read_image(source.path, source.frame, **dict(source.reading))
        model = with_bands_of(model, image)
        prepared = PreparedImage(image, model.setup, size)
        with gathered_warnings() as warnings:
            comparison = compare_methods(prepared, model, _truths(source, image.shape), progress=progress)
    except SegstudioError as error:
        return None, [problem_with(source, error)]
    except MemoryError:
        return None, [problem_with(source, "There is not enough memory for it.")]
    if comparison.adaptive.is_undivided:
        warnings.append("The whole image is one region, so nothing was found.")
    ks = comparison.adaptive.tile_ks
    pictures = draw_pictures(prepared.source, comparison) if with_pictures else None
    row = ReportRow(
        source, comparison.scores, comparison.constant_k, (float(ks.min()), float(ks.max())), pictures
    )
    return row, [problem_with(source, message, left_out=False) for message in warnings]


def _truths(source: ReportImage, shape: tuple[int, int]) -> list[Truth]:
    """A bad ground truth costs an image those scores, not its row."""
    try:
        return read_truths(source.truth, source.path, shape, source.frame) if source.truth else []
    except SegstudioError as error:
        warn(str(error))
        return []


def problem_with(source: ReportImage, cause: object, left_out: bool = True) -> Problem:
    """Reports are passed on, so they name files as the rows do, without the folders of this computer."""
    message = str(cause)
    if source.truth:
        message = message.replace(str(source.truth), source.truth.name)
    if str(source.path) in message:
        return Problem(source.name, message.replace(str(source.path), source.name), left_out)
    return Problem(source.name, f"{source.name}: {message}", left_out)
