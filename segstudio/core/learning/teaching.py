"""Ground truth as the observer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.labels import Labels, enlarge, renumber
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import LADDER, Rect, tile_grid
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.learning.features import nothing_to_judge, reference_regions, tile_features
from segstudio.core.learning.ladder import PreparedTile, Swept, TileStudy
from segstudio.core.learning.ordinal import solve_ordinal
from segstudio.core.learning.questions import range_verdicts
from segstudio.core.learning.table import VerdictTable
from segstudio.core.metrics.supervised import Truths, TruthScores
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Origin, Tile, Verdict, VerdictRecord

DERIVED_OBSERVER = "derived from ground truth"
DETAIL = 3.0
_DETAILS = (*(quarter / 4 for quarter in range(4, 17)), 4.5, 5.0, 6.0, 8.0, 12.0)
_PLATEAU_STEPS = 1.25
_MOST_TILES = 48
_TOLERANCE_BITS = 0.5


@dataclass(frozen=True, eq=False)
class MeasuredLadder:
    """A tile's ladder with each step's H(labels | truth) and H(truth | labels), in bits."""

    study: TileStudy
    splitting: np.ndarray
    merging: np.ndarray

    def well_steps(self, detail: float = DETAIL) -> tuple[int, int]:
        """The first and the last step whose splitting + detail × merging is near the lowest.

        A larger `detail` asks for finer segmentations.
        """
        costs = self.splitting + detail * self.merging
        well = np.flatnonzero(costs <= costs.min() + _TOLERANCE_BITS)
        return int(well[0]), int(well[-1])

    def verdicts(self, detail: float = DETAIL) -> list[Verdict]:
        return range_verdicts(*self.well_steps(detail))

    def records(self, setup: Setup, detail: float = DETAIL) -> list[VerdictRecord]:
        study, tile = self.study, self.study.tile
        fields = setup, tile.working_size, tile, DERIVED_OBSERVER, Origin.DERIVED
        return [
            VerdictRecord(verdict, {"k": k, **study.parameters}, features, *fields)
            for verdict, k, features in zip(self.verdicts(detail), study.ks, study.features, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class MeasuredImage:
    """What one image's ground truths say: its tiles' ladders, and the area covered at each constant k."""

    ladders: list[MeasuredLadder]
    covered: np.ndarray
    area: int

    def records(self, setup: Setup, detail: float = DETAIL) -> list[VerdictRecord]:
        return [record for ladder in self.ladders for record in ladder.records(setup, detail)]


def measure_image(
    normalised: NormalisedImage,
    image_ref: ImageRef,
    truths: Sequence[ArrayLike],
    setup: Setup,
    working_size: WorkingSize = NATIVE,
    parameters: Mapping[str, float] | None = None,
) -> MeasuredImage:
    """Measure up to 48 tiles, leaving out the blank ones and those whose truth is one region.

    Parameters
    ----------
    normalised : the image at `working_size`
    truths : label maps of the whole image, at its own size or the working size; masked pixels are unknown
    """
    maps = [enlarge(np.asanyarray(truth), normalised.shape) for truth in truths]
    parameters = {each.name: each.default for each in setup.segmenter.parameters} | dict(parameters or {})
    grid = tile_grid(normalised.shape, setup.tile_size)
    tiles: list[Tile] = []
    for index in np.random.default_rng(0).permutation(len(grid.rects())):
        row, col = divmod(int(index), grid.shape[1])
        rect = grid.rect(row, col)
        tile = normalised.crop(rect)
        if max(_truths_in(rect, maps, normalised).region_counts) > 1 and not nothing_to_judge(
            tile, tile_features(tile)
        ):
            tiles.append(Tile(image_ref, working_size, rect, row, col))
        if len(tiles) == _MOST_TILES:
            break
    tiles.sort(key=lambda tile: (tile.row, tile.col))

    contexts = [setup.segmenter.context(tile.rect, normalised.shape) for tile in tiles]
    scenes = [(context, [tile]) for context, tile in zip(contexts, tiles, strict=True)]
    # Where the tiles' surroundings overlap, segmenting the whole image is less work.
    has_surroundings = contexts != [tile.rect for tile in tiles]
    if has_surroundings and sum(each.width * each.height for each in contexts) > normalised.valid.size:
        scenes = [(Rect.whole(normalised.shape), tiles)]
    parts = [_measure_scene(scene, inside, normalised, maps, setup, parameters) for scene, inside in scenes]
    return MeasuredImage(
        [ladder for part in parts for ladder in part.ladders],
        sum((part.covered for part in parts), np.zeros(len(LADDER))),
        sum(part.area for part in parts),
    )


def choose_detail(measured: Sequence[MeasuredImage]) -> float:
    """The detail whose verdicts, fitted with k alone, lead to the k that covers the ground truths best."""
    from scipy.ndimage import gaussian_filter1d

    ladders = [ladder for each in measured for ladder in each.ladders]
    steps, log_ks = np.arange(len(LADDER)), np.log(LADDER)
    # Smoothing prefers the middle of a plateau to a chance peak at its edge.
    covered = gaussian_filter1d(sum(each.covered for each in measured), _PLATEAU_STEPS, mode="nearest")

    def covering(detail: float) -> float:
        first, last = np.array([ladder.well_steps(detail) for ladder in ladders]).T[..., None]
        over, under = (steps < first).sum(axis=0), (steps > last).sum(axis=0)
        counts = np.concatenate([over, len(ladders) - over - under, under])
        if not (over.any() and under.any()):
            return -abs(detail - DETAIL)
        table = VerdictTable(
            {"log_k": np.tile(log_ks, 3)}, np.repeat(range(3), len(steps)), counts.astype(float)
        )
        optimal = solve_ordinal(table, ["log_k"]).lines().optimal
        return float(np.interp(optimal.c / optimal.a, log_ks, covered))

    return max(_DETAILS, key=covering) if ladders else DETAIL


def _truths_in(rect: Rect, maps: Sequence[np.ndarray], normalised: NormalisedImage) -> Truths:
    return Truths([truth[rect.slices] for truth in maps], normalised.valid[rect.slices])


def _measure_scene(
    scene: Rect,
    tiles: Sequence[Tile],
    normalised: NormalisedImage,
    maps: Sequence[np.ndarray],
    setup: Setup,
    parameters: Mapping[str, float],
) -> MeasuredImage:
    """Segment a part of the image along the ladder, and measure it and the tiles in it."""
    surroundings, scene_truths = normalised.crop(scene), _truths_in(scene, maps, normalised)
    reference = reference_regions(surroundings) if setup.segmenter.has_reference else None
    scores: dict[float, TruthScores | None] = {}

    def compare(k: float, labels: Labels) -> None:
        # Background is numbered for the comparison, or a missed object would cost nothing.
        scores[k] = scene_truths.compare(renumber(labels, surroundings.valid))

    windows = [tile.rect.relative_to(scene) for tile in tiles]
    swept = Swept(setup.segmenter.prepare(surroundings), LADDER, parameters, windows, compare)

    def measured(tile: Tile) -> MeasuredLadder:
        prepared = PreparedTile(swept, surroundings, tile.rect.relative_to(scene))
        study, steps = prepared.study(tile, LADDER, parameters, reference)
        truths, valid = _truths_in(tile.rect, maps, normalised), prepared.normalised.valid
        splitting, merging = np.array([truths.entropies(renumber(step.labels, valid)) for step in steps]).T
        return MeasuredLadder(study, splitting, merging)

    found = [scores[k] for k in LADDER]
    covered = np.array([each.covering * each.weight if each else 0.0 for each in found])
    return MeasuredImage(parallel_map(measured, tiles), covered, found[0].weight if found[0] else 0)
