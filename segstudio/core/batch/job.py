"""One file's share of a batch, as a thread or a cluster's worker does it."""

import hashlib
import threading
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import core_count, serial
from segstudio.core._support.progress import Cancelled, Progress, no_progress
from segstudio.core._support.warning import gathered_warnings
from segstudio.core.batch import streaming
from segstudio.core.batch.delivery import check_replaceable
from segstudio.core.batch.journal import Entry, History, source_of
from segstudio.core.batch.recipe import Recipe, RecipeRunner
from segstudio.core.batch.workshop import Spread, kept_while_unfinished, on_this_machine
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.io.read.folders import digest_among, file_digest, image_digest
from segstudio.core.io.read.masks import limited
from segstudio.core.io.read.ranges import with_range
from segstudio.core.io.read.raster import Raster
from segstudio.core.io.read.sources.base import ImageInfo, Source
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.kinds import file_state
from segstudio.core.io.read.sources.limits import available_memory, fits, memory_needed
from segstudio.core.io.write.atomic import remove
from segstudio.core.io.write.exports import STACK_FORMATS, stack_writer, write
from segstudio.core.io.write.formats import FORMATS, OutlineOptions
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.examples import Example
from segstudio.core.pipeline.scene import RasterScene

_SHARE_OF_FREE_MEMORY = 0.7


class MemoryBudget:
    """Admits jobs in order of arrival while they fit together. One that needs more than all runs alone."""

    def __init__(self, limit: int | None = None) -> None:
        self._fixed_limit = limit
        self._limit = self._used = 0
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[int]:
        """Wait for room, and tell how many jobs of this size the budget holds."""
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(
                lambda: self._waiting[0] is ticket and (not self._used or self._used + size <= self._limit)
            )
            if not self._used:
                self._limit = self._fixed_limit or int(_SHARE_OF_FREE_MEMORY * available_memory())
            self._waiting.popleft()
            self._used += size
            self._changed.notify_all()
        try:
            yield self._limit // max(size, 1)
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()


_PROCESS_BUDGET = MemoryBudget()


@dataclass(frozen=True)
class FileJob:
    """Outputs go to `staging`; whoever runs the batch moves them to `folder`, under `stem`.

    Attributes
    ----------
    recipe_digest : the recipe's share of the fingerprint
    ranges : the intensity ranges that the batch shares
    earlier : what the journal says about this stem
    crowded : enough other jobs follow to fill the cores
    overwrite : earlier outputs may be replaced though they were changed
    corrections : of any images, in the order in which they are laid
    mask : this file's own
    """

    path: Path
    recipe: Recipe
    recipe_digest: str
    ranges: dict[str, tuple[float, float]]
    folder: Path
    stem: str
    staging: Path
    earlier: History | None
    crowded: bool
    overwrite: bool
    corrections: tuple[Example, ...] = ()
    mask: Path | None = None


@dataclass(frozen=True)
class JobResult:
    """An `entry` or a `failure`; or neither, from a cluster's worker, if the blocks are to be spread.

    `staged` follows the entry's outputs, or is empty if they are up to date.
    """

    entry: Entry | None = None
    staged: list[Path] = field(default_factory=list)
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)


def run_job(
    job: FileJob,
    progress: Progress = no_progress,
    budget: MemoryBudget | None = None,
    spread: Spread | None = on_this_machine,
) -> JobResult:
    """Segment every frame of a file. Failures are reported, not raised.

    `progress` counts frames, or a large file's blocks. Those are given to `spread`; without it, such a file
    is handed back.
    """
    with gathered_warnings() as warnings:
        try:
            result = _run(job, progress, budget or _PROCESS_BUDGET, spread)
        except Cancelled:
            raise
        except SegstudioError as error:
            result = JobResult(failure=_naming(job.path, str(error)))
        except OSError as error:
            result = JobResult(
                failure=f"The outputs of {job.path} cannot be written: {error.strerror or error}."
            )
        except Exception as error:  # Whatever one file provokes, the others go on.
            cause = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(":. ")
            result = JobResult(failure=f"{job.path} could not be segmented ({cause}).")
    return replace(result, warnings=[_naming(job.path, message) for message in warnings])


