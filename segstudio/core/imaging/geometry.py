"""Where pixels lie: on a map, and along the axes of a stack."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segstudio.core._support.gdal import gdal

Transform = tuple[float, float, float, float, float, float]
Sides = tuple[float, float]
"""A pixel's width and height in metres."""

IDENTITY: Transform = (1, 0, 0, 0, 1, 0)


class Axis(NamedTuple):
    """One of the axes that count a stack's frames, named as tifffile does: T, Z, R (position), ...

    `step` is in metres for Z and in seconds for T.
    """

    name: str
    size: int
    step: float | None = None


class ControlPoint(NamedTuple):
    row: float
    col: float
    x: float
    y: float
    z: float = 0


@dataclass(frozen=True)
class Georeference:
    """Where an image lies: a CRS as WKT, and the affine map (a, b, c, d, e, f) from column and row.

    Attributes
    ----------
    control_points : the file's ground control points, in `crs`
    rpcs : the file's rational polynomial coefficients, as GDAL's names and texts
    is_warped : whether only those place the image. `transform` is then the nearest affine map.
    """

    crs: str | None
    transform: Transform
    control_points: tuple[ControlPoint, ...] = ()
    rpcs: tuple[tuple[str, str], ...] = ()
    is_warped: bool = False

    def to_map(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The map coordinates of points in pixels, where the first pixel's centre is (0.5, 0.5)."""
        if self.is_warped and len(x):
            return _warped(self, x, y)
        a, b, c, d, e, f = self.transform
        return a * x + b * y + c, d * x + e * y + f

    def to_pixels(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `to_map`."""
        if self.is_warped and len(x):
            return _warped(self, x, y, back=True)
        a, b, c, d, e, f = self.transform
        x, y, determinant = x - c, y - f, a * e - b * d
        return (e * x - b * y) / determinant, (a * y - d * x) / determinant

    def resampled(self, left: float, top: float, across: float, down: float) -> "Georeference":
        """For a grid that starts at (`left`, `top`) on this one, with pixels `across` by `down` as large."""
        a, b, c, d, e, f = self.transform
        rpcs = dict(self.rpcs)
        for axis, start, step in (("SAMP", left, across), ("LINE", top, down)) if rpcs else ():
            # RPCs count from the first pixel's centre.
            rpcs[f"{axis}_OFF"] = str((float(rpcs[f"{axis}_OFF"]) + 0.5 - start) / step - 0.5)
            rpcs[f"{axis}_SCALE"] = str(float(rpcs[f"{axis}_SCALE"]) / step)
        return replace(
            self,
            transform=(
                a * across,
                b * down,
                a * left + b * top + c,
                d * across,
                e * down,
                d * left + e * top + f,
            ),
            control_points=tuple(
                point._replace(row=(point.row - top) / down, col=(point.col - left) / across)
                for point in self.control_points
            ),
            rpcs=tuple(rpcs.items()),
        )


def _warped(
    place: Georeference, x: np.ndarray, y: np.ndarray, back: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """From pixels to the map, or `back`, by GDAL's polynomial or by the RPCs at the scene's mean height."""
    from rasterio.control import GroundControlPoint
    from rasterio.crs import CRS
    from rasterio.rpc import RPC
    from rasterio.transform import GCPTransformer, RPCTransformer

    with gdal():
        if points := place.control_points:
            eastings = np.array([point.x for point in points])
            if place.crs and CRS.from_wkt(place.crs).is_geographic:
                eastings = unwrapped(eastings)
            ties = [GroundControlPoint(*p._replace(x=east)) for p, east in zip(points, eastings, strict=True)]
            transformer, height = GCPTransformer(ties), 0
        else:
            rpcs = RPC.from_gdal(dict(place.rpcs))
            transformer, height = RPCTransformer(rpcs, RPC_PIXEL_ERROR_THRESHOLD=0.001), rpcs.height_off
        with transformer:
            heights = np.full(len(x), float(height))
            if back:
                y, x = transformer.rowcol(x, y, heights, op=np.positive)
            else:
                x, y = transformer.xy(y, x, heights, offset="ul")
    return np.asarray(x, float), np.asarray(y, float)


def unwrapped(longitudes: np.ndarray) -> np.ndarray:
    """Across the antimeridian longitudes count on past 180."""
    return longitudes % 360 if np.ptp(longitudes) > 180 > np.ptp(longitudes % 360) else longitudes


def size_and_aspect(sides: Sides | None) -> tuple[float | None, float]:
    """The side of a square of a pixel's area, and its width over its height."""
    if sides is None or not all(0 < side < math.inf for side in sides):
        return None, 1
    return float(f"{math.sqrt(sides[0] * sides[1]):.12g}"), sides[0] / sides[1]


def pixel_sides(size: float | None, aspect: float) -> Sides | None:
    """The inverse of `size_and_aspect`."""
    if not size:
        return None
    return float(f"{size * math.sqrt(aspect):.9g}"), float(f"{size / math.sqrt(aspect):.9g}")
