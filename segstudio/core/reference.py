"""A second opinion on where an image's objects are, for a fit to measure segmentations against."""

import numpy as np

from segstudio.core.labels import Labels
from segstudio.core.levels import Levels
from segstudio.core.segmenters.merge import MergeSegmenter

_K = 1000
_BRIGHT, _HIGHEST_GAIN = 230, 8


def reference_regions(levels: Levels) -> Labels:
    """`merge`'s regions at the scale at which people outline photographs, with a dark image brightened."""
    sample = levels.values[::4, ::4][levels.valid[::4, ::4]]
    brightest = np.percentile(sample, 99) if sample.size else _BRIGHT
    if brightest < _BRIGHT:
        gain = np.float32(_BRIGHT / max(brightest, _BRIGHT / _HIGHEST_GAIN))
        levels = Levels(np.minimum(levels.values * gain, np.float32(255)), levels.valid)
    return MergeSegmenter().prepare(levels).labels(_K)
