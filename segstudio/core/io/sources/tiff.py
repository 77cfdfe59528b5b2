"""TIFF as cameras, scanners and microscopes write it, through tifffile."""

import logging
import math
import struct
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from segstudio.core.doubts import doubt
from segstudio.core.io.limits import TILE_IT, check_fits
from segstudio.core.io.sources.base import ImageInfo, Source, upright, upright_shape, working_type
from segstudio.core.io.sources.kinds import is_on_a_map
from segstudio.core.io.sources.tiff_metadata import channel_names, stated_pixel_size
from segstudio.core.io.sources.tiff_series import Frames
from segstudio.core.tiles import Rect

_GEO_TAGS = ("GeoKeyDirectoryTag", "ModelTiepointTag", "ModelTransformationTag", "GDAL_METADATA")
_PLAIN_COLOURS = ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "SEPARATED")
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)
_SIDE_PICTURES = ("thumbnail", "label", "macro", "map", "overview", "label image", "macro image")

# What tifffile logs about a damaged file, the user hears in one sentence.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def needs_gdal(path: Path) -> bool:
    """Whether a TIFF is a map, or stores colours that tifffile leaves unconverted."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        plain = PHOTOMETRIC(page.photometric).name in _PLAIN_COLOURS or page.compression in _JPEG
        return not plain or any(name in page.tags for name in _GEO_TAGS) or is_on_a_map(path)


class TiffSource(Source):
    def __init__(self, path: Path, indexed: bool) -> None:
        self._indexed = indexed
        super().__init__(path)

    def _open(self, resources: ExitStack) -> None:
        tiff = resources.enter_context(tifffile.TiffFile(self.path))
        _check_complete(tiff)
        self._series = self._like_series(tiff)
        first = self._series[0][0]
        self._page = page = first.series.keyframe
        self._orientation = int(page.tags.valueof("Orientation", 1))
        # ImageJ's colour table is a way to show measurements, not their colour.
        self._palette = page.photometric == PHOTOMETRIC.PALETTE and not (self._indexed or tiff.is_imagej)
        self._inverted = page.photometric == PHOTOMETRIC.MINISWHITE and not (self._indexed or tiff.is_imagej)
        self.windowed = self._orientation == 1 and first.windowed
        self.shapes = [upright_shape(*level.shape, self._orientation) for level in self._series[0]]
        del self.shapes[min(map(len, self._series)) :]
        if "GDAL_NODATA" in page.tags and not self._palette:
            self.nodata = float(page.tags.valueof("GDAL_NODATA"))
        _, _, bands = (sample := self._colours(np.zeros((1, 1, first.bands), first.series.dtype))).shape
        names = channel_names(tiff)
        self.info = ImageInfo(
            self.shapes[0],
            bands,
            working_type(self.path, sample.dtype),
            sum(levels[0].count for levels in self._series),
            stated_pixel_size(tiff),
            names if len(names) == bands else (),
        )
        extras = page.extrasamples
        alphas = [i for i, extra in enumerate(extras) if extra != EXTRASAMPLE.UNSPECIFIED]
        if len(alphas) == 1:
            if not self.windowed:
                check_fits(self.path, self.info, self.info.shape, way_out=TILE_IT)
            self._settle_alpha(bands - len(extras) + alphas[0])
        ordinary = (
            self.info.dtype == "uint8" and self.info.band_count in (1, 3) and self.info.frame_count == 1
        )
        measured = tiff.is_imagej or tiff.is_ome or self.info.pixel_size is not None
        self.info = replace(self.info, is_photo=ordinary and not measured)

    def _like_series(self, tiff: tifffile.TiffFile) -> list[list[Frames]]:
        """The levels of each series that is shaped like the largest, such as a plate's positions."""
        pictures = [
            series
            for series in tiff.series
            if not (series.keyframe.is_reduced or series.keyframe.is_mask)
            and series.name.lower() not in _SIDE_PICTURES
        ] or tiff.series[:1]
        found = [[Frames(level) for level in series.levels] for series in pictures]
        main = max(found, key=lambda levels: math.prod(levels[0].shape))[0]
        like = [levels for levels in found if levels[0].layout == main.layout]
        if len(like) < len(found):
            message = (
                f"{self.path} holds pages of several sizes or types: only those like the largest are read."
            )
            doubt(message)
        return like

    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, None]:
        for levels in self._series:
            if frame < levels[0].count:
                break
            frame -= levels[0].count
        frames = levels[level]
        samples = frames.read(frame, window if self.windowed else Rect.whole(frames.shape))
        return upright(self._colours(samples), self._orientation), None

    def _colours(self, samples: np.ndarray) -> np.ndarray:
        page = self._page
        if self._palette and page.colormap is not None:
            table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            colours = table.astype(np.uint8)[samples[..., 0].astype(np.uint16)]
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
