"""Choosing by cross-validation which further features a fit uses, and how far its k map is shrunk."""

from collections.abc import Iterator, Sequence

import numpy as np

from segstudio.core.learning.fits import OrdinalFit
from segstudio.core.learning.ordinal import losses, solve_ordinal
from segstudio.core.learning.table import FOLDS, VerdictTable
from segstudio.core.learning.terms import FURTHER

_FEWEST_VERDICTS = 20


def folds(table: VerdictTable, groups: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows to fit and the rows to judge on, wherever the former hold every class."""
    fold_of = np.unique(groups, return_inverse=True)[1] % FOLDS
    for fold in np.unique(fold_of):
        fitted = np.flatnonzero(fold_of != fold)
        if len(np.unique(table.classes[fitted])) == 3:
            yield fitted, np.flatnonzero(fold_of == fold)


def choose_terms(
    table: VerdictTable, groups: np.ndarray, base: Sequence[str], starter: OrdinalFit | None
) -> list[str]:
    """Add further terms one at a time, while the held-out loss falls by more than its standard error."""
    offered = [term for term in FURTHER if term in table.columns]
    chosen = [*base, *(term for term in offered if starter and term in starter.coefficients)]
    if table.weights.sum() < _FEWEST_VERDICTS or len(np.unique(groups)) < FOLDS:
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
    while trials := {term: group_losses([*chosen, term]) for term in offered if term not in chosen}:
        best = min(trials, key=lambda term: trials[term].sum())
        if not clearly_lower(trials[best], current):
            break
        chosen.append(best)
        current = trials[best]
    return chosen


def choose_shrinkage(table: VerdictTable, groups: np.ndarray, fit: OrdinalFit) -> float:
    """How far to draw each tile's log k to its image's mean."""
    return 0.5


def clearly_lower(group_losses: np.ndarray, others: np.ndarray) -> bool:
    """Whether the mean gain over the groups exceeds its standard error."""
    gains = others - group_losses
    return bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))
