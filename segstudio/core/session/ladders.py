"""A tile along the ladder, with the pictures that it is judged on."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from segstudio.core.imaging.contrast import Contrast
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.learning.ladder import TileStudy
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import Origin, Tile, Verdict, VerdictRecord
from segstudio.core.project.entries import ProjectImage
from segstudio.core.rendering.pictures import Scene

# Steps look alike while the number of regions and U_w stay this close to the first of them.
_ALIKE_COUNT_RATIO, _ALIKE_UW = 1.2, 0.02


class LadderRequest(NamedTuple):
    """All that decides a ladder. `parameters` are the segmenter's besides k, sorted by name."""

    image: ProjectImage
    tile: Tile
    setup: Setup
    contrast: Contrast
    parameters: tuple[tuple[str, float], ...] = ()
    ks: tuple[float, ...] = LADDER


@dataclass(frozen=True, eq=False)
class Ladder:
    """A study of a tile and a scene for each of its steps, the tile lying in its surroundings."""

    request: LadderRequest
    study: TileStudy
    original: Scene
    scenes: Sequence[Scene]

    @property
    def nbytes(self) -> int:
        return self.original.nbytes + sum(
            scene.labels.nbytes for scene in self.scenes if scene.labels is not None
        )

    @cached_property
    def alike(self) -> list[range]:
        """The steps, in runs that look alike."""
        counts, uws = self.study.region_counts, self.study.columns["uw"]
        starts = [0]
        for step in range(1, len(counts)):
            ratio = max(counts[step], 1) / max(counts[starts[-1]], 1)
            if (
                abs(math.log(ratio)) > math.log(_ALIKE_COUNT_RATIO)
                or abs(uws[step] - uws[starts[-1]]) > _ALIKE_UW
            ):
                starts.append(step)
        return [range(*ends) for ends in zip(starts, [*starts[1:], len(counts)], strict=True)]

    def record(self, step: int, verdict: Verdict, observer: str, origin: Origin) -> VerdictRecord:
        """A verdict given now on one of the steps."""
        image, tile, setup = self.request[:3]
        return VerdictRecord(
            verdict,
            parameters={"k": self.study.ks[step], **self.study.parameters},
            features=self.study.features[step],
            setup=image.setup_under(setup),
            working_size=tile.working_size,
            tile=tile,
            observer=observer,
            origin=origin,
            time=time.time(),
        )
