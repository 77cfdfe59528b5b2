"""How well a fit does on verdicts that it has not seen, and whether more of them would change it."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.learning.fitting import Fitter
from segstudio.core.learning.ordinal import solve_ordinal
from segstudio.core.learning.selection import folds
from segstudio.core.learning.table import (
    WELL,
    VerdictTable,
    fittable,
    in_fixed_order,
    independent_groups,
    missing_verdicts,
)
from segstudio.core.model.fits import Fit, HeldOut
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.model.terms import source_of
from segstudio.core.model.verdicts import Origin, VerdictRecord

_FEWEST_COUNTED = 5
_FIRST_CHECK, _CHECK_GROWTH = 30, 1.15
_Z = 1.96


class _Bar(NamedTuple):
    """The largest factor that k may have moved by, and the least lead over chance in standard errors."""

    move: float
    errors: float


_TO_SETTLE, _TO_STAY = _Bar(1.4, 3.3), _Bar(2.0, 1.0)


def held_out(records: Iterable[VerdictRecord], setup: Setup, training: FitOptions) -> HeldOut | None:
    """Cross-validate the whole fitting, its choice of features included. None with too few verdicts.

    `records` are those of `fit_verdicts`. Guided verdicts always help to fit, but are counted only
    while there are hardly any others.
    """
    records = in_fixed_order(fittable(records))
    if missing_verdicts(records, training.fit):
        return None
    fitter = Fitter(setup, training)
    table = VerdictTable.of(records, fitter.terms)
    groups, split = independent_groups(records)
    predicted = _predictions(table, groups, fitter.solve)
    by_k = _predictions(table, groups, lambda fitted, _: solve_ordinal(fitted, ["log_k"]))
    right, right_by_k, tested = predicted == table.classes, by_k == table.classes, predicted >= 0
    unguided = tested & np.array([record.origin is not Origin.GUIDED for record in records], bool)
    counted = unguided if unguided.sum() >= _FEWEST_COUNTED else tested
    if counted.sum() < _FEWEST_COUNTED:
        return None
    weights = table.weights[counted]
    agreement = float(np.average(right[counted], weights=weights))
    return HeldOut(
        agreement=round(agreement, 4),
        count=int(counted.sum()),
        interval=_wilson_interval(agreement, weights.sum()),
        baseline=round(float(np.average(right_by_k[counted], weights=weights)), 4),
        split=split,
        counted="all" if np.array_equal(counted, tested) else "unguided",
    )


def learning_curve(
    records: Iterable[VerdictRecord],
    setup: Setup,
    training: FitOptions,
    points: int = 8,
    progress: Progress = no_progress,
) -> list[tuple[int, HeldOut]]:
    """The held-out figures after the first n verdicts, for up to `points` values of n that have any."""
    records = _by_time(records)
    counts = sorted({math.ceil(len(records) * point / points) for point in range(1, points + 1)})
    curve = []
    for done, count in enumerate(counts):
        progress(done, len(counts))
        if figures := held_out(records[:count], setup, training):
            curve.append((count, figures))
    return curve


def has_settled(records: Iterable[VerdictRecord], setup: Setup, training: FitOptions) -> bool:
    """Whether the model predicts unseen verdicts clearly better than chance, and the latest hardly moved it.

    That is checked at 30 verdicts and whenever they have grown by 15 %. Staying settled takes less than
    settling, so a check that falls between the two bars leaves the answer as it was.
    """
    records, fitter = _by_time(records), Fitter(setup, training)
    totals = VerdictTable.of(records, ["log_k"]).weights.cumsum().round(6)
    counts: list[int] = []
    while len(totals) and (due := round(_FIRST_CHECK * _CHECK_GROWTH ** len(counts))) <= totals[-1]:
        counts.append(int(np.searchsorted(totals, due)) + 1)
    for count in reversed(counts):
        move = _latest_move(records[:count], fitter)
        if move > _TO_STAY.move or (errors := _lead_over_chance(records[:count], fitter)) < _TO_STAY.errors:
            return False
        if move <= _TO_SETTLE.move and errors >= _TO_SETTLE.errors:
            return True
    return False


def _latest_move(records: Sequence[VerdictRecord], fitter: Fitter) -> float:
    """The factor by which the latest third moved the choice of k. Infinite without two sound fits."""
    earlier = records[: 2 * len(records) // 3]
    if missing_verdicts(earlier, fitter.training.fit):
        return math.inf
    before, now = fitter.fit(earlier), fitter.fit(records)
    table = VerdictTable.of(records, fitter.terms)
    well = table.take(np.flatnonzero(table.classes == WELL))
    moves = np.subtract(*(fit.score(_values(well)) / fit.slope for fit in (before, now)))
    return math.inf if now.note else math.exp(min(well.mean(np.abs(moves)), 100))


def _lead_over_chance(records: Sequence[VerdictRecord], fitter: Fitter) -> float:
    """Cohen's kappa of the held-out predictions, in its standard errors under chance (Fleiss et al., 1969).

    Chance is the same predictions in a shuffled order, so saying one thing most of the time earns nothing.
    """
    records = in_fixed_order(records)
    table = VerdictTable.of(records, fitter.terms)
    predicted = _predictions(table, independent_groups(records)[0], fitter.solve)
    tested = np.flatnonzero(predicted >= 0)
    if not len(tested):
        return 0.0
    table, predicted = table.take(tested), predicted[tested]
    count = table.weights.sum()
    said, guessed = (np.bincount(each, table.weights, 3) / count for each in (table.classes, predicted))
    chance = said @ guessed
    variance = (chance + chance**2 - (said * guessed) @ (said + guessed)) / count
    return (table.mean(predicted == table.classes) - chance) / math.sqrt(max(variance, 1e-9))


def _predictions(
    table: VerdictTable, groups: np.ndarray, solve: Callable[[VerdictTable, np.ndarray], Fit]
) -> np.ndarray:
    """Each row's class according to a fit that has not seen its group; −1 where there is no such fit."""
    predicted = np.full(len(table), -1)
    for fitted, held in folds(table, groups):
        predicted[held] = solve(table.take(fitted), groups[fitted]).classes(_values(table.take(held)))
    return predicted


def _by_time(records: Iterable[VerdictRecord]) -> list[VerdictRecord]:
    return sorted(fittable(records), key=lambda record: record.time)


def _values(table: VerdictTable) -> dict[str, np.ndarray]:
    return {
        source_of(term): column if term == source_of(term) else np.exp(column)
        for term, column in table.columns.items()
    }


def _wilson_interval(share: float, count: float) -> tuple[float, float]:
    centre = (share * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(share * (1 - share) * count + _Z**2 / 4) / (count + _Z**2)
    return round(max(centre - reach, 0.0), 4), round(min(centre + reach, 1.0), 4)
