"""The outputs on offer. This imports nothing heavy, so that the command's help can list them."""

from typing import TYPE_CHECKING, NamedTuple

from segstudio.core._support.errors import SegstudioError

if TYPE_CHECKING:
    from pydantic import BaseModel


class Format(NamedTuple):
    """`suffix` follows an image's stem in the name of its output."""

    suffix: str
    description: str


class OutlineOptions(NamedTuple):
    """What the `OUTLINE_FORMATS` need besides labels.

    Attributes
    ----------
    simplify : how far a border may leave the pixel edges, in pixels
    made_with : the model or the settings, which a GeoPackage records
    image_name : the image's file name, by which COCO refers to it
    """

    simplify: float = 0
    made_with: "BaseModel | None" = None
    image_name: str = ""


OUTLINE_FORMATS = ("gpkg", "geojson", "roi", "coco")
FORMATS = {
    "tif": Format(".labels.tif", "Label map as TIFF or GeoTIFF"),
    "png": Format(".labels.png", "Label map as 16-bit PNG"),
    "npy": Format(".labels.npy", "Label map as NumPy array"),
    "zarr": Format(".labels.ome.zarr", "Label map as OME-Zarr"),
    "kmap": Format(".kmap.tif", "k map as TIFF or GeoTIFF"),
    "outlines": Format(".outlines.png", "Picture with outlines"),
    "mean": Format(".mean.png", "Picture in mean colours"),
    "csv": Format(".regions.csv", "Table of objects"),
    "gpkg": Format(".regions.gpkg", "Polygons as GeoPackage"),
    "geojson": Format(".regions.geojson", "Polygons as GeoJSON"),
    "roi": Format(".RoiSet.zip", "Outlines as ImageJ ROI set"),
    "coco": Format(".coco.json", "Outlines as COCO annotations"),
}
_OTHER_NAMES = {
    "tiff": "tif",
    "cog": "tif",
    "ome-zarr": "zarr",
    "geotiff": "tif",
    "geopackage": "gpkg",
    "k-map": "kmap",
    "outline": "outlines",
    "imagej": "roi",
    "roiset": "roi",
}


def format_name(text: str) -> str:
    """The key in `FORMATS` that a user means."""
    name = text.strip().lower().removeprefix(".")
    name = _OTHER_NAMES.get(name, name)
    if name not in FORMATS:
        raise SegstudioError(f"There is no format '{text}': choose from {', '.join(FORMATS)}.")
    return name
