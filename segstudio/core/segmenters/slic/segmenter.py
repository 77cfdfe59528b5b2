"""SLIC superpixels (Achanta and others, 2012), on a grid that a tile shares with its whole image.

A grid fitted to the image, as is usual, would give a tile other superpixels than the whole image has
there. Here a whole number of cells spans every `PERIOD` pixels, so any part of an image that starts
at a multiple of it has the same grid, and a window needs only the few cells round it.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.lab import to_lab
from segstudio.core.imaging.labels import Labels, crop_labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.regions import region_statistics
from segstudio.core.imaging.tiles import K_MAX, Rect
from segstudio.core.segmenters.base import Parameter, Prepared, Segmenter, checked_k
from segstudio.core.segmenters.joining import join_pairs
from segstudio.core.segmenters.slic.clusters import PERIOD, cluster
from segstudio.core.segmenters.smoothing import smooth_planes

COMPACTNESS = Parameter(
    "compactness", 5, 80, 20, "Low follows colours closely; high keeps superpixels square."
)

_CLUSTERED_CELLS = 4
"""How many cells round a window decide its clusters."""
_CONNECTED_CELLS = 1.5
"""How many cells round a window decide where its fragments go."""
_FRAGMENTS_PER_CELL = 3


class SlicSegmenter(Segmenter):
    name: Literal["slic"] = "slic"
    version: Literal[1] = 1
    sigma: float = Field(1.0, ge=0, le=20, title="Smoothing", description="Blur before comparing (pixels).")

    summary: ClassVar[str] = "Superpixels of even size, which k sets; a start for further processing."
    takes_k_map: ClassVar[bool] = False
    parameters: ClassVar[tuple[Parameter, ...]] = (COMPACTNESS,)

    def prepare(self, normalised: NormalisedImage) -> Prepared:
        values, bands = normalised.values, normalised.values.shape[2]
        if bands in (1, 3):
            colours = to_lab(values if bands == 3 else values.repeat(3, axis=2))
        else:
            colours = values * np.float32(100 / 255 / bands**0.5)
        return PreparedSlic(smooth_planes(NormalisedImage(colours, normalised.valid), self.sigma), normalised)

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        around = tile.grown(_CLUSTERED_CELLS * PERIOD // _cells_per_period(K_MAX), shape)
        left, top = around.x % PERIOD, around.y % PERIOD
        return Rect(around.x - left, around.y - top, around.width + left, around.height + top)


def _cells_per_period(k: float) -> int:
    """Superpixels are about 3 k^0.4 pixels across: 3 at k = 1, and 120 at 10,000."""
    return max(round(PERIOD / max(3 * k**0.4, 2)), 1)


@dataclass(frozen=True, eq=False)
class PreparedSlic:
    """Smoothed (bands, H, W) colours on Lab's scale, and the image that they come from."""

    planes: np.ndarray
    normalised: NormalisedImage

    @property
    def nbytes(self) -> int:
        return self.planes.nbytes + self.normalised.nbytes

    def labels(self, k: float | np.ndarray, window: Rect | None = None, **parameters: float) -> Labels:
        shape = self.normalised.shape
        k, compactness = checked_k(k, shape), parameters.get(COMPACTNESS.name, COMPACTNESS.default)
        if isinstance(k, np.ndarray):
            raise SegstudioError("The slic segmenter takes one k for the whole image, not a map.")
        window, cells = window or Rect.whole(shape), _cells_per_period(k)
        side = PERIOD / cells
        clustered = window.grown(round(_CLUSTERED_CELLS * side), shape)
        connected = window.grown(round(_CONNECTED_CELLS * side), shape)
        clusters = cluster(self.planes, cells, compactness, clustered, connected)
        labels = _connect(clusters, self.normalised.crop(connected), round(side**2 / _FRAGMENTS_PER_CELL))
        return crop_labels(labels, window.relative_to(connected))


def _connect(clusters: np.ndarray, normalised: NormalisedImage, min_size: int) -> Labels:
    """Make each connected piece a region, and join small ones to the neighbour nearest in colour."""
    from skimage.measure import label

    regions = region_statistics(normalised, label(clusters * normalised.valid, connectivity=1))
    firsts, seconds = regions.borders.first, regions.borders.second
    distances = np.square(regions.means[firsts] - regions.means[seconds]).mean(axis=1)
    order = np.argsort(distances.astype(np.float32), kind="stable")
    return join_pairs(regions.labels, firsts[order], seconds[order], regions.areas, min_size)
