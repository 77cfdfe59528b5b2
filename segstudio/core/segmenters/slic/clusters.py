"""SLIC's k-means in colour and position, in which a pixel chooses among nine cells' centres."""

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import parallel_map, split
from segstudio.core.imaging.tiles import Rect

PERIOD = 960

_ROUNDS = 10
_SAMPLES_ACROSS = 8
_PIXELS_PER_CORE = 2**16


def cluster(planes: np.ndarray, cells: int, compactness: float, area: Rect, window: Rect) -> np.ndarray:
    """Find the centres in `area`, and give each pixel of `window` the number (from 1) of its nearest.

    There are `cells` cells to `PERIOD` pixels. The centres are found from at most 8 by 8 pixels of each
    cell, so that large superpixels, which need wide surroundings, cost no more than small ones.
    """
    samples = min(_SAMPLES_ACROSS, PERIOD // cells) * cells
    sampled = np.zeros(PERIOD, bool)
    sampled[(2 * np.arange(samples) + 1) * PERIOD // (2 * samples)] = True

    def axis(positions: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
        """Each position's cell, counted from the empty one before `start`, and its weighted coordinate."""
        places = positions * cells // PERIOD - start * cells // PERIOD + 1
        return places, ((positions - start) * (compactness * cells / PERIOD)).astype(np.float32)

    ys, xs = (np.arange(part.start, part.stop) for part in area.slices)
    grid = axis(ys, area.y)[0][-1] + 2, axis(xs, area.x)[0][-1] + 2
    centres = np.full((len(planes) + 2, *grid), np.nan, np.float32)
    ys, xs = ys[sampled[ys % PERIOD]], xs[sampled[xs % PERIOD]]
    points, axes = np.ascontiguousarray(planes[:, ys[:, None], xs]), (*axis(ys, area.y), *axis(xs, area.x))
    nearest = np.empty(points.shape[1:], np.int32)
    for _ in range(_ROUNDS):
        _assign_rows(points, 0, 0, axes, centres, nearest)
        _move_centres(points, axes[1], axes[3], nearest, centres)

    ys, xs = (np.arange(part.start, part.stop) for part in window.slices)
    nearest = np.empty((window.height, window.width), np.int32)
    _assign_rows(planes, window.y, window.x, (*axis(ys, area.y), *axis(xs, area.x)), centres, nearest)
    return nearest


def _assign_rows(
    planes: np.ndarray, top: int, left: int, axes: tuple, centres: np.ndarray, nearest: np.ndarray
) -> None:
    parts = split(len(nearest), _PIXELS_PER_CORE // max(nearest.shape[1], 1) + 1)
    parallel_map(
        lambda rows: _assign(planes, top, left, axes, centres, rows.start, rows.stop, nearest), parts
    )


@kernel
def _assign(
    planes: np.ndarray,
    top: int,
    left: int,
    axes: tuple,
    centres: np.ndarray,
    first: int,
    last: int,
    nearest: np.ndarray,
) -> None:
    """`nearest` starts at (top, left) of `planes`. A pixel with no centre near it keeps its own cell."""
    cell_rows, ys, cell_cols, xs = axes
    bands, width, grid_width = planes.shape[0], xs.size, centres.shape[2]
    # The centres are spread out pixel by pixel, so that whole rows are compared at once.
    spread = np.empty((3, 3, bands + 2, width), np.float32)
    distances, least = np.empty(width, np.float32), np.empty(width, np.float32)
    spread_to = -1
    for y in range(first, last):
        own = cell_rows[y]
        for row in range(max(spread_to + 1, own - 1), own + 2):
            for shift in range(3):
                for value in range(bands + 2):
                    source, target = centres[value, row], spread[row % 3, shift, value]
                    for x in range(width):
                        target[x] = source[np.uint64(cell_cols[x] + shift - 1)]
        spread_to = own + 1

        choices, here = nearest[y], ys[y]
        for x in range(width):
            least[x], choices[x] = np.inf, 4
        for choice in range(9):
            centre = spread[(own - 1 + choice // 3) % 3, choice % 3]
            for x in range(width):
                down, across = centre[bands, x] - here, centre[bands + 1, x] - xs[x]
                distances[x] = down * down + across * across
            for band in range(bands):
                line = planes[band, top + y, left:]
                for x in range(width):
                    difference = centre[band, x] - line[x]
                    distances[x] += difference * difference
            for x in range(width):
                distance, before, chosen = distances[x], least[x], choices[x]
                choices[x] = choice if distance < before else chosen
                least[x] = distance if distance < before else before
        for x in range(width):
            down = choices[x] // 3
            choices[x] += (own - 1 + down) * grid_width + cell_cols[x] - 1 - 3 * down


@kernel
def _move_centres(
    points: np.ndarray, ys: np.ndarray, xs: np.ndarray, nearest: np.ndarray, centres: np.ndarray
) -> None:
    """Move each centre to the mean of its valid points. One without any becomes NaN, and is never nearest."""
    bands, grid_width = points.shape[0], centres.shape[2]
    sums = np.zeros((centres.shape[1] * grid_width, bands + 3))
    for y in range(ys.size):
        for x in range(xs.size):
            if not np.isnan(points[0, y, x]):
                cell = np.uint64(nearest[y, x])
                for band in range(bands):
                    sums[cell, band + 3] += points[band, y, x]
                sums[cell, 0] += 1
                sums[cell, 1] += ys[y]
                sums[cell, 2] += xs[x]
    for row in range(centres.shape[1]):
        for col in range(grid_width):
            cell = row * grid_width + col
            share = 1 / sums[cell, 0]
            for band in range(bands):
                centres[band, row, col] = sums[cell, band + 3] * share
            centres[bands, row, col], centres[bands + 1, row, col] = (
                sums[cell, 1] * share,
                sums[cell, 2] * share,
            )
