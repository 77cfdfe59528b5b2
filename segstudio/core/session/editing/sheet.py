"""A map of regions that is changed in patches, each at the cost of its own size."""

from collections import Counter
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.tiles import Rect
from segstudio.core.model.examples import UNKNOWN


class Patch(NamedTuple):
    """A part of a sheet. `touched` is where the user has said what is there."""

    rect: Rect
    labels: np.ndarray
    touched: Mask

    def state(self, where: Mask, label: int) -> "Patch":
        self.labels[where], self.touched[where] = label, True
        return self


class Sheet:
    """`labels` holds UNKNOWN, BACKGROUND and objects from 1. A label is never used for a second object."""

    def __init__(self, labels: np.ndarray, valid: Mask, touched: Mask | None = None) -> None:
        self.valid, self.labels = valid, np.array(labels, np.int32, order="C")
        self.labels[~valid] = UNKNOWN
        self.touched = np.zeros(valid.shape, bool) if touched is None else touched & valid
        self.areas: Counter[int] = Counter()
        self._boxes: dict[int, Rect] = {}
        self._note(Rect.whole(valid.shape), self.labels, np.ones(valid.shape, bool))
        self._unused = count(max(self.areas, default=0) + 2)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels.shape

    def new_label(self) -> int:
        return next(self._unused)

    def box(self, labels: Iterable[int], margin: int = 0) -> Rect:
        """A rectangle that holds these objects."""
        return union(self._boxes[label] for label in labels).grown(margin, self.shape)

    def copy(self, rect: Rect) -> Patch:
        return Patch(rect, self.labels[rect.slices].copy(), self.touched[rect.slices].copy())

    def paste(self, patch: Patch) -> Patch | None:
        """Returns the smallest patch that undoes it, or None if it changes nothing."""
        at, valid = patch.rect.slices, self.valid[patch.rect.slices]
        relabelled = valid & (patch.labels != self.labels[at])
        changed = relabelled | valid & (patch.touched != self.touched[at])
        if (inner := extent(changed)) is None:
            return None
        before = self.copy(placed(inner, patch.rect))
        self.areas -= tally(self.labels[at][relabelled])
        np.copyto(self.labels[at], patch.labels, where=changed)
        np.copyto(self.touched[at], patch.touched, where=changed)
        self._note(before.rect, patch.labels[inner.slices], relabelled[inner.slices])
        return before

    def _note(self, rect: Rect, labels: np.ndarray, new: Mask) -> None:
        self.areas.update(tally(labels[new]))
        for label, found in enumerate(ndimage.find_objects(labels * new), 1):
            if found:
                box = placed(_rect_of(*found), rect)
                self._boxes[label] = union((box, self._boxes[label])) if label in self._boxes else box


def extent(mask: Mask) -> Rect | None:
    rows, cols = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    return _rect_of(slice(rows[0], rows[-1] + 1), slice(cols[0], cols[-1] + 1)) if rows else None


def placed(inner: Rect, outer: Rect) -> Rect:
    """The opposite of `relative_to`."""
    return inner._replace(x=inner.x + outer.x, y=inner.y + outer.y)


def union(rects: Iterable[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*((x, y, x + w, y + h) for x, y, w, h in rects), strict=True)
    return _rect_of(slice(min(tops), max(bottoms)), slice(min(lefts), max(rights)))


def _rect_of(rows: slice, cols: slice) -> Rect:
    return Rect(cols.start, rows.start, cols.stop - cols.start, rows.stop - rows.start)


def tally(labels: np.ndarray) -> Counter[int]:
    counts = np.bincount(labels - UNKNOWN)
    there = np.flatnonzero(counts)
    return Counter(dict(zip((there + UNKNOWN).tolist(), counts[there].tolist(), strict=True)))
