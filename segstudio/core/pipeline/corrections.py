"""Corrections: what an observer has fixed on a whole image, laid over any labels of that image."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.reduction import covering
from segstudio.core.imaging.tiles import Rect
from segstudio.core.model.examples import UNKNOWN, Example, ExampleKind
from segstudio.core.model.verdicts import ImageRef
from segstudio.core.segmenters.merge.blocks.grid import overlap

_SLIVER = 2
"""What a correction leaves of a region is a sliver if all of it lies within this many pixels of its edge."""
_REACH = 4 * _SLIVER


class Corrected(NamedTuple):
    """`fixed` tells, by label, which objects an observer made. No limit drops those."""

    labels: Labels
    fixed: np.ndarray


def corrections_among(examples: Iterable[Example], image: ImageRef) -> tuple[Example, ...]:
    """An image's corrections, in the order in which they are laid."""
    own = (each for each in examples if each.kind == ExampleKind.CORRECTION and each.image == image)
    return tuple(sorted(own, key=lambda each: (each.time, each.id)))


def correction_map(
    corrections: Sequence[Example], window: Rect, shape: tuple[int, ...] | None = None
) -> np.ndarray:
    """A window of the file's pixels, or a sample of it of `shape`: UNKNOWN, BACKGROUND, or objects from 1.

    Later corrections lie on top. An object has the same number in every window.
    """
    shape = shape or (window.height, window.width)
    ys, xs = (
        start + (2 * np.arange(count) + 1) * size // (2 * count)
        for start, size, count in ((window.y, window.height, shape[0]), (window.x, window.width, shape[1]))
    )
    laid, count = np.full(shape, UNKNOWN, np.int32), 0
    for each in corrections:
        if overlap(each.rect, window):
            x, y, width, height = each.rect
            rows, cols = slice(*ys.searchsorted([y, y + height])), slice(*xs.searchsorted([x, x + width]))
            stated = each.labels().take(ys[rows] - y, axis=0).take(xs[cols] - x, axis=1)
            np.copyto(laid[rows, cols], np.where(stated > 0, stated + count, stated), where=stated != UNKNOWN)
        count += _object_count(each)
    return laid


def lay_corrections(
    labels: Labels, corrections: Sequence[Example], valid: Mask, window: Rect | None = None
) -> Corrected:
    """Correct the labels of an image, or those that cover a `window` of the file's pixels at any resolution.

    The result is renumbered; where no correction reaches them, it is `labels` itself.
    """
    window, count = window or Rect.whole(labels.shape), int(labels.max())
    laid = corrected(labels, corrections, window, count + 1, valid)
    if laid is labels:
        return Corrected(labels, np.zeros(count + 1, bool))
    result = renumber(laid, valid & (laid > 0))
    fixed = np.zeros(int(result.max()) + 1, bool)
    fixed[result[laid > count]] = True
    fixed[0] = False
    return Corrected(result, fixed)


def corrected(
    labels: Labels, corrections: Sequence[Example], window: Rect, first_free: int, valid: Mask | None = None
) -> Labels:
    """Correct the labels of a `window` without renumbering them.

    The observer's objects are numbered from `first_free`, alike in every window of the image.
    """
    if not any(overlap(each.rect, window) for each in corrections):
        return labels
    valid = np.ones(labels.shape, bool) if valid is None else valid
    stated, laid = correction_map(corrections, window, labels.shape), labels.copy()
    known = (stated != UNKNOWN) & valid
    for each in corrections:
        if part := overlap(each.rect, window):
            near = covering(part.relative_to(window), window[:1:-1], labels.shape).grown(_REACH, labels.shape)
            _absorb_slivers(laid[near.slices], known[near.slices], valid[near.slices])
    values = stated[known]
    laid[known] = np.where(values > 0, values + (first_free - 1), values)
    return laid


@lru_cache(maxsize=1024)
def _object_count(correction: Example) -> int:
    return max(int(correction.labels().max()), 0)


def _absorb_slivers(labels: Labels, covered: Mask, valid: Mask) -> None:
    """The model's outline of a corrected object is never quite the observer's: the rim is no object."""
    from scipy import ndimage
    from skimage.measure import label as pieces_of

    left = np.isin(labels, np.unique(labels[covered])) & (labels > 0) & ~covered
    if not left.any():
        return
    pieces, side = pieces_of(np.where(left, labels, 0), connectivity=1), 2 * _SLIVER + 1
    thick = ndimage.minimum_filter(pieces, side) == ndimage.maximum_filter(pieces, side)
    is_sliver = np.zeros(pieces.max() + 1, bool)
    is_sliver[pieces[ndimage.binary_dilation(covered)]] = True
    is_sliver[pieces[thick]] = is_sliver[0] = False
    # One that leads away from the correction is a thin object, such as a fibre.
    is_sliver[pieces[~ndimage.maximum_filter(covered, 2 * _REACH - 1)]] = False
    slivers = is_sliver[pieces]
    heirs = valid & ~covered & ~slivers
    if slivers.any() and heirs.any():
        rows, cols = ndimage.distance_transform_edt(~heirs, return_distances=False, return_indices=True)
        labels[slivers] = labels[rows[slivers], cols[slivers]]
