"""Regions as polygons, and as GeoJSON."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from rasterio import features, warp
from rasterio.crs import CRS

from segstudio.core.errors import SegstudioError
from segstudio.core.image import Georeference, Image
from segstudio.core.io.region_table import region_table, table_rows
from segstudio.core.io.sources.raster import gdal
from segstudio.core.labels import Labels

MultiPolygon = list[list[np.ndarray]]
_LONGEST_EDGE = 32
_WGS84 = "EPSG:4326"


@dataclass(frozen=True)
class Outlines:
    """All rings' points in one (n, 2) array, so that they are transformed together.

    Ring i is ``points[starts[i]:starts[i + 1]]``. `parts` gives for each label its polygons' ring numbers,
    the outer ring first.
    """

    points: np.ndarray
    starts: np.ndarray
    parts: dict[int, list[range]]

    def on_map(self, place: Georeference | None) -> "Outlines":
        if place is None:
            return self
        matrix = np.reshape(place.transform, (2, 3))
        x, y = self.points.T
        return replace(self, points=np.stack([a * x + b * y + c for a, b, c in matrix], axis=1))

    def densified(self) -> "Outlines":
        """With long edges divided, which a change of projection would pull across their neighbours."""
        steps = np.diff(self.points, axis=0, append=self.points[-1:])
        steps[self.starts[1:] - 1] = 0
        counts = np.maximum(np.ceil(np.abs(steps).sum(axis=1) / _LONGEST_EDGE), 1).astype(int)
        firsts = np.concatenate([[0], np.cumsum(counts)])
        along = (np.arange(firsts[-1]) - firsts[:-1].repeat(counts)) * _LONGEST_EDGE
        points = self.points.repeat(counts, axis=0) + np.sign(steps).repeat(counts, axis=0) * along[:, None]
        return replace(self, points=points, starts=firsts[self.starts])

    def regions(self) -> Iterator[MultiPolygon]:
        """Each label's polygons in turn, with outer rings anticlockwise and holes clockwise."""
        if not self.parts:
            return
        x, y = (self.points - self.points[self.starts[:-1]].repeat(np.diff(self.starts), axis=0)).T
        anticlockwise = (
            np.add.reduceat(x * np.roll(y, -1) - y * np.roll(x, -1), self.starts[:-1]) > 0
        ).tolist()
        spans = list(pairwise(self.starts.tolist()))
        for label in sorted(self.parts):
            yield [
                [
                    self.points[slice(*spans[i])][:: 1 if anticlockwise[i] == (i == part[0]) else -1]
                    for i in part
                ]
                for part in self.parts[label]
            ]


def trace(labels: Labels) -> Outlines:
    """Follow pixel edges. Parts that meet only at a corner are separate polygons, as validity demands."""
    rings: list[np.ndarray] = []
    parts: dict[int, list[range]] = {}
    with gdal():
        for shape, label in features.shapes(labels.astype(np.int32, copy=False), labels > 0, connectivity=4):
            first = len(rings)
            rings += (np.fromiter(chain.from_iterable(ring), float) for ring in shape["coordinates"])
            parts.setdefault(int(label), []).append(range(first, len(rings)))
    points = np.concatenate([np.empty(0), *rings]).reshape(-1, 2)
    return Outlines(points, np.cumsum([0, *(len(ring) // 2 for ring in rings)]), parts)


def write_geojson(path: Path, image: Image, labels: Labels) -> None:
    """Longitude and latitude for an image with a CRS; otherwise pixel coordinates, as QuPath reads them."""
    table, outlines, place = region_table(image, labels), trace(labels), image.georeference
    on_globe = bool(place and place.crs and outlines.parts)
    outlines = _in_degrees(outlines, place) if place and on_globe else outlines.on_map(place)
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for number, (row, polygons) in enumerate(zip(table_rows(table), outlines.regions(), strict=True)):
            properties: dict[str, Any] = dict(zip(table, row, strict=True))
            if not on_globe:
                properties |= {"objectType": "annotation", "measurements": dict(properties)}
            feature = {"type": "Feature", "geometry": _geometry(polygons), "properties": properties}
            file.write(("," if number else "") + "\n" + json.dumps(feature, separators=(",", ":")))
        file.write("\n]}\n")


def _in_degrees(outlines: Outlines, place: Georeference) -> Outlines:
    outlines = outlines.densified().on_map(place)
    try:
        with gdal():
            degrees = np.transpose(warp.transform(CRS.from_wkt(place.crs), _WGS84, *outlines.points.T))
    except Exception:  # GDAL's error classes are private.
        degrees = np.array(np.nan)
    if not np.isfinite(degrees).all():
        raise SegstudioError(
            "The image's coordinates cannot be turned into GeoJSON's WGS 84: use GeoPackage."
        )
    if np.ptp(degrees[:, 0]) > 180 > np.ptp(degrees[:, 0] % 360):
        degrees[:, 0] %= 360  # Across the antimeridian longitudes count on, or rings would circle the globe.
    return replace(outlines, points=degrees.round(10))


def _geometry(polygons: MultiPolygon) -> dict[str, Any]:
    coordinates = [[ring.tolist() for ring in rings] for rings in polygons]
    if len(coordinates) == 1:
        return {"type": "Polygon", "coordinates": coordinates[0]}
    return {"type": "MultiPolygon", "coordinates": coordinates}
