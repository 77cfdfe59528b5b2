"""Keeps the next questions chosen and their pictures ready, so that a verdict never waits."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, zip_longest

from segstudio.core._support.progress import Progress
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.learning.ladder import TileStudy
from segstudio.core.learning.questions import Question, next_questions, shuffled_questions, unanswered_steps
from segstudio.core.model.fits import Fit
from segstudio.core.model.verdicts import ImageRef, Tile, VerdictRecord
from segstudio.core.project import ProjectImage, ProjectSettings
from segstudio.core.session.events import Event
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.ladders import LadderRequest
from segstudio.core.session.live_model import LiveModel
from segstudio.core.session.project_state import ProjectState
from segstudio.core.session.sampling import sample_tiles

_POOL = 200
"""How many tiles with something to judge are studied to choose from, besides one for each question asked."""
_PLANNED, _PREFETCHED = 12, 6
_STRIKING, _MOST_TRIED = 45, 9
"""The first question waits for a tile of this contrast, and asks less of each further one that is tried."""


@dataclass(frozen=True)
class Planner:
    """`records` are everyone's under the present setup. Questions in `passed` are not to be asked."""

    records: Sequence[VerdictRecord]
    observer: str
    fits: Mapping[WorkingSize, Fit | None]

    def guided(
        self, studies: Sequence[TileStudy], count: int, passed: Iterable[Question] = ()
    ) -> list[Question]:
        """Up to `count` for each working size, in turn, starting with the size that has fewest verdicts."""
        own, skipped, plans = self._own(), {question.tile for question in passed}, []
        for size in sorted({study.tile.working_size for study in studies}):
            pool = [study for study in studies if study.tile.working_size == size]
            given = [record for record in own if record.working_size == size]
            plans.append(
                (len(given), next_questions(pool, given, self.fits.get(size), count, skipped=skipped))
            )
        in_turn = zip_longest(*(plan for _, plan in sorted(plans, key=lambda entry: entry[0])))
        return [question for question in chain.from_iterable(in_turn) if question]

    def exhaustive(
        self,
        images: Iterable[ProjectImage],
        settings: ProjectSettings,
        count: int,
        passed: Collection[Question],
    ) -> list[Question]:
        """The next of all steps of all tiles, in shuffled order."""
        tiles = _all_tiles(tuple(images), settings.working_sizes, settings.setup.tile_size)
        questions = shuffled_questions(tiles, self._own(), count=count + len(passed))
        return [question for question in questions if question not in passed]

    def _own(self) -> list[VerdictRecord]:
        return [record for record in self.records if record.observer == self.observer]


@lru_cache(1)
def _all_tiles(
    images: tuple[ProjectImage, ...], sizes: tuple[WorkingSize, ...], tile_size: tuple[int, int]
) -> list[Tile]:
    grids = (
        (image, size, image.grid(size, tile_size)) for image in images for size in sizes if image.suits(size)
    )
    return [
        Tile(image.ref, size, rect, *divmod(index, len(grid.xs)))
        for image, size, grid in grids
        for index, rect in enumerate(grid.rects())
    ]


