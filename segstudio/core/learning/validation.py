"""How well a fit does on verdicts that it has not seen, and whether more of them would change it."""

import math
from collections.abc import Iterable

import numpy as np

from segstudio.core.learning.fits import Fit, HeldOut
from segstudio.core.learning.fitting import Fitter
from segstudio.core.learning.ordinal import solve_ordinal
from segstudio.core.learning.selection import folds
from segstudio.core.learning.table import WELL, VerdictTable, fittable, in_fixed_order, independent_groups
from segstudio.core.learning.terms import source_of
from segstudio.core.progress import Progress, no_progress
from segstudio.core.setups import Setup, Training
from segstudio.core.verdicts import Origin, VerdictRecord

_FEWEST_COUNTED = 5
_FEWEST_SETTLED = 30
_SETTLED_WITHIN = math.log(1.4)
_Z = 1.96


def held_out(records: Iterable[VerdictRecord], setup: Setup, training: Training) -> HeldOut | None:
    """Cross-validate the whole fitting, its choice of features included. None with too few verdicts.

    `records` are those of `fit_verdicts`. Guided verdicts always help to fit, but are counted only
    while there are hardly any others.
    """
    records = in_fixed_order(fittable(records))
    fitter = Fitter(setup, training)
    table = VerdictTable.of(records, fitter.terms)
    groups, split = independent_groups(records)
    right, right_by_k, tested = np.zeros((3, len(table)), bool)
    for fitted_rows, rows in folds(table, groups):
        fitted, held = table.take(fitted_rows), table.take(rows)
        right[rows] = _classes(fitter.solve(fitted, groups[fitted_rows]), held) == held.classes
        right_by_k[rows] = _classes(solve_ordinal(fitted, ["log_k"]), held) == held.classes
        tested[rows] = True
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
    training: Training,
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


def has_settled(records: Iterable[VerdictRecord], setup: Setup, training: Training) -> bool:
    """Whether the latest third of at least 30 verdicts moved the chosen k by less than a factor 1.4."""
    records = _by_time(records)
    fitter = Fitter(setup, training)
    table = VerdictTable.of(records, fitter.terms)
    earlier = np.arange(2 * len(table) // 3)
    if table.weights.sum() < _FEWEST_SETTLED or not table.take(earlier).has_every_class:
        return False
    before, now = fitter.fit(records[: len(earlier)]), fitter.fit(records)
    well = table.take(np.flatnonzero(table.classes == WELL))
    moves = np.subtract(*(fit.score(_values(well)) / fit.slope for fit in (before, now)))
    return not now.note and well.mean(np.abs(moves)) < _SETTLED_WITHIN


def _by_time(records: Iterable[VerdictRecord]) -> list[VerdictRecord]:
    return sorted(fittable(records), key=lambda record: record.time)


def _values(table: VerdictTable) -> dict[str, np.ndarray]:
    return {
        source_of(term): column if term == source_of(term) else np.exp(column)
        for term, column in table.columns.items()
    }


def _classes(fit: Fit, table: VerdictTable) -> np.ndarray:
    return fit.classes(_values(table))


def _wilson_interval(share: float, count: float) -> tuple[float, float]:
    centre = (share * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(share * (1 - share) * count + _Z**2 / 4) / (count + _Z**2)
    return round(max(centre - reach, 0.0), 4), round(min(centre + reach, 1.0), 4)
