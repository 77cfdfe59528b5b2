"""An image as its file holds it."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.geometry import Georeference as Georeference

Mask = NDArray[np.bool_]

_FILL_VALUES = (-999, -9999, -32767, -32768, -99999, -999999, -(2**31) + 1, -(2**31))
_BEYOND_MEASURE = 1e30
_SHORTEST_SIDE = 16


@dataclass(frozen=True)
class Calibration:
    """What a file declares for each band: real value = stored value * scale + offset."""

    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    stored_type: str


@dataclass(frozen=True, eq=False)
class Image:
    """Upright pixels in the file's own type or, where it declares a scale or offset, in real values.

    Attributes
    ----------
    pixels : (H, W, bands) array
    valid : (H, W) bool array
        False where a pixel is transparent, NaN or nodata.
    pixel_size : float or None
        Metres a pixel, where the file states it.
    stack_range : (low, high) or None
        The intensity range of the stack or batch that this is a part of.
    calibration : Calibration or None
        What has been applied to the stored values.
    pixel_aspect : float
        A pixel's width over its height. `pixel_size` is the side of a square of the same area.
    """

    pixels: np.ndarray
    valid: Mask
    pixel_size: float | None = None
    georeference: Georeference | None = None
    band_names: tuple[str, ...] = ()
    stack_range: tuple[float, float] | None = None
    calibration: Calibration | None = None
    pixel_aspect: float = 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def band_count(self) -> int:
        return self.pixels.shape[2]

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + self.valid.nbytes


ImageLike = Image | np.ndarray


def as_image(image: ImageLike) -> Image:
    """Wrap an (H, W) or (H, W, bands) array. A pixel that is masked or not `measured` is invalid."""
    if isinstance(image, Image):
        return image
    if isinstance(image, str | PathLike):
        raise SegstudioError(f"An image is wanted, not a path: read {image} with read_image first.")
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise SegstudioError(
            "An image is an array of numbers shaped (H, W) or (H, W, bands), "
            f"not {pixels.dtype} shaped {pixels.shape}."
        )
    pixels = np.atleast_3d(pixels)
    height, width, bands = pixels.shape
    if bands >= _SHORTEST_SIDE and (width == bands or 2 * height <= min(width, bands)):
        raise SegstudioError(
            f"An array shaped {pixels.shape} looks like a volume or has its bands first: "
            "give one (H, W) slice, or put the bands last with np.moveaxis(array, 0, -1)."
        )
    valid = measured(pixels)
    if np.ma.is_masked(image):
        valid &= ~np.atleast_3d(np.ma.getmaskarray(image)).any(axis=2)
    return Image(pixels, valid)


def measured(pixels: np.ndarray) -> Mask:
    """Where no band of (H, W, bands) pixels is NaN, infinite, or a customary fill value such as -9999.

    Such a value counts as fill only if it lies well below all the others.
    """
    valid = np.ones(pixels.shape[:2], bool)
    if pixels.dtype.kind not in "if":
        return valid
    lowest = float(pixels.min())
    if not (lowest > -_BEYOND_MEASURE and float(pixels.max()) < _BEYOND_MEASURE):
        valid = (np.abs(pixels) < np.float32(_BEYOND_MEASURE)).all(axis=2)
        lowest = float(pixels.min(where=valid[..., None], initial=0))
    if lowest in _FILL_VALUES:
        fill = pixels == lowest
        if not (~fill & (pixels < 0.9 * lowest))[valid].any():
            valid &= ~fill.any(axis=2)
    return valid


def plain(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """The array as kernels want it: numba compiles anew for other layouts and for read-only arrays."""
    return np.require(array, dtype, ["C", "W"])
