"""GeoTIFF, JPEG 2000, VRT, ENVI, Erdas and pictures with a world file, through GDAL."""

import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning
from rasterio.windows import Window

from segstudio.core._support.gdal import gdal
from segstudio.core._support.warning import warn
from segstudio.core.imaging.geometry import IDENTITY, ControlPoint, Georeference
from segstudio.core.imaging.ground import WGS84, ground_size, with_nearest_affine
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Source, colours_or_gray, pieces_under, working_type
from segstudio.core.io.read.sources.kinds import sidecars
from segstudio.core.io.read.sources.offline import local_files, vrt_extents

T = TypeVar("T")

_USUAL_TILE = (512, 512)

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class RasterSource(Source):
    windowed = True

    def __init__(self, path: Path, driver: str, indexed: bool) -> None:
        self._driver, self._indexed = driver, indexed
        self._files = local_files(path)
        with gdal():
            super().__init__(path)

    def _open(self, resources: ExitStack) -> None:
        self._datasets: dict[tuple[int, int], rasterio.DatasetReader] = {}
        resources.callback(self._close_datasets)
        dataset = self._dataset(0, 0)
        if self._driver in ("ENVI", "HFA"):
            self._files = list(
                dict.fromkeys([*self._files, *(Path(name).resolve() for name in dataset.files)])
            )
        if self._driver == "ENVI":
            _check_complete(dataset, self.path)
        pages = len(dataset.subdatasets) if self._driver == "GTiff" else 1
        overviews = len(dataset.overviews(1)) if pages <= 1 else 0
        self.shapes = [self._dataset(0, level).shape for level in range(overviews + 1)]
        self._palette = None
        stored = np.result_type(*(name.replace("complex_int16", "complex64") for name in dataset.dtypes))
        self._stored = dtype = working_type(self.path, stored)
        bands, names = dataset.count, dataset.descriptions
        # A colour table over deep or calibrated values is a way to show them, not their colour.
        is_lookup = dtype != "uint8" or (dataset.scales[0], dataset.offsets[0]) != (1, 0)
        if dataset.colorinterp[0] == ColorInterp.palette and bands == 1 and not (self._indexed or is_lookup):
            colours = dataset.colormap(1)
            self._palette = np.array([colours[index] for index in range(len(colours))], np.uint8)
            dtype, bands, names = "uint8", colours_or_gray(self._palette[:, :3]).shape[1], ()
        self.info = ImageInfo(
            dataset.shape, bands, dtype, max(pages, 1), band_names=tuple(names) if all(names) else ()
        )
        if ColorInterp.alpha in dataset.colorinterp and bands > 1:
            self._settle_alpha(dataset.colorinterp.index(ColorInterp.alpha))
        if self._palette is None and any(value is not None for value in dataset.nodatavals):
            self.nodata = self._without_alpha(dataset.nodatavals)
        self.info = self._described(dataset)
        ordinary = self.info.dtype == "uint8" and self.info.band_count in (1, 3)
        self.info = replace(self.info, is_photo=ordinary and self.info.georeference is None)

    def files(self) -> list[Path]:
        return self._files

    def piece(self, level: int) -> tuple[int, int]:
        with gdal():  # A VRT's own blocks say nothing of its sources'.
            return _USUAL_TILE if self._driver == "VRT" else self._dataset(0, level).block_shapes[0]

    def _stores(self, frame: int, window: Rect) -> bool:
        if self._driver == "VRT":
            if self._extents is None:
                return True
            starts, sizes = self._extents[:, :2], self._extents[:, 2:]
            return bool(
                ((starts < np.add(window[:2], window[2:])) & (starts + sizes > window[:2])).all(1).any()
            )
        if self._driver != "GTiff":
            return True
        with gdal():
            dataset = self._dataset(frame, 0)
            rows, cols = pieces_under(window, dataset.block_shapes[0])
            names = [f"BLOCK_OFFSET_{col}_{row}" for row in rows for col in cols]
            has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
            return has_mask or any(
                dataset.get_tag_item(name, "TIFF", bidx=band) for name in names for band in dataset.indexes
            )

    @cached_property
    def _extents(self) -> np.ndarray | None:
        return vrt_extents(self.path)

    def frame_info(self, frame: int) -> ImageInfo:
        with gdal():
            return self._described(self._dataset(frame, 0)) if frame else self.info

    def _described(self, dataset: rasterio.DatasetReader) -> ImageInfo:
        """`info` with a page's place and calibration. A later page without any has the first one's."""
        info = self._calibrated(
            self.info, self._without_alpha(zip(dataset.scales, dataset.offsets, strict=True))
        )
        return placed_like(info, dataset, self.path)

    def _without_alpha(self, values: Iterable[T]) -> tuple[T, ...]:
        return tuple(value for band, value in enumerate(values) if band != self.alpha_band)

    def _close_datasets(self) -> None:
        while self._datasets:
            self._datasets.popitem()[1].close()

    def _dataset(self, frame: int, level: int) -> rasterio.DatasetReader:
        if (frame, level) not in self._datasets:
            name = self._dataset(0, 0).subdatasets[frame] if frame else self.path.absolute()
            if frame:
                self._close_datasets()
            options = {"overview_level": level - 1} if level else {}
            self._datasets[frame, level] = rasterio.open(name, driver=self._driver, **options)
        return self._datasets[frame, level]

    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, Mask]:
        with gdal():
            dataset, part = self._dataset(frame, level), Window(*window)
            if dataset.shape != self.shapes[level]:
                raise EOFError
            pixels = np.empty((window.height, window.width, dataset.count), self._stored)
            planes = np.moveaxis(pixels, 2, 0)
            if len(set(dataset.dtypes)) == 1:
                dataset.read(out=planes, window=part)
            else:
                for band, plane in enumerate(planes, 1):
                    plane[:] = dataset.read(band, window=part)
            valid = np.ones(pixels.shape[:2], bool)
            if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
                valid = dataset.read_masks(1, window=part) > 0
            nodata = dataset.nodata
        if self._palette is not None:
            colours = self._palette.take(planes[0], axis=0, mode="clip")
            return colours[..., : self.info.band_count], valid & (planes[0] != nodata) & (colours[..., 3] > 0)
        return pixels, valid


