"""Regions as GeoJSON. GDAL cannot append to it in place, so the features are streamed as text."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import shapely
from pydantic_core import to_json

from segstudio.core.imaging.geometry import Georeference
from segstudio.core.io.write.polygons import Batch, Outlines


def write_geojson(
    path: Path, batches: Iterable[Batch], place: Georeference | None, shape: tuple[int, int]
) -> None:
    """Longitude and latitude for an image with a CRS; otherwise pixel coordinates, as QuPath reads them."""
    on_globe, separator = place and place.crs, b"\n"
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for table, outlines, _ in batches:
            placed = outlines.in_degrees(place, shape) if place and on_globe else outlines.on_map(place)
            columns = (column.tolist() for column in table.values())
            for geometry, *row in zip(_geometries(placed), *columns, strict=True):
                properties: dict[str, Any] = dict(zip(table, row, strict=True))
                if not on_globe:
                    known = {name: value for name, value in properties.items() if math.isfinite(value)}
                    properties |= {"objectType": "annotation", "measurements": known}
                parts = separator, geometry, to_json(properties, inf_nan_mode="null")
                file.write(b'%s{"type":"Feature","geometry":%s,"properties":%s}' % parts)
                separator = b",\n"
        file.write(b"\n]}\n")


def _geometries(outlines: Outlines) -> Iterator[bytes]:
    """Ring by ring, since GEOS would hold the GIL throughout a region with thousands of holes."""
    _, points, (rings, polygons, regions) = shapely.to_ragged_array(outlines.shapes())
    texts = [to_json(points[start:end].tolist()) for start, end in pairwise(rings.tolist())]
    texts = [b"[%s]" % b",".join(texts[start:end]) for start, end in pairwise(polygons.tolist())]
    for start, end in pairwise(regions.tolist()):
        if end - start == 1:
            yield b'{"type":"Polygon","coordinates":%s}' % texts[start]
        else:
            yield b'{"type":"MultiPolygon","coordinates":[%s]}' % b",".join(texts[start:end])
