"""Bringing labels from a working size to the file's own pixels, with borders on the full-size image's edges.

A working pixel is a cell of the file's. Each cell's middle keeps its label, and so does the line to the
middle of a neighbour with the same one, which keeps regions connected. Between the middles of cells that
differ, a pixel joins the region that it resembles most, unless it would be cut off from it.
"""

import numpy as np

from segstudio.core._support.jit import inlined, kernel
from segstudio.core._support.parallel import parallel_map, split
from segstudio.core.imaging.image import Mask, plain
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect

_MARGIN = 4
"""Cells further from a pixel than this have no say in its label."""
_INNER_WEIGHT = 20.0
"""A cell inside its region tells the region's colour this much better than one that may be mixed."""
_NEARNESS, _DOUBT = 4.0, 20.0
_LEAST_VARIANCE = 1.0
_OPEN = -1
_AT, _CELL, _START = range(3)


def enlarge_labels(labels: Labels, source: NormalisedImage) -> Labels:
    """Labels made at a working size, on the pixel grid of the image that was reduced to it."""
    if labels.shape == source.shape:
        return labels
    enlarged = np.empty(source.shape, np.int32)

    def fill(rows: range) -> None:
        window = Rect(0, rows.start, source.shape[1], len(rows))
        part = Enlargement(window, source.shape, labels.shape)
        enlarged[window.slices] = part(labels[part.cells.slices], source.crop(part.pixels))

    parallel_map(fill, split(source.shape[0], 256))
    return renumber(enlarged, enlarged > 0)


class Enlargement:
    """The `window` of an image of `shape`, from labels of `working_shape`, exactly as in the whole.

    Attributes
    ----------
    cells, pixels : the labels that it needs, and the pixels of the image
    """

    def __init__(self, window: Rect, shape: tuple[int, ...], working_shape: tuple[int, ...]) -> None:
        top, self._rows = _cell_starts(window.y, window.height, shape[0], working_shape[0])
        left, self._cols = _cell_starts(window.x, window.width, shape[1], working_shape[1])
        self.cells = Rect(left, top, len(self._cols) - 1, len(self._rows) - 1)
        x, right, y, bottom = (int(starts[end]) for starts in (self._cols, self._rows) for end in (0, -1))
        self.pixels = Rect(x, y, right - x, bottom - y)
        self._window = window.relative_to(self.pixels)

    def __call__(self, labels: np.ndarray, source: NormalisedImage) -> Labels:
        """From the labels of `cells` and the image's `pixels`. Regions keep their numbers; no data is 0."""
        rows, cols = self._rows - self._rows[0], self._cols - self._cols[0]
        labels, values, valid = plain(labels, np.int32), plain(source.values), plain(source.valid)
        enlarged = labels.repeat(np.diff(cols), axis=1).repeat(np.diff(rows), axis=0)
        colours, whole = _region_colours(labels, values, valid, rows, cols)
        ys, xs = _middles(rows), _middles(cols)
        _cut_lines(labels, values, colours, whole, ys, xs, enlarged)
        _open_squares(labels, ys, xs, enlarged)
        _fill_squares(labels, values, colours, whole, ys, xs, enlarged)
        if not source.all_valid:
            enlarged *= valid
        return enlarged[self._window.slices]