class Guide:
    def __init__(self, state: ProjectState, model: LiveModel, jobs: JobRunner) -> None:
        self.changed = Event[()]()
        """A question became ready, or it became clear that none will."""
        self._state, self._model, self._jobs = state, model, jobs
        self._studies: dict[Tile, TileStudy] = {}
        self._unreadable: set[ImageRef] = set()
        self._skipped: list[Question] = []
        self._unstudied: Iterator[tuple[Tile, dict[str, float]]] | None = None
        self._queue: list[Question] = []
        self._on_screen: Question | None = None
        self._asked: list[Question] = []
        self._active, self._reading = False, state.settings.reading
        self._plan_outdated = False
        self._work_soon = jobs.deferred(self._work)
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
        self._work_soon()

    def take(self) -> Question | None:
        """The best question whose pictures are ready."""
        self._queue = list(filter(self._is_open, self._queue))
        in_reach = self._queue[:1] if self._state.settings.exhaustive else self._queue
        question = next((each for each in in_reach if self._is_ready(each)), None) or self._improvise()
        if question or self._on_screen:
            self._on_screen = question
            self._replan()
        if question:
            self._queue = [other for other in self._queue if other != question]
            self._asked.append(question)
        return question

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
        if now.questions != before.questions:
            self._queue = []
            for channel in ("study", "prefetch"):
                self._jobs.cancel(channel)
            self._resample()
        self._work_soon()

    def _is_usable(self, tile: Tile) -> bool:
        image, size = self._state.find(tile.image), tile.working_size
        return image is not None and size in self._state.settings.working_sizes and image.suits(size)

    def _resample(self) -> None:
        state, sizes = self._state, self._state.settings.working_sizes
        self._jobs.cancel("plan")
        if self._reading != state.settings.reading:
            self._reading, self._studies, self._queue = state.settings.reading, {}, []
        self._studies = {tile: study for tile, study in self._studies.items() if self._is_usable(tile)}
        self._queue = [question for question in self._queue if self._is_usable(question.tile)]
        self._unstudied = sample_tiles(state.images, sizes, state.settings.setup)
        self._unreadable.clear()
        self._replan()

    def _replan(self) -> None:
        self._plan_outdated = True
        self._work_soon()

    @property
    def _has_reserve(self) -> bool:
        """With a question in hand there is no hurry."""
        return any(map(self._is_ready, self._queue))

    @property
    def _wants_studies(self) -> bool:
        if self._unstudied is None or self._state.settings.exhaustive:
            return False
        # Images added later must get their turn, however full the pool is.
        useful = [tile.image for tile, study in self._studies.items() if study.has_borders]
        return len(useful) < _POOL + len(self._asked) or (
            len(useful) < 3 * _POOL and 2 * len(set(useful)) < min(len(self._state.images), _POOL)
        )

    def _work(self) -> None:
        if not self._active:
            return
        if self._plan_outdated and not self._jobs.is_busy("plan"):
            self._plan()
        if not self._jobs.is_busy("prefetch") and not self._prefetch() and not self._jobs.is_busy("study"):
            self._study()

    def _is_open(self, question: Question) -> bool:
        """A verdict may have answered a question since that was planned."""
        state, study = self._state, self._studies.get(question.tile)
        if study is None or state.settings.exhaustive:
            return True
        given = state.verdicts.given_by(state.observer, question.tile)
        return not given or bool(unanswered_steps(study, given)[study.ks.index(question.k)])

    def _is_ready(self, subject: Question | TileStudy) -> bool:
        request = self._state.ladder_request(subject.tile, subject.parameters)
        return bool(request and self._state.cache.ready_ladder(request))

    def _improvise(self) -> Question | None:
        """When keys outrun the planning, choose at once among a few tiles that are at hand."""
        if not self._asked or self._state.settings.exhaustive:
            return None
        skipped = {question.tile for question in self._skipped}
        usable = (
            each for each in reversed(self._studies.values()) if each.has_borders and each.tile not in skipped
        )
        at_hand = list(islice(filter(self._is_ready, usable), _PLANNED))
        return next(iter(self._planner().guided(at_hand, 1)), None) if at_hand else None

    def _planner(self) -> Planner:
        fits = {size: plane.fit for size, plane in self._model.planes.items()}
        return Planner(self._state.verdicts.records, self._state.observer, fits)

    def _candidates(self) -> list[TileStudy]:
        """A faint tile would be a poor way to learn what the verdicts mean."""
        if self._asked or self._state.verdicts.records:
            return list(self._studies.values())
        contrasts = {
            each: each.features[0]["contrast"] for each in self._studies.values() if each.has_borders
        }
        best = max(contrasts.values(), default=0)
        tried = len(self._studies)
        if best * tried < _STRIKING and tried < _MOST_TRIED and self._unstudied is not None:
            return []
        return [study for study, contrast in contrasts.items() if contrast == best]

    def _plan(self) -> None:
        self._plan_outdated = False
        planner, settings, asked = self._planner(), self._state.settings, len(self._asked)
        images = (
            [image for image in self._state.images if image.ref not in self._unreadable]
            if settings.exhaustive
            else []
        )
        passed = [*self._skipped, *filter(None, [self._on_screen])]
        studies = self._candidates()

        def work(_: Progress) -> list[Question]:
            if settings.exhaustive:
                return planner.exhaustive(images, settings, _PLANNED, passed)
            return planner.guided(studies, _PLANNED, passed)

        def done(questions: list[Question]) -> None:
            meanwhile = self._asked[asked:]
            self._queue = [question for question in questions if question not in meanwhile]
            self._announce()

        self._jobs.submit("plan", work, done, background=self._has_reserve)

    def _prefetch(self) -> bool:
        for question in self._queue[:_PREFETCHED]:
            request = self._state.ladder_request(question.tile, question.parameters)
            if request and not self._state.cache.ready_ladder(request):
                self._compute("prefetch", request)
                return True
        return False

    def _study(self) -> None:
        if not self._wants_studies:
            return
        for tile, parameters in self._unstudied or ():
            request = self._state.ladder_request(tile, parameters)
            if request and tile not in self._studies and tile.image not in self._unreadable:
                self._compute("study", request)
                return
        self._unstudied = None
        self._replan()

    def _compute(self, channel: str, request: LadderRequest) -> None:
        cache = self._state.cache

        def done(study: TileStudy) -> None:
            if channel == "study" and self._is_usable(study.tile):
                self._studies[study.tile] = study
                self._plan_outdated |= len(self._queue) < _PLANNED or len(self._studies) % 10 == 0
            self._announce()

        def failed(message: str) -> None:
            image = request.image.ref
            self._unreadable.add(image)
            self._studies = {tile: study for tile, study in self._studies.items() if tile.image != image}
            self._queue = [question for question in self._queue if question.tile.image != image]
            self._jobs.failed.emit(message)
            self._replan()

        self._jobs.submit(
            channel,
            lambda _: cache.ladder(request).study,
            done,
            failed=failed,
            background=self._has_reserve,
        )

    def _announce(self) -> None:
        self._work_soon()
        self.changed.emit()
