"""Limiting the work to a mask or an area of interest."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import dimensions
from segstudio.core.imaging.image import Georeference, Image, Mask, as_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.io.read.overlay import burn, in_pixels, require_same_grid
from segstudio.core.io.read.sources.base import ImageInfo, reading
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.kinds import file_state
from segstudio.core.io.read.sources.limits import check_fits
from segstudio.core.io.read.vectors import PIXELS, is_polygon_file, read_polygons
from segstudio.core.io.read.vectors import POLYGON_SUFFIXES as POLYGON_SUFFIXES
from segstudio.core.io.read.windows import strips

if TYPE_CHECKING:
    from shapely import STRtree

MaskLike = str | Path | np.ndarray
_State = tuple[Path, int, int]


def limited(
    image: Image, path: Path, mask: MaskLike | None, area: Rect | None, is_cropped: bool = False
) -> Image:
    """The image of `path`, valid only inside both `mask` and `area`.

    A cropped image no longer has its file's pixels, and finds them through its georeference.
    """
    if mask is None and area is None:
        return image
    inside = inside_limits(path, image.shape, image.georeference, mask, area, is_cropped)
    return replace(image, valid=image.valid & inside)


def inside_limits(
    path: Path,
    shape: tuple[int, int],
    place: Georeference | None,
    mask: MaskLike | None,
    area: Rect | None,
    is_cropped: bool = False,
) -> Mask:
    """The pixels of the image of `path` that lie inside both `mask` and `area`."""
    inside = np.full(shape, area is None)
    if area is not None:
        inside[clipped_area(area, shape, path).slices] = True
    if mask is None:
        return inside
    if isinstance(mask, np.ndarray):
        name, given = "The mask", _nonzero(as_image(mask))
    else:
        name, state = f"The mask {mask}", _state(Path(mask))
        if is_polygon_file(Path(mask)):
            given = burn(_laid(state, path, shape, place, is_cropped).geometries, shape) > 0
        else:
            given = _read_mask(state, shape, place)
    _require_size(name, given.shape, shape, path)
    if not given.any():
        raise SegstudioError(f"{name} leaves nothing of {path}.")
    return inside & given


def mask_window(mask: Path, info: ImageInfo, window: Rect, path: Path) -> Mask:
    """A window of the mask of the image of `path`, reading no more than needed. Any thread may call it."""
    if is_polygon_file(mask):
        import shapely

        tree = _laid(_state(mask), path, info.shape, info.georeference)
        near = tree.query(shapely.box(window.x, window.y, window.x + window.width, window.y + window.height))
        return burn(tree.geometries[near], (window.height, window.width), window.x, window.y) > 0
    if _is_windowed(_state(mask), path, info.shape, info.georeference):
        with open_source(mask, indexed=True) as source:
            return _nonzero(source.read(0, 0, window))
    whole = _read_mask(_state(mask), info.shape, info.georeference)
    _require_size(f"The mask {mask}", whole.shape, info.shape, path)
    return whole[window.slices]


def mask_bounds(mask: Path, info: ImageInfo, path: Path) -> Rect:
    """The smallest rectangle round all that the mask leaves of the image of `path`."""
    search = Rect.whole(info.shape)
    if is_polygon_file(mask):
        import shapely

        shapes = _laid(_state(mask), path, info.shape, info.georeference).geometries
        corners = shapely.total_bounds(shapes).reshape(2, 2) if len(shapes) else np.zeros((2, 2))
        (left, top), (right, bottom) = np.clip(corners, 0, info.shape[::-1]).astype(int).tolist()
        search = Rect(left, top, right - left, bottom - top).grown(1, info.shape)
    rows, columns = np.zeros(info.shape[0], bool), np.zeros(info.shape[1], bool)
    for strip in strips(search):
        inside, (down, across) = mask_window(mask, info, strip, path), strip.slices
        rows[down] = inside.any(axis=1)
        columns[across] |= inside.any(axis=0)
    if not rows.any():
        raise SegstudioError(f"The mask {mask} leaves nothing of {path}.")
    (left, right), (top, bottom) = (np.flatnonzero(each)[[0, -1]].tolist() for each in (columns, rows))
    return Rect(left, top, right + 1 - left, bottom + 1 - top)


def clipped_area(area: Rect, shape: tuple[int, int], path: Path) -> Rect:
    """The part of an area that lies in the image of `path`."""
    inside = Rect(*area).grown(0, shape)
    if inside.width <= 0 or inside.height <= 0:
        raise SegstudioError(f"The area lies outside {path}, which is {dimensions(shape)} pixels.")
    return inside


def _nonzero(image: Image) -> Mask:
    return image.valid & np.asarray(image.pixels.any(axis=2))


def _state(mask: Path) -> _State:
    with reading(mask):
        return file_state(mask)


def _require_size(name: str, size: tuple[int, ...], shape: tuple[int, int], path: Path) -> None:
    if size != shape:
        raise SegstudioError(f"{name} is {dimensions(size)} pixels, but {path} is {dimensions(shape)}.")


@lru_cache(maxsize=4)
def _laid(
    state: _State, image: Path, shape: tuple[int, int], place: Georeference | None, is_cropped: bool = False
) -> "STRtree":
    """A mask's polygons in the image's pixels."""
    import shapely

    polygons = read_polygons(state[0], image)
    if is_cropped and polygons.crs == PIXELS and place and not place.crs:
        polygons = polygons._replace(crs=None)
    return shapely.STRtree(in_pixels(polygons, shape, place, ground_only=is_cropped and bool(place)))


@lru_cache(maxsize=4)
def _is_windowed(state: _State, image: Path, shape: tuple[int, int], place: Georeference | None) -> bool:
    """Whether a raster mask can be read by window. One that can must fit the image."""
    path = state[0]
    if path.suffix.lower() in (".npy", ".mat", ".jpg", ".jpeg"):
        return False
    with open_source(path, indexed=True) as source:
        if not source.windowed or source.info.frame_count > 1:
            return False
        _require_size(f"The mask {path}", source.info.shape, shape, image)
        require_same_grid(f"The mask {path}", source.info.georeference, place, shape)
    return True


@lru_cache(maxsize=1)
def _read_mask(state: _State, shape: tuple[int, int], place: Georeference | None) -> Mask:
    path = state[0]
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
