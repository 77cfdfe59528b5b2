"""What every reader offers, and the steps from stored samples to an image that they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.geometry import Axis, Georeference
from segstudio.core.imaging.image import Calibration, Image, Mask, measured, plain
from segstudio.core.imaging.reading import AS_STATED
from segstudio.core.imaging.tiles import Rect

_SAMPLE_PIXELS, _SAMPLE_ROWS, _SAMPLE_WIDTH = 2**21, 8, 4096


@dataclass(frozen=True)
class ImageInfo:
    """What a file's header says about it.

    Attributes
    ----------
    shape : upright (H, W)
    band_count : without alpha
    dtype : of the pixels as they are delivered, so a float where they are calibrated
    pixel_size : metres, the side of a square of a pixel's area; a camera's or an editor's dpi is none
    pixel_aspect : a pixel's width over its height
    axes : those that count the frames, slowest first, if the file names them
    calibration : the scale and offset that each band's stored values get, if the file declares any
    is_photo : an ordinary 8-bit picture rather than a scientific raster
    """

    shape: tuple[int, int]
    band_count: int
    dtype: str
    frame_count: int = 1
    pixel_size: float | None = None
    band_names: tuple[str, ...] = ()
    is_photo: bool = False
    is_video: bool = False
    georeference: Georeference | None = None
    pixel_aspect: float = 1
    axes: tuple[Axis, ...] = ()
    calibration: Calibration | None = None

    @property
    def pixel_bytes(self) -> int:
        return self.band_count * np.dtype(self.dtype).itemsize

    def image(self, pixels: np.ndarray, valid: np.ndarray) -> Image:
        """Pixels of this file, with its units and its place."""
        units = self.pixel_size, self.georeference, self.band_names
        return Image(pixels, valid, *units, pixel_aspect=self.pixel_aspect, calibration=self.calibration)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into one sentence."""
    try:
        yield
    except SegstudioError:
        raise
    except FileNotFoundError as error:
        raise SegstudioError(f"{path} does not exist.") from error
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise SegstudioError(f"{path} cannot be read: {str(error.strerror).lower()}.") from error
    except MemoryError as error:
        raise SegstudioError(f"{path} does not fit in this machine's memory.") from error
    except Exception as error:  # Decoders meet damage with every type of exception.
        raise SegstudioError(f"{path} cannot be read: it is damaged or cut short.") from error


class Pyramid(ABC):
    """A file's frames, at each size that it stores.

    Attributes
    ----------
    shapes : the full size, then that of each stored overview
    windowed : whether a window can be read without decoding the rest
    """

    path: Path
    info: ImageInfo
    shapes: list[tuple[int, int]]
    windowed = False
    reading = AS_STATED

    @abstractmethod
    def read(self, frame: int, level: int = 0, window: Rect | None = None) -> Image:
        """A frame, or a window of it, at the size `shapes[level]`."""

    @abstractmethod
    def is_empty(self, frame: int, window: Rect) -> bool:
        """Whether the file's index shows that no pixel of a full-size window is valid."""

    def piece(self, level: int) -> tuple[int, int]:
        """The (H, W) that is decoded at once: a tile, a strip or everything."""
        return self.shapes[level]

    def frame_info(self, frame: int) -> ImageInfo:
        """`info`, with a frame's own pixel size, place and calibration."""
        return self.info

    def checked_frame(self, frame: int | None) -> int:
        count = self.info.frame_count
        if frame is None and count > 1:
            raise SegstudioError(f"{self.path} holds {count} frames: choose one, from 0 to {count - 1}.")
        if not 0 <= (frame or 0) < count:
            raise SegstudioError(f"{self.path} has no frame {frame}: its last is {count - 1}.")
        return frame or 0


