"""Simplifying borders so that neighbours still share them.

This is Douglas and Peucker's method on each border between two junctions. A chord is refused if it would
sweep over any other vertex, so no borders cross. The result depends only on the border and on the bitmap of
all vertices, so the regions on its two sides get the same line, whenever they are written. GEOS's
`coverage_simplify` would need the whole layer in memory.
"""

import math
from contextlib import closing

import numpy as np

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.io.write.tracing import Rings, Tracer


def straightened(rings: Rings, vertices: np.ndarray, tolerance: float) -> Rings:
    """The rings with fewer points, within `tolerance` pixels. `vertices` is the `Tracer`'s bitmap."""
    kept, starts = _kept(rings.points, rings.is_junction, rings.starts, vertices, float(tolerance))
    return rings._replace(points=rings.points[kept], is_junction=rings.is_junction[kept], starts=starts)


@inlined
def _rank(points: np.ndarray, index: int) -> int:
    return points[index, 1] << 32 | points[index, 0]


@kernel
def _kept(
    points: np.ndarray, is_junction: np.ndarray, starts: np.ndarray, vertices: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    kept, new_starts, count = np.empty(len(points), np.int64), np.zeros_like(starts), 0
    turned, keep = np.empty(len(points), np.int64), np.zeros(len(points), np.bool_)
    line, spans = np.empty_like(points), np.empty((len(points) + 1, 3), np.int64)
    for ring in range(len(starts) - 1):
        first, size = starts[ring], starts[ring + 1] - starts[ring] - 1
        origin = first  # A junction or, without one, the point that the other side finds too.
        for index in range(first, first + size):
            if is_junction[index]:
                origin = index
                break
            if _rank(points, index) < _rank(points, origin):
                origin = index
        for place in range(size + 1):
            index = turned[place] = first + (origin - first + place) % size
            line[place, 0], line[place, 1], keep[place] = points[index, 0], points[index, 1], False
        start = 0
        for place in range(1, size + 1):
            if place == size or is_junction[turned[place]]:
                _simplify(line, start, place, vertices, tolerance, keep, spans)
                start = place
        for place in range(size + 1):
            if keep[place]:
                kept[count] = turned[place]
                count += 1
        new_starts[ring + 1] = count
    return kept[:count], new_starts


@kernel
def _simplify(
    line: np.ndarray,
    start: int,
    end: int,
    vertices: np.ndarray,
    tolerance: float,
    keep: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Set `keep` for the points of one border that stay, whichever way it runs."""
    keep[start] = keep[end] = True
    spans[0, 0], spans[0, 1], spans[0, 2], waiting = start, end, 0, 1
    is_loop = _rank(line, start) == _rank(line, end)
    while waiting:
        waiting -= 1
        first, last, depth = spans[waiting, 0], spans[waiting, 1], spans[waiting, 2]
        if last - first < 2:
            continue
        a, b = (first, last) if _rank(line, first) < _rank(line, last) else (last, first)
        dx, dy = line[b, 0] - line[a, 0], line[b, 1] - line[a, 1]
        square = dx * dx + dy * dy
        low = high = 0
        farthest, beyond, distance, overshoot = first, first, -1, 0
        for index in range(first + 1, last):
            x, y = line[index, 0] - line[a, 0], line[index, 1] - line[a, 1]
            across, along = dx * y - dy * x, dx * x + dy * y
            low, high = min(low, across), max(high, across)
            off, past = abs(across) if square else x * x + y * y, max(-along, along - square)
            if off > distance or (off == distance and _rank(line, index) < _rank(line, farthest)):
                farthest, distance = index, off
            if past > overshoot or (0 < past == overshoot and _rank(line, index) < _rank(line, beyond)):
                beyond, overshoot = index, past
        reach = tolerance * math.sqrt(square)
        if distance <= reach and not (is_loop and depth < 2):  # A loop keeps four corners.
            # Another border between the same junctions could end on the same chord, or be it already.
            may_have_twin = depth == 0 and (low == 0 or high == 0)
            if may_have_twin and high == 0:
                high = int(reach)
            if overshoot:
                farthest = beyond
            elif not (may_have_twin and dx * dy == 0) and _is_clear(line, a, b, low, high, vertices):
                continue
        keep[farthest] = True
        for part in ((first, farthest), (farthest, last)):
            spans[waiting, 0], spans[waiting, 1], spans[waiting, 2] = part[0], part[1], depth + 1
            waiting += 1


@kernel
def _is_clear(line: np.ndarray, a: int, b: int, low: int, high: int, vertices: np.ndarray) -> bool:
    """Whether the band from `low` to `high` along the chord holds no vertices but the border's own."""
    ax, ay = line[a, 0], line[a, 1]
    dx, dy = line[b, 0] - ax, line[b, 1] - ay
    left = right = top = bottom = 0
    for index in range(min(a, b), max(a, b) + 1):
        x, y = line[index, 0] - ax, line[index, 1] - ay
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
    found = 0
    for y in range(top, bottom + 1):
        first, last = left, right
        if dy:  # Positive, since `a` comes first in raster order.
            first, last = max(left, -((high - dx * y) // dy)), min(right, (dx * y - low) // dy)
        for x in range(first, last + 1):
            if low <= dx * y - dy * x <= high and 0 <= dx * x + dy * y <= dx * dx + dy * dy:
                found += vertices[ay + y, (ax + x) >> 3] >> ((ax + x) & 7) & 1
    return found == abs(b - a) + 1


def warm_up_outlines() -> None:
    """Compile the kernels that trace and straighten."""
    with closing(Tracer((1, 1), None, mark=True)) as tracer:
        tracer.add(np.ones((1, 1), np.int32))
        straightened(next(tracer.batches(1, 1)), tracer.vertices, 1)
