"""A simulated observer, who looks at a tile's objects and knows nothing of the features that a fit uses."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array

from segstudio.core.metrics.objects import count_objects
from segstudio.core.model.verdicts import ORDERED, Verdict

_NOTICED, _CLEARLY_WORSE = 1 / 3, 0.15
_SLIVER = 30


def _overlaps(labels: np.ndarray, truth: np.ndarray) -> tuple[coo_array, np.ndarray, np.ndarray, np.ndarray]:
    """The pixels shared by each region and true region, both their areas, and which pairs match."""
    shared = coo_array((np.ones(labels.size), (labels.ravel(), truth.ravel()))).tocsr().tocoo()
    areas, true_areas = shared.sum(axis=1), shared.sum(axis=0)
    return shared, areas, true_areas, 3 * shared.data > areas[shared.row] + true_areas[shared.col]  # IoU > ½


def object_counts(labels: np.ndarray, truth: np.ndarray) -> tuple[int, int]:
    """Twice the matches, and the true and found objects together: F1 is their ratio. 0 is no object."""
    matches, true, found = count_objects(labels, np.ma.asarray(truth))
    return 2 * matches, true + found


def look(labels: np.ndarray, truth: np.ndarray) -> Verdict:
    """Weigh the regions that are mere pieces of an object against the objects that a region has swallowed.

    Each counts by its width, so that neither a large background nor a crowd of specks decides alone.
    """
    shared, areas, true_areas, match = _overlaps(labels, truth)

    def share_within_larger(which: np.ndarray, sizes: np.ndarray, other_sizes: np.ndarray) -> float:
        widths = np.sqrt(sizes) * (sizes >= _SLIVER)
        lost = ~match & (2 * shared.data > sizes[which]) & (other_sizes > sizes[which])
        return widths[which[lost]].sum() / max(widths.sum(), 1)

    pieces = share_within_larger(shared.row, areas, true_areas[shared.col])
    swallowed = share_within_larger(shared.col, true_areas, areas[shared.row])
    if max(pieces, swallowed) < _NOTICED:
        return Verdict.WELL
    if abs(pieces - swallowed) < _CLEARLY_WORSE:
        return Verdict.BOTH
    return Verdict.OVER if pieces > swallowed else Verdict.UNDER


class Observer:
    """Sees each tile as one of its annotators did, and slips to another verdict with the chance `errs`."""

    def __init__(self, errs: float, seed: int) -> None:
        self.errs, self.random = errs, np.random.default_rng(seed)

    def answer(self, labels: np.ndarray, truths: Sequence[np.ndarray]) -> Verdict:
        verdict = look(labels, truths[self.random.integers(len(truths))])
        others = [other for other in ORDERED if other is not verdict]
        slip = others[self.random.integers(len(others))]
        return slip if self.random.random() < self.errs else verdict
