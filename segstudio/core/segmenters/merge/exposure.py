"""Bringing an image to the contrast of an ordinary photograph, unless all that it shows is noise."""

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


def is_blank(normalised: NormalisedImage, exposure: Exposure) -> bool:
    """Whether the image varies no more than its noise explains. Hot pixels do not count."""
    return _is_level(normalised.values, normalised.valid, 4.5 * exposure.noise + 1.5)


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
def _is_level(values: np.ndarray, valid: Mask, tolerance: float) -> bool:
    """Whether in each band the cells' means, less each cell's brightest pixel, lie within `tolerance`."""
    height, width, bands = values.shape
    cells = 0
    for band in range(bands):
        low, high = np.inf, -np.inf
        for top in range(0, height - 3, 4):
            for left in range(0, width - 3, 4):
                total, brightest, whole = 0.0, 0.0, True
                for y in range(top, top + 4):
                    for x in range(left, left + 4):
                        total += values[y, x, band]
                        brightest = max(brightest, values[y, x, band])
                        whole &= valid[y, x]
                if whole:
                    cells += 1
                    low, high = min(low, (total - brightest) / 15), max(high, (total - brightest) / 15)
                    if high - low > tolerance:
                        return False
    return cells > 1