def placed_like(info: ImageInfo, dataset: rasterio.DatasetReader, path: Path) -> ImageInfo:
    """`info` with a dataset's place and pixel size, if it has any."""
    if not (place := _georeference(dataset, path)):
        return info
    is_placed = place.is_warped or not dataset.transform.is_identity
    size, aspect = ground_size(place, dataset.shape) if is_placed else (None, 1)
    return replace(info, georeference=place, pixel_size=size, pixel_aspect=aspect)


def _check_complete(dataset: rasterio.DatasetReader, path: Path) -> None:
    """GDAL reads what an ENVI file lacks as zeros."""
    header = dataset.tags(ns="ENVI")
    size = dataset.count * dataset.width * dataset.height * np.dtype(dataset.dtypes[0]).itemsize
    if (
        header.get("file_compression", "0") == "0"
        and int(header.get("header_offset", 0)) + size > path.stat().st_size
    ):
        raise EOFError


def _georeference(dataset: rasterio.DatasetReader, path: Path) -> Georeference | None:
    """A transform comes before control points, and those before RPCs, as in GDAL."""
    rpcs = tuple(dataset.rpcs.to_gdal().items()) if dataset.rpcs else ()
    points, crs = dataset.gcps
    if dataset.transform.is_identity and (points or rpcs):
        crs = (crs or _crs_beside(path)) if points else CRS.from_user_input(WGS84)
        known = tuple(ControlPoint(point.row, point.col, point.x, point.y, point.z or 0) for point in points)
        place = Georeference(crs.to_wkt() if crs else None, IDENTITY, known, rpcs, is_warped=True)
        if not (fitted := with_nearest_affine(place, dataset.shape)):
            warn(f"The control points or RPCs of {path} do not place it on a map, so they are left out.")
        return fitted
    if dataset.transform.is_identity and not dataset.crs:
        return None
    crs = dataset.crs or _crs_beside(path)
    return Georeference(crs.to_wkt() if crs else None, dataset.transform[:6], rpcs=rpcs)


def _crs_beside(path: Path) -> CRS | None:
    """The CRS in a .prj file, which GDAL does not look for beside a world file."""
    for file in sidecars(path):
        if file.suffix.lower() == ".prj":
            try:
                crs = CRS.from_wkt(file.read_text("utf-8-sig", "replace").strip())
            except CRSError:
                warn(f"{file} holds no CRS as well-known text, so {path} has none.")
                return None
            return CRS.from_epsg(code) if (code := crs.to_epsg()) else crs
    return None
