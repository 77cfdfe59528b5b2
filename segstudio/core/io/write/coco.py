"""Regions as COCO annotations."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from segstudio.core.io.write.polygons import Batch


def write_coco(path: Path, batches: Iterable[Batch], shape: tuple[int, int], image_name: str) -> None:
    """One image and one category. COCO's polygons have no holes, so a region with one is run lengths."""
    name = image_name.encode(errors="replace").decode()
    header = {
        "info": {"description": "Written by segstudio"},
        "images": [{"id": 1, "file_name": name, "height": shape[0], "width": shape[1]}],
        "categories": [{"id": 1, "name": "object"}],
    }
    separator = b"\n"
    with path.open("wb") as file:
        file.write(to_json(header)[:-1] + b',"annotations":[')
        for table, outlines, exact in batches:
            columns = table["label"].tolist(), table["area_px"].tolist()
            regions = zip(*columns, outlines.each_region(), exact.each_region(), strict=True)
            for label, area, (rings, has_holes), (edges, _) in regions:
                points = np.concatenate(edges)
                annotation = {
                    "id": label,
                    "image_id": 1,
                    "category_id": 1,
                    "iscrowd": 0,
                    "area": area,
                    "bbox": [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()],
                    "segmentation": {"size": shape, "counts": _run_lengths(edges, shape)}
                    if has_holes
                    else [ring.ravel().tolist() for ring in rings],
                }
                file.write(separator + to_json(annotation))
                separator = b",\n"
        file.write(b"\n]}\n")


def _run_lengths(rings: list[np.ndarray], shape: tuple[int, int]) -> list[int]:
    """Down each column in turn, a run ends wherever a level edge crosses it."""
    x, y = np.concatenate(rings).T
    ahead = np.concatenate([np.roll(ring[:, 0], -1) for ring in rings])
    widths = np.abs(ahead - x)
    columns = (np.minimum(x, ahead) - np.cumsum(widths) + widths).repeat(widths) + np.arange(widths.sum())
    ends, counts = np.unique(columns * shape[0] + y.repeat(widths), return_counts=True)
    size = shape[0] * shape[1]
    return np.diff(ends[(counts == 1) & (ends < size)], prepend=0, append=size).tolist()
