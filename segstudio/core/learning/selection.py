"""Choosing by cross-validation which further features a fit uses, and how far its k map is shrunk."""

from collections.abc import Iterator, Sequence

import numpy as np

from segstudio.core._support.parallel import parallel_map
from segstudio.core.learning.ordinal import losses, solve_ordinal
from segstudio.core.learning.table import FOLDS, VerdictTable
from segstudio.core.model.fits import OrdinalFit
from segstudio.core.model.terms import FURTHER, REFERENCE

_FEWEST_VERDICTS, _FEWEST_FOR_REFERENCE = 20, 10
_ROWS_WORTH_THREADS = 20_000
_SHRINKAGES = (0.0, 0.25, 0.5, 0.75)


def folds(table: VerdictTable, groups: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows to fit and the rows to judge on, wherever the former hold every class that was given."""
    fold_of = np.unique(groups, return_inverse=True)[1] % FOLDS
    given = np.unique(table.classes)
    for fold in np.unique(fold_of):
        fitted = np.flatnonzero(fold_of != fold)
        if np.array_equal(np.unique(table.classes[fitted]), given):
            yield fitted, np.flatnonzero(fold_of == fold)


def choose_terms(
    table: VerdictTable, groups: np.ndarray, base: Sequence[str], starter: OrdinalFit | None
) -> list[str]:
    """Add further terms one at a time, while the held-out loss falls by two standard errors.

    The reference's terms have a prior of their own, so fewer verdicts and any fall will do for them.
    """
    offered = [term for term in FURTHER if term in table.columns]
    chosen = [*base, *(term for term in offered if starter and term in starter.coefficients)]
    has_reference = table.columns.keys() >= set(REFERENCE)
    if not _can_validate(table, groups, _FEWEST_FOR_REFERENCE if has_reference else _FEWEST_VERDICTS):
        return chosen
    splits = [(table.take(fitted), table.take(held), groups[held]) for fitted, held in folds(table, groups)]

    def group_losses(terms: list[str]) -> np.ndarray:
        totals = np.zeros(groups.max() + 1)
        for fitted, held, held_groups in splits:
            fit = solve_ordinal(fitted, terms, starter)
            each = losses(held.combined(fit.coefficients), fit.thresholds, held.classes)
            totals += np.bincount(held_groups, each * held.weights, len(totals))
        return totals[np.unique(groups)]

    current = group_losses(chosen)
    if has_reference:
        with_reference = group_losses([*base, *REFERENCE])
        if with_reference.sum() < current.sum():
            chosen, current = [*base, *REFERENCE], with_reference
    if not _can_validate(table, groups):
        return chosen
    spread = parallel_map if len(table) > _ROWS_WORTH_THREADS else map
    while left := [term for term in offered if term not in chosen]:
        trials = dict(zip(left, spread(lambda term: group_losses([*chosen, term]), left), strict=True))
        best = min(trials, key=lambda term: trials[term].sum())
        if not _clearly_lower(trials[best], current, errors=2):
            break
        chosen.append(best)
        current = trials[best]
    return chosen


def choose_shrinkage(
    table: VerdictTable,
    groups: np.ndarray,
    images: np.ndarray,
    terms: Sequence[str],
    starter: OrdinalFit | None,
) -> float:
    """The most that tiles can be drawn to their image's mean without clearly raising the held-out loss.

    A tile's offset is its score less the usual score at that k. Where no image has verdicts that
    differ in it, nothing supports shrinking.
    """
    if not _can_validate(table, groups):
        return 0.0
    totals = np.zeros((len(_SHRINKAGES), groups.max() + 1))
    powers = np.vander(table.columns["log_k"], 4)
    for fitted, held in folds(table, groups):
        fit = solve_ordinal(table.take(fitted), terms, starter)
        scores = table.combined(fit.coefficients)
        offsets = scores - powers @ np.linalg.lstsq(powers, scores)[0]
        means = np.bincount(images, offsets * table.weights) / np.bincount(images, table.weights)
        for total, shrinkage in zip(totals, _SHRINKAGES, strict=True):
            shrunk = scores + shrinkage * (means[images] - offsets)
            each = losses(shrunk[held], fit.thresholds, table.classes[held])
            total += np.bincount(groups[held], each * table.weights[held], len(total))
    informed = np.ptp(totals, axis=0) > 1e-9
    if informed.sum() < FOLDS:
        return 0.0
    totals = totals[:, informed]
    best = totals[totals.sum(axis=1).argmin()]
    return max(
        each for each, total in zip(_SHRINKAGES, totals, strict=True) if not _clearly_lower(best, total)
    )


def _can_validate(table: VerdictTable, groups: np.ndarray, fewest: int = _FEWEST_VERDICTS) -> bool:
    return table.weights.sum() >= fewest and len(np.unique(groups)) >= FOLDS


def _clearly_lower(group_losses: np.ndarray, others: np.ndarray, errors: int = 1) -> bool:
    """Whether the mean gain over the groups exceeds so many standard errors."""
    gains = others - group_losses
    return bool(gains.mean() > errors * gains.std(ddof=1) / np.sqrt(len(gains)))
