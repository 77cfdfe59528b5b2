"""BSDS500's human segmentations as the observer, for the learning benchmarks and the starter models."""

from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import bsds_images, bsds_truth
from segstudio.core.io.images import read_image
from segstudio.core.io.label_maps import read_label_maps
from segstudio.core.learning.teaching import Lesson, measure_lesson
from segstudio.core.levels import to_levels
from segstudio.core.parallel import parallel_map
from segstudio.core.setups import Setup, project_segmenter
from segstudio.core.verdicts import ImageRef


def project_setup(segmenter: str) -> Setup:
    return Setup(segmenter=project_segmenter(segmenter))


def scene(path: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """Pixels and ground truths."""
    return read_image(path).pixels, [truth.regions for truth in read_label_maps(bsds_truth(path))]


def lesson(path: Path, segmenter: str) -> Lesson:
    pixels, truths = scene(path)
    return measure_lesson(to_levels(pixels), ImageRef(path.stem), truths, project_setup(segmenter))


@cache
def lessons(split: str, segmenter: str) -> list[Lesson]:
    return parallel_map(lambda path: lesson(path, segmenter), bsds_images(split))
