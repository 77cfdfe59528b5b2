"""What the pipeline makes of an image, for the window, the commands and Python alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segstudio.core._support.cache import lazy
from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import Image, plain
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.regions import region_statistics


class RegionMeasures(NamedTuple):
    """Indexed by label: the pixels, the mean of each band in the file's intensities, and the mean k."""

    areas: np.ndarray
    means: np.ndarray
    ks: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Segmentation:
    """An image and its regions, all on its own pixel grid.

    Attributes
    ----------
    normalised : the image as it was segmented, before any reduction; None for its default mapping
    labels : (H, W) regions 1..n, and 0 for no data or background
    k_map : (H, W) array, or one k; None for labels that another method made
    """

    image: Image
    normalised: NormalisedImage | None
    labels: Labels
    k_map: np.ndarray | float | None = None

    @lazy
    def count(self) -> int:
        return int(self.labels.max())

    @property
    def is_undivided(self) -> bool:
        """Whether nothing was told apart, not even an object from its background."""
        return self.count <= 1 and np.count_nonzero(self.labels) == np.count_nonzero(self.image.valid)

    @lazy
    def measures(self) -> RegionMeasures:
        statistics = region_statistics(self.normalised or normalise(self.image), self.labels)
        pixels, ks = self.image.pixels, None
        kind = np.uint8 if pixels.dtype == np.uint8 else np.promote_types(pixels.dtype, np.float32)
        if isinstance(self.k_map, np.ndarray):
            ks = statistics.means_of(plain(self.k_map)[..., None])[:, 0]
        elif self.k_map:
            ks = np.full(len(statistics.areas), self.k_map)
        return RegionMeasures(statistics.areas, statistics.means_of(plain(pixels, kind)), ks)

    def k_values(self) -> np.ndarray:
        """The k map, with 0 for no data."""
        if self.k_map is None:
            raise SegstudioError("This segmentation has no k map.")
        return np.where(self.image.valid, np.asarray(self.k_map, np.float32), np.float32(0))


def masked_background(labels: Labels) -> np.ndarray:
    """Labels for scoring, where a plain 0 would count as a region."""
    return np.ma.masked_array(labels, labels == 0)
