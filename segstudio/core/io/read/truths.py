"""Reading an image's ground truths."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.truth import Truth, as_truth
from segstudio.core.imaging.zero import Zero
from segstudio.core.io.read.label_maps import maps_for
from segstudio.core.io.read.overlay import burn, in_pixels
from segstudio.core.io.read.pairing import TruthFolder as TruthFolder
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.vectors import is_polygon_file, read_polygons


class SharedPolygons(NamedTuple):
    """One file of polygons on a map, from which each of several images takes its own ground."""

    path: Path


TruthSource = Path | TruthFolder | SharedPolygons


def truth_source(path: Path, images: Collection[Path]) -> TruthSource:
    """What a user names as the truth of `images`: a folder, polygons or, for a single image, a label file."""
    if len(images) == 1 and not path.is_dir():
        return path
    return SharedPolygons(path) if is_polygon_file(path) and path.is_file() else TruthFolder(path, images)


def read_truths(
    source: TruthSource,
    image: Path,
    shape: tuple[int, int],
    frame: int | None,
    zero: Zero = Zero.BACKGROUND,
) -> list[Truth]:
    """An image's ground truths, from their file or from the folder that holds it."""
    if isinstance(source, TruthFolder):
        if not (found := source.find(image)):
            raise SegstudioError(
                " ".join([f"{image} has no ground truth in {source.folder}.", *source.problems[:1]])
            )
        source = found
    with open_source(image) as opened:
        info = replace(opened.info, shape=shape)
    if isinstance(source, Path):
        return list(read_truth_file(source, info, frame, zero).values())
    try:
        return [_from_polygons(source.path, info, zero, ground_only=True)]
    except SegstudioError as error:
        raise SegstudioError(f"{image}: {error}") from error


def read_truth_file(
    path: Path, image: ImageInfo, frame: int | None, zero: Zero = Zero.BACKGROUND
) -> dict[str, Truth]:
    """A file's ground truths by name. It is refused unless it has the image's size and ground."""
    if is_polygon_file(path):
        return {path.name: _from_polygons(path, image, zero)}
    maps = maps_for(path, image.shape, frame, image.georeference)
    # BSDS500 has maps of two regions, which its benchmark takes as they are.
    is_matlab = path.suffix.lower() == ".mat"
    return {
        name: as_truth(np.ma.masked_array(regions, unknown), zero, not (is_matlab and regions.all()))
        for name, regions, _, unknown, _ in maps
    }


def _from_polygons(path: Path, image: ImageInfo, zero: Zero, ground_only: bool = False) -> Truth:
    polygons = read_polygons(path)
    shapes = in_pixels(polygons, image.shape, image.georeference, ground_only)
    objects, unknown = burn(shapes[~polygons.is_container], image.shape), np.zeros(image.shape, bool)
    if len(shapes) and not objects.any():
        raise SegstudioError(f"{path} lies elsewhere: its polygons cover no pixel of the image.")
    if zero is Zero.UNKNOWN:
        unknown = objects == 0
    elif polygons.is_container.any():  # Nobody has looked outside them.
        unknown = burn(shapes, image.shape) == 0
    return Truth(renumber(objects, ~unknown if zero is Zero.REGION else objects > 0), unknown)
