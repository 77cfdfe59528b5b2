"""A simulated observer with a shaky hand, who fixes each object whose IoU with the truth is below 0.7."""

from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.graph import route_through_array
from skimage.measure import find_contours

GOOD_ENOUGH = 0.7
_NOTICED = 16
"""Fewer pixels of an object or of a false region, at the tile's edge for instance, escape the eye."""
_TRIES, _PAST_THE_EDGE = 2, 7
_TREMOR, _TREMOR_LENGTH = 1.5, 5


class Gesture(NamedTuple):
    """The key to press, and then the stroke as (n, 2) points x, y, if the key needs one."""

    key: str
    stroke: np.ndarray | None = None


class Fixer:
    """It looks at the `editor` anew after each gesture. `truth` covers the editor's whole picture."""

    def __init__(self, editor, truth, random):
        self.editor, self.truth, self._random = editor, truth, random
        self.tile = np.zeros(truth.shape, bool)
        self.tile[editor.focus.slices] = True
        found, areas = np.unique(truth[self.tile & (truth > 0)], return_counts=True)
        self.objects = [found[each] for each in np.argsort(-areas) if areas[each] >= _NOTICED]

    def gestures(self) -> Iterator[Gesture]:
        """What a join or cut leaves wrong is then drawn, but only once: people trust their outline."""
        drawn = set()
        for attempt in range(_TRIES):
            for each in self.objects:
                if each not in drawn and self.match(each)[1] < GOOD_ENOUGH:
                    whole = self.truth == each
                    if not (gesture := not attempt and (self._join(whole) or self._cut(whole))):
                        gesture = self._draw(whole)
                        drawn.add(each)
                    yield gesture
        yield from self._clear()

    def match(self, each):
        """The region that is most like an object within the tile, and their IoU."""
        labels, true = self.editor.labels[self.tile], self.truth[self.tile] == each
        under = np.unique(labels[true & (labels > 0)])
        return max(
            ((label, _iou(labels == label, true)) for label in under), key=lambda x: x[1], default=(0, 0)
        )

    def _join(self, whole):
        labels, true = np.where(self.tile, self.editor.labels, 0), whole & self.tile
        parts = [each for each in np.unique(labels[true]) if each > 0 and true[labels == each].mean() > 0.5]
        if not 2 <= len(parts) <= 5 or _iou(np.isin(labels, parts), true) < GOOD_ENOUGH + 0.05:
            return None
        stops, cost = (
            [_middle(labels == each) for each in parts],
            1 / (ndimage.distance_transform_edt(true) + 0.01),
        )
        stops.sort(key=itemgetter(np.ptp(stops, axis=0).argmax()))
        path = [point for ends in pairwise(stops) for point in route_through_array(cost, *ends)[0]]
        return Gesture("J", self._shaken(np.array(path)))

    def _cut(self, whole):
        """Where a region is right but for one stretch of the outline."""
        true = whole & self.tile
        under = self.editor.labels[true]
        region = self.editor.labels == (label := np.bincount(np.maximum(under, 0)).argmax())
        if label == 0 or _iou(region & true, true) < GOOD_ENOUGH + 0.15:
            return None
        outline = _outline(whole)
        missing = ndimage.map_coordinates(ndimage.distance_transform_edt(region), outline.T, order=0) > 2.5
        outline, missing = (np.roll(each, -missing.argmin(), axis=0) for each in (outline, missing))
        if ndimage.label(missing)[1] != 1 or not 4 < missing.sum() < len(missing) / 2:
            return None
        return Gesture("C", self._shaken(outline[ndimage.binary_dilation(missing, iterations=4)]))

    def _draw(self, whole):
        """From anywhere on the outline, ending a little before that or after it."""
        outline = _outline(whole & ndimage.binary_dilation(self.tile, iterations=_PAST_THE_EDGE))
        steps = np.arange(round(len(outline) * self._random.uniform(0.93, 1.05)))
        return Gesture(
            "D", self._shaken(outline[(steps + self._random.integers(len(outline))) % len(outline)])
        )

    def _clear(self):
        """Click each false region away or, if that is less work, click the right ones and clear the rest."""
        labels, touched = np.where(self.tile, self.editor.labels, 0), self.editor.sheet.touched
        right = {self.match(each)[0] for each in self.objects} - {0}
        regions = {each: labels == each for each in np.unique(labels[labels > 0])}
        false = [
            region
            for each, region in regions.items()
            if each not in right and region.sum() >= _NOTICED and (self.truth[region] == 0).mean() > 0.5
        ]
        to_keep = [regions[each] for each in right if not touched[regions[each]].all()]
        to_clear = [region for region in false if touched[region].any()]
        if len(to_keep) + 1 + len(to_clear) < len(false):
            yield from (Gesture("D", self._click(region)) for region in to_keep)
            yield Gesture("A")
            false = to_clear
        yield from (Gesture("B", self._click(region)) for region in false)

    def _click(self, region):
        """People aim until the region lights up."""
        return np.array([_middle(region)[::-1]]) + 0.5

    def _shaken(self, path):
        """Rows and columns as points x, y, moved by a smooth random field."""
        field = ndimage.gaussian_filter(
            self._random.normal(size=(2, *self.truth.shape)), _TREMOR_LENGTH, axes=(1, 2)
        )
        shift = [
            ndimage.map_coordinates(each * _TREMOR / each.std(), path.T, order=1, mode="nearest")
            for each in field
        ]
        return (path + np.transpose(shift))[:, ::-1] + 0.5


def _iou(one, other):
    return (one & other).sum() / (one | other).sum()


def _middle(region):
    return np.unravel_index(
        ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1].argmax(), region.shape
    )


def _outline(region):
    return max(find_contours(np.pad(region, 1), 0.5), key=len) - 1
