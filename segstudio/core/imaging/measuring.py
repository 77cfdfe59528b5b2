"""Measuring the objects of a label map of any size, a strip or a block at a time."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from segstudio.core._support.parallel import core_count, parallel_map, split
from segstudio.core.imaging import measuring_kernels as kernels
from segstudio.core.imaging.columns import Table
from segstudio.core.imaging.geometry import Georeference, pixel_sides
from segstudio.core.imaging.image import Mask, plain
from segstudio.core.imaging.measuring_kernels import AREA, BANDS, CORNERS, LABEL, RUNS, XX, XY, YY, X, Y
from segstudio.core.imaging.tiles import Rect

_MICROSCOPIC = 1e-3
_NO_DATA = -1
_TABLE_ROWS = 2**15
_PIECE_VALUES = 2**20
_HELD_BYTES = 2**26


class Grid(Protocol):
    """What an image, or a file's header, says about its pixels."""

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def band_count(self) -> int: ...
    @property
    def band_names(self) -> tuple[str, ...]: ...
    @property
    def pixel_size(self) -> float | None: ...
    @property
    def pixel_aspect(self) -> float: ...
    @property
    def georeference(self) -> Georeference | None: ...


class _Stored(NamedTuple):
    """Where some regions' sums lie in the spool, followed by their corners."""

    offset: int
    rows: int
    corners: int


