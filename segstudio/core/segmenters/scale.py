"""The check that every segmenter makes of k."""

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import plain

_LARGEST = float(np.finfo(np.float32).max)


def checked_k(k: float | np.ndarray, shape: tuple[int, ...]) -> float | np.ndarray:
    """k in single precision: a float, or a map of `shape`. A constant map becomes its one value."""
    values = np.asarray(k)
    if values.dtype.kind not in "iuf":
        raise SegstudioError(f"k is a number or a map of numbers, not {type(k).__name__} {k!r:.40}.")
    if values.ndim and values.shape != shape:
        raise SegstudioError(f"A k map is shaped like its image, {shape}, and this one is {values.shape}.")
    low, high = float(values.min()), float(values.max())
    if not 0 <= low <= high <= _LARGEST:
        raise SegstudioError(f"k must be finite and not negative, but is {low if low < 0 else high:g}.")
    return float(np.float32(low)) if low == high else plain(values, np.float32)