def _cell_starts(start: int, length: int, size: int, cells: int) -> tuple[int, np.ndarray]:
    """Along one axis: the first cell that some pixels need, and where it and the later ones start and end."""
    first, last = ((2 * pixel + 1) * cells // (2 * size) for pixel in (start, start + length - 1))
    first, end = max(first - _MARGIN, 0), min(last + _MARGIN + 1, cells)
    return first, (2 * np.arange(first, end + 1) * size + cells - 1) // (2 * cells)


def _middles(starts: np.ndarray) -> np.ndarray:
    """Each cell's middle pixel, number and first pixel. The outermost pixels count as middles too."""
    middles = np.stack([(starts[:-1] + starts[1:] - 1) // 2, np.arange(len(starts) - 1), starts[:-1]], axis=1)
    return np.vstack([[0, 0, 0], middles, [starts[-1] - 1, *middles[-1, 1:]]])


@kernel
def _region_colours(
    labels: Labels, values: np.ndarray, valid: Mask, rows: np.ndarray, cols: np.ndarray
) -> tuple[np.ndarray, Mask]:
    """For each cell: its region's colour and variance nearby, and whether all its pixels have data."""
    (height, width), bands = labels.shape, values.shape[2]
    whole, bordering = np.ones((height, width), np.bool_), np.zeros((height, width), np.bool_)
    needed = np.zeros((height, width), np.bool_)
    for row in range(height):
        for col in range(width):
            top, bottom, left, right = (
                max(row - 1, 0),
                min(row + 2, height),
                max(col - 1, 0),
                min(col + 2, width),
            )
            for y in range(top, bottom):
                for x in range(left, right):
                    bordering[row, col] |= labels[y, x] != labels[row, col]
            if bordering[row, col]:
                needed[top:bottom, left:right] = True
    means = np.zeros((height, width, bands + 1), np.float32)
    for row in range(height):
        for col in range(width):
            if needed[row, col]:
                squares, count = 0.0, (rows[row + 1] - rows[row]) * (cols[col + 1] - cols[col])
                for band in range(bands):
                    total = 0.0
                    for y in range(rows[row], rows[row + 1]):
                        for x in range(cols[col], cols[col + 1]):
                            value = np.float64(values[y, x, band])
                            total += value
                            squares += value * value
                            whole[row, col] &= valid[y, x]
                    means[row, col, band] = total / count
                    squares -= total * total / count
                means[row, col, bands] = squares / count
    colours = np.zeros((height, width, bands + 1), np.float32)
    for row in range(height):
        for col in range(width):
            if bordering[row, col] and whole[row, col]:
                total = 0.0
                for y in range(max(row - 1, 0), min(row + 2, height)):
                    for x in range(max(col - 1, 0), min(col + 2, width)):
                        if labels[y, x] == labels[row, col] and whole[y, x]:
                            weight = 1.0 if bordering[y, x] else _INNER_WEIGHT
                            total += weight
                            for band in range(bands + 1):
                                colours[row, col, band] += weight * means[y, x, band]
                for band in range(bands + 1):
                    colours[row, col, band] /= total
    return colours, whole


@inlined
def _distance(these: np.ndarray, y: int, x: int, colours: np.ndarray, row: int, col: int) -> float:
    total = 0.0
    for band in range(colours.shape[2] - 1):
        total += (these[y, x, band] - colours[row, col, band]) ** 2
    return total


@inlined
def _pull(colours: np.ndarray, row: int, col: int, row2: int, col2: int) -> float:
    """How much nearness counts against colour: more in noise, and where two regions look alike."""
    variance = max(min(colours[row, col, -1], colours[row2, col2, -1]), _LEAST_VARIANCE)
    contrast = max(_distance(colours, row, col, colours, row2, col2), _LEAST_VARIANCE)
    return variance * (_NEARNESS + _DOUBT * variance / contrast)


# Below, `ys` and `xs` are the middles. `out` comes with every pixel in its cell's region.


@kernel
def _cut_lines(
    labels: Labels,
    values: np.ndarray,
    colours: np.ndarray,
    whole: Mask,
    ys: np.ndarray,
    xs: np.ndarray,
    out: Labels,
) -> None:
    """On each line between two middles, move the border to the one place that fits best."""
    for down, across in ((0, 1), (1, 0)):
        for i in range(len(ys) - down):
            for j in range(len(xs) - across):
                row, col, row2, col2 = ys[i, _CELL], xs[j, _CELL], ys[i + down, _CELL], xs[j + across, _CELL]
                if labels[row, col] == labels[row2, col2] or not (whole[row, col] and whole[row2, col2]):
                    continue
                y, x = ys[i, _AT], xs[j, _AT]
                length = ys[i + down, _AT] - y + xs[j + across, _AT] - x
                border = ys[i + 1, _START] - y if down else xs[j + 1, _START] - x
                pull, cost, least, best = _pull(colours, row, col, row2, col2), 0.0, 0.0, 0
                for step in range(1, length):
                    cost += _distance(values, y + step * down, x + step * across, colours, row, col)
                    cost -= _distance(values, y + step * down, x + step * across, colours, row2, col2)
                    cost += pull * 2 * (step + 0.5 - border) / length
                    if cost < least:
                        least, best = cost, step
                for step in range(1, length):
                    out[y + step * down, x + step * across] = (
                        labels[row, col] if step <= best else labels[row2, col2]
                    )


@inlined
def _corners(labels: Labels, ys: np.ndarray, xs: np.ndarray, i: int, j: int) -> tuple[int, int, int, int]:
    """The labels round the square below and right of a middle, in raster order."""
    row, col, row2, col2 = ys[i, _CELL], xs[j, _CELL], ys[i + 1, _CELL], xs[j + 1, _CELL]
    return labels[row, col], labels[row, col2], labels[row2, col], labels[row2, col2]


@kernel
def _open_squares(labels: Labels, ys: np.ndarray, xs: np.ndarray, out: Labels) -> None:
    """Clear the squares in which regions meet, but for a path between cells that only a corner joins."""
    for i in range(len(ys) - 1):
        for j in range(len(xs) - 1):
            corners = _corners(labels, ys, xs, i, j)
            if corners[0] == corners[1] == corners[2] == corners[3]:
                continue
            out[ys[i, _AT] + 1 : ys[i + 1, _AT], xs[j, _AT] + 1 : xs[j + 1, _AT]] = _OPEN
            for corner in range(4):
                label, lower, later = corners[corner], corner // 2, corner % 2
                if (
                    label != corners[3 - corner]
                    or label == corners[corner ^ 1]
                    or label == corners[corner ^ 2]
                ):
                    continue
                y, x = ys[i + lower, _AT], xs[j + later, _AT]
                last_y, last_x = ys[i + 1, _START] - 1 + lower, xs[j + 1, _START] - 1 + later
                while y != last_y or x != last_x:
                    if abs(last_y - y) > abs(last_x - x):
                        y += 1 - 2 * lower
                    else:
                        x += 1 - 2 * later
                    out[y, x] = label


@kernel
def _fill_squares(
    labels: Labels,
    values: np.ndarray,
    colours: np.ndarray,
    whole: Mask,
    ys: np.ndarray,
    xs: np.ndarray,
    out: Labels,
) -> None:
    """Regions spread into each open square: over the pixels that resemble them, then over what is left."""
    tallest, widest = (ys[1:, _AT] - ys[:-1, _AT]).max() + 1, (xs[1:, _AT] - xs[:-1, _AT]).max() + 1
    wanted, queue = np.empty((tallest, widest), np.int32), np.empty((tallest * widest, 2), np.int64)
    for i in range(len(ys) - 1):
        for j in range(len(xs) - 1):
            corners = _corners(labels, ys, xs, i, j)
            top, bottom, left, right = ys[i, _AT], ys[i + 1, _AT], xs[j, _AT], xs[j + 1, _AT]
            if corners[0] == corners[1] == corners[2] == corners[3] or bottom - top < 2 or right - left < 2:
                continue
            rows, cols = (ys[i, _CELL], ys[i + 1, _CELL]), (xs[j, _CELL], xs[j + 1, _CELL])
            below, beside, pull, count = ys[i + 1, _START], xs[j + 1, _START], np.inf, 0
            for one, other in ((0, 1), (0, 2), (1, 3), (2, 3)):
                if corners[one] != corners[other]:
                    pull = min(
                        pull, _pull(colours, rows[one // 2], cols[one % 2], rows[other // 2], cols[other % 2])
                    )
            for y in range(top, bottom + 1):
                lower, v = int(y >= below), 0.5 + (y + 0.5 - below) / (bottom - top)
                for x in range(left, right + 1):
                    later, u = int(x >= beside), 0.5 + (x + 0.5 - beside) / (right - left)
                    if not whole[rows[lower], cols[later]]:
                        # A cell that lacks some data stays as it is, and claims nothing.
                        if out[y, x] == _OPEN:
                            out[y, x] = corners[2 * lower + later]
                    elif out[y, x] != _OPEN:
                        queue[count, 0], queue[count, 1] = y, x
                        count += 1
                    else:
                        nearness, least = ((1 - v) * (1 - u), (1 - v) * u, v * (1 - u), v * u), np.inf
                        for corner in range(4):
                            cost = _distance(values, y, x, colours, rows[corner // 2], cols[corner % 2])
                            for other in range(4):
                                cost -= pull * nearness[other] * (corners[other] == corners[corner])
                            if cost < least and whole[rows[corner // 2], cols[corner % 2]]:
                                wanted[y - top, x - left], least = corners[corner], cost
            for choosy in (True, False):
                done = 0
                while done < count:
                    y, x = queue[done, 0], queue[done, 1]
                    done += 1
                    for y2, x2 in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                        if not (top < y2 < bottom and left < x2 < right) or out[y2, x2] != _OPEN:
                            continue
                        if not choosy or wanted[y2 - top, x2 - left] == out[y, x]:
                            out[y2, x2] = out[y, x]
                            queue[count, 0], queue[count, 1] = y2, x2
                            count += 1
