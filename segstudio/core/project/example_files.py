"""A project's examples as a table, and as ground truths that `teach` reads."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import TextIO

import numpy as np
import tifffile

from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.tables import write_csv
from segstudio.core.io.write.atomic import atomic_path, check_named_output
from segstudio.core.model.examples import BACKGROUND, UNKNOWN, Example
from segstudio.core.project.store import Project

_COLUMNS = (
    *("image", "frame", "x", "y", "width", "height", "kind", "observer", "unix_time"),
    *("objects", "object_pixels", "background_pixels", "unknown_pixels", "digest"),
)
_DESCRIPTION = "Examples of objects: 0 is background, and nodata is unknown."
_TILE = 256


def write_example_table(examples: Sequence[Example], stream: TextIO) -> None:
    figures = sorted({name for example in examples for name in example.figures})

    def row(example: Example) -> list[object]:
        labels, image = example.labels(), example.image
        objects = labels[labels > 0]
        return [
            *(image.name, image.frame, *example.rect, example.kind.value, example.observer, example.time),
            *(len(np.unique(objects)), len(objects)),
            *(np.count_nonzero(labels == each) for each in (BACKGROUND, UNKNOWN)),
            *(image.digest, *map(example.figures.get, figures)),
        ]

    write_csv(stream, [*_COLUMNS, *figures], map(row, examples))


def write_example_truths(project: Project, folder: Path, overwrite: bool = False) -> list[Path]:
    """A TIFF for each file with examples, under its name and subfolders. Later examples lie on top."""
    by_file = defaultdict(list)
    for example in project.examples:
        if image := project.images.get(example.image):
            by_file[image.path].append(example)
    if not by_file:
        return []
    root = os.path.commonpath([path.parent for path in by_file])
    stems = [image.path.with_suffix("") for image in {i.path: i for i in project.images.values()}.values()]
    targets = {}
    for path in by_file:
        name = path.stem if stems.count(path.with_suffix("")) == 1 else path.name
        targets[path] = folder / path.parent.relative_to(root) / f"{name}.tif"
    inputs = [project.path, *{image.path for image in project.images.values()}]
    for target in targets.values():
        check_named_output(target, "truth", lambda start: _DESCRIPTION.encode() in start, inputs, overwrite)
    for path, examples in by_file.items():
        # An image that was never seen here is at least as large as its examples.
        corners = [(each.rect.y + each.rect.height, each.rect.x + each.rect.width) for each in examples]
        height, width = np.max([project.images[examples[0].image].shape, *corners], axis=0).tolist()
        frames = 1 + max(ref.frame for ref, image in project.images.items() if image.path == path)
        with atomic_path(targets[path]) as temporary:
            _write_truth(temporary, examples, frames, (height, width))
    return list(targets.values())


def _write_truth(path: Path, examples: Sequence[Example], frames: int, shape: tuple[int, int]) -> None:
    maps, count = defaultdict(list), 0
    for example in examples:
        labels = example.labels()
        objects = renumber(labels, labels > 0)
        maps[example.image.frame].append((example.rect, np.where(labels > 0, objects + count, labels)))
        count += int(objects.max())
    dtype = np.dtype(np.uint16 if count < 2**16 - 1 else np.uint32)
    nodata = 256**dtype.itemsize - 1

    def tiles() -> Iterator[np.ndarray]:
        for frame, top, left in product(range(frames), *(range(0, side, _TILE) for side in shape)):
            tile, place = np.full((_TILE, _TILE), nodata, dtype), Rect(left, top, _TILE, _TILE)
            for rect, labels in maps[frame]:
                x, y = max(rect.x, left), max(rect.y, top)
                right, bottom = min(rect.x + rect.width, left + _TILE), min(rect.y + rect.height, top + _TILE)
                if x < right and y < bottom:
                    shared = Rect(x, y, right - x, bottom - y)
                    part = labels[shared.relative_to(rect).slices]
                    np.copyto(tile[shared.relative_to(place).slices], part, "unsafe", part != UNKNOWN)
            yield tile

    tifffile.imwrite(
        path,
        tiles(),
        shape=(frames, *shape) if frames > 1 else shape,
        dtype=dtype,
        photometric="minisblack",
        tile=(_TILE, _TILE),
        compression="zlib",
        description=_DESCRIPTION,
        metadata=None,
        extratags=[("GDAL_NODATA", "s", 0, str(nodata), False)],
    )
