"""Felzenszwalb and Huttenlocher's graph segmenter, with Frosio and Ratner's k map."""

from typing import ClassVar, Literal

from pydantic import Field

from segstudio.core.levels import Levels
from segstudio.core.segmenters.base import Prepared, Segmenter
from segstudio.core.tiles import Rect


class GraphSegmenter(Segmenter):
    name: Literal["graph"] = "graph"
    version: Literal[1] = 1
    min_size: int = Field(
        5, ge=1, le=10**9, title="Smallest object", description="Smaller regions join a neighbour (pixels)."
    )
    sigma: float = Field(0.5, ge=0, le=20, title="Smoothing", description="Blur before comparing (pixels).")
    margin: int = Field(
        120, ge=0, le=2000, title="Tile margin", description="Surroundings segmented with a tile (pixels)."
    )

    summary: ClassVar[str] = "Joins similar neighbouring pixels; follows fine detail. The paper's segmenter."

    def prepare(self, levels: Levels) -> Prepared:
        raise NotImplementedError

    def context(self, tile: Rect, shape: tuple[int, int]) -> Rect:
        return tile.grown(self.margin, shape)
