"""A tile along the ladder of k. The window, teaching and `sweep` all build their ladders here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.labels import Labels, crop_labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.learning.features import StepMeter, nothing_to_judge, tile_features
from segstudio.core.metrics.uncertainty import Uncertainty
from segstudio.core.model.verdicts import Tile
from segstudio.core.segmenters.base import Prepared, Segmenter


class Step(NamedTuple):
    """A segmentation at one k, with its weighted uncertainty."""

    k: float
    labels: Labels
    uw: float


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
    has_background: bool = False

    @cached_property
    def has_borders(self) -> bool:
        """Whether any step shows something to judge."""
        return not self.blank and max(self.region_counts) + self.has_background > 1

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each parameter and feature along the ladder."""
        return {
            "k": np.array(self.ks, float),
            **{name: np.full(len(self.ks), value) for name, value in self.parameters.items()},
            **{name: np.array([step[name] for step in self.features]) for name in self.features[0]},
        }


class PreparedTile:
    """A tile that is segmented in its surroundings. Threads may share it.

    `prepared` and `normalised` are those of the surroundings, and `window` is the tile's place in them.
    """

    def __init__(self, prepared: Prepared, normalised: NormalisedImage, window: Rect) -> None:
        self.prepared, self.window, self.normalised = prepared, window, normalised.crop(window)
        self.uncertainty = Uncertainty(self.normalised)

    def step(self, k: float, **parameters: float) -> Step:
        if np.ndim(k):
            raise SegstudioError("Each k of a sweep is one number, not a map.")
        labels = self.prepared.labels(k, self.window, **parameters)
        return Step(float(k), labels, self.uncertainty(labels))

    def sweep(self, ks: Iterable[float] = LADDER, **parameters: float) -> list[Step]:
        if not np.iterable(ks):
            raise SegstudioError(f"A sweep takes a list of values of k, not {ks!r}.")
        return parallel_map(lambda k: self.step(k, **parameters), ks)

    def study(
        self, tile: Tile, ks: Iterable[float], parameters: Mapping[str, float], reference: Labels | None
    ) -> tuple[TileStudy, list[Step]]:
        """Sweep and measure. `reference` has the surroundings' regions, for a segmenter that uses them."""
        steps, constant = self.sweep(ks, **parameters), tile_features(self.normalised)
        meter = StepMeter(self.normalised, None if reference is None else reference[self.window.slices])
        features = parallel_map(lambda step: constant | meter(step.labels, step.uw), steps)
        study = TileStudy(
            tile,
            ks=tuple(step.k for step in steps),
            features=features,
            region_counts=tuple(int(step["regions"]) for step in features),
            blank=nothing_to_judge(self.normalised, constant),
            parameters=dict(parameters),
            has_background=not steps[0].labels[self.normalised.valid].all(),
        )
        return study, steps


def prepare_tile(segmenter: Segmenter, normalised: NormalisedImage, rect: Rect) -> PreparedTile:
    """Prepare the tile `rect` of a whole image, with the surroundings that `segmenter` needs."""
    context = segmenter.context(rect, normalised.shape)
    surroundings = normalised.crop(context)
    return PreparedTile(segmenter.prepare(surroundings), surroundings, rect.relative_to(context))


class Swept:
    """Stands in for a prepared image whose tiles share one segmentation at each of `ks`.

    It keeps the crops of `windows`, or else the whole. `look` is shown each whole one.
    """

    def __init__(
        self,
        prepared: Prepared,
        ks: Sequence[float],
        parameters: Mapping[str, float],
        windows: Sequence[Rect | None] = (None,),
        look: Callable[[float, Labels], None] = lambda *_: None,
    ) -> None:
        def crops(k: float) -> dict[Rect | None, Labels]:
            look(k, labels := prepared.labels(k, None, **parameters))
            return {window: crop_labels(labels, window) for window in windows}

        self._crops = dict(zip(ks, parallel_map(crops, ks), strict=True))
        self.nbytes = sum(crop.nbytes for kept in self._crops.values() for crop in kept.values())

    def labels(self, k: float | np.ndarray, window: Rect | None = None, **parameters: float) -> Labels:
        kept = self._crops[float(k)]
        return kept[window] if window in kept else crop_labels(kept[None], window)
