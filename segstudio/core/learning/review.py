"""Finding the verdicts that deserve a second look."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from segstudio.core.learning.table import OVER, UNDER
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
