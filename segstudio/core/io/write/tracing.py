"""From labels to rings of pixel corners, for a raster of any size.

A *step* says that a region's border leaves a pixel corner in some direction, with the region on its right.
Steps are taken only where a border turns or meets another, and follow from the four pixels round that
corner. So strips yield them independently, and neighbours get the same vertices.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.labels import Labels

_SOUTH = 1  # Directions count clockwise from east.
# A step's bits, from the lowest: two for the direction, one for a junction, then x, then y.
_JUNCTION, _X, _Y = 4, 3, 33
_COORDINATE = 2**30 - 1
_OUTSIDE = -1
_PIXELS_AT_ONCE = 2**20


class Rings(NamedTuple):
    """Simple rings. Ring i is ``points[starts[i]:starts[i + 1]]``, and ends with its first point.

    Attributes
    ----------
    is_junction : for each point, whether more than two borders meet there, or the image has a corner
    owners : each ring's label
    areas : each ring's area in pixels, negative for a hole
    """

    points: np.ndarray
    is_junction: np.ndarray
    starts: np.ndarray
    owners: np.ndarray
    areas: np.ndarray


class Tracer:
    """Takes strips of labels from top to bottom, and keeps their steps in a temporary file in `scratch`.

    With `mark`, `vertices` gets a bit for each pixel corner, which is set where any ring has a point.
    """

    def __init__(self, shape: tuple[int, int], scratch: Path | None, mark: bool) -> None:
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        self.vertices = np.zeros((shape[0] + 1, shape[1] // 8 + 1) if mark else (0, 0), np.uint8)
        self._above = np.zeros(0, np.int32)
        self._x = self._y = 0
        # The file is a sequence of runs of steps, each of one label.
        self._labels, self._counts = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]

    def add(self, strip: Labels, x: int = 0, y: int | None = None) -> None:
        """The next strip. The first one's `x` and `y` say where the labelled part of the raster starts."""
        if not len(self._above):
            self._above, self._x, self._y = np.full(strip.shape[1], _OUTSIDE, np.int32), x, y or 0
        height = max(1, _PIXELS_AT_ONCE // strip.shape[1])
        for top in range(0, len(strip), height):
            rows = np.vstack([self._above, strip[top : top + height]], dtype=np.int32, casting="unsafe")
            labels, steps = _steps(np.ascontiguousarray(rows), self._x, self._y, self.vertices)
            self._above, self._y = rows[-1].copy(), self._y + len(rows) - 1
            self._file.write(steps[np.argsort(labels, kind="stable")].data)
            labels, counts = np.unique(labels, return_counts=True)
            self._labels.append(labels)
            self._counts.append(counts.astype(np.int32))

    def batches(self, most_regions: int, most_steps: int) -> Iterator[Rings]:
        """After the last strip, the rings of a few whole regions at a time, in the order of their labels."""
        if len(self._above) and self._above[0] != _OUTSIDE:
            self.add(np.full((1, len(self._above)), _OUTSIDE, np.int32))
        self._labels, self._counts = [np.concatenate(self._labels)], [np.concatenate(self._counts)]
        (labels,), (counts,) = self._labels, self._counts
        order, ends = np.argsort(labels, kind="stable"), np.cumsum(counts, dtype=np.int64)
        first = 0
        while first < len(order):
            last = _end_of_batch(order, labels, counts, first, most_regions, most_steps)
            runs, first = np.sort(order[first:last]), last
            parts = []
            for together in np.split(runs, np.flatnonzero(np.diff(runs) > 1) + 1):
                start = ends[together[0]] - counts[together[0]]
                self._file.seek(8 * start)
                parts.append(np.frombuffer(self._file.read(8 * (ends[together[-1]] - start)), np.int64))
            yield _rings(labels[runs].repeat(counts[runs]), np.concatenate(parts))

    def close(self) -> None:
        self._file.close()


def _rings(labels: np.ndarray, steps: np.ndarray) -> Rings:
    by_row = np.argsort(labels, kind="stable")
    labels, steps = labels[by_row], steps[by_row]
    by_column = np.lexsort((steps >> _X & _COORDINATE, labels))
    walk, starts = _walks(labels, steps, by_column)
    steps = steps[walk]
    x, y = steps >> _X & _COORDINATE, steps >> _Y
    strips = x * np.diff(y, append=0)
    strips[starts[1:] - 1] = 0
    areas = np.add.reduceat(strips, starts[:-1])
    return Rings(np.stack([x, y], axis=1), steps & _JUNCTION > 0, starts, labels[walk[starts[:-1]]], areas)


@kernel
def _steps(rows: np.ndarray, left: int, top: int, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels and steps of the corners between `rows`, in raster order."""
    width = rows.shape[1]
    most = 4 * (len(rows) - 1) * (width + 1)
    labels, steps, count = np.empty(most, np.int32), np.empty(most, np.int64), 0
    for row in range(len(rows) - 1):
        ne = se = np.int32(_OUTSIDE)
        for column in range(width + 1):
            nw, sw = ne, se
            ne = rows[row, column] if column < width else np.int32(_OUTSIDE)
            se = rows[row + 1, column] if column < width else np.int32(_OUTSIDE)
            if (nw == ne and sw == se) or (nw == sw and ne == se):
                continue
            x, y = left + column, top + row
            if len(vertices):
                vertices[y, x >> 3] |= 1 << (x & 7)
            is_junction = (nw != ne) + (ne != se) + (se != sw) + (sw != nw) > 2 or min(nw, ne, se, sw) < 0
            for direction, (right, other) in enumerate(((se, ne), (sw, se), (nw, sw), (ne, nw))):
                if right > 0 and right != other:
                    labels[count] = right
                    steps[count] = y << _Y | x << _X | is_junction * _JUNCTION | direction
                    count += 1
    return labels[:count], steps[:count]


@kernel
def _end_of_batch(
    order: np.ndarray, labels: np.ndarray, counts: np.ndarray, first: int, regions: int, steps: int
) -> int:
    for index in range(first, len(order)):
        if index > first and labels[order[index]] != labels[order[index - 1]]:
            regions -= 1
            if regions <= 0 or steps <= 0:
                return index
        steps -= counts[order[index]]
    return len(order)


@kernel
def _first_at_corner(labels: np.ndarray, steps: np.ndarray, index: int) -> int:
    """A region has two steps at a corner where it meets itself diagonally."""
    is_second = index > 0 and steps[index - 1] >> _X == steps[index] >> _X
    return index - 1 if is_second and labels[index - 1] == labels[index] else index


@kernel
def _walks(labels: np.ndarray, steps: np.ndarray, by_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps' indices ring by ring, and where each ring starts. `steps` are sorted by label, y and x.

    Where a region meets itself at a corner, the walk stays with its pixel, and a loop that closes there
    becomes a ring of its own. Valid polygons need both.
    """
    count = len(steps)
    in_column = np.empty(count, np.int64)
    for place in range(count):
        in_column[by_column[place]] = place
    walk, starts = np.empty(count + count // 4, np.int64), np.zeros(count // 4 + 1, np.int64)
    path, depth_of, is_taken = np.empty(count, np.int64), np.full(count, -1), np.zeros(count, np.bool_)
    length = rings = depth = 0
    for first in range(count):
        if is_taken[first]:
            continue
        step = first
        while True:
            corner = _first_at_corner(labels, steps, step)
            start = depth_of[corner]
            if start >= 0:
                for place in range(start, depth):
                    walk[length] = path[place]
                    depth_of[_first_at_corner(labels, steps, path[place])] = -1
                    length += 1
                walk[length] = path[start]
                length, rings, depth = length + 1, rings + 1, start
                starts[rings] = length
            if is_taken[step]:
                break
            is_taken[step], path[depth], depth_of[corner] = True, step, depth
            depth += 1

            direction = steps[step] & 3
            way = 1 if direction <= _SOUTH else -1
            is_upright = direction & 1
            at = in_column[step] if is_upright else step
            here = steps[step] >> _X
            for distance in (1, 2):  # The nearest may be the region's other step at this corner.
                ahead = by_column[at + way * distance] if is_upright else at + way * distance
                if steps[ahead] >> _X != here:
                    break
            step = _first_at_corner(labels, steps, ahead)
            has_choice = step + 1 < count and _first_at_corner(labels, steps, step + 1) == step
            if has_choice and steps[step] & 3 != (direction + 1) & 3:
                step += 1
    return walk[:length], starts[: rings + 1]
