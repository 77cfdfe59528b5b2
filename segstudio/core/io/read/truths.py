"""Reading an image's ground truths."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.truth import Truth, as_truth
from segstudio.core.imaging.zero import Zero
from segstudio.core.io.read.label_maps import maps_for
from segstudio.core.io.read.masks import inside_limits
from segstudio.core.io.read.overlay import burn, in_pixels
from segstudio.core.io.read.pairing import TruthFolder as TruthFolder
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.kinds import is_folder_of_images
from segstudio.core.io.read.vectors import Polygons, as_coco, is_polygon_file, read_polygons


class SharedPolygons(NamedTuple):
    """One file from which each of several images takes its own: by its ground or, in COCO, by its name."""

    path: Path


TruthSource = Path | TruthFolder | SharedPolygons


def truth_source(path: Path, images: Collection[Path]) -> TruthSource:
    """What a user names as the truth of `images`: a folder, polygons or, for a single image, a label file."""
    if len(images) == 1 and not is_folder_of_images(path):
        return path
    return SharedPolygons(path) if is_polygon_file(path) and path.is_file() else TruthFolder(path, images)


def mask_source(path: Path | None, images: Collection[Path]) -> Path | TruthFolder | None:
    """What a user names as the mask of `images`: one for all, or a folder with one for each."""
    return TruthFolder(path, images, "mask") if path and is_folder_of_images(path) else path


def read_truths(
    source: TruthSource,
    image: Path,
    shape: tuple[int, int],
    frame: int | None,
    zero: Zero = Zero.BACKGROUND,
    mask: Path | TruthFolder | None = None,
    area: Rect | None = None,
) -> list[Truth]:
    """An image's ground truths, from their file or from the folder that holds it.

    Outside `mask` and `area`, they are unknown.
    """
    if isinstance(source, TruthFolder):
        if not (found := source.find(image)):
            raise SegstudioError(
                " ".join([f"{image} has no ground truth in {source.folder}.", *source.problems[:1]])
            )
        source = found
    with open_source(image) as opened:
        info = replace(opened.info, shape=shape)
    if isinstance(source, Path):
        truths = list(read_truth_file(source, info, frame, zero, image).values())
    else:
        try:
            polygons = read_polygons(source.path, image, is_shared=True)
            truths = [_from_polygons(polygons, info, frame, zero, ground_only=not as_coco(source.path))]
        except SegstudioError as error:
            raise SegstudioError(f"{image}: {error}") from error
    if mask is None and area is None:
        return truths
    if isinstance(mask, TruthFolder):
        folder, mask = mask.folder, mask.find(image)
        if not mask:
            raise SegstudioError(f"{image} has no mask in {folder}.")
    known = inside_limits(image, shape, info.georeference, mask, area)
    return [
        Truth(renumber(each.data, known & (each.data > 0)), np.ma.getmaskarray(each) | ~known)
        for each in truths
    ]


def read_truth_file(
    path: Path,
    image: ImageInfo,
    frame: int | None,
    zero: Zero = Zero.BACKGROUND,
    image_path: Path | None = None,
) -> dict[str, Truth]:
    """A file's ground truths by name. It is refused unless it has the image's size and ground."""
    if is_polygon_file(path):
        return {path.name: _from_polygons(read_polygons(path, image_path), image, frame, zero)}
    maps = maps_for(path, image.shape, frame, image.georeference)
    # BSDS500 has maps of two regions, which its benchmark takes as they are.
    is_matlab = path.suffix.lower() == ".mat"
    return {
        name: as_truth(np.ma.masked_array(regions, unknown), zero, not (is_matlab and regions.all()))
        for name, regions, _, unknown, _ in maps
    }


def _from_polygons(
    polygons: Polygons, image: ImageInfo, frame: int | None, zero: Zero, ground_only: bool = False
) -> Truth:
    shapes = in_pixels(polygons, image.shape, image.georeference, ground_only)
    is_here = _on_frame(polygons.positions, image, frame)
    is_object = is_here & ~polygons.is_container & ~polygons.is_vague
    objects, unknown = burn(shapes[is_object], image.shape), np.zeros(image.shape, bool)
    if (is_object.any() or polygons.is_container.any()) and not objects.any():
        raise SegstudioError(f"{polygons.path} lies elsewhere: its polygons cover no pixel of the image.")
    if zero is Zero.UNKNOWN or (len(shapes) and not is_here.any()):
        unknown = objects == 0
    elif polygons.is_container.any():  # Nobody has looked outside them.
        unknown = burn(shapes, image.shape) == 0
    elif polygons.is_vague.any():
        unknown = (burn(shapes[polygons.is_vague], image.shape) > 0) & (objects == 0)
    return Truth(renumber(objects, ~unknown if zero is Zero.REGION else objects > 0), unknown)


def _on_frame(positions: np.ndarray, image: ImageInfo, frame: int | None) -> np.ndarray:
    """Whether each of ImageJ's ROIs shows on a frame of a stack."""
    slices, z, t = positions.T
    if frame is None or image.frame_count == 1:
        return np.ones(len(positions), bool)
    if len(image.axes) < 2:
        return np.isin(np.maximum.reduce([slices * (z + t == 0), z, t]), (0, frame + 1))
    names, sizes = [axis.name for axis in image.axes], [axis.size for axis in image.axes]
    at = dict(zip(names, np.add(np.unravel_index(frame, sizes), 1), strict=True))
    in_hyperstack = np.isin(z, (0, at.get("Z", 1))) & np.isin(t, (0, at.get("T", 1)))
    return np.where(z + t > 0, in_hyperstack, np.isin(slices, (0, frame + 1)))
