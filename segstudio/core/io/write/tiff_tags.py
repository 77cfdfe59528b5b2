"""What every TIFF that is written says about itself."""

from typing import Any

from segstudio.core._support.parallel import core_count
from segstudio.core.imaging.geometry import pixel_sides
from segstudio.core.imaging.image import Image
from segstudio.core.io.read.folders import OUTPUT_MARK
from segstudio.core.io.read.sources.base import ImageInfo

CLASSIC_TIFF_BYTES = 2**32 - 2**26


def page_options(like: Image | ImageInfo, has_nodata: bool) -> dict[str, Any]:
    place = like.georeference
    tags: list[Any] = [("GDAL_NODATA", "s", 0, "0", False)] if has_nodata else []
    if place:
        from segstudio.core.io.write.geotiff_tags import geotiff_tags

        tags += geotiff_tags(place)
    sides = None if place and place.crs else pixel_sides(like.pixel_size, like.pixel_aspect)
    # A resolution is a ratio of 32-bit numbers, which at picometres needs a smaller unit.
    unit, metres = ("micrometer", 1e-6) if sides and min(sides) < 1e-11 else ("centimeter", 0.01)
    return {
        "photometric": "minisblack",
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "resolution": sides and (metres / sides[0], metres / sides[1]),
        "resolutionunit": sides and unit,
        "software": OUTPUT_MARK,
        "metadata": None,
        "extratags": tags,
        "maxworkers": core_count(),
        "buffersize": 2**24,
    }
