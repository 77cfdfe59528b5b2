"""Limiting the work to a mask or an area of interest."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from segstudio.core.errors import SegstudioError
from segstudio.core.image import Georeference, Image, Mask, as_image
from segstudio.core.io.limits import check_fits
from segstudio.core.io.sources import open_source
from segstudio.core.io.sources.base import reading
from segstudio.core.io.sources.kinds import file_state
from segstudio.core.tiles import Rect
from segstudio.core.words import dimensions

MaskLike = str | Path | np.ndarray
POLYGON_SUFFIXES = (".geojson", ".json")


def limited(image: Image, path: Path, mask: MaskLike | None, area: Rect | None) -> Image:
    """The image of `path`, valid only inside both `mask` and `area`."""
    valid = image.valid
    if mask is not None:
        if isinstance(mask, np.ndarray):
            name, inside = "The mask", _nonzero(as_image(mask))
        else:
            with reading(Path(mask)):
                state = file_state(Path(mask))
            name, inside = f"The mask {mask}", _read_mask(state, image.shape, image.georeference)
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
def _read_mask(state: tuple[Path, int, int], shape: tuple[int, int], place: Georeference | None) -> Mask:
    path = state[0]
    if path.suffix.lower() in POLYGON_SUFFIXES:
        return _burn_polygons(path, shape, place)
    with open_source(path, indexed=True) as source:
        if source.info.frame_count > 1:
            raise SegstudioError(
                f"The mask {path} is a stack of {source.info.frame_count} frames, not one image."
            )
        check_fits(path, source.info, source.info.shape, way_out="give the mask as GeoJSON polygons")
        image = source.read(0)
    own = image.georeference
    if own and place and own.crs and place.crs and image.shape == shape:
        pixel = abs(place.transform[0]) + abs(place.transform[1])
        if not np.allclose(own.transform, place.transform, rtol=0, atol=pixel / 100):
            raise SegstudioError(f"The mask {path} lies elsewhere on the map than the image.")
    if path.suffix.lower() in (".jpg", ".jpeg"):  # Compression leaves faint ripples in the black.
        return image.pixels.max(axis=2) > image.pixels.max() / 2
    return _nonzero(image)


def _burn_polygons(path: Path, shape: tuple[int, int], place: Georeference | None) -> Mask:
    """Polygons are in WGS 84, or the EPSG code that they name, for an image with a CRS; else in pixels."""
    from rasterio import Affine
    from rasterio.crs import CRS
    from rasterio.features import rasterize
    from rasterio.warp import transform_geom

    from segstudio.core.io.sources.raster import gdal

    try:
        content = json.loads(path.read_bytes())
        features = content if isinstance(content, list) else content.get("features", [content])
        shapes = [feature.get("geometry", feature) for feature in features]
        shapes = [each for each in shapes if each and each["type"] in ("Polygon", "MultiPolygon")]
        with gdal():
            if place and place.crs:
                named = (
                    content.get("crs", {}).get("properties", {}).get("name", "") if "crs" in content else ""
                )
                code = int(named.rpartition(":")[2]) if "EPSG" in named else 4326
                shapes = transform_geom(CRS.from_epsg(code), CRS.from_wkt(place.crs), shapes)
            transform = Affine(*place.transform) if place else Affine.identity()
            return rasterize(shapes, shape, transform=transform, dtype="uint8", skip_invalid=False) > 0
    except Exception as error:  # JSON of any shape, and GDAL's private error classes.
        raise SegstudioError(
            f"The mask {path} holds no GeoJSON polygons that can be laid on the image."
        ) from error
