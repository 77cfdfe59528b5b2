"""The TIFF tags that place an image on the map."""

import io
from functools import lru_cache
from typing import Any

import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC

from segstudio.core._support.gdal import gdal
from segstudio.core.imaging.geometry import Georeference

Tag = tuple[Any, ...]
_KEYS, _NUMBERS, _TEXTS = 34735, 34736, 34737
_PLACING = (33550, 33922, 34264, 50844)  # Pixel scale, tie points, transformation and RPCs.
_MODEL_TYPE, _RASTER_TYPE, _CITATION, _USER_DEFINED = 1024, 1025, 3073, 32767


@lru_cache(maxsize=8)
def geotiff_tags(place: Georeference) -> tuple[Tag, ...]:
    """GDAL encodes them, for one pixel in memory. On disk it would let a failed write pass as a success."""
    profile: dict[str, Any] = {"driver": "GTiff", "width": 1, "height": 1, "count": 1, "dtype": "uint8"}
    if place.rpcs:
        profile["rpcs"] = RPC.from_gdal(dict(place.rpcs))
    crs = CRS.from_wkt(place.crs) if place.crs else CRS()
    if not place.is_warped:
        profile |= {"crs": crs, "transform": rasterio.Affine(*place.transform)}
    elif place.control_points:
        profile |= {"crs": crs, "gcps": [GroundControlPoint(*point) for point in place.control_points]}
    with gdal(GDAL_PAM_ENABLED="NO"), rasterio.MemoryFile() as memory:
        memory.open(**profile).close()
        with memory.open() as written:
            is_lost = bool(profile.get("crs")) and not (written.crs or written.gcps[1])
        content = bytes(memory.getbuffer())
    codes = _PLACING if is_lost else (*_PLACING, _KEYS, _NUMBERS, _TEXTS)
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        tags = [tag.astuple() for tag in tiff.pages.first.tags if tag.code in codes]
    return (*tags, *(_spelled_out(place.crs or "") if is_lost else ()))


def _spelled_out(wkt: str) -> list[Tag]:
    """A CRS that GeoTIFF has no keys for, such as a rotated pole, in a citation that GDAL reads."""
    text = f"ESRI PE String = {wkt}|".encode()
    keys = (
        1,
        1,
        0,
        3,
        _MODEL_TYPE,
        0,
        1,
        _USER_DEFINED,
        _RASTER_TYPE,
        0,
        1,
        1,
        _CITATION,
        _TEXTS,
        len(text),
        0,
    )
    return [(_KEYS, "H", len(keys), keys, True), (_TEXTS, "s", 0, text, True)]
