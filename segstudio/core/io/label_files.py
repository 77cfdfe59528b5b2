"""Label maps, k maps and pictures as TIFF, GeoTIFF, PNG and NPY. `exports` makes these writes atomic."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile

from segstudio.core.errors import SegstudioError
from segstudio.core.image import Georeference, Image
from segstudio.core.io.folders import OUTPUT_MARK
from segstudio.core.parallel import core_count

_PNG_REGIONS = 65535
_MOST_STRIPS = 128  # Their table comes before the output mark, which is looked for in a file's first bytes.
_CLASSIC_TIFF_BYTES = 2**32 - 2**26

AddFrame = Callable[[np.ndarray, Image], None]


def narrowed(labels: np.ndarray) -> np.ndarray:
    """Labels in 16 bits where they fit, since more programs read those."""
    return labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32)


def write_tiff(path: Path, values: np.ndarray, image: Image) -> None:
    """Write one band that lies exactly over `image`. 0 is its nodata, if it is a map or has any."""
    if image.georeference:
        write_geotiff(path, [values], values.shape, values.dtype, image.georeference)
    else:
        with tiff_stack(path, 1, values.shape) as add:
            add(values, image)


@contextmanager
def tiff_stack(path: Path, count: int, shape: tuple[int, ...]) -> Iterator[AddFrame]:
    """Write a page at a time."""

    def add(values: np.ndarray, image: Image) -> None:
        per_centimetre = image.pixel_size and 0.01 / image.pixel_size
        writer.write(
            values,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            rowsperstrip=max(-(-shape[0] // _MOST_STRIPS), 256),
            resolution=(per_centimetre, per_centimetre) if per_centimetre else None,
            resolutionunit="centimeter" if per_centimetre else None,
            software=OUTPUT_MARK,
            metadata=None,
            extratags=[] if image.valid.all() else [("GDAL_NODATA", "s", 0, "0", False)],
            maxworkers=core_count(),
        )

    with tifffile.TiffWriter(path, bigtiff=4 * count * math.prod(shape) > _CLASSIC_TIFF_BYTES) as writer:
        yield add


def write_geotiff(
    path: Path,
    strips: Iterable[np.ndarray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    place: Georeference | None,
) -> None:
    """Write one band from full-width strips, so that it need never be held whole."""
    import rasterio
    from rasterio.windows import Window

    from segstudio.core.io.sources.raster import gdal

    profile = {
        "driver": "GTiff",
        "height": shape[0],
        "width": shape[1],
        "count": 1,
        "dtype": dtype,
        "nodata": 0,
    }
    if place:
        profile |= {"crs": place.crs, "transform": rasterio.Affine(*place.transform)}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    # A side file would be left behind under the temporary name.
    with gdal(GDAL_PAM_ENABLED="NO"), rasterio.open(path, "w", **profile, **layout) as dataset:
        dataset.update_tags(TIFFTAG_SOFTWARE=OUTPUT_MARK)
        top = 0
        for strip in strips:
            dataset.write(strip, 1, window=Window(0, top, shape[1], len(strip)))
            top += len(strip)


def write_png(path: Path, pixels: np.ndarray) -> None:
    from PIL import Image as Pillow
    from PIL.PngImagePlugin import PngInfo

    notes = PngInfo()
    notes.add_text("Software", OUTPUT_MARK)
    Pillow.fromarray(pixels).save(path, "PNG", pnginfo=notes, compress_level=3)


def write_png_labels(path: Path, labels: np.ndarray) -> None:
    if labels.max() > _PNG_REGIONS:
        raise SegstudioError(
            f"A PNG holds {_PNG_REGIONS:,} regions at most, and there are {labels.max():,}: use TIFF or NPY."
        )
    write_png(path, narrowed(labels))


@contextmanager
def npy_stack(path: Path, shape: tuple[int, ...]) -> Iterator[Callable[[np.ndarray], None]]:
    """Write int32 labels of `shape`, part by part."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<i4", "fortran_order": False, "shape": shape})
        yield lambda labels: np.asarray(labels, "<i4").tofile(file)
