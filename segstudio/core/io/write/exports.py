"""The one set of writers behind the window, the commands and Python."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
from pydantic import BaseModel

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.geometry import Axis
from segstudio.core.imaging.image import ImageLike, as_image
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.io.tables import write_columns
from segstudio.core.io.write import label_files
from segstudio.core.io.write.atomic import atomic_path
from segstudio.core.io.write.formats import FORMATS as FORMATS
from segstudio.core.io.write.formats import OUTLINE_FORMATS, OutlineOptions, format_name
from segstudio.core.io.write.region_table import region_table

STACK_FORMATS = ("tif", "npy", "kmap", "csv")
"""Those that hold all frames of a stack or video in one file."""
_PLAIN = OutlineOptions()


def export(
    format: str,
    path: str | Path,
    image: ImageLike,
    normalised: NormalisedImage | None,
    labels: Labels,
    k_map: np.ndarray | float | None = None,
    inputs: Iterable[str | Path] = (),
    *,
    simplify: float = 0,
    made_with: BaseModel | None = None,
    image_name: str = "",
) -> None:
    """Write one output, whole or not at all.

    Parameters
    ----------
    format : a key of `FORMATS`
    image : gives the intensities, the units and the place on the map
    normalised : what the pictures show; None for the image's own
    labels : (H, W) regions from 1, and 0 for none
    k_map : (H, W) array or one k, for the format "kmap"
    inputs : files that must not be replaced
    simplify : how far the borders of polygons may leave the pixel edges, in pixels
    made_with : the model, which a GeoPackage records
    image_name : the image's file name, for COCO
    """
    labels = np.asarray(labels)
    result = Segmentation(as_image(image), normalised, labels, k_map)
    if labels.shape != result.image.shape or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise SegstudioError(f"{path} is not written: labels are whole numbers from 0, in the image's shape.")
    name = format_name(format)
    with atomic_path(path, inputs) as temporary:
        try:
            write(name, temporary, result, OutlineOptions(simplify, made_with, image_name))
        except SegstudioError as error:
            raise SegstudioError(f"{path}: {error}") from error


def write(format: str, path: Path, result: Segmentation, options: OutlineOptions = _PLAIN) -> None:
    """Write straight to `path`, for callers that rename it afterwards."""
    image, labels = result.image, result.labels
    match format:
        case "tif":
            label_files.write_tiff(path, label_files.narrowed(labels), image)
        case "kmap":
            label_files.write_tiff(path, result.k_values(), image)
        case "zarr":
            label_files.write_zarr(path, labels, image)
        case "png":
            label_files.write_png_labels(path, labels)
        case "npy" | "csv":
            with stack_writer(format, path, 1, labels.shape) as add:
                add(result)
        case "outlines" | "mean":
            from segstudio.core.rendering.pictures import display_rgb, region_picture

            rgb = display_rgb(result.normalised or normalise(image))
            picture = region_picture(
                rgb, labels, "mean" if format == "mean" else "outlines", format != "mean"
            )
            label_files.write_png(path, picture)
        case _ if format in OUTLINE_FORMATS:
            from segstudio.core.io.write.outline_files import OutlineWriter

            labels = np.where(image.valid, labels, 0)
            with OutlineWriter(image.shape, image.georeference, path.parent, options) as outlines:
                outlines.add(labels)
                outlines.write(format, path, [region_table(image, labels)])


@contextmanager
def stack_writer(
    format: str, path: Path, count: int, shape: tuple[int, ...], axes: tuple[Axis, ...] = ()
) -> Iterator[Callable[[Segmentation], object]]:
    """Write `count` frames in one of `STACK_FORMATS`, as they come, along the input's `axes`."""
    sizes = [axis.size for axis in axes] or ([count] if count > 1 else [])
    if format == "npy":
        with label_files.npy_stack(path, (*sizes, *shape)) as add_labels:
            yield lambda result: add_labels(result.labels)
    elif format == "csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            frames = iter(range(count))

            def add_regions(result: Segmentation) -> None:
                frame, table = next(frames), region_table(result.image, result.labels)
                if count > 1:
                    places = {"frame": frame}
                    if len(axes) > 1:
                        names = (
                            f"{tifffile.TIFF.AXES_NAMES.get(axis.name, axis.name)}_index" for axis in axes
                        )
                        places |= zip(names, map(int, np.unravel_index(frame, sizes)), strict=True)
                    table = {name: np.full(len(table["label"]), at) for name, at in places.items()} | table
                write_columns(file, table, header=not frame)

            yield add_regions
    else:
        with label_files.tiff_stack(path, count, shape, axes) as add:
            yield lambda result: add(
                result.k_values() if format == "kmap" else result.labels.astype(np.uint32), result.image
            )
