"""Bringing labels from a working size to the file's own pixels, with borders on the full-size image's edges.

A working pixel is a cell of the file's. Each cell's middle keeps its label, and so does the line to the middle
of a neighbour with the same one, which keeps regions connected. Between the middles of cells that differ, a
pixel joins the region that it resembles most, unless it would be cut off from it.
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
_NEARNESS = 4.0
"""How much a region's nearness counts, in units of the noise's variance."""
_LEAST_VARIANCE = 1.0
_OPEN = -1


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
        _follow_edges(labels, values, colours, whole, _middles(rows), _middles(cols), rows, cols, enlarged)
        if not source.all_valid:
            enlarged *= valid
        return enlarged[self._window.slices]


def _cell_starts(start: int, length: int, size: int, cells: int) -> tuple[int, np.ndarray]:
    """Along one axis: the first cell that some pixels need, and where it and the later ones start and end."""
    first, last = ((2 * pixel + 1) * cells // (2 * size) for pixel in (start, start + length - 1))
    first, end = max(first - _MARGIN, 0), min(last + _MARGIN + 1, cells)
    return first, (2 * np.arange(first, end + 1) * size + cells - 1) // (2 * cells)


def _middles(starts: np.ndarray) -> np.ndarray:
    """Rows of (pixel, cell). The outermost pixels count as middles too, so that these span the image."""
    middles = np.stack([(starts[:-1] + starts[1:] - 1) // 2, np.arange(len(starts) - 1)], axis=1)
    return np.vstack([[0, 0], middles, [starts[-1] - 1, len(starts) - 2]])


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
def _unlikeness(values: np.ndarray, y: int, x: int, colours: np.ndarray, row: int, col: int) -> float:
    total = 0.0
    for band in range(values.shape[2]):
        total += (values[y, x, band] - colours[row, col, band]) ** 2
    return total


@kernel
def _follow_edges(
    labels: Labels,
    values: np.ndarray,
    colours: np.ndarray,
    whole: Mask,
    ys: np.ndarray,
    xs: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    out: Labels,
) -> None:
    """Move the borders in `out`, which comes with every pixel in its cell's region."""
    noise = colours[:, :, -1]
    # On the line between two middles, the border goes to the one place that fits best.
    for down in range(2):
        for i in range(len(ys) - down):
            for j in range(len(xs) - 1 + down):
                row, col, row2, col2 = ys[i, 1], xs[j, 1], ys[i + down, 1], xs[j + 1 - down, 1]
                if labels[row, col] == labels[row2, col2] or not (whole[row, col] and whole[row2, col2]):
                    continue
                y, x = ys[i, 0], xs[j, 0]
                length = ys[i + down, 0] - y + xs[j + 1 - down, 0] - x
                border = rows[row2] - y if down else cols[col2] - x
                pull = _NEARNESS * max(min(noise[row, col], noise[row2, col2]), _LEAST_VARIANCE)
                cost, least, best = 0.0, 0.0, 0
                for step in range(1, length):
                    at_y, at_x = y + step * down, x + step * (1 - down)
                    cost += _unlikeness(values, at_y, at_x, colours, row, col)
                    cost -= _unlikeness(values, at_y, at_x, colours, row2, col2)
                    cost += pull * 2 * (step + 0.5 - border) / length
                    if cost < least:
                        least, best = cost, step
                for step in range(1, length):
                    out[y + step * down, x + step * (1 - down)] = (
                        labels[row, col] if step <= best else labels[row2, col2]
                    )

    tallest, widest = np.diff(ys[:, 0].copy()).max() + 1, np.diff(xs[:, 0].copy()).max() + 1
    wanted, queue = np.empty((tallest, widest), np.int32), np.empty((tallest * widest, 2), np.int64)
    corners, scores = np.empty(4, np.int32), np.empty(4)
    # Cells that meet only at a corner get a path to it, before the pixels on either side of a line rely on it.
    for filling in range(2):
        for i in range(len(ys) - 1):
            for j in range(len(xs) - 1):
                for corner in range(4):
                    corners[corner] = labels[ys[i + corner // 2, 1], xs[j + corner % 2, 1]]
                if corners[0] == corners[1] == corners[2] == corners[3]:
                    continue
                top, bottom, left, right = ys[i, 0], ys[i + 1, 0], xs[j, 0], xs[j + 1, 0]
                below, beside = rows[ys[i + 1, 1]], cols[xs[j + 1, 1]]
                variance = np.inf
                for corner in range(4):
                    variance = min(variance, noise[ys[i + corner // 2, 1], xs[j + corner % 2, 1]])
                if filling:
                    out[top + 1 : bottom, left + 1 : right] = _OPEN
                for corner in range(4):
                    label, lower, later = corners[corner], corner // 2, corner % 2
                    y, x = ys[i + lower, 0], xs[j + later, 0]
                    if (
                        label == corners[3 - corner]
                        and label != corners[corner ^ 1]
                        and label != corners[corner ^ 2]
                    ):
                        while y != below - 1 + lower or x != beside - 1 + later:
                            if abs(below - 1 + lower - y) > abs(beside - 1 + later - x):
                                y += 1 - 2 * lower
                            else:
                                x += 1 - 2 * later
                            out[y, x] = label
                if not filling or bottom - top < 2 or right - left < 2:
                    continue

                pull, count = _NEARNESS * max(variance, _LEAST_VARIANCE), 0
                for y in range(top, bottom + 1):
                    lower = ys[i + 1, 1] != ys[i, 1] and y >= below
                    for x in range(left, right + 1):
                        later = xs[j + 1, 1] != xs[j, 1] and x >= beside
                        if not whole[ys[i + lower, 1], xs[j + later, 1]]:
                            # A cell that lacks some data stays as it is, and claims nothing.
                            if out[y, x] == _OPEN:
                                out[y, x] = corners[2 * lower + later]
                        elif out[y, x] != _OPEN:
                            queue[count, 0], queue[count, 1] = y, x
                            count += 1
                        else:
                            v = 0.5 + (y + 0.5 - below) / (bottom - top)
                            u = 0.5 + (x + 0.5 - beside) / (right - left)
                            best, least = 0, np.inf
                            for corner in range(4):
                                scores[corner] = (v if corner // 2 else 1 - v) * (u if corner % 2 else 1 - u)
                            for corner in range(4):
                                row, col = ys[i + corner // 2, 1], xs[j + corner % 2, 1]
                                if whole[row, col]:
                                    cost = _unlikeness(values, y, x, colours, row, col)
                                    for other in range(4):
                                        cost -= pull * scores[other] * (corners[other] == corners[corner])
                                    if cost < least:
                                        best, least = corner, cost
                            wanted[y - top, x - left] = corners[best]
                # Regions spread over the pixels that want them, and then over what is left.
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
