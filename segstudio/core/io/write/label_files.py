"""Label maps, k maps and pictures as TIFF, GeoTIFF, PNG and NPY. `exports` makes these writes atomic."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import core_count
from segstudio.core.imaging.geometry import Axis, pixel_sides
from segstudio.core.imaging.image import Image
from segstudio.core.io.read.folders import OUTPUT_MARK
from segstudio.core.io.read.sources.base import ImageInfo

_PNG_REGIONS = 65535
_MOST_STRIPS = 128  # Their table comes before the output mark, which is looked for in a file's first bytes.
_TILE = 256
_CLASSIC_TIFF_BYTES = 2**32 - 2**26

AddFrame = Callable[[np.ndarray, Image], None]


def narrowed(labels: np.ndarray) -> np.ndarray:
    """Labels in 16 bits where they fit, since more programs read those."""
    return labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32)


def write_tiff(path: Path, values: np.ndarray, image: Image) -> None:
    """Write one band that lies exactly over `image`. 0 is its nodata, if it is a map or has any."""
    if image.georeference:
        write_strips(path, [values], values.dtype, image)
    else:
        with tiff_stack(path, 1, values.shape) as add:
            add(values, image)


@contextmanager
def tiff_stack(
    path: Path, count: int, shape: tuple[int, ...], axes: tuple[Axis, ...] = ()
) -> Iterator[AddFrame]:
    """Write a page at a time."""
    is_first = True

    def add(values: np.ndarray, image: Image) -> None:
        nonlocal is_first
        writer.write(
            values,
            rowsperstrip=max(-(-shape[0] // _MOST_STRIPS), 256),
            description=_describe(axes, shape, image) if axes and is_first else None,
            **_page_options(image, has_nodata=not image.valid.all()),
        )
        is_first = False

    with _tiff_writer(path, count * math.prod(shape)) as writer:
        yield add


def write_strips(path: Path, strips: Iterable[np.ndarray], dtype: np.dtype, like: Image | ImageInfo) -> None:
    """Write one band that lies over `like` from full-width strips, so that it need never be held whole."""
    with _tiff_writer(path, math.prod(like.shape)) as writer:
        tiles = _tiles(strips)
        writer.write(tiles, shape=like.shape, dtype=dtype, tile=(_TILE, _TILE), **_page_options(like, True))


@contextmanager
def _tiff_writer(path: Path, pixels: int) -> Iterator[tifffile.TiffWriter]:
    # tifffile ignores an error in closing a file that it opened itself, such as a full disk.
    with (
        path.open("wb") as file,
        tifffile.TiffWriter(file, bigtiff=4 * pixels > _CLASSIC_TIFF_BYTES) as writer,
    ):
        yield writer


def _page_options(like: Image | ImageInfo, has_nodata: bool) -> dict[str, Any]:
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


def _describe(axes: tuple[Axis, ...], shape: tuple[int, ...], image: Image) -> str:
    """A stack's axes as ImageJ states them, or as tifffile does where ImageJ has no such order."""
    names, sizes = "".join(axis.name for axis in axes), [axis.size for axis in axes]
    if names not in ("T", "Z", "TZ"):
        return json.dumps({"shape": [*sizes, *shape], "axes": f"{names}YX"})
    steps = {axis.name: axis.step for axis in axes if axis.step}
    notes: dict[str, Any] = {"finterval": steps["T"]} if "T" in steps else {}
    if image.pixel_size and image.pixel_size > 1e-11:
        notes |= {"unit": "cm"} | ({"spacing": f"{100 * steps['Z']:.9g}"} if "Z" in steps else {})
    return tifffile.imagej_description((*sizes, *shape), f"{names}YX", **notes)


def _tiles(strips: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    def across(rows: np.ndarray) -> Iterator[np.ndarray]:
        return (rows[:, left : left + _TILE] for left in range(0, rows.shape[1], _TILE))

    rest = None
    for strip in strips:
        rows = strip if rest is None else np.concatenate([rest, strip])
        whole = len(rows) // _TILE * _TILE
        for top in range(0, whole, _TILE):
            yield from across(rows[top : top + _TILE])
        rest = rows[whole:] if whole < len(rows) else None
    if rest is not None:
        yield from across(rest)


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
def npy_stack(path: Path, shape: tuple[int, ...]) -> Iterator[Callable[[np.ndarray], object]]:
    """Write int32 labels of `shape`, part by part."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<i4", "fortran_order": False, "shape": shape})
        # `tofile` would not report a failure in its last buffer.
        yield lambda labels: file.write(np.ascontiguousarray(labels, "<i4").data)
