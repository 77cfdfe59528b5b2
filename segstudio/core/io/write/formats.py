"""The outputs on offer. This imports nothing heavy, so that the command's help can list them."""

from typing import NamedTuple

from segstudio.core._support.errors import SegstudioError


class Format(NamedTuple):
    """`suffix` follows an image's stem in the name of its output."""

    suffix: str
    description: str


FORMATS = {
    "tif": Format(".labels.tif", "Label map as TIFF or GeoTIFF"),
    "png": Format(".labels.png", "Label map as 16-bit PNG"),
    "npy": Format(".labels.npy", "Label map as NumPy array"),
    "kmap": Format(".kmap.tif", "k map as TIFF or GeoTIFF"),
    "outlines": Format(".outlines.png", "Picture with outlines"),
    "mean": Format(".mean.png", "Picture in mean colours"),
    "csv": Format(".regions.csv", "Table of region statistics"),
    "gpkg": Format(".regions.gpkg", "Polygons as GeoPackage"),
    "geojson": Format(".regions.geojson", "Polygons as GeoJSON"),
}
_OTHER_NAMES = {"tiff": "tif", "geotiff": "tif", "geopackage": "gpkg", "k-map": "kmap", "outline": "outlines"}


def format_name(text: str) -> str:
    """The key in `FORMATS` that a user means."""
    name = text.strip().lower().removeprefix(".")
    name = _OTHER_NAMES.get(name, name)
    if name not in FORMATS:
        raise SegstudioError(f"There is no format '{text}': choose from {', '.join(FORMATS)}.")
    return name
