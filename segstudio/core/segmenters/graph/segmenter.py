"""Felzenszwalb and Huttenlocher's graph segmenter, with Frosio and Ratner's k map."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from segstudio.core._support.cache import MemoryCache
from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.labels import Labels, compact, crop_labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.base import Resizable, ResizableSegmenter, checked_k
from segstudio.core.segmenters.graph.edges import MAX_PIXELS, SortedEdges, sorted_edges
from segstudio.core.segmenters.graph.forest import grow_regions
from segstudio.core.segmenters.joining import absorb_small_regions


class GraphSegmenter(ResizableSegmenter):
    name: Literal["graph"] = "graph"
    version: Literal[1] = 1
    min_size: int = Field(
        5, ge=1, le=10**9, title="Smallest object", description="Smaller regions join a neighbour (pixels)."
    )
    sigma: float = Field(0.5, ge=0, le=20, title="Smoothing", description="Blur before comparing (pixels).")
    margin: int = Field(
        240, ge=0, le=10**5, title="Tile margin", description="Surroundings segmented with a tile (pixels)."
    )

    summary: ClassVar[str] = "Joins similar neighbouring pixels; follows fine detail. The paper's segmenter."
    slow_to_label: ClassVar[bool] = True
    has_reference: ClassVar[bool] = True

    def prepare(self, normalised: NormalisedImage) -> Resizable:
        if normalised.valid.size > MAX_PIXELS:
            raise SegstudioError(
                f"The graph segmenter takes up to {MAX_PIXELS // 10**6:,} megapixels and this image has "
                f"{normalised.valid.size / 1e6:,.0f}: choose a working size."
            )
        return PreparedGraph(sorted_edges(normalised, self.sigma), normalised.valid, self.min_size)

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        """The tile with its margin, or the whole image where that is no more work, since it is exact."""
        if shape[0] * shape[1] <= (tile.width + 2 * self.margin) * (tile.height + 2 * self.margin):
            return Rect.whole(shape)
        return tile.grown(self.margin, shape)


@dataclass(frozen=True, eq=False)
class PreparedGraph:
    """An image's sorted edges, 24 bytes a pixel, which serve every k."""

    graph: SortedEdges
    valid: Mask
    min_size: int

    @property
    def nbytes(self) -> int:
        return self.graph.edges.nbytes + self.valid.nbytes

    def labels_above(self, min_size: int, k: float, kept: MemoryCache[np.ndarray]) -> Labels:
        """As `labels`, under another smallest object. The regions grown at k serve every size."""

        def grow() -> np.ndarray:
            return compact(grow_regions(self.graph, self.valid, checked_k(k, self.valid.shape))[0])

        labels = kept.get(("grown", k), grow).astype(np.int32)
        sizes = np.bincount(labels.ravel()).astype(np.int32)
        sizes[0] = 0
        absorb_small_regions(self.graph, labels, sizes, min_size)
        return labels

    def labels(self, k: float | np.ndarray, window: Rect | None = None, **parameters: float) -> Labels:
        labels, sizes = grow_regions(self.graph, self.valid, checked_k(k, self.valid.shape))
        absorb_small_regions(self.graph, labels, sizes, self.min_size)
        return crop_labels(labels, window)
