"""Which tile and k are in front of the user, and getting their pictures."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from segstudio.core._support.progress import Progress
from segstudio.core.imaging.tiles import K_MAX, K_MIN, LADDER, ladder_step
from segstudio.core.learning.questions import Question
from segstudio.core.model.verdicts import Tile
from segstudio.core.rendering.pictures import Scene
from segstudio.core.session.events import Event
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.ladders import Ladder, LadderRequest
from segstudio.core.session.project_state import ProjectState


class Shown(NamedTuple):
    """The step on the screen. For a k between the ladder's steps, `source` is a ladder of that k alone."""

    question: Question
    ladder: Ladder
    source: Ladder
    step: int

    @property
    def scene(self) -> Scene:
        return self.source.scenes[self.step]

    @property
    def values(self) -> dict[str, float]:
        """The step's parameters and features by name."""
        study = self.source.study
        return {"k": study.ks[self.step], **study.parameters, **study.features[self.step]}


class Cursor:
    """`shown` is None until the question's pictures are ready, and `problem` says if they never will be."""

    def __init__(self, state: ProjectState, jobs: JobRunner) -> None:
        self.moved = Event[()]()
        self._state, self._jobs = state, jobs
        self.question: Question | None = None
        self.shown: Shown | None = None
        self.problem = ""

    @property
    def tile(self) -> Tile | None:
        return self.question.tile if self.question else None

    def go(self, question: Question | None, problem: str = "") -> None:
        self._jobs.give_way()
        self._jobs.cancel("tile")
        self.question = question = question and question._replace(k=_snapped(question.k))
        self.shown, self.problem = None, problem
        if question and (whole := self._state.ladder_request(question.tile, question.parameters)):
            requests = whole, (whole if question.k in LADDER else whole._replace(ks=(question.k,)))
            cache = self._state.cache
            ladder, source = map(cache.ready_ladder, requests)
            if ladder and source:
                self._arrive(question, ladder, source)
                return
            self._jobs.submit(
                "tile",
                lambda _: [cache.ladder(request) for request in requests],
                lambda ladders: self._arrive(question, *ladders),
                failed=self._fail,
            )
        self.moved.emit()

    def prefetch(self, tiles: Iterable[Tile]) -> None:
        """Make other tiles ready, with the present parameters."""
        cache, parameters = self._state.cache, self.question.parameters if self.question else {}
        requests = (self._state.ladder_request(tile, parameters) for tile in tiles)
        missing: list[LadderRequest] = [each for each in requests if each and not cache.ready_ladder(each)]

        def work(progress: Progress) -> None:
            for done, request in enumerate(missing):
                progress(done, len(missing))
                cache.ladder(request)

        if missing:  # A tile that fails says so when it is visited.
            self._jobs.submit("neighbours", work, failed=lambda _: None)

    def _arrive(self, question: Question, ladder: Ladder, source: Ladder) -> None:
        self.shown = Shown(question, ladder, source, source.study.ks.index(question.k))
        self.moved.emit()

    def _fail(self, problem: str) -> None:
        self.problem = problem
        self.moved.emit()


def _snapped(k: float) -> float:
    """A k that rounding has nudged off a step of the ladder is that step."""
    step = LADDER[ladder_step(k)]
    return step if math.isclose(k, step, rel_tol=1e-5) else min(max(k, K_MIN), K_MAX)
