"""A raster of any size as a segmenter sees it: normalised, masked and reduced, a window at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from segstudio.core._support.cache import lazy
from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import Image, Mask
from segstudio.core.imaging.intensity_range import Range
from segstudio.core.imaging.normalised import (
    NormalisedImage,
    bands_in_use,
    estimate_range,
    in_real_values,
    needs_range,
    normalise,
)
from segstudio.core.imaging.reduction import covering
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.read.masks import clipped_area, mask_bounds, mask_window
from segstudio.core.io.read.ranges import file_range, shared_or_own
from segstudio.core.io.read.raster import LARGE_PIXELS, Raster
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.prepared import prepare_part
from segstudio.core.segmenters.base import Prepared
from segstudio.core.segmenters.merge.blocks.grid import ReducedView, overlap, sample_of
from segstudio.core.segmenters.merge.blocks.segmenter import BlockSegmenter, Look

_SURVEYED_WHOLE = 2**23
_OVERVIEW = 256


class RasterScene:
    """The part of a frame that is worked on. It can be pickled, and threads may share it.

    `ranges` are those that a batch shares.

    Attributes
    ----------
    area : what `area` and `mask` leave, in the file's pixels
    working_shape : the whole frame's at the working size
    window : the part of that which covers `area`. The windows that methods take count from its corner.
    """

    def __init__(
        self,
        raster: Raster,
        setup: Setup,
        working_size: WorkingSize = NATIVE,
        area: Rect | None = None,
        mask: Path | None = None,
        ranges: Mapping[str, Range] | None = None,
    ) -> None:
        self.raster, self.setup, self.working_size, self._mask = raster, setup, working_size, mask
        info, path = raster.info, raster.path
        self.area = clipped_area(area or Rect.whole(info.shape), info.shape, path)
        if mask:
            if not (both := overlap(self.area, mask_bounds(mask, info, path))):
                raise SegstudioError(f"The mask {mask} leaves nothing of the area of {path}.")
            self.area = both
        self.working_shape = working_size.shape_for(info.shape, info.pixel_size)
        self.window = covering(self.area, info.shape, self.working_shape)
        self._ranges, self._mapping = ranges or {}, setup.bands.model_copy(update={"range": None})

    @property
    def shape(self) -> tuple[int, int]:
        return self.window.height, self.window.width

    @property
    def is_reduced(self) -> bool:
        return self.working_shape != self.raster.info.shape

    @lazy
    def range(self) -> Range | None:
        """The one intensity range for all windows, in real values."""
        raster, bands = self.raster, self.setup.bands
        if not needs_range(raster.info.dtype):
            return None
        if bands.range and raster.info.calibration:
            used = bands_in_use(raster.info.band_count, bands.use)
            return tuple(in_real_values(bands.range, self.sample(), used))
        if bands.range:
            return bands.range
        own = None
        if raster.info.frame_count == 1 and math.prod(self.area[2:]) <= _SURVEYED_WHOLE:
            own = estimate_range([self.pixels(self.area)], bands.use)
        own = own or file_range(raster.path, bands.use, raster.reading)
        return shared_or_own(own, raster.info, self._ranges)

    @lazy
    def look(self) -> Look | None:
        """What each window takes from the whole, for a segmenter that works in blocks."""
        segmenter = self.setup.segmenter
        return segmenter.look(sample_of(self)) if isinstance(segmenter, BlockSegmenter) else None

    def sample(self) -> Image:
        """Some of the file's own pixels, to tell whether a model suits them."""
        if math.prod(self.area[2:]) <= _SURVEYED_WHOLE:
            return self.pixels(self.area)
        return replace(self.raster.overview(_OVERVIEW), pixel_size=self.raster.info.pixel_size)

    def pixels(self, rect: Rect) -> Image:
        """A rectangle of the file's own pixels, valid only inside the area and the mask."""
        image = self.raster.read(rect)
        return replace(image, valid=image.valid & self._inside(rect))

    def normalise(self, image: Image) -> NormalisedImage:
        return normalise(replace(image, stack_range=self.range), self._mapping)

    def image(self) -> Image:
        """All of it at the working size, in the file's own type."""
        image = self.raster.reduced(self.working_shape, self.window)
        return replace(image, valid=image.valid & self._unmasked(self.window), stack_range=self.range)

    def read(self, window: Rect) -> NormalisedImage:
        window, raster = self._in_frame(window), self.raster
        level = None if math.prod(raster.info.shape) > LARGE_PIXELS else 0
        part = raster.converted(self.normalise, self.working_shape, window, level=level)
        return replace(part, valid=part.valid & self._unmasked(window)) if self._mask else part

    def is_empty(self, window: Rect) -> bool:
        window = self._in_frame(window)
        if self.raster.is_empty(covering(window, self.working_shape, self.raster.info.shape)):
            return True
        return bool(self._mask) and not self._unmasked(window).any()

    def prepare(self, window: Rect) -> Prepared:
        """A window alone, seen as a part of the whole. Its regions stop at its edge."""
        return prepare_part(self.setup.segmenter, self.read(window), self.look)

    def _in_frame(self, window: Rect) -> Rect:
        return window._replace(x=window.x + self.window.x, y=window.y + self.window.y)

    def _inside(self, rect: Rect) -> Mask:
        inside = np.zeros((rect.height, rect.width), bool)
        if part := overlap(rect, self.area):
            raster, mask = self.raster, self._mask
            inside[part.relative_to(rect).slices] = (
                mask_window(mask, raster.info, part, raster.path) if mask else True
            )
        return inside

    def _unmasked(self, window: Rect) -> Mask:
        """Of a window of the whole frame at the working size."""
        if not self._mask:
            return np.ones((window.height, window.width), bool)
        if not self.is_reduced:
            return self._inside(window)
        return ReducedView(_MaskView(self), self.working_shape).read(window).valid


@dataclass(frozen=True)
class _MaskView:
    """A scene's mask as an image without bands."""

    scene: RasterScene

    @property
    def shape(self) -> tuple[int, int]:
        return self.scene.raster.info.shape

    def read(self, window: Rect) -> NormalisedImage:
        return NormalisedImage(
            np.empty((window.height, window.width, 0), np.float32), self.scene._inside(window)
        )

    def is_empty(self, window: Rect) -> bool:
        return False
