"""Label maps from any tool."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import dimensions
from segstudio.core.imaging.image import Georeference, Mask
from segstudio.core.io.read.folders import IMAGE_SUFFIXES
from segstudio.core.io.read.overlay import burn, in_pixels, require_same_grid
from segstudio.core.io.read.sources.base import reading
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.kinds import VIDEO_SUFFIXES, file_kind
from segstudio.core.io.read.sources.limits import check_fits
from segstudio.core.io.read.vectors import is_polygon_file, read_polygons

LABEL_SUFFIXES = (IMAGE_SUFFIXES - VIDEO_SUFFIXES - {".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".svs"}) | {
    ".mat",
    ".npy",
}


class LabelMap(NamedTuple):
    """(H, W) integers as the file holds them, 0 included.

    Attributes
    ----------
    valid : None unless the file declares nodata
    unknown : its nodata other than 0, which is background
    """

    name: str
    regions: np.ndarray
    valid: Mask | None = None
    unknown: Mask | bool = False
    georeference: Georeference | None = None


def read_label_maps(path: str | Path) -> list[LabelMap]:
    """The label maps in an image (colour-coded too), a stack, an NPY file or a BSDS .mat file."""
    path = Path(path)
    with reading(path):
        if read := {".mat": _from_matlab, ".npy": _from_numpy}.get(path.suffix.lower()):
            maps = [LabelMap("", regions) for regions in read(path)]
        else:
            maps = _from_image(path)
    if not maps:
        raise SegstudioError(f"{path} holds no label map.")
    return [
        each._replace(
            name=path.name if len(maps) == 1 else f"{path.name} #{number}",
            regions=_integers(each.regions, each.valid, path),
        )
        for number, each in enumerate(maps, 1)
    ]


def maps_for(
    path: str | Path, shape: tuple[int, int], frame: int | None, place: Georeference | None
) -> list[LabelMap]:
    """A file's label maps, refused unless they have an image's `shape` and `place`.

    With the `frame` of a stack, the file's map for that frame is taken alone.
    """
    maps = read_label_maps(path)
    if frame is not None and len(maps) > 1:
        if frame >= len(maps):
            raise SegstudioError(f"{path} has no label map for frame {frame}: it holds {len(maps)}.")
        maps = [maps[frame]]
    for each in maps:
        if each.regions.shape != shape:
            size, wanted = dimensions(each.regions.shape), dimensions(shape)
            raise SegstudioError(f"{path} is {size} pixels, but the image is {wanted}.")
    require_same_grid(path, maps[0].georeference, place, shape)
    return maps


def read_regions(
    path: str | Path, shape: tuple[int, int], frame: int | None = None, place: Georeference | None = None
) -> dict[str, np.ndarray]:
    """The segmentations of `maps_for` by name, with declared nodata masked; or that of a file of outlines."""
    if is_polygon_file(path := Path(path)):
        polygons = read_polygons(path)
        shapes = in_pixels(polygons, shape, place)[~polygons.is_container & ~polygons.is_vague]
        return {path.name: np.ma.masked_equal(burn(shapes, shape), 0)}
    return {
        each.name: each.regions if each.valid is None else np.ma.masked_array(each.regions, ~each.valid)
        for each in maps_for(path, shape, frame, place)
    }


def _from_image(path: Path) -> list[LabelMap]:
    if file_kind(path) == "JPEG":
        raise SegstudioError(f"{path} is a JPEG, whose compression alters labels: use PNG or TIFF.")
    with open_source(path, indexed=True) as source:
        info = source.info
        check_fits(path, info, (info.frame_count * info.shape[0], info.shape[1]), way_out="split it")
        transparent = source.alpha_band is not None
        images = [source.read(frame) for frame in range(info.frame_count)]
    maps = []
    for image in images:
        pixels, valid = image.pixels, image.valid
        if transparent or valid.all():  # What is transparent is background.
            maps.append(LabelMap("", np.where(valid[..., None], pixels, 0), georeference=info.georeference))
            continue
        zeros = ~pixels.any(axis=2)
        # With a valid 0 in the map, what hides other zeros is a mask band and not the nodata value.
        unknown = ~valid if (zeros & valid).any() else ~valid & ~zeros
        maps.append(LabelMap("", pixels, valid, unknown, info.georeference))
    return maps


def _from_numpy(path: Path) -> list[np.ndarray]:
    try:
        array = np.load(path, mmap_mode="r")
    except ValueError as error:
        advice = ": have Cellpose save its masks as PNG or TIFF" * path.stem.endswith("_seg")
        raise SegstudioError(f"{path} is not a whole NPY file of plain numbers{advice}.") from error
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4):
        return [np.array(array)]
    if array.ndim == 3:
        return list(np.array(array))
    raise SegstudioError(f"{path} is shaped {array.shape}, but a label map is (H, W).")


def _from_matlab(path: Path) -> list[np.ndarray]:
    from scipy.io import loadmat

    try:
        with path.open("rb") as file:
            variables = loadmat(file, simplify_cells=True)
    except NotImplementedError as error:
        raise SegstudioError(f"{path} is in MATLAB's 7.3 format: save it with -v7.") from error
    return [found for name, value in variables.items() if name[:2] != "__" for found in _matrices(value)]


def _matrices(value: object) -> list[np.ndarray]:
    if isinstance(value, dict):
        return _matrices(value.get("Segmentation"))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return [value] if value.ndim == 2 else []
    if isinstance(value, list | np.ndarray):
        cells = value.ravel() if isinstance(value, np.ndarray) else value
        return [found for cell in cells for found in _matrices(cell)]
    return []


def _integers(values: np.ndarray, valid: Mask | None, path: Path) -> np.ndarray:
    """One integer a pixel. Each colour is a region, and black is 0."""
    values = np.atleast_3d(values)
    if valid is not None:
        values = np.where(valid[..., None], values, 0)
    kind = values.dtype.kind
    if not values.size or kind not in "biuf" or (kind == "f" and not np.all(np.abs(values) < 2**53)):
        raise SegstudioError(f"{path} is not a label map: it holds values that are not whole numbers.")
    if kind in "bf":
        whole = values.astype(np.int64 if kind == "f" else np.uint8)
        if (whole != values).any():
            raise SegstudioError(f"{path} is not a label map: it holds fractions.")
        values = whole
    if (values == values[..., :1]).all():
        return np.ascontiguousarray(values[..., 0])
    lowest, highest = int(values.min()), int(values.max())
    if values.shape[2] > 4 or lowest < 0 or highest > 65535:
        raise SegstudioError(
            f"{path} is not a label map: it has {values.shape[2]} bands that are not colours."
        )
    return values.astype(np.int64) @ (256 if highest < 256 else 65536) ** np.arange(values.shape[2])
