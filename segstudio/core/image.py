"""An image as its file holds it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segstudio.core.errors import SegstudioError

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Georeference:
    """Where an image lies: a CRS as WKT, and the affine map (a, b, c, d, e, f) from column and row."""

    crs: str | None
    transform: tuple[float, float, float, float, float, float]


@dataclass(frozen=True, eq=False)
class Image:
    """Upright pixels in the file's own type.

    Attributes
    ----------
    pixels : (H, W, bands) array
    valid : (H, W) bool array
        False where a pixel is transparent, NaN or nodata.
    pixel_size : float or None
        Metres a pixel, where the file states it.
    stack_range : (low, high) or None
        The intensity range of the whole stack that this is a frame of.
    """

    pixels: np.ndarray
    valid: Mask
    pixel_size: float | None = None
    georeference: Georeference | None = None
    band_names: tuple[str, ...] = ()
    stack_range: tuple[float, float] | None = None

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
    """Wrap an (H, W) or (H, W, bands) array. Its masked and non-finite pixels are invalid."""
    if isinstance(image, Image):
        return image
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise SegstudioError(
            "An image is an array of numbers shaped (H, W) or (H, W, bands), "
            f"not {pixels.dtype} shaped {pixels.shape}."
        )
    pixels = np.atleast_3d(pixels)
    valid = np.isfinite(pixels).all(axis=2) if pixels.dtype.kind == "f" else np.ones(pixels.shape[:2], bool)
    if np.ma.is_masked(image):
        valid &= ~np.atleast_3d(np.ma.getmaskarray(image)).all(axis=2)
    return Image(pixels, valid)


def plain(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """The array as kernels want it: numba compiles anew for other layouts and for read-only arrays."""
    return np.require(array, dtype, ["C", "W"])
