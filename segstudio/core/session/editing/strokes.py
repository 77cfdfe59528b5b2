"""A pointer's path as pixels. A stroke is (n, 2) points x, y; pixel (0, 0) spans 0 to 1 on both axes."""

import numpy as np
from scipy import ndimage

from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.tiles import Rect


def length(stroke: np.ndarray) -> float:
    return float(np.hypot(*np.diff(stroke, axis=0).T).sum())


def is_click(stroke: np.ndarray, slack: float) -> bool:
    return bool(np.ptp(stroke, axis=0).max() <= slack)


def is_loop(stroke: np.ndarray, slack: float) -> bool:
    """Whether it goes most of the way round something, as scribbling to and fro does not."""
    x, y = stroke.T
    area, span = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2, length(stroke)
    gap = float(np.hypot(*(stroke[-1] - stroke[0])))
    return bool(gap < span / 3 and area > max(slack * span / 2, 2 * slack**2))


def pixels_along(stroke: np.ndarray) -> np.ndarray:
    """(n, 2) whole x, y in the order passed, each touching the last, at least by a corner."""
    passed = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(stroke, axis=0).T))])
    at = np.linspace(0, passed[-1], int(2 * passed[-1]) + 2)
    pixels = np.floor([np.interp(at, passed, axis) for axis in stroke.T]).T.astype(int)
    return pixels[np.concatenate([[True], np.diff(pixels, axis=0).any(axis=1)])]


def within(pixels: np.ndarray, rect: Rect) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns, counted from its corner, of those that lie in `rect`."""
    x, y = (pixels - rect[:2]).T
    inside = (x >= 0) & (x < rect.width) & (y >= 0) & (y < rect.height)
    return y[inside], x[inside]


def line(pixels: np.ndarray, rect: Rect) -> Mask:
    mask = np.zeros((rect.height, rect.width), bool)
    mask[within(pixels, rect)] = True
    return mask


def bounds(points: np.ndarray, margin: int, shape: tuple[int, ...]) -> Rect:
    """Round the points, as far as a picture of `shape` reaches. It is never empty."""
    last = shape[1] - 1, shape[0] - 1
    low = np.clip(np.floor(points.min(axis=0)) - margin, 0, last).astype(int)
    high = np.clip(np.floor(points.max(axis=0)) + margin, 0, last).astype(int)
    return Rect(*low.tolist(), *(high - low + 1).tolist())


def enclosed(stroke: np.ndarray, rect: Rect) -> Mask:
    """The pixels of `rect` that a loop goes round. A gap is closed straight, and a stray curl dropped."""
    start = stroke - rect[:2] - 0.5
    end = np.roll(start, -1, axis=0)
    first, last = (np.clip(np.ceil(each[:, 1]), 0, rect.height).astype(int) for each in (start, end))
    counts = abs(last - first)
    edge = np.repeat(np.arange(len(start)), counts)
    rows = np.minimum(first, last)[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    (x, y), (across, down) = start[edge].T, (end - start)[edge].T
    cols = np.clip(np.ceil(x + (rows - y) * across / down), 0, rect.width).astype(int)
    winding = np.zeros((rect.height, rect.width + 1), np.int16)
    np.add.at(winding, (rows, cols), np.sign(down).astype(np.int16))
    parts, count = ndimage.label(winding.cumsum(axis=1)[:, :-1], np.ones((3, 3)))
    if not count:
        return parts > 0
    return ndimage.binary_fill_holes(parts == 1 + np.bincount(parts.ravel())[1:].argmax())
