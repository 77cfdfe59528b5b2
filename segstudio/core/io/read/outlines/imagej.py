"""ImageJ's ROIs: one in a .roi file, or the ROI Manager's set in a ZIP file."""

from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import shapely
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.outlines.shapes import even_odd, ring_area

_MOVE, _CLOSE = 0, 4  # Between them lie a line and the curves of degree 2 and 3.
_ALONG_CURVE = np.linspace(0, 1, 17)[1:, None, None]
_LARGEST_SET = 2**31


class StackPosition(NamedTuple):
    """Where in a stack a ROI was drawn, counted from 1. With 0, it is everywhere along that axis."""

    slice: int
    z: int
    t: int


def roi_names(archive: ZipFile) -> list[str]:
    """Without the hidden files that macOS adds."""
    names = map(PurePosixPath, archive.namelist())
    return [str(name) for name in names if name.suffix.lower() == ".roi" and not name.name.startswith("._")]


def read_rois(path: Path) -> tuple[list[Any], list[StackPosition]]:
    if path.suffix.lower() == ".roi":
        rois = [ImagejRoi.frombytes(path.read_bytes())]
    else:
        with ZipFile(path) as archive:
            if archive.namelist() and not roi_names(archive):
                raise SegstudioError(
                    f"{path} is not a set of ImageJ's ROIs: unpack it, and name a file in it."
                )
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_SET:
                raise SegstudioError(f"{path} unpacks to more than 2 GB, which is too much for a ROI set.")
            rois = [ImagejRoi.frombytes(archive.read(name)) for name in roi_names(archive)]
    positions = [StackPosition(roi.position, roi.z_position, roi.t_position) for roi in rois]
    return [_area(roi) for roi in rois], positions


def _area(roi: ImagejRoi) -> Any:
    if roi.multi_coordinates is not None:
        return even_odd(_rings(roi.multi_coordinates))
    if roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        return ring_area(roi.coordinates())
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL) or roi.subtype in (
        ROI_SUBTYPE.TEXT,
        ROI_SUBTYPE.IMAGE,
    ):
        return shapely.Polygon()
    corner, size = np.array([roi.left, roi.top]), np.array([roi.right - roi.left, roi.bottom - roi.top])
    if roi.subpixelrect:
        corner, size = np.array([roi.xd, roi.yd]), np.array([roi.widthd, roi.heightd])
    # An oval is a rectangle whose corners are rounded all the way.
    radii = np.minimum(size, np.inf if roi.roitype == ROI_TYPE.OVAL else roi.rounded_rect_arc_size) / 2
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, 65 if radii.any() else 1)) * np.pi / 2
    centres = corner + size / 2 + np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * (size / 2 - radii)
    return ring_area((centres[:, None] + np.dstack([np.cos(angles), np.sin(angles)]) * radii).reshape(-1, 2))


def _rings(path: np.ndarray) -> list[np.ndarray]:
    """A composite's rings. roifile's own method stops at the curves that ovals leave in one."""
    rings: list[list[np.ndarray]] = []
    at = 0
    while at < len(path):
        kind = int(path[at])
        if not _MOVE <= kind <= _CLOSE:
            raise ValueError(kind)
        count = 0 if kind == _CLOSE else max(kind, 1)
        points, at = path[at + 1 : at + 1 + 2 * count].reshape(count, 2), at + 1 + 2 * count
        if kind == _MOVE:
            rings.append([])
        if count > 1:  # De Casteljau's construction.
            curve = np.vstack([rings[-1][-1][-1:], points])[None]
            for _ in range(count):
                curve = curve[:, :-1] * (1 - _ALONG_CURVE) + curve[:, 1:] * _ALONG_CURVE
            points = curve[:, 0]
        if count:
            rings[-1].append(points)
    return [np.vstack(ring) for ring in rings]
