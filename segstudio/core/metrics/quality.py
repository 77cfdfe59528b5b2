"""Lu, Wan and Li's scale-constrained quality."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import ImageLike
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.lengths import scale_in_pixels
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.regions import RegionStatistics, known_pixels, region_statistics
from segstudio.core.metrics.saliency import Saliency

_SALIENCY_TO_DISTANCE = 1.942  # The paper's equation 8.


@dataclass(frozen=True)
class ScaleQuality:
    """How good a segmentation is at its own scale, and for a target scale. None means undefined.

    Attributes
    ----------
    scale : s, the square root of the mean region area, in pixels
    d_intra, d_inter : the spectral distances within and between regions
    n_regions, n_pairs : the regions, and the pairs of them that touch
    """

    scale: float | None
    d_intra: float | None
    d_inter: float | None
    n_regions: int
    n_pairs: int
    target_scale: float | None = None

    @property
    def q0(self) -> float | None:
        """Absolute quality, d_inter / (2 d_intra)."""
        return self.d_inter / (2 * self.d_intra) if self.d_inter is not None and self.d_intra else None

    @property
    def qr(self) -> float | None:
        """Q_0, lowered by the factor by which the scale misses the target."""
        if self.q0 is None or self.scale is None or self.target_scale is None:
            return None
        return self.q0 / scale_offset(self.scale, self.target_scale)

    def at(self, target_scale: float | None) -> "ScaleQuality":
        """The same measurements for another target."""
        pixels = None if target_scale is None else scale_in_pixels(target_scale, None)
        return replace(self, target_scale=pixels)


def scale_offset(scale: float, target_scale: float) -> float:
    """The factor, 1 or more, between two scales."""
    return max(scale, target_scale) / min(scale, target_scale)


class QualityMeter:
    """Scores many label maps of one image, which it converts and blurs once. Threads may share it."""

    def __init__(self, normalised: NormalisedImage) -> None:
        self.normalised = normalised
        self._saliency = Saliency(normalised)

    @property
    def nbytes(self) -> int:
        return self._saliency.nbytes

    def __call__(self, labels: Labels) -> ScaleQuality:
        """Score labels 1..n, with 0 for no data."""
        return self.of_regions(region_statistics(self.normalised, labels))

    def of_regions(self, regions: RegionStatistics) -> ScaleQuality:
        """Score regions that are already measured."""
        if regions.n_regions == 0:
            return ScaleQuality(None, None, None, 0, 0)
        scale = math.sqrt(regions.n_pixels / regions.n_regions)
        d_intra = _SALIENCY_TO_DISTANCE * self._saliency.mean(regions)
        first, second, _ = regions.borders
        pairs = len(first)
        root_costs = _summed_root_costs(first, second, regions.areas, regions.means)
        d_inter = root_costs / (pairs * scale) if pairs else None
        return ScaleQuality(scale, d_intra, d_inter, regions.n_regions, pairs)


def scale_quality(
    image: ImageLike | NormalisedImage, labels: ArrayLike, target_scale: float | None = None
) -> ScaleQuality:
    """Score a segmentation without a ground truth (Lu, Wan and Li, 2016).

    Parameters
    ----------
    image : Image, or (H, W) or (H, W, bands) array
    labels : (H, W) array of any integers
    target_scale : float, optional
        s_t, the side in pixels of a square as large as the mean region that is wanted. Q_r needs it.

    Examples
    --------
    >>> ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    >>> quality = scale_quality(ramp, ramp // 64, target_scale=64)
    >>> quality.scale, round(quality.q0, 1), round(quality.qr, 1)
    (128.0, 1.0, 0.5)
    """
    normalised = normalise(image)
    normalised = NormalisedImage(normalised.values, known_pixels(labels, normalised.valid))
    return QualityMeter(normalised)(renumber(labels, normalised.valid)).at(target_scale)


@kernel
def _summed_root_costs(first: np.ndarray, second: np.ndarray, areas: np.ndarray, means: np.ndarray) -> float:
    """The sum over adjacent regions of sqrt(2 · the cost of merging them)."""
    total, bands = 0.0, means.shape[1]
    for pair in range(first.size):
        i, j = first[pair], second[pair]
        square = 0.0
        for band in range(bands):
            square += (means[i, band] - means[j, band]) ** 2
        total += math.sqrt(2 * square * areas[i] * areas[j] / ((areas[i] + areas[j]) * bands))
    return total
