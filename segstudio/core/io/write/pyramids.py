"""One band of any size, written strip by strip with its overviews: as a cloud-optimised TIFF, or OME-Zarr."""

import struct
import tempfile
import zlib
from abc import abstractmethod
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import DTypeLike

from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.geometry import pixel_sides
from segstudio.core.imaging.image import Image
from segstudio.core.io.read.folders import OUTPUT_MARK
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.io.write.tiff_tags import CLASSIC_TIFF_BYTES, page_options

_SMALLEST_LEVEL = 512
_HELD_BYTES = 2**25
# How GDAL tells its readers that a TIFF is cloud-optimised.
_LAYOUT = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)


class PyramidWriter(ExitStack):
    """Takes strips from the top down, and is then told to `finish`. What no strip covers is 0.

    Each level has every second pixel of the one before, since labels cannot be averaged.
    """

    tile = 256

    def __init__(self, path: Path, like: Image | ImageInfo, dtype: DTypeLike) -> None:
        super().__init__()
        self._path, self._like, self._dtype = path, like, np.dtype(dtype)
        self._shapes = [like.shape]
        while max(self._shapes[-1]) > _SMALLEST_LEVEL:
            height, width = self._shapes[-1]
            self._shapes.append(((height + 1) // 2, (width + 1) // 2))
        self._rows: dict[int, tuple[int, np.ndarray]] = {}

    def add(self, values: np.ndarray, x: int = 0, y: int = 0) -> None:
        tile = self.tile
        for level, (_, width) in enumerate(self._shapes):
            for row in range(y // tile, -(-(y + len(values)) // tile)) if values.size else ():
                if level not in self._rows or self._rows[level][0] != row:
                    self._flush(level)
                    self._rows[level] = row, np.zeros((tile, -(-width // tile) * tile), self._dtype)
                part, top = values[max(row * tile - y, 0) : (row + 1) * tile - y], max(y - row * tile, 0)
                self._rows[level][1][top : top + len(part), x : x + part.shape[1]] = part
            values, x, y = values[y % 2 :: 2, x % 2 :: 2], (x + 1) // 2, (y + 1) // 2

    def finish(self) -> None:
        for level in list(self._rows):
            self._flush(level)

    def _flush(self, level: int) -> None:
        if level in self._rows:
            row, values = self._rows.pop(level)
            filled = np.flatnonzero(values.any(axis=0).reshape(-1, self.tile).any(axis=1))
            if len(filled):
                self._store(level, row, filled.tolist(), values)

    @abstractmethod
    def _store(self, level: int, row: int, cols: list[int], values: np.ndarray) -> None:
        """A row of tiles, of which only `cols` hold anything."""


class CogWriter(PyramidWriter):
    """The headers come first and the smallest level next, so tiles wait in a temporary file until the end."""

    def __init__(self, path: Path, like: Image | ImageInfo, dtype: DTypeLike) -> None:
        super().__init__(path, like, dtype)
        self._spool = self.enter_context(tempfile.SpooledTemporaryFile(_HELD_BYTES, dir=str(path.parent)))  # noqa: SIM115
        empty = zlib.compress(bytes(self.tile**2 * self._dtype.itemsize), 9)
        self._spool.write(empty)
        self._places = [
            np.full((-(-height // self.tile), -(-width // self.tile), 2), (0, len(empty)), np.int64)
            for height, width in self._shapes
        ]

    def _store(self, level: int, row: int, cols: list[int], values: np.ndarray) -> None:
        tiles = np.hsplit(values, values.shape[1] // self.tile)
        packed = parallel_map(lambda col: zlib.compress(tiles[col].tobytes(), 1), cols)
        for col, data in zip(cols, packed, strict=True):
            self._places[level][row, col] = self._spool.tell(), self._spool.write(data)

    def finish(self) -> None:
        super().finish()
        levels = [places.reshape(-1, 2) for places in self._places]
        # tifffile ignores an error in closing a file that it opened itself, such as a full disk.
        with self._path.open("w+b") as file:
            self._write_headers(file, sum(int((each[:, 1] + 24).sum()) for each in levels))
            file.seek(0, 2)
            for places in reversed(levels):
                for number, (start, size) in enumerate(places.tolist()):
                    self._spool.seek(start)
                    data = self._spool.read(size)
                    places[number, 0] = file.tell() + 4
                    file.write(struct.pack("<I", size) + data + data[-4:])
            file.seek(0)
            with tifffile.TiffFile(file) as tiff:
                for page, places in zip(tiff.pages, levels, strict=True):
                    tags = page.aspage().tags
                    tags["TileOffsets"].overwrite(places[:, 0].tolist())
                    tags["TileByteCounts"].overwrite(places[:, 1].tolist())

    def _write_headers(self, file: Any, size: int) -> None:
        options = page_options(self._like, has_nodata=True)
        with tifffile.TiffWriter(file, bigtiff=size > CLASSIC_TIFF_BYTES, byteorder="<") as writer:
            writer.filehandle.write(
                b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%s\0" % (len(_LAYOUT), _LAYOUT)
            )
            for shape, places in zip(self._shapes, self._places, strict=True):
                tiles = repeat(b"", places.size // 2)
                writer.write(tiles, shape=shape, dtype=self._dtype, tile=(self.tile, self.tile), **options)
                options |= {"subfiletype": 1, "extratags": options["extratags"][:1], "resolution": None}


class ZarrWriter(PyramidWriter):
    """A label image of OME-Zarr 0.4, the version that most viewers read."""

    tile = 512

    def __init__(self, path: Path, like: Image | ImageInfo, dtype: DTypeLike) -> None:
        import zarr

        super().__init__(path, like, dtype)
        sides = pixel_sides(like.pixel_size, like.pixel_aspect)
        unit, per_metre = ("micrometer", 1e6) if sides and max(sides) < 1e-3 else ("meter", 1)
        steps = [float(f"{side * per_metre:.9g}") for side in reversed(sides)] if sides else [1.0, 1.0]
        scales = (
            [{"type": "scale", "scale": [step * 2**level for step in steps]}]
            for level in range(len(self._shapes))
        )
        multiscale: dict[str, Any] = {
            "version": "0.4",
            "name": OUTPUT_MARK,
            "axes": [{"name": name, "type": "space"} | ({"unit": unit} if sides else {}) for name in "yx"],
            "datasets": [
                {"path": str(level), "coordinateTransformations": each} for level, each in enumerate(scales)
            ],
        }
        notes: dict[str, Any] = {"multiscales": [multiscale], "image-label": {"version": "0.4"}}
        group = zarr.create_group(path, zarr_format=2, attributes=notes)
        self._arrays = [
            group.create_array(
                str(level),
                shape=shape,
                dtype=self._dtype,
                chunks=(self.tile, self.tile),
                fill_value=0,
                chunk_key_encoding={"name": "v2", "separator": "/"},
            )
            for level, shape in enumerate(self._shapes)
        ]

    def _store(self, level: int, row: int, cols: list[int], values: np.ndarray) -> None:
        (height, width), tile = self._shapes[level], self.tile
        top, across = row * tile, slice(cols[0] * tile, min((cols[-1] + 1) * tile, width))
        self._arrays[level][top : top + tile, across] = values[: height - top, across]
