"""Running a batch from start to finish."""

import hashlib
import os
import platform
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil

from segstudio.core.batch.counts import COUNTS_FILE, is_count_table, write_counts
from segstudio.core.batch.executors import on_cluster, on_threads
from segstudio.core.batch.job import Job, Outcome
from segstudio.core.batch.journal import Journal
from segstudio.core.batch.recipe import Recipe
from segstudio.core.errors import SegstudioError
from segstudio.core.io.atomic import atomic_path
from segstudio.core.io.folders import is_output, scan_images
from segstudio.core.io.region_table import RegionFilter
from segstudio.core.parallel import core_count
from segstudio.core.progress import Progress, no_progress
from segstudio.core.words import counted


@dataclass
class Summary:
    """How a batch went.

    Attributes
    ----------
    segmented, skipped : the inputs that were done now, and those whose outputs were up to date
    written : the new outputs
    left_out : masks and earlier outputs that lay among the images
    failures, warnings : a sentence each, naming the file
    objects : how many regions the recipe's filter kept in all, if it has one
    """

    segmented: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    left_out: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    objects: int | None = None

    def __str__(self) -> str:
        parts = [f"Segmented {counted(len(self.segmented), 'file')}"]
        if self.skipped:
            parts.append(f"{len(self.skipped)} already done")
        if self.failures:
            parts.append(f"{len(self.failures)} failed")
        if self.objects is not None:
            parts.append(f"{counted(self.objects, 'object')}, listed by image in {COUNTS_FILE}")
        if self.left_out:
            example = self.left_out[0].name + ", ..." * (len(self.left_out) > 1)
            parts.append(f"{len(self.left_out)} left out as masks or earlier outputs ({example})")
        return "; ".join(parts) + "."


def run_batch(
    paths: Iterable[str | Path],
    out_dir: str | Path,
    recipe: Recipe,
    progress: Progress = no_progress,
    scheduler: str | None = None,
    *,
    memory: int | None = None,
    report: Callable[[str], None] | None = None,
) -> Summary:
    """Segment files and folders into `out_dir`, skipping what the same recipe has already made there.

    Parameters
    ----------
    progress : called on this thread with the frames done and those known so far
    scheduler : the address of a Dask scheduler whose workers see the same paths
    memory : bytes that the files in work may take together; by default 70 % of what is free
    report : gets each failure and warning as it happens

    Returns
    -------
    Summary
        A bad file is among its `failures`, and does not stop the others.
    """
    images, left_out = scan_images(paths)
    if recipe.mask:
        images = _without_masks(images, recipe.mask)
    # Workers elsewhere have another working directory.
    located = Path.absolute if scheduler else Path
    folder, summary = Path(out_dir), Summary(left_out=left_out)
    digest = hashlib.sha256(
        repr((version("segstudio"), recipe.model_dump(exclude={"mask"}))).encode()
    ).hexdigest()
    recipe = recipe.model_copy(update={"mask": recipe.mask and located(recipe.mask)})
    inputs = {path.resolve() for path in (*images, *filter(None, [recipe.mask]))}
    with _staging(folder) as staging:
        journal = Journal(folder)
        stems = journal.stems(images)
        crowded = len(images) >= 4 * core_count()
        jobs = [
            Job(
                located(path),
                recipe,
                digest,
                located(folder),
                stem,
                located(staging),
                journal.entry(stem),
                crowded,
            )
            for path, stem in ((path, stems[path]) for path in images)
        ]
        running: dict[str, tuple[int, int]] = {}
        ended, finished = 0, 0
        with closing(
            on_cluster(jobs, scheduler) if scheduler else on_threads(jobs, running, memory)
        ) as outcomes:
            for event in outcomes:
                if event:
                    for sentence in _deliver(*event, journal, inputs, summary):
                        if report:
                            report(sentence)
                    ended, finished = ended + 1, finished + running.pop(event[0].stem, (0, 1))[1]
                under_way = list(running.values())
                waiting = len(jobs) - ended - len(under_way)
                done, total = (finished + sum(frames[side] for frames in under_way) for side in (0, 1))
                progress(done, total + waiting)
        # An earlier run's table must not outlast the labels that it counted.
        if recipe.keep != RegionFilter() or is_count_table(folder / COUNTS_FILE):
            _count(jobs, folder, summary, report)
    return summary


