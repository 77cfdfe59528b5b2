"""Bringing an image to the contrast of an ordinary photograph, unless all that it shows is noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.normalised import NormalisedImage

_CELLS = 250_000
_MIDDLE, _CONTRAST, _HIGHEST_GAIN, _LOUDEST_NOISE = 120.0, 220, 8, 8


class Exposure(NamedTuple):
    """An image's middle brightness, the gain that it needs, and the deviation of its noise."""

    middle: float = _MIDDLE
    gain: float = 1.0
    noise: float = 0.0

    def apply(self, colour: np.ndarray) -> np.ndarray:
        """Correct (planes, H, W) opponent colour in place."""
        if (self.middle, self.gain) != (_MIDDLE, 1):
            colour *= np.float32(self.gain)
            colour[0] += np.float32(_MIDDLE - self.gain * self.middle)
            np.clip(colour, -300, 400, out=colour)
        return colour


def measure_exposure(normalised: NormalisedImage) -> Exposure:
    """From cells of 4×4 pixels. The gain stops where noise would pass for texture."""
    step = max(int((normalised.valid.size / _CELLS) ** 0.5), 4)
    lows, highs, noises = _cell_statistics(normalised.values, normalised.valid, step).T
    if not len(noises):
        return Exposure()
    low, high = np.percentile(lows, 0.1), np.percentile(highs, 99.9)
    noise = max(float(np.percentile(noises, 25)), 0.25)
    gain = max(min(_CONTRAST / max(high - low, 1), _LOUDEST_NOISE / noise, _HIGHEST_GAIN), 1)
    return Exposure(float(low + high) / 2, float(gain), noise)


def levels_of(normalised: NormalisedImage, exposure: Exposure) -> np.ndarray:
    """What `is_blank` needs of a part of an image."""
    return _levels(normalised.values, normalised.valid, _tolerance(exposure))


def is_blank(parts: Sequence[np.ndarray], exposure: Exposure) -> bool:
    """Whether parts with these levels vary no more than the noise explains. Hot pixels do not count."""
    lows, highs, cells = np.transpose(parts, (1, 2, 0))
    is_judged = cells.sum() >= 16 * len(cells)  # Fewer cells say too little about the noise.
    return bool(is_judged and (highs.max(axis=1) - lows.min(axis=1)).max() <= _tolerance(exposure))


def _tolerance(exposure: Exposure) -> float:
    return 4.5 * exposure.noise + 1.5


@kernel
def _cell_statistics(values: np.ndarray, valid: Mask, step: int) -> np.ndarray:
    """Of each cell: the lowest and the highest of its bands' means, and its noise."""
    height, width, bands = values.shape
    rows = np.empty(((height // step + 1) * (width // step + 1), 3), np.float32)
    count = 0
    for top in range(0, height - 3, step):
        for left in range(0, width - 3, step):
            low, high, noise, whole = np.float32(np.inf), np.float32(-np.inf), np.float32(0), True
            for band in range(bands):
                total = np.float32(0)
                for y in top, top + 2:
                    for x in left, left + 2:
                        a, b = np.float32(values[y, x, band]), np.float32(values[y, x + 1, band])
                        c, d = np.float32(values[y + 1, x, band]), np.float32(values[y + 1, x + 1, band])
                        total += a + b + c + d
                        noise += (a - b - c + d) ** 2
                        whole &= valid[y, x] & valid[y, x + 1] & valid[y + 1, x] & valid[y + 1, x + 1]
                low, high = np.minimum(low, total / 16), np.maximum(high, total / 16)
            rows[count, 0], rows[count, 1], rows[count, 2] = low, high, np.sqrt(noise / 16 / bands)
            count += whole
    return rows[:count]


@kernel
def _levels(values: np.ndarray, valid: Mask, tolerance: float) -> np.ndarray:
    """By band: the lowest and highest of the cells' means, less each one's brightest pixel; and their count.

    It stops once they differ by more than `tolerance`.
    """
    height, width, bands = values.shape
    levels = np.zeros((3, bands))
    for band in range(bands):
        levels[0, band], levels[1, band] = np.inf, -np.inf
    for band in range(bands):
        for top in range(0, height - 3, 4):
            for left in range(0, width - 3, 4):
                total, brightest, whole = 0.0, 0.0, True
                for y in range(top, top + 4):
                    for x in range(left, left + 4):
                        total += values[y, x, band]
                        brightest = max(brightest, values[y, x, band])
                        whole &= valid[y, x]
                if whole:
                    levels[0, band] = min(levels[0, band], (total - brightest) / 15)
                    levels[1, band] = max(levels[1, band], (total - brightest) / 15)
                    levels[2, band] += 1
                    if levels[1, band] - levels[0, band] > tolerance:
                        return levels
    return levels