class Measurer(ExitStack):
    """Takes the final labels of the raster `grid` in strips or blocks, and then gives the object table.

    What does not fit in a fixed amount of memory waits in a temporary file in `scratch`.
    """

    def __init__(self, grid: Grid, scratch: Path | None = None) -> None:
        super().__init__()
        self._grid, self._frames = grid, _Frames(grid.shape[1])
        spool = tempfile.SpooledTemporaryFile(_HELD_BYTES, dir=str(scratch) if scratch else None)  # noqa: SIM115
        self._spool = self.enter_context(spool)
        self._stored: dict[int, list[_Stored]] = {}
        self._whole_values = False
        self._uneven = self._ground_areas(Rect(0, 0, 1, 1)) is not None

    def add(
        self, labels: np.ndarray, pixels: np.ndarray, valid: Mask | None = None, x: int = 0, y: int = 0
    ) -> None:
        """Add the block at (`x`, `y`). Blocks come in raster order; what is left out counts as no data."""
        self._whole_values = pixels.dtype.kind != "f"
        height, width, bands = pixels.shape
        # Pieces are as square as can be, since a region is stored once for each that it lies in.
        piece = max(_PIECE_VALUES // bands, 1)
        across = min(piece // min(height, math.isqrt(piece)), width)
        down, pieces = piece // across, []
        for left in range(0, width, across):
            part = np.s_[:, left : left + across]
            framed = self._frames.around(labels[part], None if valid is None else valid[part], x + left, y)
            pieces += [
                (framed[top : top + down + 2], pixels[part][top : top + down], int(x + left), int(y + top))
                for top in range(0, height, down)
            ]
        at_once = 2 * core_count()
        for first in range(0, len(pieces), at_once):
            for found in parallel_map(lambda each: self._sum(*each), pieces[first : first + at_once]):
                self._store(*found)

    def tables(self) -> Iterator[Table]:
        """The table in parts, in the order of the labels. Without objects, there is one empty part."""
        cut = self._frames.cut_labels()
        for part in sorted(self._stored) or [0]:
            yield self._table(*self._load(self._stored.get(part, [])), cut)

    def table(self) -> Table:
        parts = list(self.tables())
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _sum(self, framed: np.ndarray, values: np.ndarray, x: int, y: int) -> tuple[np.ndarray, np.ndarray]:
        if self._uneven:  # The pixels' areas are averaged as one more band.
            areas = self._ground_areas(Rect(x, y, values.shape[1], values.shape[0]))
            values = np.dstack([values, np.asarray(areas)])
        runs, keys = kernels.find_runs(framed)
        keys.sort()
        return kernels.sum_regions(framed, plain(values, np.float64), runs, keys, x, y)

    def _store(self, sums: np.ndarray, corners: np.ndarray) -> None:
        parts, firsts = np.unique(sums[:, LABEL] // _TABLE_ROWS, return_index=True)
        starts = np.append(0, np.cumsum(sums[:, CORNERS])).astype(np.int64)
        for part, (first, end) in zip(parts, pairwise([*firsts, len(sums)]), strict=True):
            own = corners[starts[first] : starts[end]]
            stored = _Stored(self._spool.seek(0, 2), end - first, len(own))
            self._stored.setdefault(int(part), []).append(stored)
            self._spool.write(sums[first:end].data)
            self._spool.write(own.data)

    def _load(self, stored: list[_Stored]) -> tuple[np.ndarray, np.ndarray]:
        width = BANDS + 4 * (self._grid.band_count + self._uneven)
        sums = np.empty((sum(each.rows for each in stored), width))
        corners = np.empty((sum(each.corners for each in stored), 2), np.int32)
        row = corner = 0
        for each in stored:
            self._spool.seek(each.offset)
            self._spool.readinto(sums[row : row + each.rows].data)
            self._spool.readinto(corners[corner : corner + each.corners].data)
            row, corner = row + each.rows, corner + each.corners
        return kernels.merge_sums(sums, corners, np.argsort(sums[:, LABEL], kind="stable"))

    def _ground_areas(self, window: Rect) -> np.ndarray | None:
        place, size = self._grid.georeference, self._grid.pixel_size
        if not (size and place and place.crs):
            return None
        from segstudio.core.imaging.ground import ground_areas

        return ground_areas(place, self._grid.shape, size, window)

    def _steps(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(a, b, c) in metres at each point: a step of (x, y) pixels is (a x + b y, c y) on the ground."""
        grid, place = self._grid, self._grid.georeference
        sides = pixel_sides(grid.pixel_size, grid.pixel_aspect)
        if sides and place and place.crs:
            from segstudio.core.imaging.ground import ground_steps

            if (steps := ground_steps(place, grid.shape, sides, x, y)) is not None:
                return steps
        width, height = sides or (math.sqrt(grid.pixel_aspect), 1 / math.sqrt(grid.pixel_aspect))
        return np.tile([width, 0.0, height], (len(x), 1))

    def _table(self, sums: np.ndarray, corners: np.ndarray, cut: np.ndarray) -> Table:
        grid, area = self._grid, sums[:, AREA]
        place, size = grid.georeference, grid.pixel_size
        unit, per_metre = ("um", 1e6) if size and size < _MICROSCOPIC else ("m", 1)
        x, y = sums[:, X] + 0.5, sums[:, Y] + 0.5
        steps = self._steps(x, y) * per_metre

        table: Table = {"label": sums[:, LABEL].astype(np.int64), "area_px": area.astype(np.int64)}
        if size:
            table[f"area_{unit}2"] = area * (
                sums[:, -4] * per_metre**2 if self._uneven else (size * per_metre) ** 2
            )
        table |= {"x_px": x, "y_px": y}
        if place:
            table["x_map"], table["y_map"] = place.to_map(x, y)
        if size and not (place and place.crs):
            if place:  # Part of a larger file, whose own pixels are the map: lengths count from its corner.
                x, y = table["x_map"] / place.transform[0], table["y_map"] / place.transform[4]
            table |= {f"x_{unit}": x * steps[:, 0], f"y_{unit}": y * steps[:, 2]}

        names = grid.band_names
        if len({name.casefold() for name in names}) != grid.band_count:
            names = tuple(str(band + 1) for band in range(grid.band_count))
        ranges: Table = {}
        for band, name in enumerate(names):
            mean, squares, *ends = sums[:, BANDS + 4 * band : BANDS + 4 * band + 4].T
            table |= {f"mean_{name}": mean.copy(), f"std_{name}": np.sqrt(squares.clip(0) / area)}
            for end, values in zip(("min", "max"), ends, strict=True):
                ranges[f"{end}_{name}"] = values.astype(np.int64 if self._whole_values else float)

        hulls = _hulls(corners, sums[:, CORNERS].astype(np.int64), steps)
        square, real = np.array([[1.0, 0, 1]]), _axes(sums, steps)
        table |= _lengths("px", _perimeter(sums, square), area, hulls[1:3], _axes(sums, square))
        if size:
            table |= _lengths(unit, _perimeter(sums, steps), table[f"area_{unit}2"], hulls[3:], real)
        flatness = np.divide(real[1], real[0], out=np.ones(len(area)), where=real[0] > 0)
        table |= {"eccentricity": np.sqrt(1 - flatness**2), "solidity": area / hulls[0]}
        return table | {"touches_border": np.isin(table["label"], cut).astype(np.int64)} | ranges


def _lengths(
    unit: str, perimeter: np.ndarray, area: np.ndarray, ferets: np.ndarray, axes: np.ndarray
) -> Table:
    return {
        f"perimeter_{unit}": perimeter,
        f"equivalent_diameter_{unit}": np.sqrt(4 / math.pi * area),
        f"feret_max_{unit}": ferets[0],
        f"feret_min_{unit}": ferets[1],
        f"major_axis_{unit}": axes[0],
        f"minor_axis_{unit}": axes[1],
    }


def _hulls(corners: np.ndarray, counts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    starts = np.append(0, np.cumsum(counts))

    def measure(rows: range) -> np.ndarray:
        own = slice(rows.start, rows.stop)
        return kernels.measure_hulls(corners[starts[rows.start] : starts[rows.stop]], counts[own], steps[own])

    return np.concatenate(parallel_map(measure, split(len(counts), 2000))).T.copy()


def _perimeter(sums: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Crofton's formula: each direction's entries, by the lines' spacing and the angle that it stands for."""
    a, b, c = steps.T[..., None]
    x, y = np.transpose(kernels.DIRECTIONS)
    across, down = a * x + b * y, c * y
    gaps = np.diff(np.arctan2(down, across), append=math.pi)
    weights = (gaps + np.roll(gaps, 1, axis=1)) / 2 * a * c / np.hypot(across, down)
    return (sums[:, RUNS : RUNS + 4] * weights).sum(axis=1)


def _axes(sums: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The major and minor axis of the ellipse with the same second moments."""
    a, b, c = steps.T
    xx, xy, yy = sums[:, [XX, XY, YY]].T / sums[:, AREA]
    xx, xy, yy = a * a * xx + 2 * a * b * xy + b * b * yy, c * (a * xy + b * yy), c * c * yy
    middle, half = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return 4 * np.sqrt(np.clip([middle + half, middle - half], 0, None))


class _Frames:
    """Keeps the labels along the blocks' edges, and notes the regions that lie next to no data."""

    def __init__(self, width: int) -> None:
        # The last row of the blocks above, and the first and last rows of those beside; x is at x + 1.
        self._above, self._first, self._last = np.full((3, width + 2), _NO_DATA, np.int32)
        self._left = np.empty(0, np.int32)
        self._block = Rect(0, -1, 0, 0)
        self._cut: list[np.ndarray] = []

    def around(self, labels: np.ndarray, valid: Mask | None, x: int, y: int) -> np.ndarray:
        """The block in a frame of one pixel, with what is known of its neighbours."""
        (height, width), before = labels.shape, self._block
        same_row = y == before.y and height == before.height and x >= before.x + before.width
        if not same_row and y < before.y + before.height:
            raise ValueError("blocks must come in raster order")
        framed = np.full((height + 2, width + 2), _NO_DATA, np.int32)
        inner = framed[1:-1, 1:-1]
        inner[:] = labels
        if valid is not None and not valid.all():
            inner[~valid & (inner == 0)] = _NO_DATA
            self._note(inner[1:], inner[:-1])
            self._note(inner[:, 1:], inner[:, :-1])
        if same_row and x == before.x + before.width:
            framed[1:-1, 0] = self._left
        else:
            self._cut.append(np.unique(self._left))
        self._note(framed[1:-1, 0], inner[:, 0])
        if not same_row:
            self._note(self._above, self._first)
            self._above[:] = self._last
            if y > before.y + before.height:
                self._cut.append(np.unique(self._last))
                self._above[:] = _NO_DATA
            self._first[:] = self._last[:] = _NO_DATA
        framed[0] = self._above[x : x + width + 2]
        self._first[x + 1 : x + width + 1], self._last[x + 1 : x + width + 1] = inner[0], inner[-1]
        self._left, self._block = inner[:, -1].copy(), Rect(x, y, width, height)
        return framed

    def cut_labels(self) -> np.ndarray:
        """Once all blocks are in."""
        self._note(self._above, self._first)
        return np.unique(np.concatenate([*self._cut, self._left, self._last]))

    def _note(self, these: np.ndarray, neighbours: np.ndarray) -> None:
        meet = (these == _NO_DATA) != (neighbours == _NO_DATA)
        self._cut.append(np.unique(np.maximum(these[meet], neighbours[meet])))
