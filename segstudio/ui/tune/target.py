"""The target scale, the candidates for it, and the one that is jumped to."""

import math

from segstudio.core._support.progress import Progress
from segstudio.core.pipeline.target_scale import ScaleCandidates, Suggestion, scale_for_regions
from segstudio.ui.state.context import Context
from segstudio.ui.tune.arrangement import Arrangement
from segstudio.ui.tune.layers import TITLES, PaneLayer, Picture, RegionLayer, region_layer
from segstudio.ui.tune.work_queue import WorkQueue, WorkState
from segstudio.ui.widgets.parts import deferred

_USUAL_REGIONS = 100
_NUDGE = 1.08
_REMEMBER_AFTER = 300
"""Milliseconds of rest, so that dragging the slider does not wait for the disk."""


class Target:
    """Until the user sets it, `scale` is the adaptive result's own."""

    def __init__(self, context: Context, queue: WorkQueue, arrangement: Arrangement) -> None:
        self._queue, self._arrangement = queue, arrangement
        self._remembered = context.remembered
        self._remember_soon = deferred(queue, self.remember, _REMEMBER_AFTER)
        self.chosen = self._remembered.target_scale
        self.scale = self.chosen or 40.0
        self._picture: Picture | None = None
        self._aim: Suggestion | None = None
        self.candidates: ScaleCandidates | None = None
        self.suggestion: Suggestion | None = None
        self.problem = ""
        self.waits = False

    @property
    def is_shown(self) -> bool:
        """Whether the suggestion is the very result on the screen."""
        aimed = self._aim is not None and _identity(self._aim) == _identity(self.suggestion)
        return aimed and "target" in self._arrangement.keys

    @property
    def _step(self) -> float:
        """`chosen` is in the file's pixels, and `scale` in the picture's."""
        return self._picture.step if self._picture else 1

    def set_scale(self, scale: float) -> None:
        self.scale = max(scale, 1.0)
        self._choose(self.scale * self._step)

    def nudge(self, step: int) -> None:
        if self._picture:
            self.set_scale(min(self.scale * _NUDGE**step, math.sqrt(self._picture.pixel_count)))

    def clear(self) -> None:
        self._choose(None)

    def remember(self) -> None:
        self._remember_soon.stop()
        self._remembered.target_scale = self.chosen

    def set_regions(self, count: int) -> None:
        if self._picture:
            self.set_scale(scale_for_regions(self._picture.scene.valid, count))

    def jump(self) -> None:
        self.chosen, self._aim = self.scale * self._step, None
        self._remember_soon.start()
        if "target" not in self._arrangement.keys:
            self._arrangement.show_first("target")
        self._queue.restart()

    def plan(self, picture: Picture | None, adaptive: PaneLayer | None, calm: bool) -> WorkState[PaneLayer]:
        """The layer of the candidate jumped to. The candidates wait for a `calm` moment unless asked for."""
        if picture is not self._picture:
            self._picture, self._aim = picture, None
        self.candidates, self.suggestion, self.problem = None, None, ""
        if picture is None:
            return WorkState(None)
        count = adaptive.found.count if isinstance(adaptive, RegionLayer) else _USUAL_REGIONS
        own = math.sqrt(picture.pixel_count / max(count, 1))
        self.scale = max(self.chosen / picture.step if self.chosen else own, 1.0)
        wanted = "target" in self._arrangement.keys
        # Not for each view of a large raster, which the user is mostly just passing over.
        self.waits = picture.is_part and not (wanted or self.chosen)
        survey = self._queue.need(
            "candidates",
            picture,
            lambda progress: ScaleCandidates(picture.prepared, progress),
            "Trying every scale",
            start=wanted or (calm and not self.waits and self._arrangement.page == "scale"),
        )
        self.candidates, self.problem = survey.value, survey.problem
        if self.candidates is None:
            return WorkState(None, None, survey.problem, survey.stopped)
        self.suggestion = self.candidates.suggest(self.scale)
        # The result follows the target only where that takes no segmentation.
        if wanted and (self._aim is None or self.candidates.has_labels(self.suggestion.candidate)):
            self._aim = self.suggestion
        return self._plan_result(picture, self.candidates, self._aim) if self._aim else WorkState(None)

    def _choose(self, scale: float | None) -> None:
        self.chosen = scale
        self._remember_soon.start()
        self._queue.touch()

    def _plan_result(
        self, picture: Picture, candidates: ScaleCandidates, aim: Suggestion
    ) -> WorkState[PaneLayer]:
        def work(progress: Progress) -> PaneLayer:
            return region_layer(picture, TITLES["target"], candidates.resolve(aim.target_scale, progress))

        return self._queue.need(
            "target", (candidates, _identity(aim)), work, "Segmenting at the target scale"
        )


def _identity(suggestion: Suggestion | None) -> object:
    """What decides a suggestion's labels. An estimate is aimed again at its target when it is measured."""
    if suggestion is None:
        return None
    return suggestion.target_scale if suggestion.candidate.estimated else suggestion.candidate.setting
