"""The intensity range of a scene, found from where it has edges. docs/method.md gives the rule in words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segstudio.core.image import Image, Mask

Range = tuple[float, float]

_CELL = 8
_STRIP, _FEWEST_STRIPS, _MOST_PIXELS = 32, 8, 2**21
_EDGE = (3, 5)  # In deviations of the noise: the contrast at which a cell starts to count, and counts fully.
_CORE, _TAIL = 0.125, 0.02  # Shares of the edges, at either end.
_FENCE = (1.5, 3)  # In widths of the core: the distance from it at which a cell starts to fade, and is gone.
_NARROWEST, _NARROWEST_BLANK = 24, 400  # In deviations of the noise.
_MOST_FILL = 0.8
_FEWEST_BYTE_VALUES = 16


class Survey(NamedTuple):
    """What an image contributes to a range.

    Attributes
    ----------
    lows, highs : each cell's extremes over all bands, lone pixels aside
    edges : from 0 to 1, how clearly each cell's contrast exceeds the noise
    extremes : of all valid pixels
    byte_range : where 0 and 255 went, if these are 8-bit values in a wider type
    """

    lows: np.ndarray
    highs: np.ndarray
    edges: np.ndarray
    noise: float
    extremes: Range
    byte_range: Range | None


def surveyed_rows(shape: tuple[int, int]) -> list[slice]:
    """All rows of a small image, and evenly spread strips of a large one."""
    count = max(_MOST_PIXELS // (_STRIP * shape[1]), _FEWEST_STRIPS)
    if count * _STRIP >= shape[0]:
        return [slice(0, shape[0])]
    return [slice(top, top + _STRIP) for top in np.linspace(0, shape[0] - _STRIP, count).astype(int).tolist()]


def survey(image: Image, bands: Sequence[int]) -> Survey | None:
    """Survey some bands of an image; None if it has no valid pixel."""
    rows = surveyed_rows(image.shape)
    if not any(image.valid[each].any() for each in rows):
        rows = [slice(None)]
    valid = np.concatenate([image.valid[each] for each in rows])
    if not valid.any():
        return None
    planes = [np.concatenate([image.pixels[each, :, band] for each in rows]) for band in bands]
    ends = [(values.min(), values.max()) for values in (plane[valid] for plane in planes)]
    extremes = float(np.min(ends)), float(np.max(ends))
    scene = valid & ~_border(planes, valid, extremes)
    cells = _cells(planes, scene)
    # An even ground round a few objects, or in a drawing, is part of the scene.
    if (scene != valid).any() and (scene.sum() < (1 - _MOST_FILL) * valid.sum() or not cells[3]):
        cells = _cells(planes, valid)
    return Survey(*cells, extremes, _byte_range(image, planes[0][valid]))


def range_of(surveys: Sequence[Survey]) -> Range:
    """The one range for all that was surveyed."""
    if not surveys:
        return 0.0, 1.0
    if len(byte_ranges := {each.byte_range for each in surveys}) == 1 and (known := byte_ranges.pop()):
        return known
    lows, highs, edges = (np.concatenate(part) for part in zip(*(each[:3] for each in surveys), strict=True))
    low = high = 0.0
    if edges.size:
        weights = edges + 0.01 / edges.size  # With no edge anywhere, all cells count alike.
        low, high = -_top(-lows, weights, _CORE, _CORE / 2), _top(highs, weights, _CORE, _CORE / 2)
        if high > low:
            weights *= 1 - _ramp(np.maximum(low - lows, highs - high) / (high - low), *_FENCE)
        low, high = -_top(-lows, weights, 0, _TAIL), _top(highs, weights, 0, _TAIL)
        noise, blank = float(np.median([each.noise for each in surveys])), max(1 - edges.sum() / 2, 0)
        narrowest = noise * (_NARROWEST + blank * (_NARROWEST_BLANK - _NARROWEST))
        margin = max(2 * noise, (narrowest - (high - low)) / 2)
        low, high = low - margin, high + margin
    if high - low <= 1e-12 * abs(low):  # Without noise or edges, lone pixels are the picture.
        low, high = min(each.extremes[0] for each in surveys), max(each.extremes[1] for each in surveys)
    return float(low), float(high if high > low else low + max(abs(low), 1.0))


def _cells(planes: list[np.ndarray], valid: Mask) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The first four fields of a `Survey`, from squares of 2 by 2 pixels, which no hot pixel fills."""
    whole = np.logical_and.reduce(_corners(valid))
    if not whole.any():
        return np.empty(0), np.empty(0), np.empty(0), 0
    counts = _by_cell(np.add, whole.astype(np.uint8))
    used = counts > 0
    lows, highs, edges, noises = [], [], [], []
    for plane in planes:
        values = np.where(valid, plane, 0).astype(np.promote_types(plane.dtype, np.float32), copy=False)
        a, b, c, d = _corners(values)
        low = _by_cell(np.minimum, np.where(whole, np.maximum(np.maximum(a, b), np.maximum(c, d)), np.inf))
        high = _by_cell(np.maximum, np.where(whole, np.minimum(np.minimum(a, b), np.minimum(c, d)), -np.inf))
        # This difference cancels slopes, and its mean size is 1.6 deviations of white noise.
        rough = _by_cell(np.add, np.abs((a - b) - (c - d)) * whole)[used] / counts[used]
        noise = float(np.median(rough)) / math.sqrt(8 / math.pi)
        low, high = low[used].astype(float), high[used].astype(float)
        edges.append(_ramp((high - low) / noise, *_EDGE) if noise else (high > low).astype(float))
        lows.append(np.minimum(low, high))
        highs.append(np.maximum(low, high))
        noises.append(noise)
    return np.min(lows, axis=0), np.max(highs, axis=0), np.max(edges, axis=0), float(np.median(noises))


