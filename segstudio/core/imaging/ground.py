"""Pixels on the ground: their true size, and their longitude and latitude, in any projection."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from rasterio import warp
from rasterio._err import CPLE_AppDefinedError, CPLE_BaseError
from rasterio.crs import CRS

from segstudio.core._support.gdal import gdal
from segstudio.core.imaging.geometry import Georeference, Sides
from segstudio.core.imaging.tiles import Rect

WGS84 = "EPSG:4326"
_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
# Areas this close count as equal, so that a 10 m pixel in UTM has 100 m².
_TOLERANCE = 0.005
_NODES = 65


def with_nearest_affine(place: Georeference, shape: tuple[int, int]) -> Georeference | None:
    """A warped place with its `transform` fitted, or None if its points do not fix one."""
    x, y = (each.ravel() for each in np.meshgrid(np.linspace(0, shape[1], 5), np.linspace(0, shape[0], 5)))
    try:
        on_map = np.transpose(place.to_map(x, y))
    except (CPLE_BaseError, ValueError):
        return None
    if not np.isfinite(on_map).all():
        return None
    fit = np.linalg.lstsq(np.stack([x, y, np.ones_like(x)], axis=1), on_map)[0]
    return replace(place, transform=tuple(fit.T.ravel().tolist()))


@lru_cache(maxsize=256)
def ground_size(place: Georeference, shape: tuple[int, int]) -> tuple[float | None, float]:
    """`pixel_size` and `pixel_aspect` at the image's centre."""
    if not place.crs:
        return None, 1
    crs = CRS.from_wkt(place.crs)
    across, down = _steps(place, np.array([shape[1] / 2]), np.array([shape[0] / 2]))[:, 0]
    area = float(np.linalg.norm(np.cross(across, down)))
    a, b, _, d, e, _ = place.transform
    if not crs.is_geographic and crs.units_factor[0] != "unknown":
        unit = crs.units_factor[1]
        nominal = abs(a * e - b * d) * unit**2
        # Where the ground is unknown, as on a site's own grid or another planet, the map's word stands.
        if nominal and not abs(area / nominal - 1) > _TOLERANCE:
            return math.sqrt(abs(a * e - b * d)) * unit, math.hypot(a, d) / math.hypot(b, e)
    if not area > 0:
        return None, 1
    return float(f"{math.sqrt(area):.6g}"), float(np.linalg.norm(across) / np.linalg.norm(down))


def ground_areas(
    place: Georeference, shape: tuple[int, int], pixel_size: float, window: Rect
) -> np.ndarray | None:
    """Each pixel's area in a window, in square metres, or None if `pixel_size` holds for the whole image."""
    from scipy.interpolate import make_interp_spline

    steps = _node_steps(place, shape)
    areas = steps[..., 0] * steps[..., 2]
    if not (np.abs(areas / pixel_size**2 - 1) > _TOLERANCE).any():
        return None
    for axis, (size, part) in enumerate(zip(shape, window.slices, strict=True)):
        pixels = np.arange(part.start, part.stop)
        if size > _NODES:
            areas = make_interp_spline(_nodes(size), areas, k=1, axis=axis)(pixels + 0.5)
        else:
            areas = areas.take(pixels, axis)
    return areas


def ground_steps(
    place: Georeference, shape: tuple[int, int], sides: Sides, x: np.ndarray, y: np.ndarray
) -> np.ndarray | None:
    """At each point, (a, b, c) such that a step of (x, y) pixels is (a x + b y, c y) metres on the ground.

    None if a pixel is a rectangle with these `sides` throughout.
    """
    from scipy.ndimage import map_coordinates

    steps = _node_steps(place, shape)
    if not (np.abs((steps - (sides[0], 0, sides[1])) / (sides[0], sides[1], sides[1])) > _TOLERANCE).any():
        return None
    at = [
        np.interp(points, _nodes(size), np.arange(min(size, _NODES)))
        for points, size in zip((y, x), shape, strict=True)
    ]
    return np.stack([map_coordinates(steps[..., each], at, order=1, mode="nearest") for each in range(3)], 1)


def _nodes(size: int) -> np.ndarray:
    return np.linspace(0.5, size - 0.5, min(size, _NODES))


@lru_cache(maxsize=8)
def _node_steps(place: Georeference, shape: tuple[int, int]) -> np.ndarray:
    from scipy.ndimage import distance_transform_edt

    x, y = np.meshgrid(_nodes(shape[1]), _nodes(shape[0]))
    across, down = _steps(place, x.ravel(), y.ravel())
    width = np.linalg.norm(across, axis=1).clip(1e-12)  # At a pole there is none.
    parts = width, (across * down).sum(axis=1) / width, np.linalg.norm(np.cross(across, down), axis=1) / width
    steps = np.stack(parts, axis=1).reshape(*x.shape, 3)
    # A world map's corners lie off the globe, and take the nearest value on it.
    off = np.isnan(steps[..., 2])
    return steps[tuple(distance_transform_edt(off, return_distances=False, return_indices=True))]


def _steps(place: Georeference, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A pixel's two sides round each point, as (2, n, 3) vectors in metres; NaN off the globe.

    They are measured in space, where neither a pole nor the antimeridian is special.
    """
    on_map = place.to_map(np.concatenate([x - 0.5, x + 0.5, x, x]), np.concatenate([y, y, y - 0.5, y + 0.5]))
    degrees = to_degrees(place, *on_map)
    longitude, latitude = np.radians(np.where(np.abs(degrees[1]) <= 90.001, degrees, np.nan))
    radius = _RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    ring, height = radius * np.cos(latitude), radius * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
    ends = np.stack([ring * np.cos(longitude), ring * np.sin(longitude), height], axis=1).reshape(2, 2, -1, 3)
    return ends[:, 1] - ends[:, 0]


def to_degrees(place: Georeference, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Map coordinates as (2, n) longitudes and latitudes in WGS 84; not finite where there are none."""
    crs = CRS.from_wkt(place.crs)

    def convert(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        try:
            return np.array(warp.transform(crs, WGS84, x, y))
        except CPLE_AppDefinedError:  # One point off the globe fails them all.
            if len(x) > 1:
                half = len(x) // 2
                return np.hstack([convert(x[:half], y[:half]), convert(x[half:], y[half:])])
        except CPLE_BaseError:  # No way leads from this CRS to the Earth.
            pass
        return np.full((2, len(x)), np.nan)

    with gdal():
        return convert(x, y)
