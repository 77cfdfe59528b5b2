"""One file's share of a batch, as a thread or a cluster's worker does it."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from segstudio.core.batch.budget import MemoryBudget
from segstudio.core.batch.journal import Entry, source_of
from segstudio.core.batch.outputs import Outputs
from segstudio.core.batch.oversize import Excerpt
from segstudio.core.batch.recipe import Applier, Recipe
from segstudio.core.doubts import gathered_doubts
from segstudio.core.errors import SegstudioError
from segstudio.core.io.folders import file_digest
from segstudio.core.io.images import file_range
from segstudio.core.io.limits import fits, memory_needed
from segstudio.core.io.masks import limited
from segstudio.core.io.sources import open_source
from segstudio.core.io.truths import TruthFolder
from segstudio.core.levels import needs_range
from segstudio.core.parallel import core_count, serial
from segstudio.core.progress import Cancelled, Progress, no_progress

_PROCESS_BUDGET = MemoryBudget()


@dataclass(frozen=True)
class Job:
    """Outputs go to `staging`; whoever runs the batch moves them to `folder`, under `stem`.

    Attributes
    ----------
    recipe_digest : the recipe's share of the fingerprint
    earlier : what the journal says about this stem
    crowded : enough other jobs follow to fill the cores
    """

    path: Path
    recipe: Recipe
    recipe_digest: str
    folder: Path
    stem: str
    staging: Path
    earlier: Entry | None
    crowded: bool


@dataclass(frozen=True)
class Outcome:
    """With neither `entry` nor `failure`, the outputs were up to date. `staged` follows the entry's order."""

    entry: Entry | None = None
    staged: list[Path] = field(default_factory=list)
    failure: str | None = None
    doubts: list[str] = field(default_factory=list)


def run_job(job: Job, progress: Progress = no_progress, budget: MemoryBudget | None = None) -> Outcome:
    """Segment every frame of a file. `progress` counts frames. Failures are reported, not raised."""
    with gathered_doubts() as doubts:
        try:
            outcome = _run(job, progress, budget or _PROCESS_BUDGET)
        except Cancelled:
            raise
        except SegstudioError as error:
            outcome = Outcome(failure=_naming(job.path, str(error)))
        except OSError as error:
            outcome = Outcome(
                failure=f"The outputs of {job.path} cannot be written: {error.strerror or error}."
            )
        except Exception as error:  # Whatever one file provokes, the others go on.
            cause = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(":. ")
            outcome = Outcome(failure=f"{job.path} could not be segmented ({cause}).")
    return replace(outcome, doubts=[_naming(job.path, message) for message in doubts])


def _naming(path: Path, sentence: str) -> str:
    return sentence if str(path) in sentence else f"{path}: {sentence}"


def _run(job: Job, progress: Progress, budget: MemoryBudget) -> Outcome:
    if not job.staging.is_dir():
        raise SegstudioError(f"The worker cannot see {job.folder}: all machines need it under that path.")
    recipe, mask = job.recipe, _own_mask(job)
    with open_source(job.path) as source, ExitStack() as held:
        info, frame = source.info, 0
        held_shape, working = info.shape, recipe.size.shape_for(info.shape, info.pixel_size)

        def keep_going(*_: int) -> None:
            progress(frame, info.frame_count)

        # Room comes first: what fits must not depend on the neighbours that happen to be running.
        at_once = held.enter_context(budget.reserve(memory_needed(info, held_shape, working)))
        excerpt = None if fits(info, held_shape, working) else Excerpt(source, recipe, mask, keep_going)
        digests = [file_digest(file) for file in (*source.files(), *filter(None, [mask]))]
        fingerprint = hashlib.sha256(repr((job.recipe_digest, digests, not excerpt)).encode()).hexdigest()
        if job.earlier and job.earlier.fingerprint == fingerprint and job.earlier.is_intact(job.folder):
            return Outcome()
        if job.crowded and info.frame_count == 1 and at_once >= core_count():
            held.enter_context(serial())

        shared_range = None
        if (excerpt or info.frame_count > 1) and needs_range(info.dtype) and not recipe.setup.bands.range:
            shared_range = file_range(job.path, None if recipe.model else recipe.bands.use)
        apply = Applier(recipe, info.is_video, keep_going, excerpt.pixel_area if excerpt else 1)
        with Outputs(recipe.formats, job.staging, info, excerpt) as outputs:
            for frame in range(info.frame_count):
                keep_going()
                image = (
                    excerpt.read(frame)
                    if excerpt
                    else limited(source.read(frame), job.path, mask, recipe.area)
                )
                outputs.add(frame, apply(replace(image, stack_range=shared_range)))
    digests_by_ending = {ending: file_digest(path) for ending, path in outputs.staged.items()}
    entry = Entry(
        source=source_of(job.path),
        stem=job.stem,
        fingerprint=fingerprint,
        outputs=digests_by_ending,
        counts=outputs.counts,
    )
    return Outcome(entry, list(outputs.staged.values()))


@lru_cache(maxsize=1)
def _mask_folder(folder: Path, _run: Path) -> TruthFolder:
    return TruthFolder(folder)


def _own_mask(job: Job) -> Path | None:
    mask = job.recipe.mask
    if mask is None or not mask.is_dir():
        return mask
    if own := _mask_folder(mask, job.staging).find(job.path):
        return own
    raise SegstudioError(f"{mask} holds no mask for {job.path}.")