def _count(jobs: list[Job], folder: Path, summary: Summary, report: Callable[[str], None] | None) -> None:
    journal, done = Journal(folder), {*summary.segmented, *summary.skipped}
    entries = [entry for job in jobs if job.path in done and (entry := journal.entry(job.stem))]
    if not entries:
        return
    try:
        write_counts(folder / COUNTS_FILE, entries, jobs[0].staging)
    except SegstudioError as error:
        summary.failures.append(str(error))
        if report:
            report(str(error))
    else:
        summary.objects = sum(sum(entry.counts) for entry in entries)
        summary.written.append(folder / COUNTS_FILE)


def _without_masks(images: dict[Path, Path], mask: Path) -> dict[Path, Path]:
    if not mask.exists():
        raise SegstudioError(f"The mask {mask} does not exist.")
    others = {
        path: name for path, name in images.items() if not path.resolve().is_relative_to(mask.resolve())
    }
    return others or images


def _deliver(job: Job, outcome: Outcome, journal: Journal, inputs: set[Path], summary: Summary) -> list[str]:
    """Move a job's outputs into place, add it to the summary, and return what the user should hear."""
    failure = outcome.failure
    if outcome.entry:
        targets = outcome.entry.paths(job.folder)
        try:
            for target in filter(os.path.exists, targets):
                _check_replaceable(target, job, inputs)
            journal.add(outcome.entry)  # First, so that no output is ever there without its record.
            # In the staging folder, even what a kill leaves behind is cleared by the next run.
            for staged, target in zip(outcome.staged, targets, strict=True):
                with atomic_path(target, scratch=job.staging) as temporary:
                    shutil.move(staged, temporary)
            summary.segmented.append(job.path)
            summary.written += targets
        except SegstudioError as error:
            failure = str(error)
    elif not failure:
        summary.skipped.append(job.path)
    failures = [failure] if failure else []
    summary.failures += failures
    summary.warnings += outcome.doubts
    return [*(f"Warning: {doubt}" for doubt in outcome.doubts), *failures]


def _check_replaceable(target: Path, job: Job, inputs: set[Path]) -> None:
    if target.resolve() in inputs:
        raise SegstudioError(f"{target} is an input, so it is not overwritten: choose another folder.")
    recorded = job.earlier and target in job.earlier.paths(job.folder)
    is_image = target.suffix in (".tif", ".png")
    ours = recorded or (is_output(target) if is_image else job.earlier)
    # Beside its image, another program's label map is most likely the ground truth.
    if not ours and target.parent.samefile(job.path.parent):
        raise SegstudioError(
            f"{target} was not made by segstudio, so it is not overwritten: choose another folder."
        )


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder for unfinished outputs. Those of runs that were killed are removed."""
    prefix, is_new = f".segstudio-unfinished-{platform.node()}-", not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.glob(f"{prefix}*"):
            process = stale.name.removeprefix(prefix).partition("-")[0]
            if process.isdecimal() and not psutil.pid_exists(int(process)):
                shutil.rmtree(stale, ignore_errors=True)
        with tempfile.TemporaryDirectory("", f"{prefix}{os.getpid()}-", folder, True) as staging:
            shutil.copymode(folder, staging)  # A cluster's workers may run as another user.
            yield Path(staging)
    except FileExistsError as error:
        raise SegstudioError(f"{folder} is a file, but the outputs need a folder.") from error
    except OSError as error:
        raise SegstudioError(f"{folder} cannot be written: {error.strerror or error}.") from error
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
