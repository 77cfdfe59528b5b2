"""The steps that every way of choosing k shares: reduce, prepare, label, enlarge, keep objects."""

from dataclasses import replace
from itertools import product
from typing import Self, TypeVar

import numpy as np

from segstudio.core._support.cache import lazy
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.image import ImageLike, as_image
from segstudio.core.imaging.labels import Labels, enlarge_labels
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.imaging.tiles import Rect, TileGrid, tile_grid
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.learning.features import nothing_to_judge, reference_regions, tile_features
from segstudio.core.model.setups import Setup
from segstudio.core.segmenters.base import Prepared, Segmenter

_BLOCK_SIDE = 800
Found = TypeVar("Found", bound=Segmentation)


class PreparedImage:
    """An image with all the work done that no fit affects. Threads may share it.

    Attributes
    ----------
    source, normalised : the normalised image on its own pixel grid, and at the working size
    prepared : the segmenter's preparation of `normalised`
    """

    def __init__(self, image: ImageLike, setup: Setup, working_size: WorkingSize = NATIVE) -> None:
        self.image = as_image(image)
        self.setup = setup
        self.working_size = working_size
        self.source = normalise(self.image, setup.bands)
        self.normalised = reduce_image(
            self.source, working_size.shape_for(self.image.shape, self.image.pixel_size)
        )
        self.grid = tile_grid(self.normalised.shape, setup.tile_size)
        self.tiling = Tiling(self.normalised, self.grid, setup.segmenter)
        self.prepared = self.tiling.prepared

    @property
    def nbytes(self) -> int:
        arrays = (self.image.pixels, self.image.valid, self.source.values, self.normalised.values)
        return self.prepared.nbytes + sum({id(array): array.nbytes for array in arrays}.values())

    def enlarged(self, labels: Labels) -> Labels:
        """Labels of the working size, on the image's own pixel grid."""
        return enlarge_labels(labels, self.source.valid)

    def segmentation(self, labels: Labels, k: float | None = None) -> Segmentation:
        """Of labels at either size."""
        return Segmentation(self.image, self.source, self.enlarged(labels), k)

    def at_k(self, k: float, **parameters: float) -> Segmentation:
        return self.segmentation(self.prepared.labels(k, None, **parameters), k)

    def keep_objects(self, found: Found, keep: RegionFilter, pixel_area: float = 1) -> Found:
        """Make background of the regions outside the limits. One pixel counts as `pixel_area`."""
        labels = keep.apply(self.image, found.labels, self.setup.bands.use, pixel_area)
        return found if labels is found.labels else replace(found, labels=labels)


class Tiling:
    """An image, or a block of one, with what a search of its tiles needs: made when asked for, and kept."""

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
