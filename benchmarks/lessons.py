"""BSDS500's human segmentations as the observer, for the learning benchmarks and the starter models."""

from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import bsds_images, bsds_truth
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.normalised import normalise
from segstudio.core.io.read.images import read_image
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.learning.teaching import MeasuredImage, measure_image
from segstudio.core.model.setups import Setup, project_segmenter
from segstudio.core.model.verdicts import ImageRef


def project_setup(segmenter: str) -> Setup:
    return Setup(segmenter=project_segmenter(segmenter))


def scene(path: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """Pixels and ground truths."""
    return read_image(path).pixels, [truth.regions for truth in read_label_maps(bsds_truth(path))]


def lesson(path: Path, segmenter: str) -> MeasuredImage:
    pixels, truths = scene(path)
    return measure_image(normalise(pixels), ImageRef(path.stem), truths, project_setup(segmenter))


@cache
def lessons(split: str, segmenter: str) -> list[MeasuredImage]:
    return parallel_map(lambda path: lesson(path, segmenter), bsds_images(split))
