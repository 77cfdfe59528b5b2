"""A second opinion on where an image's objects are, for a fit to measure segmentations against."""

import numpy as np

from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.segmenters.merge.segmenter import MergeSegmenter

_K = 1000
_BRIGHT, _HIGHEST_GAIN = 230, 8


def reference_regions(normalised: NormalisedImage) -> Labels:
    """`merge`'s regions at the scale at which people outline photographs, with a dark image brightened."""
    sample = normalised.values[::4, ::4][normalised.valid[::4, ::4]]
    brightest = np.percentile(sample, 99) if sample.size else _BRIGHT
    if brightest < _BRIGHT:
        gain = np.float32(_BRIGHT / max(brightest, _BRIGHT / _HIGHEST_GAIN))
        normalised = NormalisedImage(np.minimum(normalised.values * gain, np.float32(255)), normalised.valid)
    return MergeSegmenter().prepare(normalised).labels(_K)
