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
from segstudio.core._support.warning import gathered_warnings, warn
from segstudio.core.batch.area import AreaReader
from segstudio.core.batch.delivery import check_replaceable
from segstudio.core.batch.journal import Entry, History, source_of
from segstudio.core.batch.recipe import Recipe, RecipeRunner
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.io.read.folders import file_digest
from segstudio.core.io.read.masks import limited
from segstudio.core.io.read.ranges import with_range
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.limits import available_memory, fits, memory_needed
from segstudio.core.io.write.exports import STACK_FORMATS, stack_writer, write
from segstudio.core.io.write.formats import FORMATS
from segstudio.core.io.write.region_table import RegionFilter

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
    mask: Path | None = None


@dataclass(frozen=True)
class JobResult:
    """An `entry` or a `failure`. `staged` follows the entry's outputs, or is empty if they are up to date."""

    entry: Entry | None = None
    staged: list[Path] = field(default_factory=list)
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)


def run_job(job: FileJob, progress: Progress = no_progress, budget: MemoryBudget | None = None) -> JobResult:
    """Segment every frame of a file. `progress` counts frames. Failures are reported, not raised."""
    with gathered_warnings() as warnings:
        try:
            result = _run(job, progress, budget or _PROCESS_BUDGET)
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


def _run(job: FileJob, progress: Progress, budget: MemoryBudget) -> JobResult:
    if not job.staging.is_dir():
        raise SegstudioError(f"The worker cannot see {job.folder}: all machines need it under that path.")
    recipe, mask = job.recipe, job.mask
    with open_source(job.path) as source, ExitStack() as held:
        info, frame = source.info, 0
        if recipe.model:
            recipe.model.size_for(recipe.working_size, info.pixel_size)
        else:
            recipe.size.refuse_if_finer(info.pixel_size)
        held_shape, working = info.shape, recipe.size.shape_for(info.shape, info.pixel_size)

        def keep_going(*_: int) -> None:
            progress(frame, info.frame_count)

        # Room comes first: what fits must not depend on the neighbours that happen to be running.
        at_once = held.enter_context(budget.reserve(memory_needed(info, held_shape, working)))
        reader = None if fits(info, held_shape, working) else AreaReader(source, recipe, mask, keep_going)
        digests = {file: file_digest(file) for file in (*source.files(), *filter(None, [mask]))}
        decisive = job.recipe_digest, list(digests.values()), not reader
        fingerprint = hashlib.sha256(repr(decisive).encode()).hexdigest()
        present = _earlier_outputs(job)
        if job.earlier and _is_done(job.earlier.entry, fingerprint, present, recipe.formats):
            return JobResult(job.earlier.entry.model_copy(update={"source": source_of(job.path)}))
        # What an earlier run wrote in other formats would contradict the new labels, so it is renewed too.
        formats = tuple(sorted({*recipe.formats, *_formats_of(present)}))
        if job.crowded and info.frame_count == 1 and at_once >= core_count():
            held.enter_context(serial())

        bands = recipe.setup.bands
        apply = RecipeRunner(recipe, info.is_video, keep_going, reader.pixel_area if reader else 1)
        with Outputs(formats, job.staging, info, reader) as outputs:
            for frame in range(info.frame_count):
                keep_going()
                image = (
                    reader.read(frame) if reader else limited(source.read(frame), job.path, mask, recipe.area)
                )
                outputs.add(
                    frame, apply(image if bands.range else with_range(image, source, bands.use, job.ranges))
                )
    digests_by_ending = {ending: file_digest(path) for ending, path in outputs.staged.items()}
    entry = Entry(
        source=source_of(job.path),
        content=digests.get(job.path) or file_digest(job.path),
        stem=job.stem,
        recipe=job.recipe_digest,
        ranges=job.ranges,
        fingerprint=fingerprint,
        outputs=digests_by_ending,
        counts=outputs.counts,
        limited=recipe.limits != RegionFilter(),
        undivided=apply.undivided,
    )
    return JobResult(entry, list(outputs.staged.values()))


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
        self, formats: tuple[str, ...], staging: Path, info: ImageInfo, reader: AreaReader | None
    ) -> None:
        super().__init__()
        self._formats, self._staging = formats, staging
        self._count, self._axes, self._reader = info.frame_count, info.axes, reader
        self._stacked = self._count > 1 and not reader and not info.georeference
        self._writers: dict[str, Callable[[Segmentation], object]] = {}
        self.staged: dict[str, Path] = {}
        self.counts: list[int] = []
        if reader and set(formats) != {"tif"}:
            warn("It is too large to hold, so only the label TIFF has its full size.")

    def add(self, frame: int, result: Segmentation) -> None:
        self.counts.append(int(result.labels.max()))
        for format in self._formats:
            ending = FORMATS[format].suffix
            if self._stacked and format in STACK_FORMATS:
                if not frame:
                    writer = stack_writer(
                        format, self._stage(ending), self._count, result.labels.shape, self._axes
                    )
                    self._writers[format] = self.enter_context(writer)
                self._writers[format](result)
                continue
            if self._count > 1:
                ending = f".frames/{frame:0{len(str(self._count))}}{ending}"
            if self._reader and format == "tif":
                self._reader.write_labels(self._stage(ending), frame, result.labels)
            else:
                write(format, self._stage(ending), result)

    def _stage(self, ending: str) -> Path:
        # Unique to this attempt, since a cluster may run a job twice.
        self.staged[ending] = self._staging / f"{uuid.uuid4().hex}.part"
        return self.staged[ending]
