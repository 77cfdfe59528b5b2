"""Regions as a set for ImageJ's ROI Manager."""

from collections.abc import Iterable
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.write.polygons import Batch

_MOVE, _LINE, _CLOSE = 0, 1, 4
_LARGEST_COORDINATE, _MOST_POINTS = 60_535, 32_767


def write_roi_set(path: Path, batches: Iterable[Batch]) -> None:
    """A ROI for each region, named by its label."""
    with ZipFile(path, "w") as archive:
        for table, outlines, _ in batches:
            if outlines.points.max() > _LARGEST_COORDINATE:
                raise SegstudioError(
                    f"ImageJ's ROIs reach {_LARGEST_COORDINATE:,} pixels at most: use GeoJSON or GeoPackage."
                )
            for label, (rings, _) in zip(table["label"].tolist(), outlines.each_region(), strict=True):
                archive.writestr(ZipInfo(f"{label}.roi"), _roi(str(label), rings).tobytes(), ZIP_DEFLATED)


def _roi(name: str, rings: list[np.ndarray]) -> ImagejRoi:
    """A polygon, or a composite for a region with holes or in parts."""
    points = np.concatenate(rings)
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    roi = ImagejRoi(name=name, left=left, top=top, right=right, bottom=bottom)
    if len(rings) == 1 and len(points) <= _MOST_POINTS:
        roi.roitype, roi.n_coordinates = ROI_TYPE.POLYGON, len(points)
        roi.integer_coordinates = (points - (left, top)).astype(np.int32)
    else:
        path = [
            np.r_[_MOVE, ring[0], np.insert(ring[1:], 0, _LINE, axis=1).ravel(), _CLOSE] for ring in rings
        ]
        roi.multi_coordinates = np.concatenate(path).astype(np.float32)
        roi.roitype, roi.shape_roi_size = ROI_TYPE.RECT, len(roi.multi_coordinates)
    return roi
