"""A tile's ladder without its pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.learning.features import StepMeter, nothing_to_judge, tile_features
from segstudio.core.model.verdicts import Tile
from segstudio.core.pipeline.segmentation import Step


@dataclass(frozen=True, eq=False)
class TileStudy:
    """What is known of a tile before any verdict.

    Attributes
    ----------
    ks, features, region_counts : one entry for each step, by rising k
    blank : whether there is nothing to judge
    parameters : the segmenter's parameters besides k
    """

    tile: Tile
    ks: Sequence[float]
    features: Sequence[Mapping[str, float]]
    region_counts: Sequence[int]
    blank: bool
    parameters: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def has_borders(self) -> bool:
        """Whether any step shows something to judge."""
        return not self.blank and max(self.region_counts) > 1

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each parameter and feature along the ladder."""
        return {
            "k": np.array(self.ks, float),
            **{name: np.full(len(self.ks), value) for name, value in self.parameters.items()},
            **{name: np.array([step[name] for step in self.features]) for name in self.features[0]},
        }


def study_tile(
    tile: Tile,
    tile_levels: NormalisedImage,
    steps: Sequence[Step],
    parameters: Mapping[str, float] | None = None,
    reference: Labels | None = None,
) -> TileStudy:
    """Sum up the `steps` of a tile's sweep, made with the segmenter's further `parameters`.

    `reference` is the tile's crop of the reference regions, for a segmenter that has them.
    """
    constant, meter = tile_features(tile_levels), StepMeter(tile_levels, reference)
    features = parallel_map(lambda step: constant | meter(step), steps)
    return TileStudy(
        tile,
        ks=tuple(step.k for step in steps),
        features=features,
        region_counts=tuple(int(step["regions"]) for step in features),
        blank=nothing_to_judge(tile_levels, constant),
        parameters=dict(parameters or {}),
    )
