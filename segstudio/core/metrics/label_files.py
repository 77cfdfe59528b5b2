"""Label maps and ground truths from files, in the form that the scores take."""

from pathlib import Path

import numpy as np

from segstudio.core.errors import SegstudioError
from segstudio.core.io.label_maps import find_truth, read_label_maps


def read_regions(path: str | Path, shape: tuple[int, int], frame: int | None = None) -> dict[str, np.ndarray]:
    """A file's label maps by name, checked against an image's `shape`, with declared nodata masked.

    With the `frame` of a stack, the file's map for that frame is taken alone.
    """
    maps = read_label_maps(path)
    if frame is not None and len(maps) > 1:
        if frame >= len(maps):
            raise SegstudioError(f"{path} has no label map for frame {frame}: it holds {len(maps)}.")
        maps = [maps[frame]]
    for _, regions, _ in maps:
        if regions.shape != shape:
            size, wanted = (f"{width}×{height}" for height, width in (regions.shape, shape))
            raise SegstudioError(f"{path} is {size} pixels, but the image is {wanted}.")
    return {
        name: regions if valid is None else np.ma.masked_array(regions, ~valid)
        for name, regions, valid in maps
    }


def read_truths(path: Path, image_path: Path, shape: tuple[int, int], frame: int | None) -> list[np.ndarray]:
    """An image's ground truths, from their file or from a folder that holds it."""
    found = find_truth(image_path, path) if path.is_dir() else path
    if found is None:
        raise SegstudioError(f"{image_path} has no ground truth in {path}.")
    return list(read_regions(found, shape, frame).values())
