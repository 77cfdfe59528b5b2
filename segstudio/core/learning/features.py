"""What a fit may know about a tile besides k."""

import math
from collections.abc import Mapping

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import serial
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.metrics.quality import QualityMeter
from segstudio.core.metrics.supervised import Truths
from segstudio.core.model.terms import REFERENCE
from segstudio.core.segmenters.merge.segmenter import MergeSegmenter

STEP_FEATURES = ("uw", "regions", "q0", *REFERENCE)
"""The features that change with k."""

_BLOCK = 4
_REFERENCE_K = 1000
_BRIGHT, _HIGHEST_GAIN = 230, 8
_DARK = 3  # Added before a logarithm, so that noise in the black does not count as relief.
_LARGEST_Q0 = 3.0  # Flat drawings reach any value, and would dominate a fit.
_ROUNDING_VARIANCE = 1 / 12  # Also keeps the logarithms of a constant tile's features finite.


def tile_features(tile: NormalisedImage) -> dict[str, float]:
    """The features that do not depend on k. All are above 0.

    contrast : the deviation of the means of 4 by 4 blocks, which noise hardly reaches
    noise : Immerkær's estimate (1996), to which the finest texture adds
    texture : the median gradient at half the resolution
    relief : the deviation of the log brightness of 16 by 16 blocks, which exposure does not change
    """
    contrast, noise = _variances(tile.values, tile.valid)
    half = _reduced(tile, 2)
    values, valid = half.values, half.valid
    squares = (values[1:, 1:] - values[:-1, 1:]) ** 2 + (values[1:, 1:] - values[1:, :-1]) ** 2
    squares = np.einsum("yxb->yx", squares)[valid[1:, 1:] & valid[:-1, 1:] & valid[1:, :-1]]
    coarse = _reduced(half, 8)
    brightness = coarse.values.mean(axis=2)[coarse.valid] + _DARK
    return {
        "contrast": math.sqrt(contrast + _ROUNDING_VARIANCE),
        "noise": math.sqrt(noise + _ROUNDING_VARIANCE),
        "texture": 0.3 + (math.sqrt(np.median(squares) / values.shape[2]) if squares.size else 0),
        "relief": 0.01 + (float(np.log(brightness).std()) if brightness.size else 0),
    }


class StepMeter:
    """Measures many steps of one tile: U_w, the region count and, if `with_q0`, Q_0 (0 where undefined).

    With the tile's crop of a `reference`, also how far a step splits and merges its regions, in bits.
    """

    def __init__(self, tile: NormalisedImage, reference: Labels | None = None, with_q0: bool = True) -> None:
        self._reference = None if reference is None else Truths([reference], tile.valid)
        self._quality = QualityMeter(tile) if with_q0 else None

    def __call__(self, labels: Labels, uw: float) -> dict[str, float]:
        features = {"uw": uw, "regions": float(labels.max())}
        if self._quality:
            features["q0"] = min(self._quality(labels).q0 or 0.0, _LARGEST_Q0)
        if self._reference:
            features.update(zip(REFERENCE, self._reference.entropies(labels), strict=True))
        return features


def nothing_to_judge(tile: NormalisedImage, tile_features: Mapping[str, float]) -> bool:
    """Whether a tile is mostly invalid, or has no structure above its noise."""
    mostly_invalid = 2 * np.count_nonzero(tile.valid) < tile.valid.size
    return bool(mostly_invalid or tile_features["contrast"] < 0.5 * tile_features["noise"] + 0.25)


def reference_regions(normalised: NormalisedImage) -> Labels:
    """A second opinion on where the objects are, to measure steps against.

    `merge`'s regions at the scale at which people outline photographs, with a dark image brightened.
    """
    sample = normalised.values[::4, ::4][normalised.valid[::4, ::4]]
    brightest = np.percentile(sample, 99) if sample.size else _BRIGHT
    if brightest < _BRIGHT:
        gain = np.float32(_BRIGHT / max(brightest, _BRIGHT / _HIGHEST_GAIN))
        normalised = NormalisedImage(np.minimum(normalised.values * gain, np.float32(255)), normalised.valid)
    return MergeSegmenter(version=1).prepare(normalised).labels(_REFERENCE_K)


def _reduced(normalised: NormalisedImage, factor: int) -> NormalisedImage:
    height, width = normalised.shape
    with serial():
        reduced = reduce_image(normalised, (max(height // factor, 1), max(width // factor, 1)))
    return NormalisedImage(reduced.values.astype(np.float32, copy=False), reduced.valid)


@kernel
def _variances(values: np.ndarray, valid: Mask) -> tuple[float, float]:
    height, width, bands = values.shape
    sums, squares = np.zeros(bands), np.zeros(bands)
    blocks, roughness = 0, 0.0
    for top in range(0, height - _BLOCK + 1, _BLOCK):
        for left in range(0, width - _BLOCK + 1, _BLOCK):
            whole = True
            for y in range(top, top + _BLOCK):
                for x in range(left, left + _BLOCK):
                    whole &= valid[y, x]
            if not whole:
                continue
            blocks += 1
            for band in range(bands):
                total = residual = 0.0
                for y in range(_BLOCK):
                    for x in range(_BLOCK):
                        value = float(values[top + y, left + x, band])
                        total += value
                        if y < 3 and x < 3:
                            residual += value * (-2 if y == 1 else 1) * (-2 if x == 1 else 1)
                sums[band] += total / _BLOCK**2
                squares[band] += (total / _BLOCK**2) ** 2
                roughness += abs(residual)
    if blocks == 0:
        return 0.0, 0.0
    contrast = 0.0
    for band in range(bands):
        contrast += max(squares[band] / blocks - (sums[band] / blocks) ** 2, 0.0) / bands
    return contrast, np.pi / 2 * (roughness / (6 * blocks * bands)) ** 2
