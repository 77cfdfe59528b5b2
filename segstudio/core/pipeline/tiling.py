"""An image, or a block of one, with its tiles and all that a search of them needs."""

from itertools import product
from typing import Self

import numpy as np

from segstudio.core._support.cache import lazy
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect, TileGrid
from segstudio.core.learning.features import nothing_to_judge, tile_features
from segstudio.core.learning.reference import reference_regions
from segstudio.core.segmenters.base import Prepared, Segmenter

_BLOCK_SIDE = 800


class Tiling:
    """Each part is made when a fit first needs it, and kept for the next fit."""

    def __init__(self, normalised: NormalisedImage, grid: TileGrid, segmenter: Segmenter) -> None:
        self.normalised, self.grid, self.segmenter = normalised, grid, segmenter

    @lazy
    def prepared(self) -> Prepared:
        return self.segmenter.prepare(self.normalised)

    @lazy
    def reference(self) -> Labels:
        return reference_regions(self.normalised)

    @lazy
    def features(self) -> dict[int, dict[str, float]]:
        """Of the tiles that have something to judge, by their number."""

        def look(rect: Rect) -> dict[str, float] | None:
            tile = self.normalised.crop(rect)
            features = tile_features(tile)
            return None if nothing_to_judge(tile, features) else features

        return {tile: each for tile, each in enumerate(parallel_map(look, self.grid.rects())) if each}

    def blocks(self) -> list[tuple[np.ndarray, ...]]:
        """The rows and the columns of tiles in each of some blocks that cover the image."""
        runs = (
            np.array_split(np.arange(count), min(max(round(count * size / _BLOCK_SIDE), 1), count))
            for count, size in zip(self.grid.shape, (self.grid.height, self.grid.width), strict=True)
        )
        return list(product(*runs))

    def block(self, rows: np.ndarray, cols: np.ndarray) -> Self:
        grid = self.grid
        left, top = grid.xs[cols[0]], grid.ys[rows[0]]
        xs, ys = tuple(grid.xs[col] - left for col in cols), tuple(grid.ys[row] - top for row in rows)
        normalised = self.normalised.crop(Rect(left, top, xs[-1] + grid.width, ys[-1] + grid.height))
        return type(self)(normalised, grid._replace(xs=xs, ys=ys), self.segmenter)
