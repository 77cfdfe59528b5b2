"""The steps that every way of choosing k shares: reduce, prepare, label, enlarge, keep objects."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Self, TypeVar

import numpy as np

from segstudio.core._support.cache import lazy
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.enlarging import enlarge_labels
from segstudio.core.imaging.image import ImageLike, as_image
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.imaging.tiles import Rect, TileGrid, tile_grid
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.write.region_table import RegionFilter, region_table
from segstudio.core.learning.features import nothing_to_judge, reference_regions, tile_features
from segstudio.core.model.examples import Example
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.corrections import lay_corrections
from segstudio.core.segmenters.base import Prepared, Segmenter
from segstudio.core.segmenters.merge.blocks.segmenter import BlockSegmenter, Look

_BLOCK_SIDE = 800
Found = TypeVar("Found", bound=Segmentation)


class PreparedImage:
    """An image with all the work done that no fit affects. Threads may share it.

    A part of a larger image is given that one's `look`.

    Attributes
    ----------
    source, normalised : the normalised image on its own pixel grid, and at the working size
    prepared : the segmenter's preparation of `normalised`
    """

    def __init__(
        self, image: ImageLike, setup: Setup, working_size: WorkingSize = NATIVE, look: Look | None = None
    ) -> None:
        self.image = as_image(image)
        self.setup = setup
        self.working_size = working_size
        self.source = normalise(self.image, setup.bands)
        self.normalised = reduce_image(
            self.source, working_size.shape_for(self.image.shape, self.image.pixel_size)
        )
        self.grid = tile_grid(self.normalised.shape, setup.tile_size)
        self.tiling = Tiling(self.normalised, self.grid, setup.segmenter, look)
        self.prepared = self.tiling.prepared

    @property
    def nbytes(self) -> int:
        arrays = (self.image.pixels, self.image.valid, self.source.values, self.normalised.values)
        return self.prepared.nbytes + sum({id(array): array.nbytes for array in arrays}.values())

    def enlarged(self, labels: Labels) -> Labels:
        """Labels of the working size, on the image's own pixel grid."""
        return enlarge_labels(labels, self.source)

    def segmentation(self, labels: Labels, k: float | None = None) -> Segmentation:
        """Of labels at either size."""
        return Segmentation(self.image, self.source, self.enlarged(labels), k)

    def at_k(self, k: float, **parameters: float) -> Segmentation:
        return self.segmentation(self.prepared.labels(k, None, **parameters), k)

    def keep_objects(self, found: Found, keep: RegionFilter, corrections: Sequence[Example] = ()) -> Found:
        """Lay the corrections, and make background of the other regions outside the limits."""
        labels, kept = (
            lay_corrections(found.labels, corrections, self.image.valid)
            if corrections
            else (found.labels, None)
        )
        if kept is None or keep == RegionFilter():
            labels = keep.apply(self.image, labels, self.setup.bands.use)
        else:
            table = region_table(self.image, labels)
            kept[table["label"][keep.mask(table, self.setup.bands.use)]] = True
            labels = (np.cumsum(kept) * kept).astype(np.int32)[labels]
        return found if labels is found.labels else replace(found, labels=labels)


class Tiling:
    """An image, or a block of one, with what a search of its tiles needs: made when asked for, and kept."""

    def __init__(
        self, normalised: NormalisedImage, grid: TileGrid, segmenter: Segmenter, look: Look | None = None
    ) -> None:
        self.normalised, self.grid, self.segmenter, self._look = normalised, grid, segmenter, look

    @lazy
    def prepared(self) -> Prepared:
        return prepare_part(self.segmenter, self.normalised, self._look)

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

    def block(self, rows: np.ndarray, cols: np.ndarray) -> Self:
        grid = self.grid
        left, top = grid.xs[cols[0]], grid.ys[rows[0]]
        xs, ys = tuple(grid.xs[col] - left for col in cols), tuple(grid.ys[row] - top for row in rows)
        normalised = self.normalised.crop(Rect(left, top, xs[-1] + grid.width, ys[-1] + grid.height))
        return type(self)(normalised, grid._replace(xs=xs, ys=ys), self.segmenter)


def prepare_part(segmenter: Segmenter, part: NormalisedImage, look: Look | None) -> Prepared:
    """With the `look` of the whole image, if the segmenter takes one."""
    return segmenter.prepare(part, look) if isinstance(segmenter, BlockSegmenter) else segmenter.prepare(part)


def tile_blocks(grid: TileGrid) -> list[tuple[np.ndarray, ...]]:
    """The rows and the columns of tiles in each of some blocks that cover the image."""
    runs = (
        np.array_split(np.arange(count), min(max(round(count * size / _BLOCK_SIDE), 1), count))
        for count, size in zip(grid.shape, (grid.height, grid.width), strict=True)
    )
    return list(product(*runs))