def _corners(values: np.ndarray) -> list[np.ndarray]:
    return [values[:-1, :-1], values[:-1, 1:], values[1:, :-1], values[1:, 1:]]


def _by_cell(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        cells = values[::_CELL].copy()
        for start in range(1, _CELL):
            rows = values[start::_CELL]
            combine(cells[: len(rows)], rows, out=cells[: len(rows)])
        values = cells.T
    return values


def _border(planes: list[np.ndarray], valid: Mask, extremes: Range) -> Mask:
    """Runs of the lowest or the highest value, in all bands, that start at the left or right side."""
    border = np.zeros_like(valid)
    for value in extremes:
        if any((planes[0][:, side] == value).sum() > 1 for side in (0, -1)):
            even = np.logical_and.reduce([plane == value for plane in planes]) | ~valid
            border |= np.logical_and.accumulate(even, axis=1)
            border |= np.logical_and.accumulate(even[:, ::-1], axis=1)[:, ::-1]
    return border


def _byte_range(image: Image, values: np.ndarray) -> Range | None:
    if (stated := image.calibration) and stated.stored_type == "uint8":
        ends = np.multiply.outer((0, 255), stated.scales) + stated.offsets
        return float(ends.min()), float(ends.max())
    sample = values[:: values.size // 10_000 + 1].astype(float)
    for white in (1.0, 65535.0):
        steps = sample * (255 / white)
        on_steps = np.abs(steps - steps.round().clip(0, 255)).max() < 1e-4
        if on_steps and len(np.unique(steps)) >= _FEWEST_BYTE_VALUES:
            return 0.0, white
    return None


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.clip((values - start) / (end - start), 0, 1)


def _top(values: np.ndarray, weights: np.ndarray, skipped: float, taken: float) -> float:
    """The mean of a share of the weight, after a share of the highest. Unlike a percentile it never jumps."""
    order = np.argsort(-values)
    shares = np.diff(_ramp(np.cumsum(weights[order]) / weights.sum(), skipped, skipped + taken), prepend=0)
    return float(shares @ values[order])
