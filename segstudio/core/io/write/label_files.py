"""Label maps, k maps and pictures as TIFF, GeoTIFF, PNG and NPY. `exports` makes these writes atomic."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.geometry import Axis
from segstudio.core.imaging.image import Image
from segstudio.core.io.read.folders import OUTPUT_MARK
from segstudio.core.io.write.pyramids import CogWriter, PyramidWriter, ZarrWriter
from segstudio.core.io.write.tiff_tags import CLASSIC_TIFF_BYTES, page_options

_PNG_REGIONS = 65535
_MOST_STRIPS = 128  # Their table comes before the output mark, which is looked for in a file's first bytes.

AddFrame = Callable[[np.ndarray, Image], None]


def label_type(highest: int) -> type:
    """16 bits where they suffice, since more programs read those."""
    return np.uint16 if highest < 2**16 else np.uint32


def narrowed(labels: np.ndarray) -> np.ndarray:
    return labels.astype(label_type(labels.max()))


def write_tiff(path: Path, values: np.ndarray, image: Image) -> None:
    """Write one band that lies exactly over `image`. 0 is its nodata, if it is a map or has any."""
    if image.georeference:
        _write_pyramid(CogWriter, path, values, image)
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
            **page_options(image, has_nodata=not image.valid.all()),
        )
        is_first = False

    with _tiff_writer(path, count * math.prod(shape)) as writer:
        yield add


def write_zarr(path: Path, labels: np.ndarray, image: Image) -> None:
    """`path` becomes a folder."""
    _write_pyramid(ZarrWriter, path, narrowed(labels), image)


def _write_pyramid(kind: type[PyramidWriter], path: Path, values: np.ndarray, image: Image) -> None:
    with kind(path, image, values.dtype) as writer:
        writer.add(values)
        writer.finish()


@contextmanager
def _tiff_writer(path: Path, pixels: int) -> Iterator[tifffile.TiffWriter]:
    # tifffile ignores an error in closing a file that it opened itself, such as a full disk.
    with (
        path.open("wb") as file,
        tifffile.TiffWriter(file, bigtiff=4 * pixels > CLASSIC_TIFF_BYTES) as writer,
    ):
        yield writer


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
