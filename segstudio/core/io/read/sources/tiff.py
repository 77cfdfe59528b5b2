"""TIFF as cameras, scanners and microscopes write it, through tifffile."""

import logging
import math
import struct
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from segstudio.core._support.warning import warn
from segstudio.core.imaging.geometry import Axis, size_and_aspect
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import (
    ImageInfo,
    Source,
    colours_or_gray,
    upright,
    upright_shape,
    working_type,
)
from segstudio.core.io.read.sources.data_bar import scan_rows
from segstudio.core.io.read.sources.kinds import SIDE_PICTURES, is_on_a_map
from segstudio.core.io.read.sources.limits import TILE_IT, check_fits
from segstudio.core.io.read.sources.tiff_metadata import Header, headers
from segstudio.core.io.read.sources.tiff_series import Frames, check_present, files_of, open_tiff

_GEO_TAGS = (
    "GeoKeyDirectoryTag",
    "ModelTiepointTag",
    "ModelTransformationTag",
    "RPCCoefficientTag",
    "GDAL_METADATA",
)
_PLAIN_COLOURS = ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "SEPARATED")
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)

# What tifffile logs about a damaged file, the user hears in one sentence.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def needs_gdal(path: Path) -> bool:
    """Whether a TIFF is a map, or stores colours that tifffile leaves unconverted."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        plain = PHOTOMETRIC(page.photometric).name in _PLAIN_COLOURS or page.compression in _JPEG
        return not plain or any(name in page.tags for name in _GEO_TAGS) or is_on_a_map(path)


def may_have_parts(path: Path) -> bool:
    """Whether a TIFF's OME metadata names files."""
    with tifffile.TiffFile(path) as tiff:
        return tiff.is_mmstack or any(
            word in (tiff.ome_metadata or "") for word in ("FileName", "BinaryOnly")
        )


