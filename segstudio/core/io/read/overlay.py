"""Laying another file's polygons or pixels over an image, and refusing those of other ground."""

import math
from pathlib import Path

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.gdal import gdal
from segstudio.core._support.words import dimensions
from segstudio.core.imaging.image import Georeference
from segstudio.core.io.read.vectors import PIXELS, Polygons

_WGS84 = "EPSG:4326"
_TURNS = (0, -360, 360)
_GRID_TOLERANCE = 0.1  # Pixels.


def in_pixels(
    polygons: Polygons, shape: tuple[int, int], place: Georeference | None, ground_only: bool = False
) -> np.ndarray:
    """Each shape in the image's pixel coordinates; empty where it misses the image.

    Without a stated CRS, what can be longitude and latitude is that for an image with a CRS. Other
    coordinates are the image's own map units or else, unless `ground_only`, its pixels.
    """
    import shapely

    path, shapes, crs = polygons.path, polygons.shapes, polygons.crs
    if crs == PIXELS and polygons.size not in (None, shape):
        size, wanted = dimensions(polygons.size or ()), dimensions(shape)
        raise SegstudioError(f"{path} was drawn on {size} pixels, but the image is {wanted}.")
    if not len(shapes):
        return shapes
    frame = shapely.box(0, 0, shape[1], shape[0])
    left, bottom, right, top = shapely.total_bounds(shapes)
    has_crs = bool(place and place.crs)
    if not crs and has_crs and left >= -360 and right <= 360 and bottom >= -90 and top <= 90:
        crs = _WGS84
    if crs not in (None, PIXELS) and not has_crs:
        raise SegstudioError(f"{path} lies on a map, but the image has no coordinate system.")
    readings = []
    if place and crs != PIXELS:
        try:
            on_map = _reprojected(shapes, crs, shape, place) if crs else shapes
            readings.append(shapely.transform(on_map, lambda xy: np.transpose(place.to_pixels(*xy.T))))
        except Exception as error:  # GDAL's error classes are private.
            raise SegstudioError(f"{path} cannot be brought into the image's coordinate system.") from error
    if crs in (None, PIXELS) and not ground_only:
        # A GIS counts the rows of an image that has no place downwards from 0.
        readings.append(shapely.transform(shapes, lambda xy: xy * (1, -1)) if top <= 0 else shapes)
    for laid in readings:
        if (hits := shapely.intersects(shapely.envelope(laid), frame)).any():
            return np.where(hits, laid, shapely.Polygon())
    if not readings:
        raise SegstudioError(f"{path} is not on a map with the image, so it can serve one image only.")
    raise SegstudioError(f"{path} lies elsewhere: none of its polygons touches the image.")


def burn(shapes: np.ndarray, shape: tuple[int, int], x: int = 0, y: int = 0) -> np.ndarray:
    """Number the pixels whose centres lie in each shape. Of two that overlap, the smaller is on top.

    The result's first pixel is the image's at `x`, `y`.
    """
    import shapely
    from rasterio import Affine
    from rasterio.features import rasterize

    shapes = shapes[~shapely.is_empty(shapes)]
    if not len(shapes):
        return np.zeros(shape, np.int32)
    order = np.argsort(-shapely.area(shapes), kind="stable")
    with gdal():
        numbered = [(shapes[index], index + 1) for index in order]
        return rasterize(numbered, shape, transform=Affine.translation(x, y), dtype="int32")


def require_same_grid(
    name: str | Path, own: Georeference | None, place: Georeference | None, shape: tuple[int, int]
) -> None:
    """Refuse a raster of the image's size whose pixels are other places. One without a place may fit."""
    if not own or not place or own == place or bool(own.crs) != bool(place.crs):
        return
    from rasterio.crs import CRS

    columns, rows = np.array([0.0, 1, 0, 1]) * shape[1], np.array([0.0, 0, 1, 1]) * shape[0]
    points = np.transpose(own.to_map(columns, rows))
    try:
        points = _transformed(points, own.crs, place.crs) if own.crs and place.crs else points
    except Exception:  # GDAL's error classes are private.
        points = points * np.nan
    for turn in _TURNS if place.crs and CRS.from_wkt(place.crs).is_geographic else (0,):
        if np.allclose(place.to_pixels(*(points + (turn, 0)).T), (columns, rows), 0, _GRID_TOLERANCE):  # noqa: RUF005
            return
    raise SegstudioError(f"{name} lies elsewhere on the map than the image, or on another grid.")


def _transformed(points: np.ndarray, source: str, target: str) -> np.ndarray:
    from rasterio.warp import transform

    if source == target or not len(points):
        return points
    with gdal():
        return np.transpose(transform(source, target, *points.T))


def _reprojected(shapes: np.ndarray, crs: str, shape: tuple[int, int], place: Georeference) -> np.ndarray:
    """The shapes in the image's CRS. What lies far off is cut, as it may have no place in that CRS."""
    import shapely
    from rasterio.crs import CRS
    from rasterio.warp import transform_bounds

    assert place.crs
    target = place.crs
    x, y = place.to_map(np.array([0.0, 1, 0, 1]) * shape[1], np.array([0.0, 0, 1, 1]) * shape[0])
    with gdal():
        from_degrees, to_degrees = (CRS.from_user_input(each).is_geographic for each in (crs, target))
        # A whole globe has no bounds in most projections.
        bounds = None if to_degrees else transform_bounds(target, crs, x.min(), y.min(), x.max(), y.max())
    if bounds and all(map(math.isfinite, bounds)):
        left, bottom, right, top = bounds
        right += 360 * (from_degrees and right < left)
        margin = max(right - left, top - bottom) / 20
        near = np.array([left - margin, bottom - margin, right + margin, top + margin])
        shapes = shapely.segmentize(_within(shapes, near, from_degrees), margin / 4)
    shapes = shapely.transform(shapes, lambda points: _transformed(points, crs, target))
    if not to_degrees:
        return shapes
    if not from_degrees:  # A shape across the antimeridian would otherwise circle the globe.
        extents = shapely.bounds(shapes)
        torn = extents[:, 2] - extents[:, 0] > 180
        shapes[torn] = shapely.transform(shapes[torn], lambda xy: np.c_[xy[:, 0] % 360, xy[:, 1]])
    margin = max(np.ptp(x), np.ptp(y)) / 20
    return _within(
        shapes, np.array([x.min(), y.min(), x.max(), y.max()]) + margin * np.array([-1, -1, 1, 1]), True
    )


def _within(shapes: np.ndarray, bounds: np.ndarray, in_degrees: bool) -> np.ndarray:
    """Each shape's parts inside a box. Longitudes count from -180 in some files and from 0 in others."""
    import shapely

    box, parts = shapely.box(*bounds), [[] for _ in shapes]  # type: ignore[var-annotated]
    extents = shapely.bounds(shapes)
    for turn in _TURNS if in_degrees else (0,):
        moved = extents + np.array([turn, 0, turn, 0])
        is_near = (moved[:, :2] <= bounds[2:]).all(axis=1) & (moved[:, 2:] >= bounds[:2]).all(axis=1)
        for index in np.flatnonzero(is_near):
            shape = shapely.transform(shapes[index], lambda xy, turn=turn: xy + np.array([turn, 0]))
            if not box.contains(shape.envelope):
                shape = shapely.make_valid(shape).intersection(box)
            pieces = shapely.get_parts(shapely.get_parts(shape))
            parts[index] += [piece for piece in pieces if isinstance(piece, shapely.Polygon)]
    nothing = shapely.MultiPolygon()
    return np.array([shapely.MultiPolygon(each) if each else nothing for each in parts], object)
