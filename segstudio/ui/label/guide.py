"""Keeps the next questions chosen and their pictures ready, so that a verdict never waits."""

from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest

from PySide6.QtCore import QObject, Signal

from segstudio.core.learning.questions import Question, next_questions, shuffled_questions
from segstudio.core.learning.study import TileStudy
from segstudio.core.parallel import serial
from segstudio.core.progress import Progress
from segstudio.core.project import ProjectSettings
from segstudio.core.project.ladders import LadderRequest
from segstudio.core.project.sampling import all_tiles, sample_tiles
from segstudio.core.tiles import LADDER
from segstudio.core.verdicts import ImageRef, Tile
from segstudio.ui.project_state import ProjectState
from segstudio.ui.widgets.parts import deferred
from segstudio.ui.workspace import Context

_POOL = 200
"""How many tiles with something to judge are studied to choose from, besides one for each question asked."""
_PLANNED, _PREFETCHED = 12, 6
_BREATHER = 50


def ladder_request(
    state: ProjectState, tile: Tile, parameters: Mapping[str, float], ks: tuple[float, ...] = LADDER
) -> LadderRequest | None:
    """What to ask the library for, or None if the tile's image is not in the project."""
    image, settings = state.find(tile.image), state.settings
    if image is None:
        return None
    values = {
        each.name: parameters.get(each.name, each.default) for each in settings.setup.segmenter.parameters
    }
    return LadderRequest(image, tile, settings.setup, settings.contrast, tuple(sorted(values.items())), ks)


