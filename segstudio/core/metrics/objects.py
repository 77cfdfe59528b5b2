"""Counting the objects of a truth that a label map finds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from segstudio.core.imaging.image import plain
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.tally import tally_overlaps
from segstudio.core.imaging.truth import Truth


class ObjectCounts(NamedTuple):
    """A match is a true and a found object whose intersection is over half of their union."""

    matches: int = 0
    true: int = 0
    found: int = 0

    @property
    def f1(self) -> float | None:
        return 2 * self.matches / (self.true + self.found) if self.true + self.found else None

    @property
    def precision(self) -> float | None:
        return self.matches / self.found if self.found else None

    @property
    def recall(self) -> float | None:
        return self.matches / self.true if self.true else None

    @property
    def count_error(self) -> float | None:
        """How many more objects were found than there are, as a share of those that there are."""
        return self.found / self.true - 1 if self.true else None


def pool_counts(counts: Iterable[ObjectCounts]) -> ObjectCounts:
    return ObjectCounts(*map(sum, zip(*counts, strict=True)))


def count_objects(labels: Labels, truth: Truth) -> ObjectCounts:
    """Compare on the truth's known pixels. Label 0 is no object.

    A region that matches nothing, and lies mostly where the truth is unknown, is not held against the labels.
    """
    known, true = ~np.ma.getmaskarray(truth), plain(np.ma.filled(truth, 0), np.int32)
    largest, largest_true = int(labels.max()), int(true.max())
    whole = np.bincount(labels.ravel())
    seen = whole if known.all() else np.bincount(labels[known], minlength=largest + 1)
    true_areas = np.bincount(true.ravel())
    overlaps = tally_overlaps(plain(labels, np.int32), true, largest, largest_true)
    matched = overlaps.first[3 * overlaps.counts > seen[overlaps.first] + true_areas[overlaps.second]]
    counted = 2 * seen > whole
    counted[matched] = True
    return ObjectCounts(len(matched), int(np.count_nonzero(true_areas[1:])), int(counted[1:].sum()))