def _naming(path: Path, sentence: str) -> str:
    return sentence if str(path) in sentence else f"{path}: {sentence}"


def _run(job: FileJob, progress: Progress, budget: MemoryBudget, spread: Spread | None) -> JobResult:
    if not job.staging.is_dir():
        raise SegstudioError(f"The worker cannot see {job.folder}: all machines need it under that path.")
    with open_source(job.path, reading=job.recipe.reading) as source, ExitStack() as held:
        info = source.info
        job = replace(job, recipe=(recipe := job.recipe.for_file(info)))
        working, by_window = (
            recipe.size.shape_for(info.shape, info.pixel_size),
            streaming.goes_by_window(info, recipe),
        )
        is_bounded = by_window and streaming.works_in_blocks(recipe)
        # Room comes first: what fits must not depend on the neighbours that happen to be running.
        needed = streaming.MOST_HELD if is_bounded else memory_needed(info, info.shape, working)
        at_once = held.enter_context(budget.reserve(needed))
        by_window = by_window or not fits(info, info.shape, working)
        is_spread = spread is not on_this_machine and streaming.works_in_blocks(recipe)
        is_spread = is_spread and (
            by_window or (not job.crowded and streaming.is_worth_spreading(info, recipe))
        )
        if is_spread and not spread:
            return JobResult()

        # Hashing all of a large file would cost more than a small area of it does.
        files = [*source.files(), *filter(None, [job.mask])]
        digests = {file: (image_digest if by_window else file_digest)(file) for file in files}
        own = (
            digest_among(job.path, {each.image.digest for each in job.corrections})
            if job.corrections
            else None
        )
        job = replace(job, corrections=tuple(each for each in job.corrections if each.image.digest == own))
        decisive = [job.recipe_digest, list(digests.values()), not by_window]
        decisive += [file_state(file)[1:] for file in files if by_window]
        decisive += [(each.image.frame, each.rect, each.digest) for each in job.corrections]
        fingerprint = hashlib.sha256(repr(decisive).encode()).hexdigest()
        present = _earlier_outputs(job)
        if job.earlier and _is_done(job.earlier.entry, fingerprint, present, recipe.formats):
            return JobResult(job.earlier.entry.model_copy(update={"source": source_of(job.path)}))
        # What an earlier run wrote in other formats would contradict the new labels, so it is renewed too.
        formats = tuple(sorted({*recipe.formats, *_formats_of(present)}))
        if job.crowded and info.frame_count == 1 and at_once >= core_count() and not by_window:
            held.enter_context(serial())

        options = OutlineOptions(recipe.simplify, recipe.model or recipe, job.path.name)
        with Outputs(formats, job.staging, info, options) as outputs:
            if by_window or is_spread:
                _stream(job, info, outputs, fingerprint, spread or on_this_machine, progress)
            else:
                _hold(job, source, outputs, progress)
    entry = Entry(
        source=source_of(job.path),
        content=digests.get(job.path) or image_digest(job.path),
        stem=job.stem,
        recipe=job.recipe_digest,
        ranges=job.ranges,
        fingerprint=fingerprint,
        outputs={ending: file_digest(path) for ending, path in outputs.staged.items()},
        counts=outputs.counts,
        limited=recipe.limits != RegionFilter(),
        undivided=outputs.undivided,
    )
    return JobResult(entry, list(outputs.staged.values()))


def _hold(job: FileJob, source: Source, outputs: "Outputs", progress: Progress) -> None:
    recipe, info, frame = job.recipe, source.info, 0

    def keep_going(*_: int) -> None:
        progress(frame, info.frame_count)

    bands, apply = recipe.setup.bands, RecipeRunner(recipe, info.is_video, keep_going)
    for frame in range(info.frame_count):
        keep_going()
        image = limited(source.read(frame), job.path, job.mask, recipe.area)
        image = image if bands.range else with_range(image, source, bands.use, job.ranges)
        outputs.add(frame, apply(image, _corrections_of(job, frame)))
    outputs.undivided = apply.undivided


