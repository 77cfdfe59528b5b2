"""Regions as a GeoPackage (OGC 12-128), which is an SQLite file. rasterio has no vector writer."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

from segstudio.core.imaging.image import Image
from segstudio.core.imaging.labels import Labels
from segstudio.core.io.write.polygons import Outlines, trace
from segstudio.core.io.write.region_table import region_table, table_rows

_NO_CRS, _UNLISTED_CRS = -1, 100_000
_WKB_POLYGON, _WKB_MULTIPOLYGON = 3, 6
_LITTLE_ENDIAN_WITH_ENVELOPE = 0b11
_SCHEMA = """
PRAGMA application_id = 0x47504B47;
PRAGMA user_version = 10200;
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE gpkg_spatial_ref_sys (
    srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id));
CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name), column_name TEXT NOT NULL,
    geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id),
    z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
"""


def write_geopackage(path: Path, image: Image, labels: Labels) -> None:
    """One layer, `regions`, in the image's own coordinates."""
    table, outlines = region_table(image, labels), trace(labels).on_map(image.georeference).oriented()
    systems = {code: ("undefined", code, "NONE", code, "undefined") for code in (_NO_CRS, 0)}
    systems[4326] = ("WGS 84", 4326, "EPSG", 4326, CRS.from_epsg(4326).to_wkt())
    system = _NO_CRS
    if image.georeference and (wkt := image.georeference.crs):
        code = CRS.from_wkt(wkt).to_epsg(confidence_threshold=100)
        system = code or _UNLISTED_CRS
        systems[system] = ("The image's CRS", system, "EPSG" if code else "NONE", system, wkt)
    bounds = [*outlines.points.min(axis=0), *outlines.points.max(axis=0)] if outlines.parts else [None] * 4
    columns = ", ".join(
        f"{_quoted(name)} {'REAL' if column.dtype.kind == 'f' else 'INTEGER'}"
        for name, column in table.items()
    )
    rows = ((blob, *row) for blob, row in zip(_blobs(outlines, system), table_rows(table), strict=True))
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_SCHEMA)
            database.executemany(
                "INSERT INTO gpkg_spatial_ref_sys VALUES (?, ?, ?, ?, ?, NULL)", systems.values()
            )
            database.execute(
                "INSERT INTO gpkg_contents (table_name, data_type, min_x, min_y, max_x, max_y, srs_id) "
                "VALUES ('regions', 'features', ?, ?, ?, ?, ?)",
                [*bounds, system],
            )
            database.execute(
                "INSERT INTO gpkg_geometry_columns VALUES ('regions', 'geom', 'MULTIPOLYGON', ?, 0, 0)",
                [system],
            )
            database.execute(
                f"CREATE TABLE regions (fid INTEGER PRIMARY KEY NOT NULL, geom MULTIPOLYGON, {columns})"
            )
            database.executemany(f"INSERT INTO regions VALUES (NULL, ?{', ?' * len(table)})", rows)
    except sqlite3.OperationalError as error:  # A full disk or a locked folder, told as for any other file.
        raise OSError(str(error)) from error


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _blobs(outlines: Outlines, system: int) -> Iterator[bytes]:
    """Each region's geometry: a header with its envelope, then well-known binary."""
    if not outlines.parts:
        return
    points = outlines.points.astype("<f8")
    regions = [outlines.parts[label] for label in sorted(outlines.parts)]
    outer = [part.start for parts in regions for part in parts]
    firsts = np.cumsum([0, *map(len, regions[:-1])])
    lows, highs = (
        extreme.reduceat(extreme.reduceat(points, outlines.starts[:-1])[outer], firsts).tolist()
        for extreme in (np.minimum, np.maximum)
    )
    for polygons, (west, south), (east, north) in zip(outlines.regions(), lows, highs, strict=True):
        parts = [
            struct.pack("<2sBBi4d", b"GP", 0, _LITTLE_ENDIAN_WITH_ENVELOPE, system, west, east, south, north),
            struct.pack("<BII", 1, _WKB_MULTIPOLYGON, len(polygons)),
        ]
        for rings in polygons:
            parts.append(struct.pack("<BII", 1, _WKB_POLYGON, len(rings)))
            for start, stop in rings:
                parts += struct.pack("<I", stop - start), points[start:stop].tobytes()
        yield b"".join(parts)
