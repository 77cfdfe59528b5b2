"""Running the kernels once on a small picture, so that they are compiled before anyone waits for them.

numba compiles one kernel at a time and holds the GIL meanwhile. So on a first start the work is shared
among child processes, which leave the machine code in numba's cache.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path

import numba
import numpy as np
from filelock import FileLock, Timeout

from segstudio.core._support.jit import cache_folder
from segstudio.core._support.parallel import core_count
from segstudio.core._support.progress import Cancelled, Progress, no_progress
from segstudio.core.imaging.enlarging import enlarge_labels
from segstudio.core.imaging.image import as_image, plain
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.regions import region_statistics
from segstudio.core.imaging.tiles import Rect, tile_grid
from segstudio.core.imaging.truth import Truth
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.io.write import straightening
from segstudio.core.io.write.region_table import region_table
from segstudio.core.learning.features import reference_regions, tile_features
from segstudio.core.learning.ladder import prepare_tile
from segstudio.core.learning.network.samples import first_segmenter, samples_of
from segstudio.core.learning.network.training import SIDE, VARIATION, Trained, train_network
from segstudio.core.learning.network.views import random_batch
from segstudio.core.learning.ordinal import solve_ordinal
from segstudio.core.learning.questions import next_questions
from segstudio.core.learning.table import VerdictTable
from segstudio.core.metrics.objects import count_objects
from segstudio.core.metrics.saliency import Saliency
from segstudio.core.metrics.scores import score_all
from segstudio.core.metrics.supervised import Truths
from segstudio.core.metrics.uncertainty import weighted_uncertainty
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Tile
from segstudio.core.pipeline.k_map import smooth_map
from segstudio.core.pipeline.segmentation import segment
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.rendering.outlines import warm_up_outlines
from segstudio.core.rendering.pictures import region_picture

_BLOCKS = np.arange(1, 17, dtype=np.int32).reshape(4, 4).repeat(12, axis=0).repeat(12, axis=1)
_BYTES = normalise(np.random.default_rng(0).integers(0, 256, (17, 3), np.uint8)[_BLOCKS])
_FLOATS = NormalisedImage(_BYTES.values.astype(np.float32), _BYTES.valid)
_TRUTH = Truth(_BLOCKS - 1, np.zeros(_BLOCKS.shape, bool))


def warm_up_drawing() -> None:
    region_picture(_BYTES.values, _BLOCKS)
    warm_up_outlines()


def warm_up_question(progress: Progress = no_progress) -> None:
    """All that the first question about an 8-bit image needs."""
    rect = Rect(0, 0, 32, 32)
    progress(0, 4)
    prepared = prepare_tile(Setup().segmenter, _BYTES, rect)
    progress(1, 4)
    prepared.sweep((10, 100))
    progress(2, 4)
    reference = reference_regions(_BYTES)
    study, _ = prepared.study(Tile(ImageRef(""), NATIVE, rect), (10, 100), {}, reference)
    progress(3, 4)
    next_questions([study], [], None)


def warm_up_training(progress: Progress) -> Iterator[Trained]:
    """Load JAX, compile a step of training, and load the kernels round it. It yields nothing."""

    def stop_early(done: int, total: int) -> None:
        progress(done, total)
        if done > 1:
            _learned(_BYTES)
            raise Cancelled

    samples = samples_of(_BYTES, Rect.whole(_BLOCKS.shape), _TRUTH, None)
    return train_network(samples, (ProjectSettings().setup.segmenter, 100), progress=stop_early)


def _learned(normalised: NormalisedImage) -> object:
    samples = samples_of(normalised, Rect.whole(_BLOCKS.shape), _TRUTH, None)
    segmenter = first_segmenter(samples)
    outlined = samples[0].outlined(segmenter, segmenter.weights["axes"])
    random_batch([(outlined, VARIATION)], SIDE, np.random.default_rng(0))
    return count_objects(segmenter.prepare(normalised).labels(100), _TRUTH)


def _regions(normalised: NormalisedImage) -> object:
    warm_up_drawing()
    regions = region_statistics(normalised, _BLOCKS)
    return regions.borders, regions.mean_distance(_FLOATS.values, regions.means_of(_FLOATS.values))


Parts = dict[str, Callable[[NormalisedImage], object]]
# Longest first. Each runs on bytes and on floats, since two processes must not add to one kernel's cache.
_FOR_QUESTIONS: Parts = {
    "graph": lambda normalised: segment(normalised, 100),
    "merge": lambda normalised: Truths([_BLOCKS], normalised.valid).entropies(
        segment(normalised, _BLOCKS, "merge")
    ),
    "regions": _regions,
    "saliency": Saliency,
    "features": lambda normalised: (tile_features(normalised), reduce_image(normalised, (8, 8))),
    "uncertainty": lambda normalised: weighted_uncertainty(normalised, _BLOCKS),
    "fit": lambda _: solve_ordinal(VerdictTable.of([], ["log_k"]), ["log_k"]),
}
_FOR_LATER: Parts = {
    "learned": _learned,
    "objects": lambda _: region_table(as_image(_BYTES.values), _BLOCKS),
    "enlarging": lambda normalised: enlarge_labels(plain(_BLOCKS[::4, ::4]), normalised),
    "polygons": lambda _: straightening.warm_up_outlines(),
    "scores": lambda normalised: score_all(normalised, _BLOCKS, truths=_BLOCKS),
    "k map": lambda _: smooth_map(np.ones((1, 1)), tile_grid(_BLOCKS.shape), _BYTES.shape),
    "slic": lambda normalised: segment(normalised, 100, "slic"),
    "edges": lambda normalised: segment(normalised, 100, "edges"),
}


def compile_ahead(progress: Progress = no_progress) -> None:
    """Wait until a question's kernels are in the cache; the others follow unasked. Instant once they are.

    Whatever the children fail to do is compiled on first use, as it is where nothing can be cached.
    """
    while (done := len(_done(_FOR_QUESTIONS))) < len(_FOR_QUESTIONS):
        if all(child.poll() is not None for child in _children()):
            return
        progress(done, len(_FOR_QUESTIONS))
        time.sleep(0.1)


def compile_all() -> None:
    """Wait until every kernel is in the cache."""
    for child in _children():
        child.wait()


@cache
def _marks() -> Path | None:
    """The folder that has a file for each part done with this installation, Python and numba."""
    if (folder := cache_folder()) is None:
        return None
    installed = Path(__file__).stat().st_mtime_ns
    return folder / f"compiled-{installed}-{sys.implementation.cache_tag}-{numba.__version__}"


def _done(parts: Parts) -> list[str]:
    return [name for name in parts if (marks := _marks()) and (marks / name).exists()]


@cache
def _children() -> list[subprocess.Popen]:
    command = [sys.executable, "-P", "-c", f"import {__spec__.name} as warm_up; warm_up._take_parts()"]
    count = min(core_count(), len(_FOR_QUESTIONS)) if _marks() else 0
    silent = subprocess.DEVNULL
    return [subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent) for _ in range(count)]


def _take_parts() -> None:
    _take(_FOR_QUESTIONS)
    if hasattr(os, "nice"):
        os.nice(19)
    _take(_FOR_LATER)


def _take(parts: Parts) -> None:
    """Do each part that no other child has begun, and then wait for theirs."""
    marks = _marks()
    assert marks
    for patience, (name, part) in product((0, -1), parts.items()):
        with suppress(Timeout), FileLock(marks / f"{name}.lock", timeout=patience):
            if not (marks / name).exists():
                part(_BYTES)
                part(_FLOATS)
                (marks / name).touch()
