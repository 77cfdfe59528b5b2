"""Which tile and k to ask about next."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from segstudio.core._support.progress import checkpoint
from segstudio.core.imaging.tiles import LADDER, ladder_step
from segstudio.core.learning.ladder import TileStudy
from segstudio.core.learning.ordinal import solve_ordinal
from segstudio.core.learning.table import VerdictTable, fittable, missing_verdicts
from segstudio.core.model.fits import Fit, OrdinalFit
from segstudio.core.model.terms import PLANE
from segstudio.core.model.verdicts import Origin, Tile, Verdict, VerdictRecord

RANDOM_EVERY = 5
_RECENT = 1000
_PATIENCE = 15
_REPEAT_PENALTY = 0.25
_REACH = 0.4
"""Questions on the boundaries themselves chase the tiles that stay well up to any k, and end too coarse."""
_FAINT_CONTRAST, _FAINT_SHARE = 4.0, 0.15


class Question(NamedTuple):
    """A tile to show at one k, with the segmenter's further parameters."""

    tile: Tile
    k: float
    origin: Origin
    parameters: Mapping[str, float]


def next_questions(
    studies: Sequence[TileStudy],
    records: Sequence[VerdictRecord],
    fit: Fit | None,
    count: int = 1,
    seed: int = 0,
    skipped: Collection[Tile] = (),
) -> list[Question]:
    """The questions that teach most, in the order to ask them, each on another tile.

    A guided question is the one whose answer is expected to make the optimal line most certain. Every
    fifth is drawn at random instead, so that agreement can be measured on ordinary cases. Blank, faint
    and skipped tiles, steps of one region and steps whose answer is known are passed over, so there may
    be fewer than `count`.

    Parameters
    ----------
    studies : the tiles to choose from, all studied along one ladder
    records : this observer's verdicts so far, oldest first
    fit : their fit, if there is one yet
    """
    passed = set(skipped)
    pool = [study for study in studies if not study.blank and not (passed and study.tile in passed)]
    if not pool:
        return []
    is_open = _open_steps(pool, records)
    rows = _without_faint(pool, np.flatnonzero(is_open.any(axis=1)), studies)
    if not rows:
        return []
    pool, is_open = [pool[row] for row in rows], is_open[rows]
    recent = records[-_RECENT:]
    values = {name: np.array([study.columns[name] for study in pool]) for name in pool[0].columns}
    visits = Counter(record.tile for record in recent)
    freshness = np.array([_REPEAT_PENALTY ** min(visits[study.tile], 8) for study in pool])
    images = np.unique([f"{s.tile.image.digest} {s.tile.image.frame}" for s in pool], return_inverse=True)[1]
    asked = Counter(tile.image for tile in visits if tile)
    freshness /= 1 + 0.5 * np.array([asked[study.tile.image] for study in pool])
    design = _Design(_with_covariance(fit, recent), values, _REACH if fit else 1.0)

    questions = []
    for turn in range(len(records), len(records) + count):
        checkpoint()
        if not is_open.any():
            break
        luck = np.random.default_rng([seed, turn]).random(is_open.shape)
        at_random = turn % RANDOM_EVERY == RANDOM_EVERY - 1
        merit = luck if at_random else design.gains() * freshness[:, None] * (1 + 0.1 * luck)
        row, step = divmod(int(np.where(is_open, merit, -1).argmax()), merit.shape[1])
        study = pool[row]
        origin = Origin.RANDOM if at_random else Origin.GUIDED
        questions.append(Question(study.tile, study.ks[step], origin, study.parameters))
        is_open[row] = False
        freshness[images == images[row]] /= 1.5
        design.expect(row, step)
    return questions


def unanswered_steps(study: TileStudy, records: Iterable[VerdictRecord]) -> np.ndarray:
    """Which steps one observer's verdicts on this tile leave open.

    Over holds for every smaller k, under for every larger, and well between two wells. A verdict holds for
    the neighbouring steps that show the same regions, and "both wrong" ends the tile.
    """
    given = [record for record in records if study.parameters.items() <= record.parameters.items()]
    ks = study.columns["k"]
    said = {verdict: [record.k for record in given if record.verdict is verdict] for verdict in Verdict}
    wells = said[Verdict.WELL]
    answered = (
        (ks <= max(said[Verdict.OVER], default=0))
        | (ks >= min(said[Verdict.UNDER], default=np.inf))
        | ((ks >= min(wells, default=np.inf)) & (ks <= max(wells, default=0)))
        | bool(said[Verdict.BOTH])
    )
    changes = (np.diff(study.region_counts) != 0) | (np.diff(study.columns["uw"]) != 0)
    pictures = np.append(0, changes.cumsum())
    return ~np.isin(pictures, pictures[answered])


