"""The shapes that fitted lines make inside a plot's box. Lines may be vertical, flat or crossed."""

from collections.abc import Sequence

import numpy as np

from segstudio.core.model.fits import Line, Lines

Box = tuple[float, float, float, float]
"""Left, bottom, right, top."""

_NOTHING = np.empty((0, 2))


def segment(line: Line, box: Box) -> np.ndarray:
    """The two ends of the part of a line that is in the box, if any is."""
    return _cut(_corners(box), line)[1]


def zones(lines: Lines, box: Box) -> list[np.ndarray]:
    """The over, well and under polygons. Where the boundaries have crossed, the line between them decides."""
    between = Line(*np.add(lines.over, lines.under))
    sides = (
        (_flipped(lines.over), _flipped(between)),
        (lines.over, _flipped(lines.under)),
        (lines.under, between),
    )
    return [_cut(_cut(_corners(box), first)[0], second)[0] for first, second in sides]


def band(line: Line, samples: Sequence[Line], box: Box) -> np.ndarray:
    """The polygon round a line that holds nine in ten of its sampled alternatives."""
    ends = segment(line, box)
    if len(ends) < 2 or not samples:
        return _NOTHING
    extent = np.array([box[2] - box[0], box[3] - box[1]])
    across = np.array(line[:2]) * extent  # At right angles on the screen, where the box is square.
    across = across / np.hypot(*across) * extent
    points = ends[0] + np.linspace(-0.3, 1.3, 24)[:, None] * (ends[1] - ends[0])
    others = np.array(samples)
    offsets = (others[:, 2] - points @ others[:, :2].T) / np.maximum(others[:, :2] @ across, 1e-9)
    low, high = np.clip(np.percentile(offsets, [5, 95], axis=1), -1, 1)
    return np.concatenate([points + low[:, None] * across, (points + high[:, None] * across)[::-1]])


def _corners(box: Box) -> np.ndarray:
    left, bottom, right, top = box
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


def _flipped(line: Line) -> Line:
    return Line(-line.a, -line.b, -line.c)


def _cut(polygon: np.ndarray, line: Line) -> tuple[np.ndarray, np.ndarray]:
    """The part of a convex polygon on the line's positive side, and the points where the line meets it."""
    heights = polygon @ line[:2] - line.c
    kept, crossings = [], []
    for here in range(len(polygon)):
        before = here - 1
        if (heights[before] > 0) != (heights[here] > 0):
            share = heights[before] / (heights[before] - heights[here])
            crossings.append(polygon[before] + share * (polygon[here] - polygon[before]))
            kept.append(crossings[-1])
        if heights[here] > 0:
            kept.append(polygon[here])
    return np.reshape(kept, (-1, 2)), np.reshape(crossings, (-1, 2))
