"""How far verdicts can be trusted: which deserve a second look, and how far observers agree."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from segstudio.core.learning.table import OVER, UNDER, fittable
from segstudio.core.model.fits import Fit
from segstudio.core.model.terms import source_of
from segstudio.core.model.verdicts import ORDERED, VerdictRecord


class Review(NamedTuple):
    """What speaks against one verdict.

    Attributes
    ----------
    contradicted : the same observer gave this tile a coarser verdict at a smaller k, or the reverse
    disagreement : how far outside its verdict's zone the fit places it, in log k; 0 inside
    """

    contradicted: bool
    disagreement: float


def review(records: Sequence[VerdictRecord], fit: Fit | None) -> list[Review]:
    """A review of each of `records`, in their order."""
    classes = np.array([ORDERED.index(r.verdict) if r.verdict in ORDERED else -1 for r in records], int)
    distances = _distances(records, classes, fit) if fit else np.zeros(len(records))
    return list(map(Review, _contradicted(records, classes).tolist(), distances.tolist()))


def _contradicted(records: Sequence[VerdictRecord], classes: np.ndarray) -> np.ndarray:
    ladders: dict[Hashable, list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        if record.tile and classes[index] >= 0:
            others = frozenset(item for item in record.parameters.items() if item[0] != "k")
            ladders[record.observer, record.tile, others].append(index)
    contradicted = np.zeros(len(records), bool)
    for rows in ladders.values():
        if len(rows) > 1:
            rows.sort(key=lambda row: records[row].k)
            said = classes[rows]
            contradicted[rows] = np.maximum.accumulate(said) > np.minimum.accumulate(said[::-1])[::-1]
    return contradicted


def _distances(records: Sequence[VerdictRecord], classes: np.ndarray, fit: Fit) -> np.ndarray:
    values = {}
    for term in {"log_k", *fit.terms}:
        name, mean = source_of(term), fit.means.get(term, 0.0)
        usual = mean if name == term else np.exp(mean)
        values[name] = [record.parameters.get(name, record.features.get(name, usual)) for record in records]
    over, under = (fit.score(values, boundary) / fit.slope for boundary in fit.boundaries())
    outside = np.select([classes == OVER, classes == UNDER], [over, -under], np.maximum(-over, under))
    return np.where(classes >= 0, np.maximum(outside, 0), 0.0)


class Agreement(NamedTuple):
    """Alpha (1 is full agreement, 0 is chance) and the number of steps that several observers judged."""

    alpha: float
    steps: int


def ordinal_alpha(records: Iterable[VerdictRecord]) -> Agreement | None:
    """Krippendorff's ordinal alpha. None where no step was judged twice, or all such verdicts are one."""
    steps: dict[Hashable, dict[str, int]] = defaultdict(dict)
    for record in fittable(records):
        if record.tile:
            # A spreadsheet may have cut the last digits of k.
            parameters = frozenset((name, f"{value:.4g}") for name, value in record.parameters.items())
            steps[record.tile, parameters][record.observer] = ORDERED.index(record.verdict)
    shared = [list(said.values()) for said in steps.values() if len(said) > 1]
    alpha = krippendorff_alpha(shared)
    return None if alpha is None else Agreement(alpha, len(shared))


def krippendorff_alpha(units: list[list[int]]) -> float | None:
    """The ordinal alpha of units that each hold two or more ranks, counted from 0."""
    if not units:
        return None
    size = max(map(max, units)) + 1
    counts = np.array([np.bincount(unit, minlength=size) for unit in units])
    totals = counts.sum(axis=0)
    midranks = totals.cumsum() - totals / 2
    distances = np.subtract.outer(midranks, midranks) ** 2
    observed = (((counts @ distances) * counts).sum(axis=1) / (counts.sum(axis=1) - 1)).sum()
    expected = totals @ distances @ totals / (totals.sum() - 1)
    return float(1 - observed / expected) if expected else None
