"""The order in which a project's tiles are studied, so that any number of them is a fair sample."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import Tile
from segstudio.core.project.entries import ProjectImage
from segstudio.core.segmenters.base import Parameter

PARAMETER_STEPS = 9
_TILES_A_TURN = 3  # One sweep of a small image serves them all.


def parameter_ladder(parameter: Parameter) -> list[float]:
    """The values at which a further parameter is judged, evenly spaced in its logarithm."""
    return [float(f"{value:.3g}") for value in np.geomspace(parameter.low, parameter.high, PARAMETER_STEPS)]


def nearest_value(values: Sequence[float], wanted: float) -> float:
    return min(values, key=lambda value: abs(math.log(value / wanted)))


def sample_tiles(
    images: Iterable[ProjectImage], sizes: Sequence[WorkingSize], setup: Setup
) -> Iterator[tuple[Tile, dict[str, float]]]:
    """Every tile once, with values for the segmenter's further parameters: a few of each image in turn.

    The order looks random but depends on the images' content alone, so observers meet the same tiles.
    """
    shuffled = sorted(images, key=_seed)
    turns = [_tiles_of(image, size, setup) for image in shuffled for size in sizes if image.suits(size)]
    while turns:
        unfinished = []
        for turn in turns:
            if entries := list(islice(turn, _TILES_A_TURN)):
                unfinished.append(turn)
                yield from entries
        turns = unfinished


def _tiles_of(
    image: ProjectImage, size: WorkingSize, setup: Setup
) -> Iterator[tuple[Tile, dict[str, float]]]:
    random = np.random.default_rng(_seed(image))
    for index in random.permutation(image.tile_count(size, setup.tile_size)):
        values = {
            each.name: float(random.choice(parameter_ladder(each))) for each in setup.segmenter.parameters
        }
        yield image.tile(size, setup.tile_size, int(index)), values


def _seed(image: ProjectImage) -> int:
    return zlib.crc32(f"{image.ref.digest} {image.ref.frame}".encode())
