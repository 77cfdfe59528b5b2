"""Rasters too large to hold: only their area of interest is read, at the working size."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress
from segstudio.core.batch.recipe import Recipe
from segstudio.core.imaging.image import Image, plain
from segstudio.core.imaging.labels import Labels, enlarge
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.masks import clipped_area, limited
from segstudio.core.io.read.sources.base import Source
from segstudio.core.io.read.sources.limits import check_fits
from segstudio.core.io.read.vectors import is_polygon_file
from segstudio.core.io.read.windows import averaged, placed, strips
from segstudio.core.io.write.label_files import narrowed, write_strips


class AreaReader:
    """The part of an open file that a recipe works on.

    Attributes
    ----------
    window, extent : the part in pixels of the working size, and in the file's own
    """

    def __init__(self, source: Source, recipe: Recipe, mask: Path | None, progress: Progress) -> None:
        self._source, self._mask, self._progress = source, mask, progress
        path, info = source.path, source.info
        self._shape = recipe.size.shape_for(info.shape, info.pixel_size)
        self._area = clipped_area(recipe.area or Rect.whole(info.shape), info.shape, path)
        self.window = _covering(self._area, info.shape, self._shape)
        self.extent = _covering(self.window, self._shape, info.shape)
        held = self.window.height, self.window.width
        check_fits(path, info, held, held)
        if mask and not is_polygon_file(mask):
            raise SegstudioError(f"{path} is too large for a mask that is an image: give polygons.")

    @property
    def pixel_area(self) -> float:
        return math.prod(self.extent[2:]) / math.prod(self.window[2:])

    def read(self, frame: int) -> Image:
        """Area averages in the file's own type."""
        info = self._source.info
        mean = averaged(self._source, frame, _as_they_are, self._shape, self.window, self._progress)
        rounded = mean.values.dtype.kind == "f" and np.dtype(info.dtype).kind != "f"
        pixels = (mean.values.round() if rounded else mean.values).astype(info.dtype, copy=False)
        image = placed(pixels, mean.valid, info, self.extent)
        return limited(image, self._source.path, self._mask, None, is_cropped=True)

    def write_labels(self, path: Path, frame: int, labels: Labels) -> None:
        """Write on the file's own pixel grid, a strip at a time."""
        info, labels = self._source.info, narrowed(labels)
        write_strips(path, self._strips(frame, labels), labels.dtype, info)

    def _strips(self, frame: int, labels: np.ndarray) -> Iterator[np.ndarray]:
        source, extent, area = self._source, self.extent, self._area
        rows = enlarge(np.arange(len(labels))[:, None], (extent.height, 1))[:, 0]
        for strip in strips(Rect.whole(source.info.shape)):
            self._progress(strip.y, source.info.shape[0])
            values = np.zeros((strip.height, strip.width), labels.dtype)
            inside = area.relative_to(strip).grown(0, values.shape)
            if inside.height > 0:
                part = inside._replace(y=inside.y + strip.y)
                down, across = part.relative_to(extent).slices
                values[inside.slices] = enlarge(labels[rows[down]], (part.height, extent.width))[:, across]
                if source.windowed:
                    values[inside.slices] *= source.read(frame, 0, part).valid
            yield values


def _as_they_are(image: Image) -> NormalisedImage:
    pixels = image.pixels
    return NormalisedImage(pixels if pixels.dtype == np.uint8 else plain(pixels, np.float32), image.valid)


def _covering(rect: Rect, shape: tuple[int, int], other: tuple[int, int]) -> Rect:
    """The pixels of a grid of shape `other` that cover a rectangle on one of `shape`."""
    left, top = rect.x * other[1] // shape[1], rect.y * other[0] // shape[0]
    right = -(-(rect.x + rect.width) * other[1] // shape[1])
    bottom = -(-(rect.y + rect.height) * other[0] // shape[0])
    return Rect(left, top, right - left, bottom - top)