class TiffSource(Source):
    def __init__(self, path: Path, indexed: bool) -> None:
        self._indexed = indexed
        super().__init__(path)

    def _open(self, resources: ExitStack) -> None:
        tiff, metadata_files = open_tiff(self.path)
        resources.enter_context(tiff)
        _check_complete(tiff)
        self._series, self._headers = self._like_series(tiff)
        parts = [file for levels in self._series for file in files_of(levels[0].series, self.path)]
        self._files = list(dict.fromkeys([self.path, *parts, *metadata_files]))
        first, header = self._series[0][0], self._headers[0]
        self._page = page = first.series.keyframe
        self._orientation = int(page.tags.valueof("Orientation", 1))
        # An instrument's colour table is a way to show measurements, not their colour.
        is_lookup = header.is_measured or first.series.dtype.itemsize > 1
        self._palette = page.photometric == PHOTOMETRIC.PALETTE and not (self._indexed or is_lookup)
        self._inverted = page.photometric == PHOTOMETRIC.MINISWHITE and not (self._indexed or tiff.is_imagej)
        self.windowed = self._orientation == 1 and first.windowed
        self.shapes = [upright_shape(*level.shape, self._orientation) for level in self._series[0]]
        del self.shapes[min(map(len, self._series)) :]
        _, _, bands = (sample := self._colours(np.zeros((1, 1, first.bands), first.series.dtype))).shape
        names = header.channel_names()
        self.info = ImageInfo(
            self.shapes[0],
            bands,
            working_type(self.path, sample.dtype),
            sum(levels[0].count for levels in self._series),
            band_names=names if len(names) == bands else (),
            axes=self._axes(),
        )
        self.info = self.frame_info(0)
        extras = page.extrasamples
        alphas = [i for i, extra in enumerate(extras) if extra != EXTRASAMPLE.UNSPECIFIED]
        if len(alphas) == 1:
            if not self.windowed:
                check_fits(self.path, self.info, self.info.shape, way_out=TILE_IT)
            self._settle_alpha(bands - len(extras) + alphas[0])
        self.info = self._calibrated(self.info, [header.calibration()] * self.info.band_count)
        if "GDAL_NODATA" in page.tags and not self._palette:
            self.nodata = (float(page.tags.valueof("GDAL_NODATA")),) * self.info.band_count
        ordinary = (
            self.info.dtype == "uint8" and self.info.band_count in (1, 3) and self.info.frame_count == 1
        )
        measured = header.is_measured or self.info.pixel_size is not None
        self.info = replace(self.info, is_photo=ordinary and not measured)

    def files(self) -> list[Path]:
        return self._files

    def piece(self, level: int) -> tuple[int, int]:
        return self._series[0][level].piece if self.windowed else self.shapes[level]

    def _stores(self, frame: int, window: Rect) -> bool:
        number, frame = self._locate(frame)
        return not self.windowed or self._series[number][0].stores(frame, window)

    def frame_info(self, frame: int) -> ImageInfo:
        sides = self._headers[self._locate(frame)[0]].sides()
        size, aspect = size_and_aspect(sides[::-1] if sides and self._orientation in (5, 6, 7, 8) else sides)
        return replace(self.info, pixel_size=size, pixel_aspect=aspect)

    def _like_series(self, tiff: tifffile.TiffFile) -> tuple[list[list[Frames]], list[Header]]:
        """The levels and header of each series that is shaped like the main one, such as a plate's positions.

        That is the one with the most data in a band, which a preview is not.
        """
        every = list(zip(tiff.series, headers(tiff), strict=True))
        own = [pair for pair in every if self.path in files_of(pair[0], self.path)] or every
        pictures = [
            (series, header)
            for series, header in own
            if not (series.keyframe.is_reduced or series.keyframe.is_mask)
            and series.name.lower() not in SIDE_PICTURES
        ] or own[:1]
        found = [([Frames(level) for level in series.levels], header) for series, header in pictures]
        main = max(
            (levels[0] for levels, _ in found),
            key=lambda frames: (math.prod(frames.shape) * frames.series.dtype.itemsize, frames.count),
        )
        like = [(levels, header) for levels, header in found if levels[0].layout == main.layout]
        if len(like) < len(found):
            message = (
                f"{self.path} holds pages of several sizes or types: only those like the largest are read."
            )
            warn(message)
        for levels, header in like:
            check_present(self.path, header.ome, levels[0].series)
        return [levels for levels, _ in like], [header for _, header in like]

    def _axes(self) -> tuple[Axis, ...]:
        """Several series are positions, R. Pages that are merely numbered have no axes."""
        named = self._series[0][0].frame_axes
        if any(levels[0].frame_axes != named for levels in self._series) or all(n in "IQ" for n, _ in named):
            return ()
        every = [("R", len(self._series)), *named]
        return tuple(Axis(name, size, self._headers[0].step(name)) for name, size in every if size > 1)

    def _locate(self, frame: int) -> tuple[int, int]:
        """A frame's series, and its number there."""
        for number, levels in enumerate(self._series):
            if frame < levels[0].count:
                return number, frame
            frame -= levels[0].count
        raise IndexError(frame)

    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, Mask | None]:
        number, frame = self._locate(frame)
        frames = self._series[number][level]
        window = window if self.windowed else Rect.whole(frames.shape)
        pixels = upright(self._colours(frames.read(frame, window)), self._orientation)
        if self._scan_share == 1:
            return pixels, None
        valid = np.ones((window.height, window.width), bool)
        valid[max(round(self._scan_share * frames.shape[0]) - window.y, 0) :] = False
        return pixels, upright(valid, self._orientation)

    @cached_property
    def _scan_share(self) -> float:
        """Of the rows, those above an electron microscope's data bar."""
        frames = self._series[0][0]
        height, width = frames.shape

        def bottom(rows: int) -> np.ndarray:
            return frames.read(0, Rect(0, height - rows, width, rows))[..., 0]

        header = self._headers[0]
        return 1 if self._indexed else scan_rows(header, bottom) / header.page.imagelength

    def _colours(self, samples: np.ndarray) -> np.ndarray:
        page = self._page
        if self._palette and page.colormap is not None:
            table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            colours = colours_or_gray(table.astype(np.uint8))[samples[..., 0].astype(np.uint16)]
            return np.dstack([colours, samples[..., 1:].astype(np.uint8)])
        if samples.dtype == np.bool_:
            return ~samples if self._inverted else samples
        top = 1.0 if samples.dtype.kind == "f" else 2 ** int(np.max(page.bitspersample)) - 1
        if page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] >= 4:
            light = (top - samples[..., :3]) * ((top - samples[..., 3:4]) / np.float32(top))
            light = light if samples.dtype.kind == "f" else light.round()
            return np.dstack([light.astype(samples.dtype), samples[..., 4:]])
        if self._inverted:
            gray = samples[..., :1]
            samples = np.dstack([~gray if samples.dtype.kind == "i" else top - gray, samples[..., 1:]])
        if samples.dtype == np.uint8 and top < 255 and not self._indexed:
            return samples * np.uint8(255 // top)
        return samples


def _check_complete(tiff: tifffile.TiffFile) -> None:
    """tifffile keeps the pages that it reaches, which would pass a stack cut short as a shorter one."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    (following,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    if following >= tiff.filehandle.size:
        raise EOFError
