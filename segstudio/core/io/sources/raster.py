"""GeoTIFF, JPEG 2000, VRT and pictures with a world file, through GDAL."""

import math
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from segstudio.core.image import Georeference, Mask
from segstudio.core.io.sources.base import ImageInfo, Source, working_type
from segstudio.core.io.sources.offline import GDAL_OPTIONS, local_files
from segstudio.core.tiles import Rect

_WEB_MERCATOR, _EQUAL_AREA = "EPSG:3857", "EPSG:6933"

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


def gdal(**options: str) -> rasterio.Env:
    """The settings for every use of GDAL. Its cache would otherwise grow to 5 % of the memory."""
    return rasterio.Env(GDAL_CACHEMAX=256 * 2**20, **GDAL_OPTIONS, **options)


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
        pages = len(dataset.subdatasets) if self._driver == "GTiff" else 1
        overviews = len(dataset.overviews(1)) if pages <= 1 else 0
        self.shapes = [self._dataset(0, level).shape for level in range(overviews + 1)]
        self._palette = None
        stored = np.result_type(*(name.replace("complex_int16", "complex64") for name in dataset.dtypes))
        self._stored = dtype = working_type(self.path, stored)
        bands, names = dataset.count, dataset.descriptions
        if dataset.colorinterp[0] == ColorInterp.palette and bands == 1 and not self._indexed:
            colours = dataset.colormap(1)
            self._palette = np.array([colours[index] for index in range(len(colours))], np.uint8)
            dtype, bands, names = "uint8", 3, ()
        georeference = None
        if dataset.crs or not dataset.transform.is_identity:
            georeference = Georeference(dataset.crs.to_wkt() if dataset.crs else None, dataset.transform[:6])
        self.info = ImageInfo(
            dataset.shape,
            bands,
            dtype,
            max(pages, 1),
            _ground_size(dataset),
            tuple(names) if all(names) else (),
            georeference=georeference,
        )
        if ColorInterp.alpha in dataset.colorinterp and bands > 1:
            self._settle_alpha(dataset.colorinterp.index(ColorInterp.alpha))
        ordinary = dtype == "uint8" and self.info.band_count in (1, 3)
        self.info = replace(self.info, is_photo=ordinary and georeference is None)

    def files(self) -> list[Path]:
        return self._files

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
            bands = [band for band in range(dataset.count) if band != self.alpha_band]
            nodata = dataset.nodatavals
        if all(nodata[band] is not None for band in bands):
            valid &= np.logical_or.reduce([planes[band] != nodata[band] for band in bands])
        if self._palette is not None:
            colours = self._palette.take(planes[0], axis=0, mode="clip")
            return colours[..., :3], valid & (colours[..., 3] > 0)
        return pixels, valid


def _ground_size(dataset: rasterio.DatasetReader) -> float | None:
    """Metres a pixel. In degrees and in web maps that varies, so it is taken at the centre."""
    crs = dataset.crs
    if not crs or dataset.transform.is_identity or not (crs.is_projected or crs.is_geographic):
        return None
    if crs.is_projected and crs != _WEB_MERCATOR:
        return math.sqrt(abs(dataset.transform.determinant)) * crs.linear_units_factor[1]
    from rasterio.warp import transform

    row, col = dataset.height // 2, dataset.width // 2
    corners = dataset.xy([row, row, row + 1], [col, col + 1, col], offset="ul")
    try:
        x, y = transform(crs, _EQUAL_AREA, *corners)
    except Exception:  # Another planet, or coordinates off the globe; GDAL's error classes are private.
        return None
    size = math.sqrt(abs((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])))
    return float(f"{size:.6g}") if 0 < size < math.inf else None
