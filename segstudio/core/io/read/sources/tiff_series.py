"""A TIFF series: its frames and windows, decoding no more than they need, and the files that hold it."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import core_count
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.arrays import MOST_UNNAMED_BANDS
from segstudio.core.io.read.sources.base import pieces_under
from segstudio.core.io.read.sources.tiff_metadata import ome_root

Page = tifffile.TiffPage | tifffile.TiffFrame

_BAND_AXES = "CSE"


class Frames:
    """A series whose channels and samples are bands, and whose other axes (z, time, ...) count frames."""

    def __init__(self, series: tifffile.TiffPageSeries) -> None:
        self.series = series
        axes, sizes = series.axes, series.shape
        if axes == "QYX" and sizes[2] <= MOST_UNNAMED_BANDS < min(sizes[:2]):
            axes = "YXS"  # An (H, W, bands) array that was saved with no word about its axes.
        for axis, following in (("X", "S"), ("Y", "X")):  # tifffile drops a side of one pixel.
            if axis not in axes:
                at = axes.index(following) if following in axes else len(axes)
                axes, sizes = axes[:at] + axis + axes[at:], (*sizes[:at], 1, *sizes[at:])
        self._axes, self._sizes = axes, sizes
        self._frame_axes = [i for i, axis in enumerate(axes) if axis not in _BAND_AXES + "YX"]
        self.shape = sizes[axes.index("Y")], sizes[axes.index("X")]
        self.frame_axes = [(axes[i], sizes[i]) for i in self._frame_axes]
        self.count = math.prod(sizes[i] for i in self._frame_axes)
        self.bands = math.prod(sizes) // (self.count * math.prod(self.shape))
        self.layout = (self.shape, self.bands, series.dtype)
        page = series.keyframe
        self._outer = len(axes) - len(page.axes)
        self._by_page = (
            series.dataoffset is None and axes[self._outer :] == page.axes and page.imagedepth == 1
        )
        in_pieces = (page.tilelength or page.rowsperstrip) < self.shape[0]
        self.windowed = series.dataoffset is not None or (self._by_page and in_pieces)
        self.piece = (
            (1, 1) if series.dataoffset is not None else _piece(page) if self.windowed else self.shape
        )
        self._complete: set[int] = set()

    def stores(self, frame: int, window: Rect) -> bool:
        """False if all tiles or strips under a window are left out of a sparse file."""
        if not self._by_page:
            return True
        pages = self._pages(self._index(frame))
        return any(page.databytecounts[number] for page in pages for number in _numbers(page, window))

    def _index(self, frame: int) -> list[int | slice]:
        index: list[int | slice] = [slice(None)] * len(self._axes)
        places = np.unravel_index(frame, [self._sizes[i] for i in self._frame_axes] or [1])
        for axis, place in zip(self._frame_axes, places, strict=False):
            index[axis] = int(place)
        return index

    def _pages(self, index: list[int | slice]) -> Iterator[Page]:
        outer = self._sizes[: self._outer]
        for number in (
            np.arange(math.prod(outer)).reshape(outer)[tuple(index[: self._outer])].ravel().tolist()
        ):
            if (page := self.series[number]) is None:
                raise EOFError
            if number not in self._complete:
                ends = np.add(page.dataoffsets, page.databytecounts)
                if ends.max() > page.parent.filehandle.size:
                    raise EOFError
                self._complete.add(number)
            yield page

    def read(self, frame: int, window: Rect) -> np.ndarray:
        """Stored samples, shaped (H, W, bands)."""
        index = self._index(frame)
        if self._by_page:
            planes = [_read_page(page, window) for page in self._pages(index)]
            return planes[0] if len(planes) == 1 else np.dstack(planes)
        index[self._axes.index("Y")], index[self._axes.index("X")] = window.slices
        left = [axis for axis, part in zip(self._axes, index, strict=True) if isinstance(part, slice)]
        samples = self._mapped() if self.series.dataoffset is not None else self._whole
        samples = np.moveaxis(samples[tuple(index)], (left.index("Y"), left.index("X")), (0, 1))
        return np.array(samples, self.series.dtype, order="C").reshape(window.height, window.width, -1)

    def _mapped(self) -> np.ndarray:
        file = self.series.keyframe.parent
        stored = self.series.dtype.newbyteorder(file.byteorder)
        return np.memmap(file.filehandle.path, stored, "r", self.series.dataoffset or 0, self._sizes)

    @cached_property
    def _whole(self) -> np.ndarray:
        return self.series.asarray().reshape(self._sizes)


def _piece(key: tifffile.TiffPage) -> tuple[int, int]:
    return (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, key.imagewidth)


def _numbers(page: Page, window: Rect) -> list[int]:
    """Of the tiles or strips under a window."""
    if (key := page.keyframe) is None:
        raise EOFError
    planes, _, height, width, _ = key.shaped
    down, across = map(len, pieces_under(Rect(0, 0, width, height), _piece(key)))
    rows, cols = pieces_under(window, _piece(key))
    return [(plane * down + row) * across + col for plane in range(planes) for row in rows for col in cols]


def _read_page(page: Page, window: Rect) -> np.ndarray:
    if page.keyframe is None:
        raise EOFError
    key, file = page.keyframe, page.parent.filehandle
    if file.closed:  # tifffile keeps the further files of an image closed.
        file.open()
        with closing(file):
            return _read_page(page, window)
    planes, _, height, width, samples = key.shaped
    if window == Rect(0, 0, width, height):
        stored = page.asarray(maxworkers=core_count()).reshape(planes, height, width, samples)
        stored = stored[:, *window.slices]
    else:
        stored = np.full((planes, window.height, window.width, samples), key.nodata, key.dtype)
        for number in _numbers(page, window):
            file.seek(page.dataoffsets[number])
            data = file.read(page.databytecounts[number]) or None
            block, (plane, _, y, x, _), _ = key.decode(
                data, number, jpegtables=page.jpegtables, jpegheader=key.jpegheader
            )
            if block is not None:
                top, left = max(y, window.y), max(x, window.x)
                part = block[
                    0, top - y : window.y + window.height - y, left - x : window.x + window.width - x
                ]
                stored[plane, top - window.y :, left - window.x :][: len(part), : part.shape[1]] = part
    return np.moveaxis(stored, 0, 2).reshape(window.height, window.width, -1)


def open_tiff(path: Path) -> tuple[tifffile.TiffFile, list[Path]]:
    """A TIFF with its OME metadata, and the other file that holds this, if one does."""
    tiff = tifffile.TiffFile(path)
    root = ome_root(tiff)
    pointer = None if root is None else root.find("{*}BinaryOnly")
    if root is None or pointer is None:
        return tiff, []
    master = path.parent / Path(pointer.get("MetadataFile", "")).name
    with suppress(OSError, ValueError, ElementTree.ParseError):  # Without it the file is a plain TIFF.
        if master.suffix.lower() in (".ome", ".xml"):
            whole = ElementTree.parse(master).getroot()
        else:
            with tifffile.TiffFile(master) as other:
                whole = ElementTree.fromstring(other.ome_metadata or "")
        # tifffile takes the root's UUID for that of the file that it opens.
        whole.set("UUID", root.get("UUID", ""))
        ElementTree.register_namespace("", whole.tag[1:].partition("}")[0])
        joined = tifffile.TiffFile(path, omexml=ElementTree.tostring(whole, "unicode"))
        tiff.close()
        return joined, [master]
    return tiff, []


def files_of(series: tifffile.TiffPageSeries, path: Path) -> list[Path]:
    """The files that hold a series' planes."""
    if not series.is_multifile and series.keyframe.parent is series.parent:
        return [path]
    tiffs = dict.fromkeys(page.parent for page in series if page is not None)
    return [path if tiff is series.parent else Path(tiff.filehandle.path) for tiff in tiffs]


def check_present(path: Path, pixels: ElementTree.Element | None, series: tifffile.TiffPageSeries) -> None:
    """tifffile would put zeros for the planes of a missing file."""
    if pixels is None or series.kind != "ome" or all(page is not None for page in series):
        return
    for link in pixels.iterfind("{*}TiffData/{*}UUID[@FileName]"):
        if not (part := path.parent / link.attrib["FileName"]).is_file():
            raise SegstudioError(f"{path} is one file of an image whose other file {part} does not exist.")