class Source(Pyramid):
    """An open file, for one thread at a time.

    Attributes
    ----------
    nodata : the stored value that each band declares as none, if any does
    may_be_stack : whether its planes could be either bands or frames
    """

    may_be_stack = True
    alpha_band: int | None = None
    nodata: tuple[float | None, ...] = ()
    _indexed = False

    def __init__(self, path: Path) -> None:
        self.path = path
        with ExitStack() as resources:
            self._open(resources)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @abstractmethod
    def _open(self, resources: ExitStack) -> None:
        """Read the header, and set `info` and `shapes`."""

    @abstractmethod
    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, Mask | None]:
        """Upright (H, W, samples), alpha included, and the file's own mask. Only `windowed` readers crop."""

    def files(self) -> list[Path]:
        """Every file that the pixels and their place depend on."""
        return [self.path]

    def is_empty(self, frame: int, window: Rect) -> bool:
        with reading(self.path):
            if self._stores(frame, window):
                return False
        return not self.read(frame, 0, window._replace(width=1, height=1)).valid.any()

    def _stores(self, frame: int, window: Rect) -> bool:
        """False if the file leaves a window out, so that all of it has one value."""
        return True

    def read(self, frame: int, level: int = 0, window: Rect | None = None) -> Image:
        window = window or Rect.whole(self.shapes[level])
        with reading(self.path):
            info = self.frame_info(frame)
            pixels, valid = self._decode(frame, level, window)
            if not self.windowed:
                pixels, valid = pixels[window.slices], None if valid is None else valid[window.slices]
            if valid is None:
                valid = np.ones(pixels.shape[:2], bool)
            if self.alpha_band is not None:
                valid &= pixels[..., self.alpha_band] > 0
                pixels = np.delete(pixels, self.alpha_band, axis=2)
            if self.nodata or pixels.dtype.kind == "f":
                pixels, present = self._with_data(pixels)
                valid &= present
            if not self._indexed:
                valid &= measured(pixels)
            pixels = plain(pixels, info.dtype)
            if info.calibration:
                pixels = pixels * np.array(info.calibration.scales, info.dtype)
                pixels += np.array(info.calibration.offsets, info.dtype)
        return info.image(pixels, valid)

    def _missing(self, pixels: np.ndarray) -> np.ndarray:
        missing = ~np.isfinite(pixels) if pixels.dtype.kind == "f" else np.zeros(pixels.shape, bool)
        for band, value in enumerate(self.nodata):
            if value is not None:
                missing[..., band] |= pixels[..., band] == value
        return missing

    def _with_data(self, pixels: np.ndarray) -> tuple[np.ndarray, Mask]:
        """The pixels, and which of them have a value in every band.

        In 8 bits and in colour-coded labels no value is to spare, so only all bands together mean nodata.
        A band that is empty throughout would leave nothing, and is taken as zeros.
        """
        missing = self._missing(pixels)
        if not missing.any():
            return pixels, np.ones(pixels.shape[:2], bool)
        nowhere = np.asarray(missing.all(axis=2))
        if pixels.dtype.itemsize == 1 or (self._indexed and pixels.dtype.kind != "f"):
            return pixels, ~nowhere
        lacking = np.asarray(missing.any(axis=2))
        if (lacking != nowhere).any() and (empty := self._empty_bands).any():
            return np.where(missing & empty, 0, pixels), ~(nowhere | (missing & ~empty).any(axis=2))
        return pixels, ~lacking

    @cached_property
    def _empty_bands(self) -> np.ndarray:
        sample = self._sample()
        if self.alpha_band is not None:
            sample = np.delete(sample, self.alpha_band, axis=1)
        empty = np.asarray(self._missing(sample).all(axis=0))
        return empty & ~empty.all()

    def _sample(self) -> np.ndarray:
        """The first frame's stored samples, or some rows of a large one, shaped (pixels, samples)."""
        height, width = self.info.shape
        windows = [Rect.whole(self.info.shape)]
        if self.windowed and height * width > _SAMPLE_PIXELS:
            span = min(width, _SAMPLE_WIDTH)
            rows = (height * (2 * part + 1) // (2 * _SAMPLE_ROWS) for part in range(_SAMPLE_ROWS))
            windows = [Rect((width - span) // 2, row, span, 1) for row in rows]
        parts = [self._decode(0, 0, window)[0] for window in windows]
        return np.concatenate([part.reshape(-1, part.shape[2]) for part in parts])

    def _settle_alpha(self, band: int) -> None:
        """Take a band that is tagged as alpha out of `info`, unless it holds a picture.

        GDAL and tifffile tag any fourth band as alpha unless told otherwise, near-infrared included.
        Real alpha is opaque in most places where it is not clear, and does not hide a whole picture.
        """
        pixels = self._sample()
        shown = pixels[pixels[:, band] > 0, band]
        if shown.size:
            tops = (255,) if pixels.dtype == np.uint8 else (1, 255, 65535)
            opaque = next((top for top in tops if top >= float(shown.max())), np.inf)
            is_alpha = np.mean(shown >= 0.98 * opaque) >= 0.5
        else:
            is_alpha = (pixels == pixels[0]).all()
        if is_alpha:
            names = self.info.band_names
            self.alpha_band = band
            self.info = replace(
                self.info, band_count=self.info.band_count - 1, band_names=names[:band] + names[band + 1 :]
            )

    def _calibrated(self, info: ImageInfo, lines: Iterable[tuple[float, float]]) -> ImageInfo:
        """`info` with each band's declared scale and offset. Labels and masks keep their stored values."""
        lines = tuple((s, o) if s and np.isfinite([s, o]).all() else (1, 0) for s, o in lines)
        if self._indexed or set(lines) <= {(1, 0)}:
            return info
        stored = info.calibration.stored_type if info.calibration else info.dtype
        scales, offsets = zip(*lines, strict=True)
        real = np.result_type(stored, np.float32).name
        return replace(info, dtype=real, calibration=Calibration(scales, offsets, stored))


def pieces_under(window: Rect, piece: tuple[int, int]) -> tuple[range, range]:
    """The rows and columns of the tiles or strips that a window touches."""
    return (
        range(window.y // piece[0], -(-(window.y + window.height) // piece[0])),
        range(window.x // piece[1], -(-(window.x + window.width) // piece[1])),
    )


def working_type(path: Path, stored: np.dtype) -> str:
    """The type that samples are delivered in: the file's own, in this machine's byte order."""
    if stored.kind not in "buif":
        raise SegstudioError(f"{path} holds {stored.name} values: save their magnitude as an image instead.")
    return "float32" if stored.name == "float16" else stored.name


def colours_or_gray(palette: np.ndarray) -> np.ndarray:
    """A palette shaped (entries, 3), with one column if it has only grays."""
    return palette[:, :1] if (palette == palette[:, :1]).all() else palette


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def upright_shape(height: int, width: int, orientation: int) -> tuple[int, int]:
    return (width, height) if orientation in (5, 6, 7, 8) else (height, width)
