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


def scene(path: Path, uneven: bool = False) -> tuple[np.ndarray, list[np.ndarray]]:
    """Pixels and ground truths. `uneven` applies a gain of 0.15 to 1 and noise of up to 2 levels."""
    pixels = read_image(path).pixels
    if uneven:
        random = np.random.default_rng(int(path.stem))
        gain = np.exp(random.uniform(np.log(0.15), 0))
        noise = random.normal(0, random.uniform(0, 2), pixels.shape)
        pixels = np.clip(pixels * gain + noise, 0, 255).round().astype(np.uint8)
    return pixels, [truth.regions for truth in read_label_maps(bsds_truth(path))]


def lesson(path: Path, segmenter: str, uneven: bool) -> Lesson:
    pixels, truths = scene(path, uneven)
    return measure_lesson(to_levels(pixels), ImageRef(path.stem), truths, project_setup(segmenter))


@cache
def lessons(split: str, segmenter: str, uneven: bool = False) -> list[Lesson]:
    return parallel_map(lambda path: lesson(path, segmenter, uneven), bsds_images(split))
