"""Limiting the work to a mask or an area of interest."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import dimensions
from segstudio.core.imaging.image import Georeference, Image, Mask, as_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.io.read.overlay import burn, in_pixels, require_same_grid
from segstudio.core.io.read.sources.base import reading
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.kinds import file_state
from segstudio.core.io.read.sources.limits import check_fits
from segstudio.core.io.read.vectors import PIXELS, read_polygons
from segstudio.core.io.read.vectors import POLYGON_SUFFIXES as POLYGON_SUFFIXES

MaskLike = str | Path | np.ndarray


def limited(
    image: Image, path: Path, mask: MaskLike | None, area: Rect | None, is_cropped: bool = False
) -> Image:
    """The image of `path`, valid only inside both `mask` and `area`.

    A cropped image no longer has its file's pixels, and finds them through its georeference.
    """
    valid = image.valid
    if mask is not None:
        if isinstance(mask, np.ndarray):
            name, inside = "The mask", _nonzero(as_image(mask))
        else:
            with reading(Path(mask)):
                state = file_state(Path(mask))
            name = f"The mask {mask}"
            inside = _read_mask(state, image.shape, image.georeference, is_cropped)
        if inside.shape != image.shape:
            size, wanted = dimensions(inside.shape), dimensions(image.shape)
            raise SegstudioError(f"{name} is {size} pixels, but {path} is {wanted}.")
        if not inside.any():
            raise SegstudioError(f"{name} leaves nothing of {path}.")
        valid = valid & inside
    if area is not None:
        inside = np.zeros(image.shape, bool)
        inside[clipped_area(area, image.shape, path).slices] = True
        valid = valid & inside
    return replace(image, valid=valid)


def clipped_area(area: Rect, shape: tuple[int, int], path: Path) -> Rect:
    """The part of an area that lies in the image of `path`."""
    inside = Rect(*area).grown(0, shape)
    if inside.width <= 0 or inside.height <= 0:
        raise SegstudioError(f"The area lies outside {path}, which is {dimensions(shape)} pixels.")
    return inside


def _nonzero(image: Image) -> Mask:
    return image.valid & np.asarray(image.pixels.any(axis=2))


@lru_cache(maxsize=1)
def _read_mask(
    state: tuple[Path, int, int], shape: tuple[int, int], place: Georeference | None, is_cropped: bool
) -> Mask:
    path = state[0]
    if path.suffix.lower() in POLYGON_SUFFIXES:
        polygons = read_polygons(path)
        if is_cropped and polygons.crs == PIXELS and place and not place.crs:
            polygons = polygons._replace(crs=None)
        return burn(in_pixels(polygons, shape, place, ground_only=is_cropped and bool(place)), shape) > 0
    if path.suffix.lower() in (".npy", ".mat"):
        return read_label_maps(path)[0].regions != 0
    with open_source(path, indexed=True) as source:
        if source.info.frame_count > 1:
            raise SegstudioError(
                f"The mask {path} is a stack of {source.info.frame_count} frames, not one image."
            )
        check_fits(path, source.info, source.info.shape, way_out="give the mask as polygons")
        image = source.read(0)
    if image.shape == shape:
        require_same_grid(f"The mask {path}", image.georeference, place, shape)
    if path.suffix.lower() in (".jpg", ".jpeg"):  # Compression leaves faint ripples in the black.
        return image.pixels.max(axis=2) > image.pixels.max() / 2
    return _nonzero(image)