def _stream(
    job: FileJob, info: ImageInfo, outputs: "Outputs", fingerprint: str, spread: Spread, progress: Progress
) -> None:
    recipe, name = job.recipe, hashlib.sha256(job.stem.encode()).hexdigest()[:16]
    for frame in range(info.frame_count):
        key = hashlib.sha256(repr((fingerprint, job.ranges, frame)).encode()).hexdigest()
        with (
            Raster(job.path, frame, recipe.reading) as raster,
            kept_while_unfinished(job.folder / f".segstudio-blocks-{name}", key) as scratch,
        ):
            scene = RasterScene(raster, recipe.setup, recipe.size, recipe.area, job.mask, job.ranges)
            blocks = streaming.block_count(scene.shape)

            def report(share: float, frame: int = frame, blocks: int = blocks) -> None:
                progress(int((frame + share) * blocks), info.frame_count * blocks)

            corrections, paths = _corrections_of(job, frame), outputs.paths(frame)
            count, undivided = streaming.stream_frame(
                scene, recipe, corrections, paths, outputs.options, scratch, spread, report
            )
        outputs.counts.append(count)
        outputs.undivided &= undivided


def _corrections_of(job: FileJob, frame: int) -> list[Example]:
    return [each for each in job.corrections if each.image.frame == frame]


def _earlier_outputs(job: FileJob) -> dict[str, str | None]:
    """The digest of each one that is there, by ending. One that was changed is refused before any work."""
    if not job.earlier:
        return {}
    return {
        ending: check_replaceable(path, job.earlier.digests[ending], True, job.overwrite)
        for ending, path in job.earlier.present(job.folder).items()
    }


def _is_done(
    entry: Entry, fingerprint: str, present: dict[str, str | None], formats: Collection[str]
) -> bool:
    missing = entry.outputs.keys() - present.keys()
    whole = _formats_of(entry.outputs) - _formats_of(missing)
    return (
        entry.fingerprint == fingerprint and present.items() <= entry.outputs.items() and whole >= {*formats}
    )


def _formats_of(endings: Collection[str]) -> set[str]:
    return {name for name, each in FORMATS.items() if any(end.endswith(each.suffix) for end in endings)}


class Outputs(ExitStack):
    """`staged` maps what follows the stem in each output's name to where it was written."""

    def __init__(
        self, formats: tuple[str, ...], staging: Path, info: ImageInfo, options: OutlineOptions
    ) -> None:
        super().__init__()
        self._formats, self._staging, self.options = formats, staging, options
        self._count, self._axes = info.frame_count, info.axes
        self._stacked = self._count > 1 and not info.georeference
        self._writers: dict[str, Callable[[Segmentation], object]] = {}
        self.staged: dict[str, Path] = {}
        self.counts: list[int] = []
        self.undivided = True
        self.push(self._discard_on_failure)

    def add(self, frame: int, result: Segmentation) -> None:
        self.counts.append(int(result.labels.max()))
        for format in self._formats:
            if not (self._stacked and format in STACK_FORMATS):
                write(format, self._stage_frame(format, frame), result, self.options)
                continue
            if not frame:
                path = self._stage(FORMATS[format].suffix)
                writer = stack_writer(format, path, self._count, result.labels.shape, self._axes)
                self._writers[format] = self.enter_context(writer)
            self._writers[format](result)

    def paths(self, frame: int) -> dict[str, Path]:
        """By format, for a frame that is written elsewhere."""
        return {format: self._stage_frame(format, frame) for format in self._formats}

    def _discard_on_failure(self, failure: object, *_: object) -> None:
        """A full disk gets its room back before the next file."""
        for path in self.staged.values() if failure else ():
            remove(path)

    def _stage_frame(self, format: str, frame: int) -> Path:
        start = f".frames/{frame:0{len(str(self._count))}}" if self._count > 1 else ""
        return self._stage(start + FORMATS[format].suffix)

    def _stage(self, ending: str) -> Path:
        # Unique to this attempt, since a cluster may run a job twice.
        self.staged[ending] = self._staging / f"{uuid.uuid4().hex}.part"
        return self.staged[ending]
