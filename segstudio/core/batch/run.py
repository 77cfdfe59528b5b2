"""Running a batch from start to finish."""

import hashlib
import os
import platform
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import psutil

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import core_count
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core._support.words import counted
from segstudio.core.batch.counts import COUNTS_FILE, CountTable
from segstudio.core.batch.delivery import Delivery
from segstudio.core.batch.executors import on_cluster, on_threads
from segstudio.core.batch.job import FileJob, JobResult
from segstudio.core.batch.journal import Journal
from segstudio.core.batch.pooled import PooledTable
from segstudio.core.batch.recipe import Recipe
from segstudio.core.io.read.folders import scan_images
from segstudio.core.io.read.pairing import TruthFolder
from segstudio.core.io.read.ranges import shared_ranges
from segstudio.core.io.write.atomic import writing
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.examples import Example, ExampleKind


@dataclass
class Summary:
    """How a batch went.

    Attributes
    ----------
    segmented, skipped : the inputs that were done now, and those whose outputs were up to date
    written : the new outputs
    left_out : masks and earlier outputs that lay among the images
    undivided : the inputs, done now or before, that came out as one region
    failures, warnings : a sentence each, naming the file
    objects : how many regions the recipe's filter kept in all, if it has one
    """

    segmented: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    left_out: list[Path] = field(default_factory=list)
    undivided: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    objects: int | None = None

    def __str__(self) -> str:
        parts = [f"Segmented {counted(len(self.segmented), 'file')}"]
        if self.skipped:
            parts.append(f"{len(self.skipped)} already done")
        if self.failures:
            parts.append(f"{len(self.failures)} failed")
        if self.undivided:
            parts.append(f"{len(self.undivided)} came out as only one region ({_example(self.undivided)})")
        if self.objects is not None:
            parts.append(f"{counted(self.objects, 'object')}, listed by image in {COUNTS_FILE}")
        if self.left_out:
            parts.append(
                f"{len(self.left_out)} left out as masks or earlier outputs ({_example(self.left_out)})"
            )
        return "; ".join(parts) + "."


def _example(paths: list[Path]) -> str:
    return paths[0].name + ", ..." * (len(paths) > 1)


def run_batch(
    paths: str | Path | Iterable[str | Path],
    out_dir: str | Path,
    recipe: Recipe,
    progress: Progress = no_progress,
    scheduler: str | None = None,
    *,
    overwrite: bool = False,
    memory: int | None = None,
    report: Callable[[str], None] | None = None,
    corrections: Iterable[Example] = (),
) -> Summary:
    """Segment files and folders into `out_dir`, skipping what the same recipe has already made there.

    Parameters
    ----------
    progress : called on this thread with the frames done and those known so far; a large raster counts
        as its blocks
    scheduler : the address of a Dask scheduler whose workers see the same paths
    overwrite : also replace outputs that were changed, and other files that bear an output's name
    memory : bytes that the files in work may take together; by default 70 % of what is free
    report : gets each failure and warning as it happens
    corrections : a project's examples, of which the corrections are laid over their images' labels

    Returns
    -------
    Summary
        A bad file is among its `failures`, and does not stop the others.
    """
    scan = scan_images([paths] if isinstance(paths, str | Path) else paths)
    images = _without_masks(scan.images, recipe.mask) if recipe.mask else scan.images
    folder, notes = Path(out_dir), scan.notes
    summary = Summary(left_out=[*scan.left_out, *(path for path in scan.images if path not in images)])
    # Workers elsewhere have another working directory.
    located = Path.absolute if scheduler else Path
    digest = hashlib.sha256(
        repr((version("segstudio"), recipe.model_dump(exclude={"mask", "formats"}))).encode()
    ).hexdigest()
    laid = tuple(
        replace(each, packed=partial(bytes, each.packed()))  # Workers cannot ask the project.
        for each in sorted(corrections, key=lambda each: (each.time, each.id))
        if each.kind == ExampleKind.CORRECTION
    )
    with _staging(folder) as staging:
        journal = Journal(folder)
        stems = journal.stems(images)
        bands = recipe.setup.bands
        ranges = (
            {} if bands.range else shared_ranges(images, bands.use, recipe.reading) | journal.ranges(digest)
        )
        crowded = len(images) >= 4 * core_count()
        jobs = [
            FileJob(
                located(path),
                recipe,
                digest,
                ranges,
                located(folder),
                stems[path],
                located(staging),
                journal.history(stems[path]),
                crowded,
                overwrite,
                laid,
            )
            for path in images
        ]
        jobs, unmasked = _with_masks(jobs, located(recipe.mask), notes) if recipe.mask else (jobs, [])
        inputs = {Path(os.path.realpath(path)) for path in (*images, *(job.mask for job in jobs)) if path}
        pool, deliver = (
            PooledTable(journal, recipe.formats, stems.values(), overwrite),
            Delivery(journal, staging, inputs, overwrite),
        )
        tally = _Tally(summary, report or (lambda _: None), journal, deliver, pool)
        for note in dict.fromkeys(notes):
            tally.warn(note)
        for failure in unmasked:
            tally.fail(failure)
        table, limited = CountTable(journal, overwrite), recipe.limits != RegionFilter()
        recounts = limited or any(job.earlier and table.is_counted(job.earlier.entry) for job in jobs)
        if recounts:
            table.check_unchanged()
        try:
            _run_jobs(jobs, tally.add, progress, scheduler, memory)
        finally:  # Also after an interruption, the table tells of the labels that are there.
            if recounts or table.is_own:
                tally.count(overwrite, staging, limited)
            try:
                summary.written += pool.update(staging, tally.warn)
            except SegstudioError as error:
                tally.fail(str(error))
    return summary


