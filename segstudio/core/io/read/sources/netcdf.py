"""NetCDF through GDAL. The variables on the main grid are bands; times and depths are frames."""

import math
import re
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import rasterio

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.gdal import gdal
from segstudio.core.io.read.sources.arrays import ArraySource, Index, LazyArray, Scene
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.io.read.sources.raster import placed_like

_COORDINATES = re.compile(r"(nav_|x)?(lat|lon|long|latitude|longitude)|.*_(bnds|bounds)", re.IGNORECASE)
_AXES = {"C": r"bands?|channels?|wavelengths?|rgb", "T": r"t|.*time.*|day|month|year"}


class NetcdfSource(ArraySource):
    def _open(self, resources: ExitStack) -> None:
        with gdal(GDAL_NETCDF_ASSUME_LONGLAT="YES"):
            super()._open(resources)
            variables = self._variables
            each = self.info.band_count // len(variables)
            self.nodata = tuple(variable.nodata for variable in variables for _ in range(each))
            lines = [(variable.scales[0], variable.offsets[0]) for variable in variables for _ in range(each)]
            self.info = placed_like(self._calibrated(self.info, lines), variables[0], self.path)

    def frame_info(self, frame: int) -> ImageInfo:
        return replace(self.info, band_names=self._names if len(self._names) == self.info.band_count else ())

    def _find_scenes(self, resources: ExitStack) -> list[Scene]:
        whole = resources.enter_context(rasterio.open(self.path.absolute(), driver="netCDF"))
        names = [f'NETCDF:"{self.path.absolute()}":{name.rpartition(":")[2]}' for name in whole.subdatasets]
        every = [resources.enter_context(rasterio.open(name, driver="netCDF")) for name in names] or [whole]
        self._check_complete(every)
        fields = [each for each in every if each.count and not _COORDINATES.fullmatch(_name(each))]
        if not fields:
            raise SegstudioError(f"{self.path} holds no variable with rows and columns.")
        main = max(fields, key=lambda each: (math.prod(each.shape), each.count))
        self._variables = variables = [
            each for each in fields if (each.shape, each.count) == (main.shape, main.count)
        ]
        self._names = tuple(map(_name, variables))
        tags = main.tags()
        # GDAL turns a grid without coordinates over, which is right only for those that it wrote itself.
        is_flipped = main.transform.is_identity and "NC_GLOBAL#GDAL" not in tags
        extra = re.findall(r"[^{},]+", tags.get("NETCDF_DIM_EXTRA", ""))
        places = [main.tags(band) for band in main.indexes]
        sizes = [len({place.get(f"NETCDF_DIM_{name}") for place in places}) for name in extra]
        if math.prod(sizes) != main.count:
            extra, sizes = [""], [main.count]
        bands = np.arange(1, main.count + 1).reshape(sizes)
        dtype = np.result_type(*(each.dtypes[0] for each in variables))

        def read(index: Index) -> np.ndarray:
            chosen, (rows, cols) = np.asarray(bands[index[1:-2]]), index[-2:]
            top = main.height - rows.stop if is_flipped else rows.start
            window = (top, top + rows.stop - rows.start), (cols.start, cols.stop)
            with gdal():
                planes = np.array(
                    [each.read(chosen.ravel().tolist(), window=window) for each in variables], dtype
                )
            planes = planes.reshape(len(variables), *chosen.shape, *planes.shape[2:])
            return planes[..., ::-1, :] if is_flipped else planes

        letters = (
            next((key for key, words in _AXES.items() if re.fullmatch(words, n.lower())), "Q") for n in extra
        )
        array = LazyArray((len(variables), *sizes, *main.shape), dtype, read)
        return [Scene(f"C{''.join(letters)}YX", [array], pieces=main.block_shapes[:1])]

    def _check_complete(self, variables: list[rasterio.DatasetReader]) -> None:
        """In the classic format, which has no compression, what is cut off would be read as zeros."""
        with self.path.open("rb") as file:
            is_classic = file.read(3) == b"CDF"
        sizes = (
            math.prod(each.shape) * np.dtype(name).itemsize for each in variables for name in each.dtypes
        )
        if is_classic and sum(sizes) > self.path.stat().st_size:
            raise EOFError


def _name(variable: rasterio.DatasetReader) -> str:
    return variable.tags(1).get("NETCDF_VARNAME", "")
