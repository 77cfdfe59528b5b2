"""What every reader offers, and the steps from stored samples to an image that they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from segstudio.core.errors import SegstudioError
from segstudio.core.geometry import Axis
from segstudio.core.image import Georeference, Image, Mask, plain
from segstudio.core.tiles import Rect


@dataclass(frozen=True)
class ImageInfo:
    """What a file's header says about it.

    Attributes
    ----------
    shape : upright (H, W)
    band_count : without alpha
    pixel_size : metres a pixel; a camera's or an editor's dpi is none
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
    calibration: tuple[tuple[float, float], ...] = ()

    @property
    def pixel_bytes(self) -> int:
        return self.band_count * np.dtype(self.dtype).itemsize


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


class Source(ABC):
    """An open file, for one thread at a time.

    Attributes
    ----------
    shapes : the full size, then that of each stored overview
    windowed : whether a window can be read without decoding the rest
    """

    info: ImageInfo
    shapes: list[tuple[int, int]]
    windowed = False
    alpha_band: int | None = None
    nodata: float | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        with ExitStack() as resources:
            self._open(resources)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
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

    def read(self, frame: int, level: int = 0, window: Rect | None = None) -> Image:
        """A frame, or a window of it, at the size `shapes[level]`."""
        window = window or Rect.whole(self.shapes[level])
        with reading(self.path):
            pixels, valid = self._decode(frame, level, window)
            if not self.windowed:
                pixels = pixels[window.slices]
            if valid is None:
                valid = np.ones(pixels.shape[:2], bool)
            if self.alpha_band is not None:
                valid &= pixels[..., self.alpha_band] > 0
                pixels = np.delete(pixels, self.alpha_band, axis=2)
            pixels = plain(pixels, self.info.dtype)
            if self.nodata is not None:
                valid &= (pixels != self.nodata).any(axis=2)
            if pixels.dtype.kind == "f":
                valid &= np.isfinite(pixels).all(axis=2)
        return Image(pixels, valid, self.info.pixel_size, self.info.georeference, self.info.band_names)

    def _settle_alpha(self, band: int) -> None:
        """Take a band that is tagged as alpha out of `info`, unless it holds a picture.

        GDAL and tifffile tag any fourth band as alpha unless told otherwise, near-infrared included.
        Real alpha is clear or opaque nearly everywhere.
        """
        height, width = self.info.shape
        span = min(width, 4096)
        rows = [Rect((width - span) // 2, height * part // 4, span, 1) for part in (1, 2, 3)]
        windows = rows if self.windowed else rows[:1]
        pixels = np.concatenate(
            [self._decode(0, 0, window)[0].reshape(-1, self.info.band_count) for window in windows]
        )
        sample = pixels[pixels.any(axis=1), band].astype(float)
        tops = (1, 255, 65535) if pixels.dtype != np.uint8 else (255,)
        extreme = (sample == 0) | np.isclose(sample[:, None], tops, rtol=0.02).any(axis=1)
        if 2 * extreme.sum() >= extreme.size:
            names = self.info.band_names
            self.alpha_band = band
            self.info = replace(
                self.info, band_count=self.info.band_count - 1, band_names=names[:band] + names[band + 1 :]
            )


def working_type(path: Path, stored: np.dtype) -> str:
    """The type that samples are delivered in: the file's own, in this machine's byte order."""
    if stored.kind not in "buif":
        raise SegstudioError(f"{path} holds {stored.name} values: save their magnitude as an image instead.")
    return "float32" if stored.name == "float16" else stored.name


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def upright_shape(height: int, width: int, orientation: int) -> tuple[int, int]:
    return (width, height) if orientation in (5, 6, 7, 8) else (height, width)