def _run_jobs(
    jobs: list[FileJob],
    ended_with: Callable[[FileJob, JobResult], None],
    progress: Progress,
    scheduler: str | None,
    memory: int | None,
) -> None:
    running: dict[str, tuple[int, int]] = {}
    ended, finished = 0, 0
    with closing(
        on_cluster(jobs, running, memory, scheduler) if scheduler else on_threads(jobs, running, memory)
    ) as outcomes:
        for event in outcomes:
            if event:
                ended_with(*event)
                ended, finished = ended + 1, finished + running.pop(event[0].stem, (0, 1))[1]
            under_way = list(running.values())
            waiting = len(jobs) - ended - len(under_way)
            done, total = (finished + sum(frames[side] for frames in under_way) for side in (0, 1))
            progress(done, total + waiting)


@dataclass
class _Tally:
    """Delivers each outcome, and keeps the summary and the user up to date."""

    summary: Summary
    report: Callable[[str], None]
    journal: Journal
    deliver: Delivery
    pool: PooledTable
    objects: int = 0

    def add(self, job: FileJob, outcome: JobResult) -> None:
        for warning in outcome.warnings:
            self.warn(warning)
        if not (entry := outcome.entry):
            self.fail(str(outcome.failure))
            return
        try:
            if outcome.staged:
                self.pool.withdraw(self.journal)
                self.summary.written += self.deliver(entry, outcome.staged)
            elif job.earlier and entry != job.earlier.entry:  # The input has moved.
                self.journal.add(entry)
        except SegstudioError as error:
            self.fail(str(error))
            return
        (self.summary.segmented if outcome.staged else self.summary.skipped).append(job.path)
        self.summary.undivided += [job.path] * entry.undivided
        self.objects += sum(entry.counts)

    def count(self, overwrite: bool, staging: Path, limited: bool) -> None:
        try:
            # Read afresh, since another batch may have added to the folder meanwhile.
            table = CountTable(Journal(self.journal.folder), overwrite)
            if table.update(staging):
                self.summary.written.append(table.path)
        except SegstudioError as error:
            self.fail(str(error))
        else:
            if limited and (self.summary.segmented or self.summary.skipped):
                self.summary.objects = self.objects

    def warn(self, sentence: str) -> None:
        self.summary.warnings.append(sentence)
        self.report(f"Warning: {sentence}")

    def fail(self, sentence: str) -> None:
        self.summary.failures.append(sentence)
        self.report(sentence)


def _with_masks(jobs: list[FileJob], mask: Path, notes: list[str]) -> tuple[list[FileJob], list[str]]:
    """The jobs that have a mask, and a sentence for each of the others. `notes` gets what is unreadable."""
    if not mask.is_dir():
        return [replace(job, mask=mask) for job in jobs], []
    folder, masked, failures = TruthFolder(mask, [job.path for job in jobs], "mask"), [], []
    notes += folder.problems
    for job in jobs:
        try:
            if own := folder.find(job.path):
                masked.append(replace(job, mask=own))
            else:
                failures.append(f"{mask} holds no mask for {job.path}.")
        except SegstudioError as error:
            failures.append(str(error))
    return masked, failures


def _without_masks(images: dict[Path, Path], mask: Path) -> dict[Path, Path]:
    if not mask.exists():
        raise SegstudioError(f"The mask {mask} does not exist.")
    others = {
        path: name
        for path, name in images.items()
        if not Path(os.path.realpath(path)).is_relative_to(mask.resolve())
    }
    return others or images


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder for unfinished outputs. Those of runs that were killed are removed."""
    prefix = f".segstudio-unfinished-{platform.node()}-"
    staging = folder / f"{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}"
    is_new = not os.path.lexists(folder)
    if not is_new and not folder.is_dir():
        raise SegstudioError(f"{folder} is a file, but the outputs need a folder.")
    try:
        with writing(folder):
            # Not mkdtemp: on Windows its owner-only rights would stay with the files moved out of it.
            staging.mkdir(parents=True)
            with suppress(OSError):  # A cluster's workers may run as another user.
                shutil.copymode(folder, staging)
            for stale in folder.glob(f"{prefix}*"):
                process = stale.name.removeprefix(prefix).partition("-")[0]
                if process.isdecimal() and not psutil.pid_exists(int(process)):
                    shutil.rmtree(stale, ignore_errors=True)
            yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()
