"""Examples with their pixels, and the settings that follow from their objects."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import dimensions
from segstudio.core.imaging.image import plain
from segstudio.core.imaging.labels import enlarge, renumber
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.truth import Truth
from segstudio.core.learning.network.views import UNKNOWN, Outlined, outlined
from segstudio.core.segmenters.learned.maps import zoomed_colour
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.learned.segmenter import ZOOMS, LearnedSegmenter
from segstudio.core.segmenters.merge.colour import colour_axes, departures
from segstudio.core.segmenters.merge.exposure import Exposure, measure_exposure
from segstudio.core.segmenters.merge.segmenter import shipped_weights

_MARGIN, _LONGEST_SIDE, _RIM = 96, 1024, 4
_NARROWEST, _WIDEST = 8, 64
"""The widths of object, in pixels, that the network is shown. The zoom brings others between them."""

_MOST_PLANES, _PLANE_SPREAD = 16, 24


class Sample(NamedTuple):
    """Known pixels in their surroundings. `exposure` is their whole image's, and `source` stands for it."""

    normalised: NormalisedImage
    truth: Truth
    exposure: Exposure
    source: Hashable
    rim: np.ndarray | None = None
    """Unknown pixels just outside whole objects. Without them, a lone object would teach no outline."""

    @property
    def known(self) -> np.ndarray:
        return ~np.ma.getmaskarray(self.truth)

    def part(self, rect: Rect) -> "Sample":
        """With only what is known in `rect`."""
        return _cut(self.normalised, rect, self.truth[rect.slices], self.exposure, self.source, self.rim)

    def outlined(self, segmenter: LearnedSegmenter, axes: np.ndarray) -> Outlined:
        colour = zoomed_colour(self.normalised, axes, self.exposure, segmenter.zoom)
        regions = self.truth.filled(UNKNOWN)
        if self.rim is not None:
            regions = np.where(self.rim, 0 if segmenter.has_background else regions.max() + 1, regions)
        regions = enlarge(regions, colour.shape[1:])
        return outlined(colour, regions[None], segmenter.has_background)


