"""The intensity range of a scene, found from where it has edges. docs/method.md gives the rule in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segstudio.core.imaging.image import Image, Mask

Range = tuple[float, float]

_CELL = 8
_STRIP, _FEWEST_STRIPS, _MOST_PIXELS = 32, 8, 2**21
_EDGE = (3, 5)  # In deviations of the noise: the contrast at which a cell starts to count, and counts fully.
# The share of the edges that a core leaves out at either end; then, in widths of that core, the distance
# from it at which a cell starts to fade, and is gone. A larger share must lie further out to be dropped.
_FENCES = ((0.2, 4, 8), (0.125, 1.5, 3))
_GRAIN = (1.5, 2.5)  # A core's width in median contrasts of a cell: mere grain, and surely a scene.
_TAIL = 0.02
_NARROWEST, _NARROWEST_BLANK = 24, 400  # In deviations of the noise.
_MOST_FILL = 0.8
_FEWEST_BYTE_VALUES = 16


class Survey(NamedTuple):
    """What an image contributes to a range.

    Attributes
    ----------
    cells : (6, n). Each cell's lowest and highest value in any band, lone pixels aside; the same with its
        neighbours; its largest contrast within a band; and from 0 to 1, how clearly one exceeds the noise
    extremes : of all valid pixels
    byte_range : where 0 and 255 went, if these are 8-bit values in a wider type
    """

    cells: np.ndarray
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
    if (scene != valid).any() and (scene.sum() < (1 - _MOST_FILL) * valid.sum() or not cells[1]):
        cells = _cells(planes, valid)
    return Survey(*cells, extremes, _byte_range(image, planes[0][valid]))


def range_of(surveys: Sequence[Survey]) -> Range:
    """The one range for all that was surveyed."""
    if not surveys:
        return 0.0, 1.0
    if len(byte_ranges := {each.byte_range for each in surveys}) == 1 and (known := byte_ranges.pop()):
        return known
    lows, highs, lows_around, highs_around, contrasts, edges = np.hstack([each.cells for each in surveys])
    low = high = 0.0
    if edges.size:
        weights = edges + 0.01 / edges.size  # With no edge anywhere, all cells count alike.
        grain = float(np.median(contrasts))
        for share, near, far in _FENCES:
            low, high = -_top(-lows, weights, share, share / 2), _top(highs, weights, share, share / 2)
            if high > low:  # A cloud takes its fringe with it. What stands out from mere grain is no cloud.
                distance = np.maximum(low - lows_around, highs_around - high) / (high - low)
                is_scene = _ramp(np.array((high - low) / grain), *_GRAIN) if grain else 1
                weights *= (1 + 1e-9 - _ramp(distance, near, far)) * is_scene + (1 - is_scene)
        low, high = -_top(-lows, weights, 0, _TAIL), _top(highs, weights, 0, _TAIL)
        noise, blank = float(np.median([each.noise for each in surveys])), max(1 - edges.sum() / 2, 0)
        narrowest = noise * (_NARROWEST + blank * (_NARROWEST_BLANK - _NARROWEST))
        margin = max(2 * noise, (narrowest - (high - low)) / 2)
        low, high = low - margin, high + margin
    if high - low <= 1e-12 * abs(low):  # Without noise or edges, lone pixels are the picture.
        low, high = min(each.extremes[0] for each in surveys), max(each.extremes[1] for each in surveys)
    return float(low), float(high if high > low else low + max(abs(low), 1.0))


def _cells(planes: list[np.ndarray], valid: Mask) -> tuple[np.ndarray, float]:
    """A survey's cells and noise, from squares of 2 by 2 pixels, which no hot pixel fills."""
    whole = np.logical_and.reduce(_corners(valid))
    if not whole.any():
        return np.empty((6, 0)), 0
    lows, highs, edges, noises = [], [], [], []
    for plane in planes:
        values = np.where(valid, plane, 0).astype(np.promote_types(plane.dtype, np.float32), copy=False)
        a, b, c, d = _corners(values)
        low = _by_cell(np.minimum, np.where(whole, np.maximum(np.maximum(a, b), np.maximum(c, d)), np.inf))
        high = _by_cell(np.maximum, np.where(whole, np.minimum(np.minimum(a, b), np.minimum(c, d)), -np.inf))
        noise = _noise(((a - b) - (c - d))[whole])
        edges.append(_ramp((high - low) / noise, *_EDGE) if noise else high > low)
        lows.append(low)
        highs.append(high)
        noises.append(noise)
    low, high = np.min(lows, axis=0), np.max(highs, axis=0)
    around = _around(np.minimum, low), _around(np.maximum, high)
    contrast = np.subtract(highs, lows).max(axis=0).clip(0)
    cells = np.array(
        [np.minimum(low, high), np.maximum(low, high), *around, contrast, np.max(edges, axis=0)], float
    )
    return cells[:, np.isfinite(low)], float(np.median(noises))


def _around(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, 1, "edge")
    rows = combine.reduce([padded[:-2], padded[1:-1], padded[2:]])
    return combine.reduce([rows[:, :-2], rows[:, 1:-1], rows[:, 2:]])


def _noise(twists: np.ndarray) -> float:
    """The deviation of white noise, from differences that cancel slopes. Their top tenth is left to edges."""
    sizes = np.abs(twists[:: twists.size // 100_000 + 1])
    kept = sizes.size * 9 // 10 + 1
    return float(np.partition(sizes, kept - 1)[:kept].mean(dtype=float)) / 1.315


def _corners(values: np.ndarray) -> list[np.ndarray]:
    return [values[:-1, :-1], values[:-1, 1:], values[1:, :-1], values[1:, 1:]]


def _by_cell(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
    """Cells share a row and a column with the next, so that no edge hides between two."""
    for _ in range(2):
        cells = values[::_CELL].copy()
        for start in range(1, _CELL + 1):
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
        if on_steps and len(np.unique(steps.round())) >= _FEWEST_BYTE_VALUES:
            return 0.0, white
    return None


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.clip((values - start) / (end - start), 0, 1)


def _top(values: np.ndarray, weights: np.ndarray, skipped: float, taken: float) -> float:
    """The mean of a share of the weight, after a share of the highest. Unlike a percentile it never jumps."""
    order = np.argsort(-values)
    shares = np.diff(_ramp(np.cumsum(weights[order]) / weights.sum(), skipped, skipped + taken), prepend=0)
    return float(shares @ values[order])
