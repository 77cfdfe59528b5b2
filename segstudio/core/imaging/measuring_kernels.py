"""The loops behind the object table: sums over a part of a label map, their merging, and convex hulls.

An outline is held as two sides, the largest x and the largest -x of each row, so that one loop serves both.
"""

import math

import numpy as np

from segstudio.core._support.jit import inlined, kernel

LABEL, AREA, X, Y, XX, XY, YY, CORNERS = range(8)
"""Columns of a region's sums. X and Y are means, and XX, XY and YY summed products of deviations."""
RUNS = 8
"""Four columns: how often a line enters the region, for each of DIRECTIONS."""
DIRECTIONS = ((1, 0), (1, 1), (0, 1), (-1, 1))
BANDS = 12
"""From here four columns for each band: mean, summed squared deviations, minimum and maximum."""
_NONE = -(2**40)


@kernel
def find_runs(framed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runs (y, first x, last x) inside a frame of one pixel, and keys that sort them by label."""
    height, width = framed.shape[0] - 2, framed.shape[1] - 2
    runs, keys = np.empty((height * width, 3), np.int32), np.empty(height * width, np.int64)
    count = 0
    for y in range(height):
        row, x = framed[y + 1, 1:], 0
        while x < width:
            label, first = row[x], x
            while x < width and row[x] == label:
                x += 1
            if label > 0:
                runs[count, 0], runs[count, 1], runs[count, 2] = y, first, x - 1
                keys[count] = np.int64(label) << 32 | count
                count += 1
    return runs[:count], keys[:count]


@inlined
def _chain(side: np.ndarray, count: int, kept: np.ndarray) -> int:
    """Put the rows at which the first `count` of a side have a convex corner into `kept`; how many."""
    size = 0
    for row in range(count):
        if side[row] != _NONE:
            while size > 1:
                a, b = kept[size - 2], kept[size - 1]
                if (side[b] - side[a]) * (row - a) > (side[row] - side[a]) * (b - a):
                    break
                size -= 1
            kept[size] = row
            size += 1
    return size


@kernel
def sum_regions(
    framed: np.ndarray, values: np.ndarray, runs: np.ndarray, keys: np.ndarray, left: int, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """A row of sums for each region, and the (x, y) corners of their hulls, one region after the other.

    `framed` has a frame of one pixel, which holds the labels of the blocks that came before.
    """
    bands, height = values.shape[2], values.shape[0]
    labels = keys >> 32
    sums = np.zeros((np.count_nonzero(labels[1:] != labels[:-1]) + min(len(keys), 1), BANDS + 4 * bands))
    corners, corner_count = np.empty((2 * len(keys), 2), np.int32), 0
    sides, kept = np.empty((2, height), np.int64), np.empty(height, np.int64)
    start = 0
    for row in sums:
        label, end = labels[start], start
        while end < len(keys) and labels[end] == label:
            end += 1
        y0, x0 = runs[keys[start] & 0xFFFFFFFF, 0], runs[keys[start] & 0xFFFFFFFF, 1]
        rows = runs[keys[end - 1] & 0xFFFFFFFF, 0] - y0 + 1
        sides[:, :rows] = _NONE
        # Sums count from the region's first pixel and its values, which keeps them from cancelling.
        for band in range(bands):
            row[BANDS + 4 * band + 2] = row[BANDS + 4 * band + 3] = values[y0, x0, band]
        for index in range(start, end):
            run = keys[index] & 0xFFFFFFFF
            y, first, last = runs[run, 0], runs[run, 1], runs[run, 2]
            length, down, middle = float(last - first + 1), float(y - y0), (first + last) / 2 - x0
            row[AREA] += length
            row[X] += length * middle
            row[Y] += length * down
            row[XX] += length * (middle * middle + (length * length - 1) / 12)
            row[XY] += length * middle * down
            row[YY] += length * down * down
            sides[0, y - y0] = last
            sides[1, y - y0] = max(sides[1, y - y0], -first)
            falling = upright = rising = 0
            for x in range(first, last + 1):
                falling += framed[y, x] != label
                upright += framed[y, x + 1] != label
                rising += framed[y, x + 2] != label
            row[RUNS] += framed[y + 1, first] != label
            row[RUNS + 1] += falling
            row[RUNS + 2] += upright
            row[RUNS + 3] += rising
            for band in range(bands):
                at, origin = BANDS + 4 * band, values[y0, x0, band]
                total, squares, low, high = 0.0, 0.0, row[at + 2], row[at + 3]
                for x in range(first, last + 1):
                    value = values[y, x, band]
                    total += value - origin
                    squares += (value - origin) ** 2
                    low, high = min(low, value), max(high, value)
                row[at] += total
                row[at + 1] += squares
                row[at + 2], row[at + 3] = low, high
            # The block to the left could not see that its line goes on here.
            if first == 0 and framed[y + 2, 0] == label:
                row[RUNS + 3] -= 1
        area = row[AREA]
        row[XX] -= row[X] * row[X] / area
        row[XY] -= row[X] * row[Y] / area
        row[YY] -= row[Y] * row[Y] / area
        row[LABEL], row[X], row[Y] = label, row[X] / area + (x0 + left), row[Y] / area + (y0 + top)
        for band in range(bands):
            at = BANDS + 4 * band
            row[at + 1] -= row[at] * row[at] / area
            row[at] = (row[at] + area * values[y0, x0, band]) / area
        for side in range(2):
            for index in range(_chain(sides[side], rows, kept)):
                corners[corner_count, 0] = sides[side, kept[index]] * (1 - 2 * side) + left
                corners[corner_count, 1] = kept[index] + y0 + top
                corner_count += 1
                row[CORNERS] += 1
        start = end
    return sums, corners[:corner_count]


@kernel
def merge_sums(parts: np.ndarray, corners: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row for each label, by Chan's formulas, with its corners together. `order` sorts by label."""
    ends = np.cumsum(parts[:, CORNERS].astype(np.int64))
    sums, gathered = np.empty_like(parts), np.empty_like(corners)
    count = corner_count = 0
    for index in order:
        part = parts[index]
        for corner in range(ends[index] - int(part[CORNERS]), ends[index]):
            gathered[corner_count, 0], gathered[corner_count, 1] = corners[corner, 0], corners[corner, 1]
            corner_count += 1
        if not count or sums[count - 1, LABEL] != part[LABEL]:
            for at in range(len(part)):
                sums[count, at] = part[at]
            count += 1
            continue
        row = sums[count - 1]
        share = part[AREA] / (row[AREA] + part[AREA])
        weight, across, down = row[AREA] * share, part[X] - row[X], part[Y] - row[Y]
        row[AREA] += part[AREA]
        row[X] += across * share
        row[Y] += down * share
        row[XX] += part[XX] + across * across * weight
        row[XY] += part[XY] + across * down * weight
        row[YY] += part[YY] + down * down * weight
        for at in range(CORNERS, BANDS):
            row[at] += part[at]
        for at in range(BANDS, len(row), 4):
            step = part[at] - row[at]
            row[at] += step * share
            row[at + 1] += part[at + 1] + step * step * weight
            row[at + 2], row[at + 3] = min(row[at + 2], part[at + 2]), max(row[at + 3], part[at + 3])
    return sums[:count], gathered


@inlined
def _add_pixel(side: np.ndarray, row: int, x: int) -> None:
    """Widen a side, in half pixels, to the middles of a pixel's edges."""
    side[2 * row] = max(side[2 * row], 2 * x)
    side[2 * row + 1] = max(side[2 * row + 1], 2 * x + 1)
    side[2 * row + 2] = max(side[2 * row + 2], 2 * x)


@kernel
def measure_hulls(corners: np.ndarray, counts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each region: the pixels of its convex hull, then the hull's largest and smallest Feret diameter
    in pixels, and the same on the ground, where (x, y) lies at (a x + b y, c y) for its `steps` (a, b, c).

    The hull is scikit-image's: the pixels whose centres lie within the middles of the region's pixel edges.
    """
    found = np.zeros((len(counts), 5))
    most = 2 * (corners[:, 1].max() - corners[:, 1].min()) + 3 if len(corners) else 0
    side, filled, kept = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    xs, ys = np.empty(2 * most), np.empty(2 * most)
    start = 0
    for region in range(len(counts)):
        end = start + counts[region]
        top = corners[start:end, 1].min()
        rows = corners[start:end, 1].max() - top + 1
        halves, area, size = 2 * rows + 1, rows, 0
        for sign in (1, -1):
            side[:halves] = _NONE
            filled[:halves] = _NONE
            for corner in range(start, end):
                _add_pixel(side, corners[corner, 1] - top, sign * corners[corner, 0])
            for index in range(1, _chain(side, halves, kept)):
                a, b = kept[index - 1], kept[index]
                for half in range((a + 1) | 1, b + 1, 2):
                    x = (side[a] * (b - half) + side[b] * (half - a)) // (2 * (b - a))
                    area += x
                    _add_pixel(filled, half // 2, x)
            count = _chain(filled, halves, kept)
            for index in range(count):
                half = kept[index if sign > 0 else count - 1 - index]
                xs[size], ys[size] = sign * filled[half] / 2, half / 2
                size += 1
        a, b, c = steps[region, 0], steps[region, 1], steps[region, 2]
        longest, real_longest, narrowest, real_narrowest = 0.0, 0.0, np.inf, np.inf
        for one in range(size):
            following = one + 1 if one + 1 < size else 0
            across, down, reach = xs[following] - xs[one], ys[following] - ys[one], 0.0
            for other in range(size):
                x, y = xs[other] - xs[one], ys[other] - ys[one]
                reach = max(reach, abs(across * y - down * x))
                longest = max(longest, x * x + y * y)
                real_longest = max(real_longest, (a * x + b * y) ** 2 + (c * y) ** 2)
            if across or down:
                narrowest = min(narrowest, reach**2 / (across**2 + down**2))
                real_edge = (a * across + b * down) ** 2 + (c * down) ** 2
                real_narrowest = min(real_narrowest, (reach * a * c) ** 2 / real_edge)
        found[region, 0] = area
        found[region, 1], found[region, 2] = math.sqrt(longest), math.sqrt(narrowest)
        found[region, 3], found[region, 4] = math.sqrt(real_longest), math.sqrt(real_narrowest)
        start = end
    return found