def samples_of(
    normalised: NormalisedImage, rect: Rect, truth: Truth, source: Hashable, whole_objects: bool = False
) -> list[Sample]:
    """The example `truth` of `rect` in an image: in pieces if it is large, and none if nothing is known."""
    if truth.shape != (rect.height, rect.width) or rect.grown(0, normalised.shape) != rect:
        size, wanted = dimensions(truth.shape), dimensions(normalised.shape)
        raise SegstudioError(f"The truth is {size} pixels, but its image is {wanted}.")
    exposure, rim = measure_exposure(normalised), None
    if whole_objects:  # As in a correction, which states an object and nothing round it.
        rim, near = np.zeros(normalised.shape, bool), rect.grown(_RIM, normalised.shape).slices
        rim[rect.slices] = np.ma.filled(truth, 0) > 0
        rim[near] = binary_dilation(rim[near], iterations=_RIM) & normalised.valid[near]
        rim[rect.slices] &= np.ma.getmaskarray(truth)
    rows, cols = (np.linspace(0, side, -(-side // _LONGEST_SIDE) + 1).astype(int) for side in truth.shape)
    pieces = [
        Rect(int(left), int(top), int(right - left), int(bottom - top))
        for top, bottom in pairwise(rows)
        for left, right in pairwise(cols)
    ]
    samples = [
        _cut(
            normalised,
            piece._replace(x=rect.x + piece.x, y=rect.y + piece.y),
            truth[piece.slices],
            exposure,
            source,
            rim,
        )
        for piece in pieces
        if np.ma.count(truth[piece.slices])
    ]
    return [sample for sample in samples if sample.known.any()]


def _cut(
    normalised: NormalisedImage,
    rect: Rect,
    truth: Truth,
    exposure: Exposure,
    source: Hashable,
    rim: np.ndarray | None,
) -> Sample:
    outer = rect.grown(_MARGIN, normalised.shape)
    around, inner = normalised.crop(outer), rect.relative_to(outer).slices
    regions, known = np.zeros(around.shape, np.int32), np.zeros(around.shape, bool)
    regions[inner], known[inner] = np.ma.filled(truth, 0), ~np.ma.getmaskarray(truth)
    known &= around.valid
    rim = None if rim is None else rim[outer.slices].copy()
    return Sample(around, Truth(renumber(regions, known & (regions > 0)), ~known), exposure, source, rim)


def halves(sample: Sample) -> list[Sample]:
    """Cut across the longer side of what is known, with as many objects' pixels on either side."""
    height, width = sample.normalised.shape
    rows, cols = np.nonzero(sample.truth.filled(0))
    if np.ptp(rows) > np.ptp(cols):
        cut = int(np.median(rows)) + 1
        rects = Rect(0, 0, width, cut), Rect(0, cut, width, height - cut)
    else:
        cut = int(np.median(cols)) + 1
        rects = Rect(0, 0, cut, height), Rect(cut, 0, width - cut, height)
    return [sample.part(rect) for rect in rects]


def first_segmenter(samples: Sequence[Sample]) -> LearnedSegmenter:
    """The shipped weights, with the bands, zoom, background and smallest object of the samples."""
    areas, widths, whole = (np.concatenate(each) for each in zip(*map(_object_sizes, samples), strict=True))
    if not len(areas):
        raise SegstudioError(
            "The examples show no object, so there is nothing to learn: outline at least one."
        )
    # Objects that the example's edge cuts seem smaller than they are, so the larger ones have more say.
    order = np.argsort(widths)
    say = np.cumsum(widths[order])
    width = widths[order][np.searchsorted(say, say[-1] / 2)]
    doubt = 1.5 if len(areas) < 10 else 1  # A handful of objects may be unusual ones.
    misfits = [max(width * zoom / _WIDEST, _NARROWEST / width / zoom, doubt) for zoom in ZOOMS]
    zoom = min(zip(misfits, ZOOMS, strict=True), key=lambda each: (each[0], abs(each[1] - 1)))[1]
    smallest = np.percentile(areas[whole], 10) / 2 if whole.any() else np.median(areas) / 8
    # Few examples seldom show the smallest objects that there are.
    smallest = min(smallest, 200 / zoom**2) * min((whole.sum() + 2) / 25, 1)
    weights = dict(shipped_weights())
    weights["axes"] = _band_axes(samples)
    weights["down0.filters"] = np.pad(
        weights["down0.filters"], [(0, 0), (0, len(weights["axes"]) - 3), (0, 0)]
    )
    return LearnedSegmenter(
        network=Network.of(weights),
        zoom=zoom,
        min_size=max(int(smallest), 4),
        has_background=any((sample.truth == 0).filled(False).any() for sample in samples),
    )


def _object_sizes(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each object's area, the width of a disc with its ratio of area to outline, and whether it is whole."""
    regions = np.pad(sample.truth.filled(UNKNOWN), 1, constant_values=UNKNOWN)
    count = regions.max() + 1
    areas, outlines, cut = (
        np.bincount(regions[regions > 0], minlength=count),
        np.zeros(count),
        np.zeros(count),
    )
    for view in regions, regions[::-1], regions.T, regions.T[::-1]:
        own, next_to = view[:-1], view[1:]
        outlines += np.bincount(own[(own > 0) & (own != next_to) & (next_to != UNKNOWN)], minlength=count)
        cut += np.bincount(own[(own > 0) & (next_to == UNKNOWN)], minlength=count)
    there = areas > 0
    areas, outlines, cut = areas[there], outlines[there], cut[there]
    return areas, 16 / np.pi * areas / np.maximum(outlines, cut / 2), cut < outlines / 10


def _band_axes(samples: Sequence[Sample]) -> np.ndarray:
    """Brightness and two colours, as `merge` has them; for other than gray or RGB, further planes too."""
    counts = {sample.normalised.values.shape[2] for sample in samples}
    if len(counts) > 1 and counts != {1, 3}:
        raise SegstudioError(f"The examples' images differ in their number of bands: {sorted(counts)}.")
    bands = max(counts)
    pixels = [
        each.normalised.values[each.known] for each in samples if each.normalised.values.shape[2] == bands
    ]
    pooled = plain(np.concatenate([each[:: len(each) // 5000 + 1] for each in pixels])[None], np.float32)
    image = NormalisedImage(pooled, np.ones(pooled.shape[:2], bool))
    if bands in (1, 3):
        return colour_axes(image)
    # Each departure from the bands' mean gets a like spread, so that a faint one can count too.
    further = departures(image)[:_MOST_PLANES]
    spreads = (pooled[0] @ further.T).std(axis=0)
    return np.vstack([colour_axes(image), further * (_PLANE_SPREAD / np.maximum(spreads, 0.5))[:, None]])
