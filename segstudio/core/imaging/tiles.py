"""Tiles, and the ladder of k that each is judged along."""

import math
from typing import NamedTuple

K_MIN, K_MAX = 1.0, 10_000.0
MOST_SHIFT = 10
"""In log k: enough to take a model from either end of the ladder to the other."""
LADDER = tuple(10 ** (step / 8) for step in range(33))
TILE_SIZE = (160, 120)


class Rect(NamedTuple):
    """A rectangle of pixels."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Rect":
        return cls(0, 0, shape[1], shape[0])

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Rect":
        """This rectangle with a margin, as far as an image of `shape` reaches."""
        left, top = max(self.x - margin, 0), max(self.y - margin, 0)
        right = min(self.x + self.width + margin, shape[1])
        bottom = min(self.y + self.height + margin, shape[0])
        return Rect(left, top, right - left, bottom - top)

    def overlap(self, other: "Rect") -> "Rect | None":
        left, top = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Rect(left, top, right - left, bottom - top) if right > left and bottom > top else None

    def relative_to(self, outer: "Rect") -> "Rect":
        return Rect(self.x - outer.x, self.y - outer.y, self.width, self.height)


class TileGrid(NamedTuple):
    """Tiles spread evenly from edge to edge: their left edges, top edges and common size."""

    xs: tuple[int, ...]
    ys: tuple[int, ...]
    width: int
    height: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ys), len(self.xs)

    def rect(self, row: int, col: int) -> Rect:
        return Rect(self.xs[col], self.ys[row], self.width, self.height)

    def rects(self) -> list[Rect]:
        """Every tile, row by row."""
        return [Rect(x, y, self.width, self.height) for y in self.ys for x in self.xs]

    def nearest(self, x: float, y: float) -> tuple[int, int]:
        """Row and column of the tile whose centre is nearest to a point."""
        row = min(range(len(self.ys)), key=lambda i: abs(self.ys[i] + self.height / 2 - y))
        col = min(range(len(self.xs)), key=lambda i: abs(self.xs[i] + self.width / 2 - x))
        return row, col


def tile_grid(shape: tuple[int, ...], tile_size: tuple[int, int] = TILE_SIZE) -> TileGrid:
    """Lay tiles of (width, height) over an image of `shape` (H, W)."""
    width, height = min(tile_size[0], shape[1]), min(tile_size[1], shape[0])
    return TileGrid(_starts(shape[1], width), _starts(shape[0], height), width, height)


def _starts(extent: int, size: int) -> tuple[int, ...]:
    count = int(extent / size + 0.5)
    if count == 1:
        return ((extent - size) // 2,)
    return tuple(int(index * (extent - size) / (count - 1) + 0.5) for index in range(count))


def ladder_step(k: float) -> int:
    """The index of the ladder's value nearest to k."""
    last = len(LADDER) - 1
    return min(max(round(last * math.log(k / K_MIN) / math.log(K_MAX / K_MIN)), 0), last)