def shuffled_questions(
    tiles: Sequence[Tile], records: Iterable[VerdictRecord], seed: int = 0, count: int | None = None
) -> list[Question]:
    """Every unanswered step of every tile, or the first `count`, in an order that answering keeps."""
    answered = {(record.tile, ladder_step(record.k)) for record in records}
    questions: list[Question] = []
    for index in np.random.default_rng(seed).permutation(len(tiles) * len(LADDER)):
        row, step = divmod(int(index), len(LADDER))
        if len(questions) == count:
            break
        if (tiles[row], step) not in answered:
            questions.append(Question(tiles[row], LADDER[step], Origin.RANDOM, {}))
    return questions


def range_verdicts(first: int, last: int, steps: int = len(LADDER)) -> list[Verdict]:
    """A verdict for each step of a ladder whose steps `first` to `last`, both included, are well."""
    first, last = sorted((first, last))
    return [Verdict.OVER if i < first else Verdict.WELL if i <= last else Verdict.UNDER for i in range(steps)]


class _Design:
    """How much each step's answer would narrow the optimal line at the pool's average tile.

    It supposes the boundaries to lie at the share `reach` of their distance from the optimal line.
    """

    def __init__(self, fit: OrdinalFit, values: Mapping[str, np.ndarray], reach: float) -> None:
        shape, (low, high) = values["k"].shape, fit.thresholds
        inset = (1 - reach) * (high - low) / 2
        chances = fit.model_copy(update={"thresholds": (low + inset, high - inset)}).probabilities(values)
        nearer_under = chances[..., 2] > chances[..., 0]
        # An answer tells about the nearer boundary as a yes or no would.
        beyond = np.maximum(chances[..., 0], chances[..., 2])
        self.information = beyond * (1 - beyond)
        terms = [np.broadcast_to(fit.term(term, values), shape) for term in fit.coefficients]
        self.directions = np.stack([*terms, nearer_under - 1.0, -1.0 * nearer_under], axis=-1)
        self.target = self.directions[np.arange(shape[0]), np.abs(fit.score(values)).argmin(axis=1)].mean(0)
        self.target[-2:] = -0.5
        self.covariance = np.array(fit.covariance)

    def gains(self) -> np.ndarray:
        moves = self.directions @ self.covariance
        doubt = np.einsum("tsi,tsi->ts", moves, self.directions)
        return self.information * (moves @ self.target) ** 2 / (1 + self.information * doubt)

    def expect(self, row: int, step: int) -> None:
        """Count a question as answered, so that the next one asks something else."""
        direction, information = self.directions[row, step], self.information[row, step]
        move = self.covariance @ direction
        self.covariance -= np.outer(move, move) * information / (1 + information * direction @ move)


def _without_faint(pool: list[TileStudy], rows: np.ndarray, studies: Sequence[TileStudy]) -> list[int]:
    """Leave out rows that show mere shading beside the collection's richest, unless no others are left."""
    contrasts = [study.features[0].get("contrast", 0.0) for study in studies]
    least = min(_FAINT_CONTRAST, _FAINT_SHARE * max(contrasts))
    return [row for row in rows if pool[row].features[0].get("contrast", 0.0) >= least] or list(rows)


def _with_covariance(fit: Fit | None, records: Sequence[VerdictRecord]) -> OrdinalFit:
    """The fit or, in its place, one that rests on the prior. That one only steers, and is never shown."""
    if isinstance(fit, OrdinalFit) and fit.covariance:
        return fit
    return solve_ordinal(VerdictTable.of(fittable(records), PLANE), PLANE if records else ["log_k"])


def _open_steps(pool: Sequence[TileStudy], records: Sequence[VerdictRecord]) -> np.ndarray:
    """The steps worth asking about: unanswered, and with a border to judge."""
    rows = {(s.tile.image.digest, s.tile.image.frame, s.tile.rect): row for row, s in enumerate(pool)}
    given: dict[int | None, list[VerdictRecord]] = defaultdict(list)
    for record in records:
        if tile := record.tile:
            given[rows.get((tile.image.digest, tile.image.frame, tile.rect))].append(record)
    divided = np.array([study.region_counts for study in pool]) > 1
    is_open = np.ones_like(divided)
    for row, study in enumerate(pool):
        if row in given:
            is_open[row] = unanswered_steps(study, given[row])
    # Clean objects stay well until all of them vanish at once, and only that step can be called under.
    stuck = len(records) >= _PATIENCE or not (is_open & divided).any()
    if stuck and missing_verdicts(records) == (Verdict.UNDER,):
        vanishing = is_open & ~divided & np.pad(divided[:, :-1], [(0, 0), (1, 0)])
        if vanishing.any():
            return vanishing
    return is_open & divided
