"""Regions as polygons, and as GeoJSON."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json
from rasterio import features

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.gdal import gdal
from segstudio.core.imaging.geometry import Georeference, unwrapped
from segstudio.core.imaging.ground import to_degrees
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.labels import Labels
from segstudio.core.io.write.region_table import region_table, table_rows

MultiPolygon = list[list[tuple[int, int]]]
"""For each polygon, where each of its rings starts and stops among the points."""
_LONGEST_EDGE = 32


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
        outlines = self.densified() if place.is_warped and self.parts else self
        return replace(outlines, points=np.stack(place.to_map(*outlines.points.T), axis=1))

    def densified(self) -> "Outlines":
        """With long edges divided, which a change of projection would pull across their neighbours."""
        steps = np.diff(self.points, axis=0, append=self.points[-1:])
        steps[self.starts[1:] - 1] = 0
        counts = np.maximum(np.ceil(np.abs(steps).sum(axis=1) / _LONGEST_EDGE), 1).astype(int)
        firsts = np.concatenate([[0], np.cumsum(counts)])
        along = (np.arange(firsts[-1]) - firsts[:-1].repeat(counts)) * _LONGEST_EDGE
        points = self.points.repeat(counts, axis=0) + np.sign(steps).repeat(counts, axis=0) * along[:, None]
        return replace(self, points=points, starts=firsts[self.starts])

    def oriented(self) -> "Outlines":
        """With outer rings anticlockwise and holes clockwise."""
        if not self.parts:
            return self
        firsts, counts = self.starts[:-1], np.diff(self.starts)
        x, y = (self.points - self.points[firsts].repeat(counts, axis=0)).T
        is_wrong = np.add.reduceat(x * np.roll(y, -1) - y * np.roll(x, -1), firsts) > 0
        is_wrong[[part.start for parts in self.parts.values() for part in parts]] ^= True
        order = np.arange(len(self.points))
        backwards = (2 * firsts + counts - 1).repeat(counts) - order
        return replace(self, points=self.points[np.where(is_wrong.repeat(counts), backwards, order)])

    def regions(self) -> Iterator[MultiPolygon]:
        """Each label's polygons in turn."""
        spans = list(pairwise(self.starts.tolist()))
        return ([spans[part.start : part.stop] for part in self.parts[label]] for label in sorted(self.parts))


def trace(labels: Labels) -> Outlines:
    """Follow pixel edges. Parts that meet only at a corner are separate polygons, as validity demands."""
    coordinates, starts = array("d"), [0]
    parts: dict[int, list[range]] = {}
    with gdal():
        for shape, label in features.shapes(labels.astype(np.int32, copy=False), labels > 0, connectivity=4):
            first = len(starts) - 1
            for ring in shape["coordinates"]:
                coordinates.fromlist(list(chain.from_iterable(ring)))
                starts.append(starts[-1] + len(ring))
            parts.setdefault(int(label), []).append(range(first, len(starts) - 1))
    return Outlines(np.asarray(coordinates).reshape(-1, 2), np.array(starts), parts)


def write_geojson(path: Path, image: Image, labels: Labels) -> None:
    """Longitude and latitude for an image with a CRS; otherwise pixel coordinates, as QuPath reads them."""
    table, outlines, place = region_table(image, labels), trace(labels), image.georeference
    on_globe = bool(place and place.crs and outlines.parts)
    outlines = (_in_degrees(outlines, place) if place and on_globe else outlines.on_map(place)).oriented()
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for number, (row, polygons) in enumerate(zip(table_rows(table), outlines.regions(), strict=True)):
            properties: dict[str, Any] = dict(zip(table, row, strict=True))
            if not on_globe:
                properties |= {"objectType": "annotation", "measurements": dict(properties)}
            geometry = _geometry(outlines.points, polygons)
            feature = {"type": "Feature", "geometry": geometry, "properties": properties}
            file.write((b",\n" if number else b"\n") + to_json(feature, inf_nan_mode="null"))
        file.write(b"\n]}\n")


def _in_degrees(outlines: Outlines, place: Georeference) -> Outlines:
    outlines = outlines.densified().on_map(place)
    degrees = to_degrees(place, *outlines.points.T).T
    if not np.isfinite(degrees).all():
        raise SegstudioError(
            "The image's coordinates cannot be turned into GeoJSON's WGS 84: use GeoPackage."
        )
    degrees[:, 0] = unwrapped(degrees[:, 0])  # Or rings would circle the globe.
    return replace(outlines, points=degrees.round(10))


def _geometry(points: np.ndarray, polygons: MultiPolygon) -> dict[str, Any]:
    coordinates = [[points[start:stop].tolist() for start, stop in rings] for rings in polygons]
    if len(coordinates) == 1:
        return {"type": "Polygon", "coordinates": coordinates[0]}
    return {"type": "MultiPolygon", "coordinates": coordinates}
