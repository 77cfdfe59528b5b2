"""Felzenszwalb and Huttenlocher's graph segmenter, with Frosio and Ratner's k map."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from segstudio.core.jit import inlined, kernel
from segstudio.core.labels import Labels, renumber
from segstudio.core.levels import Levels
from segstudio.core.segmenters.base import Prepared, Segmenter
from segstudio.core.segmenters.scale import checked_k
from segstudio.core.segmenters.smoothing import smooth_planes
from segstudio.core.tiles import Rect


class GraphSegmenter(Segmenter):
    name: Literal["graph"] = "graph"
    version: Literal[1] = 1
    min_size: int = Field(
        5, ge=1, le=10**9, title="Smallest object", description="Smaller regions join a neighbour (pixels)."
    )
    sigma: float = Field(0.5, ge=0, le=20, title="Smoothing", description="Blur before comparing (pixels).")
    margin: int = Field(
        120, ge=0, le=2000, title="Tile margin", description="Surroundings segmented with a tile (pixels)."
    )

    summary: ClassVar[str] = "Joins similar neighbouring pixels; follows fine detail. The paper's segmenter."

    def prepare(self, levels: Levels) -> Prepared:
        return PreparedGraph(levels, self.sigma, self.min_size)

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        return tile.grown(self.margin, shape)


class PreparedGraph:
    def __init__(self, levels: Levels, sigma: float, min_size: int) -> None:
        self.valid, self.min_size = levels.valid, min_size
        self.keys = _keys(smooth_planes(levels, sigma))
        self.keys.sort()

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes

    def labels(self, k: float | np.ndarray, window: Rect | None = None, **parameters: float) -> Labels:
        shape = self.valid.shape
        sums = np.full(shape, checked_k(k, shape), np.float64).ravel()
        roots = _merge(self.keys.view(np.int32), self.keys.view(np.float32), shape[1], sums, self.min_size)
        crop = (window or Rect.whole(shape)).slices
        return renumber(roots.reshape(shape)[crop], self.valid[crop])


@kernel
def _keys(planes: np.ndarray) -> np.ndarray:
    bands, height, width = planes.shape
    keys = np.empty(4 * height * width, np.uint64)
    ids, weights = keys.view(np.int32), keys.view(np.float32)
    count = 0
    for y in range(height):
        for x in range(width):
            for way in range(4):
                v, u = (y, x + 1) if way == 0 else (y + 1, x + way - 2)
                if v < height and 0 <= u < width:
                    total = np.float32(0)
                    for band in range(bands):
                        total += (planes[band, y, x] - planes[band, v, u]) ** 2
                    if total >= 0:
                        ids[2 * count] = 4 * (y * width + x) + way
                        weights[2 * count + 1] = np.sqrt(total * np.float32(3 / bands))
                        count += 1
    return keys[:count]


@inlined
def _find(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _merge(ids: np.ndarray, weights: np.ndarray, width: int, sums: np.ndarray, min_size: int) -> np.ndarray:
    parent = np.arange(sums.size, dtype=np.int32)
    size = np.ones(sums.size, np.int32)
    limit = sums.astype(np.float32)
    for last in range(2):
        for i in range(0, ids.size, 2):
            pixel, way, weight = ids[i] >> 2, ids[i] & 3, weights[i + 1]
            a, b = _find(parent, pixel), _find(parent, pixel + (1 if way == 0 else width + way - 2))
            if a != b and (min(size[a], size[b]) < min_size if last else weight <= min(limit[a], limit[b])):
                if size[a] < size[b]:
                    a, b = b, a
                parent[b] = a
                size[a] += size[b]
                sums[a] += sums[b]
                limit[a] = weight + sums[a] / size[a] / size[a]
    for pixel in range(parent.size):
        parent[pixel] = _find(parent, pixel)
    return parent
