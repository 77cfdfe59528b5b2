"""How far observers agree with each other."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from segstudio.core.learning.table import fittable
from segstudio.core.model.verdicts import ORDERED, VerdictRecord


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
