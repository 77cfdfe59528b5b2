"""Ground truth as the observer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core.features import nothing_to_judge, tile_features
from segstudio.core.labels import enlarge, renumber
from segstudio.core.learning.questions import range_verdicts
from segstudio.core.learning.study import TileStudy, study_tile
from segstudio.core.levels import Levels
from segstudio.core.metrics.supervised import Truths
from segstudio.core.metrics.uncertainty import Uncertainty
from segstudio.core.parallel import parallel_map
from segstudio.core.segmentation import Step, prepare_tile
from segstudio.core.setups import Setup
from segstudio.core.tiles import LADDER, Rect, tile_grid
from segstudio.core.verdicts import ImageRef, Origin, Tile, Verdict, VerdictRecord
from segstudio.core.working_size import NATIVE, WorkingSize

DERIVED_OBSERVER = "derived from ground truth"
DETAIL = 3.0
MOST_TILES = 48
_TOLERANCE_BITS = 0.5


@dataclass(frozen=True, eq=False)
class MeasuredLadder:
    """A tile's ladder with each step's H(labels | truth) and H(truth | labels), in bits."""

    study: TileStudy
    splitting: np.ndarray
    merging: np.ndarray

    def verdicts(self, detail: float = DETAIL) -> list[Verdict]:
        """Well from the first to the last step whose splitting + detail × merging is near the lowest."""
        costs = self.splitting + detail * self.merging
        well = np.flatnonzero(costs <= costs.min() + _TOLERANCE_BITS)
        return range_verdicts(well[0], well[-1], len(costs))

    def records(self, setup: Setup, detail: float = DETAIL) -> list[VerdictRecord]:
        study = self.study
        return [
            VerdictRecord(
                verdict,
                {"k": k, **study.parameters},
                features,
                setup,
                study.tile.working_size,
                study.tile,
                DERIVED_OBSERVER,
                Origin.DERIVED,
            )
            for verdict, k, features in zip(self.verdicts(detail), study.ks, study.features, strict=True)
        ]


def derive_verdicts(
    levels: Levels,
    image_ref: ImageRef,
    truths: Sequence[ArrayLike],
    setup: Setup,
    working_size: WorkingSize = NATIVE,
    detail: float = DETAIL,
) -> list[VerdictRecord]:
    """Judge each tile's ladder by its ground truths.

    Parameters
    ----------
    levels : the image at `working_size`
    truths : label maps of the whole image, at its own size or the working size; masked pixels are unknown
    detail : the cost of merging relative to splitting; a larger one asks for finer segmentations
    """
    ladders = measure_ladders(levels, image_ref, truths, setup, working_size)
    return [record for ladder in ladders for record in ladder.records(setup, detail)]


def measure_ladders(
    levels: Levels,
    image_ref: ImageRef,
    truths: Sequence[ArrayLike],
    setup: Setup,
    working_size: WorkingSize = NATIVE,
) -> list[MeasuredLadder]:
    """The ladders of up to 48 tiles, leaving out the blank ones and those whose truth is one region."""
    maps = [enlarge(np.asanyarray(truth), levels.shape) for truth in truths]
    parameters = {each.name: each.default for each in setup.segmenter.parameters}
    grid = tile_grid(levels.shape, setup.tile_size)
    chosen: list[tuple[Tile, Truths]] = []
    for index in np.random.default_rng(0).permutation(len(grid.rects())):
        row, col = divmod(int(index), grid.shape[1])
        rect = grid.rect(row, col)
        tile_levels = levels.crop(rect)
        tile_truths = Truths([truth[rect.slices] for truth in maps], tile_levels.valid)
        if max(tile_truths.region_counts) > 1 and not nothing_to_judge(
            tile_levels, tile_features(tile_levels)
        ):
            chosen.append((Tile(image_ref, working_size, rect, row, col), tile_truths))
        if len(chosen) == MOST_TILES:
            break
    chosen.sort(key=lambda pair: (pair[0].row, pair[0].col))
    sweeps = _sweeps(levels, [tile.rect for tile, _ in chosen], setup, parameters)
    return [
        MeasuredLadder(
            study_tile(tile, levels.crop(tile.rect), steps, parameters),
            *np.array([tile_truths.entropies(step.labels) for step in steps]).T,
        )
        for (tile, tile_truths), steps in zip(chosen, sweeps, strict=True)
    ]


def _sweeps(
    levels: Levels, rects: Sequence[Rect], setup: Setup, parameters: dict[str, float]
) -> Iterable[Sequence[Step]]:
    """Each tile's ladder. Where their surroundings overlap, segmenting the whole image is less work."""
    segmenter = setup.segmenter
    contexts = [segmenter.context(rect, levels.shape) for rect in rects]
    if contexts == rects or sum(each.width * each.height for each in contexts) <= levels.valid.size:
        return (prepare_tile(segmenter, levels, rect).sweep(**parameters) for rect in rects)
    prepared = segmenter.prepare(levels)
    tiles = [levels.crop(rect) for rect in rects]
    meters = [Uncertainty(tile) for tile in tiles]

    def steps_at(k: float) -> list[Step]:
        labels = prepared.labels(k, None, **parameters)
        crops = [renumber(labels[rect.slices], tile.valid) for rect, tile in zip(rects, tiles, strict=True)]
        return [Step(k, crop, meter(crop)) for crop, meter in zip(crops, meters, strict=True)]

    return zip(*parallel_map(steps_at, LADDER), strict=True)