class Guide(QObject):
    changed = Signal()
    """A question became ready, or it became clear that none will."""

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._state, self._model, self._jobs = context.state, context.model, context.jobs
        self._warn = context.warn
        self._studies: dict[Tile, TileStudy] = {}
        self._unreadable: set[ImageRef] = set()
        self._skipped: list[Question] = []
        self._unstudied: Iterator[tuple[Tile, dict[str, float]]] | None = None
        self._all_tiles: list[Tile] | None = None
        self._queue: list[Question] = []
        self._on_screen: Question | None = None
        self._asked = 0
        self._active = False
        self._plan_outdated = False
        self._work_soon = deferred(self, self._work)
        self._state.settings_changed.connect(self._follow_settings)
        self._state.images_changed.connect(self._resample)
        self._state.observer_changed.connect(self._replan)
        self._model.planes_changed.connect(self._replan)
        self._resample()

    @property
    def is_exhausted(self) -> bool:
        busy = self._plan_outdated or any(map(self._jobs.is_busy, ("plan", "study")))
        return not (self._queue or busy or self._wants_studies)

    def set_active(self, active: bool) -> None:
        """Only an active guide computes."""
        self._active = active
        self._work_soon.start(0)

    def take(self) -> Question | None:
        """The best question whose pictures are ready."""
        for question in self._queue:
            request = ladder_request(self._state, question.tile, question.parameters)
            if request and self._state.library.ready_ladder(request):
                self._queue.remove(question)
                self._on_screen = question
                self._asked += 1
                self._jobs.cancel("plan")  # It may hold this very question.
                self._replan()
                return question
            if self._state.settings.exhaustive:
                break
        if self._on_screen:
            self._on_screen = None
            self._replan()
        return None

    def skip(self, question: Question) -> None:
        self._skipped.append(question)
        self._queue = [other for other in self._queue if other.tile != question.tile]

    def forget_skips(self) -> None:
        self._skipped.clear()
        self._replan()

    def _follow_settings(self, before: ProjectSettings) -> None:
        now = self._state.settings
        if now.setup != before.setup:
            self._studies = {}
        if (now.setup, now.working_sizes, now.exhaustive) != (
            before.setup,
            before.working_sizes,
            before.exhaustive,
        ):
            self._queue = []
            self._resample()
        self._work_soon.start(0)

    def _resample(self) -> None:
        state, sizes = self._state, self._state.settings.working_sizes

        def usable(tile: Tile) -> bool:
            image = state.find(tile.image)
            return image is not None and tile.working_size in sizes and image.suits(tile.working_size)

        for channel in ("study", "plan", "prefetch"):
            self._jobs.cancel(channel)
        self._studies = {tile: study for tile, study in self._studies.items() if usable(tile)}
        self._queue = [question for question in self._queue if usable(question.tile)]
        self._unstudied, self._all_tiles = sample_tiles(state.images, sizes, state.settings.setup), None
        self._unreadable.clear()
        self._replan()

    def _replan(self) -> None:
        self._plan_outdated = True
        # With questions in hand there is no hurry, and the lines get the interpreter first.
        self._work_soon.start(_BREATHER if len(self._queue) > 3 else 0)

    @property
    def _wants_studies(self) -> bool:
        if self._unstudied is None or self._state.settings.exhaustive:
            return False
        # Images added later must get their turn, however full the pool is.
        useful = [tile.image for tile, study in self._studies.items() if not study.blank]
        return len(useful) < _POOL + self._asked or (
            len(useful) < 3 * _POOL and 2 * len(set(useful)) < min(len(self._state.images), _POOL)
        )

    def _work(self) -> None:
        if not self._active:
            return
        if self._plan_outdated and not self._jobs.is_busy("plan"):
            self._plan()
        if not self._jobs.is_busy("prefetch") and not self._prefetch() and not self._jobs.is_busy("study"):
            self._study()

    def _plan(self) -> None:
        self._plan_outdated = False
        state, planes, shown = self._state, self._model.planes, self._on_screen
        settings, images, observer = state.settings, state.images, state.observer
        records, studies, tiles = state.verdicts.records, list(self._studies.values()), self._all_tiles
        passed = [*self._skipped, *filter(None, [shown])]
        unreadable = set(self._unreadable)

        def work(_: Progress) -> tuple[list[Question], list[Tile] | None]:
            own = [record for record in records if record.observer == observer]
            if settings.exhaustive:
                every = all_tiles(images, settings.working_sizes, settings.setup) if tiles is None else tiles
                wanted = [tile for tile in every if tile.image not in unreadable]
                questions = shuffled_questions(wanted, own, count=_PLANNED + len(passed))
                return [each for each in questions if each not in passed], every
            plans, skipped = [], {question.tile for question in passed}
            for size in settings.working_sizes:
                pool = [study for study in studies if study.tile.working_size == size]
                given = [record for record in own if record.working_size == size]
                fit = planes[size].fit if size in planes else None
                plans.append((len(given), next_questions(pool, given, fit, _PLANNED, skipped=skipped)))
            in_turn = zip_longest(*(plan for _, plan in sorted(plans, key=lambda entry: entry[0])))
            return [question for question in chain.from_iterable(in_turn) if question], None

        self._jobs.submit("plan", work, self._take_plan)

    def _take_plan(self, plan: tuple[list[Question], list[Tile] | None]) -> None:
        self._queue, self._all_tiles = plan
        self._announce()

    def _prefetch(self) -> bool:
        for question in self._queue[:_PREFETCHED]:
            request = ladder_request(self._state, question.tile, question.parameters)
            if request and not self._state.library.ready_ladder(request):
                self._compute("prefetch", request)
                return True
        return False

    def _study(self) -> None:
        if not self._wants_studies:
            return
        for tile, parameters in self._unstudied or ():
            request = ladder_request(self._state, tile, parameters)
            if request and tile not in self._studies and tile.image not in self._unreadable:
                self._compute("study", request)
                return
        self._unstudied = None
        self.changed.emit()

    def _compute(self, channel: str, request: LadderRequest) -> None:
        library, in_a_hurry = self._state.library, not self._queue

        def work(_: Progress) -> TileStudy:
            if in_a_hurry:
                return library.ladder(request).study
            with serial():  # Leaves a core to the window.
                return library.ladder(request).study

        def done(study: TileStudy) -> None:
            if channel == "study":
                self._studies[study.tile] = study
                self._plan_outdated |= len(self._queue) < _PLANNED or len(self._studies) % 10 == 0
            self._announce()

        def failed(message: str) -> None:
            image = request.image.ref
            self._unreadable.add(image)
            self._studies = {tile: study for tile, study in self._studies.items() if tile.image != image}
            self._queue = [question for question in self._queue if question.tile.image != image]
            self._warn(message)
            self._replan()

        self._jobs.submit(channel, work, done, failed=failed)

    def _announce(self) -> None:
        if not (self._work_soon.isActive() and self._queue):
            self._work_soon.start(0)
        self.changed.emit()
