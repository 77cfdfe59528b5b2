"""Regions as GeoJSON. GDAL cannot append to it in place, so the features are streamed as text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import shapely
from pydantic_core import to_json

from segstudio.core.imaging.geometry import Georeference
from segstudio.core.io.write.polygons import Batch


def write_geojson(
    path: Path, batches: Iterable[Batch], place: Georeference | None, shape: tuple[int, int]
) -> None:
    """Longitude and latitude for an image with a CRS; otherwise pixel coordinates, as QuPath reads them."""
    on_globe, separator = place and place.crs, b"\n"
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for table, outlines, _ in batches:
            shapes = (
                outlines.in_degrees(place, shape) if place and on_globe else outlines.on_map(place)
            ).shapes()
            is_whole = shapely.get_num_geometries(shapes) == 1
            shapes[is_whole] = shapely.get_geometry(shapes[is_whole], 0)
            for geometry, *row in zip(shapes, *(column.tolist() for column in table.values()), strict=True):
                properties: dict[str, Any] = dict(zip(table, row, strict=True))
                if not on_globe:
                    known = {name: value for name, value in properties.items() if value == value}
                    properties |= {"objectType": "annotation", "measurements": known}
                parts = (
                    separator,
                    shapely.to_geojson(geometry).encode(),
                    to_json(properties, inf_nan_mode="null"),
                )
                file.write(b'%s{"type":"Feature","geometry":%s,"properties":%s}' % parts)
                separator = b",\n"
        file.write(b"\n]}\n")
