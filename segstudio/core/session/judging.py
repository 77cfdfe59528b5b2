"""Judging tiles: what each verdict stores, and which question follows it, guided or browsing."""

from dataclasses import replace
from functools import partial
from time import time

from segstudio.core.imaging.tiles import LADDER, ladder_step
from segstudio.core.learning.questions import Question, range_verdicts
from segstudio.core.model.verdicts import ImageRef, Origin, Tile, Verdict, VerdictRecord, matching
from segstudio.core.project import Change, ProjectImage, ProjectSettings
from segstudio.core.session.cursor import Cursor, Shown
from segstudio.core.session.events import Event
from segstudio.core.session.guide import Guide
from segstudio.core.session.history import Edit, VerdictEdit
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.live_model import LiveModel
from segstudio.core.session.project_state import ProjectState
from segstudio.core.session.remembered import Remembered

_FIRST_K = 100.0
_NO_MORE = "No tile with something to judge is left. Add images, or press G to browse freely."


class Judging:
    def __init__(
        self, state: ProjectState, model: LiveModel, remembered: Remembered, jobs: JobRunner
    ) -> None:
        self.mode_changed = Event[()]()
        """`guided` or `range_start` changed."""
        self.told = Event[str]()
        """With news for the user."""
        self._state, self._remembered = state, remembered
        self.cursor = Cursor(state, jobs)
        self.guide = Guide(state, model, jobs)
        self.guided, question = remembered.place
        self.range_start: int | None = None
        self._visible = self._in_front = self._covered = False
        self._remember_later = jobs.deferred(self.remember_place, 1.5)
        self.cursor.moved.connect(jobs.deferred(self._after_arriving))
        self.guide.changed.connect(self._fill_gap)
        self._state.settings_changed.connect(self._follow_settings)
        self._state.images_changed.connect(self._follow_images)
        self._state.retraced.connect(self._show_retraced)
        image = self._state.find(question.tile.image) if question else None
        if question and image and image.suits(question.tile.working_size):
            self._go(question)

    def set_visible(self, visible: bool) -> None:
        """Questions are asked only while someone is looking."""
        self._in_front = visible
        self._visible = visible = visible and not self._covered
        self.guide.set_active(visible and self.guided)
        question, image = self.cursor.question, self._state.image
        if visible and question and image and image.ref != question.tile.image:
            self.open_image(image.ref)
        elif visible:
            self._fill_gap()

    def set_covered(self, covered: bool) -> None:
        """Nobody is looking while a tile is being fixed."""
        if covered != self._covered:
            self._covered = covered
            self.set_visible(self._in_front)

    def set_guided(self, guided: bool) -> None:
        if guided != self.guided:
            self.guided = guided
            self.guide.set_active(self._visible and guided)
            self.guide.forget_skips()
            self.mode_changed.emit()
            self._ask_next() if guided else self._fill_gap()

    def own_verdicts(self) -> dict[float, Verdict]:
        """This observer's verdicts on the ladder that is showing, by k."""
        if (shown := self.cursor.shown) is None:
            return {}
        wanted = shown.ladder.study.parameters.items()
        return {
            record.k: record.verdict
            for record in self._state.verdicts.given_by(self._state.observer, shown.question.tile)
            if wanted <= record.parameters.items()
        }

    def judge(self, verdict: Verdict) -> None:
        """Only what is on the screen can be judged: with nothing showing, the key does nothing."""
        if shown := self._judgeable:
            record = shown.source.record(shown.step, verdict, self._state.observer, shown.question.origin)
            browse_on = partial(self._narrow_down, verdict, ladder_step(record.k))
            self._state.commit("verdict", Change((record,)), self._ask_next if self.guided else browse_on)

    def judge_range(self, first: int, last: int) -> None:
        if shown := self._judgeable:
            steps = enumerate(range_verdicts(first, last))
            records = tuple(shown.ladder.record(*step, self._state.observer, Origin.RANGE) for step in steps)
            go_on = self._ask_next if self.guided else partial(self.step_tile, 1)
            self._state.commit("range of verdicts", Change(records), go_on)

    def mark_range(self) -> None:
        if shown := self.cursor.shown:
            step = ladder_step(shown.question.k)
            self._start_range(step) if self.range_start is None else self.judge_range(self.range_start, step)

    def cancel_range(self) -> None:
        self._start_range(None)

    def revise(self, records: list[VerdictRecord], verdict: Verdict | None) -> None:
        """Give stored verdicts another value, or delete them."""
        revised = (
            tuple(replace(record, verdict=verdict, time=time()) for record in records) if verdict else ()
        )
        self._state.commit("change" if verdict else "deletion", Change(revised, tuple(records)))

    def skip(self) -> None:
        if self.guided and self.cursor.question:
            self.guide.skip(self.cursor.question)
            self._ask_next()
        else:
            self.step_tile(1)

    def step_k(self, steps: float) -> None:
        if question := self.cursor.question:
            target = question.k * (LADDER[1] / LADDER[0]) ** steps
            self.set_k(LADDER[ladder_step(target)] if abs(steps) == 1 else target)

    def set_k(self, k: float) -> None:
        if (question := self.cursor.question) and k != question.k:
            self.cursor.go(question._replace(k=k, origin=Origin.BROWSED))

    def set_parameter(self, name: str, value: float) -> None:
        if question := self.cursor.question:
            self._go(
                question._replace(parameters={**question.parameters, name: value}, origin=Origin.BROWSED)
            )

    def step_tile(self, step: int) -> None:
        if tile := _next_tile(self._state, self.cursor.tile, step):
            self.open_tile(tile)

    def open_image(self, ref: ImageRef) -> None:
        """Go to the middle of an image, at the working size being looked at."""
        self._state.look_at(ref)
        image = self._state.image
        if image and image.suits(self._state.size):
            self.open_tile(_middle_tile(self._state, image))
        elif image:
            self._go(None, _why_no_tile(image))

    def open_tile(self, tile: Tile) -> None:
        question = self.cursor.question or Question(tile, _FIRST_K, Origin.BROWSED, {})
        self._go(question._replace(tile=tile, origin=Origin.BROWSED))

    def open_verdict(self, record: VerdictRecord) -> None:
        """Judging it again keeps the way it came about, on which the agreement figure depends."""
        if record.tile and self._state.find(record.tile.image):
            origin = record.origin if record.origin in (Origin.GUIDED, Origin.RANDOM) else Origin.BROWSED
            others = {name: value for name, value in record.parameters.items() if name != "k"}
            self._go(Question(record.tile, record.k, origin, others))
        else:
            self.told.emit("That verdict names no image of this project.")

    def remember_place(self) -> None:
        self._remembered.place = self.guided, self.cursor.question

    @property
    def _judgeable(self) -> Shown | None:
        """A verdict that had to wait for a slow write would leave its tile open to a second key."""
        return None if self._state.writer.is_busy else self.cursor.shown

    def _go(self, question: Question | None, problem: str = "") -> None:
        self._start_range(None)
        if question:
            self._state.look_at(question.tile.image, question.tile.working_size)
        self.cursor.go(question, problem)

    def _start_range(self, step: int | None) -> None:
        if step != self.range_start:
            self.range_start = step
            self.mode_changed.emit()

    def _ask_next(self) -> None:
        question = self.guide.take()
        self._go(question, _NO_MORE if question is None and self.guide.is_exhausted else "")

    def _fill_gap(self) -> None:
        """Put something on the screen, unless something is there or on its way."""
        if self._visible and self.cursor.question is None and self.cursor.problem in ("", _NO_MORE):
            if self.guided:
                self._ask_next()
            elif image := self._state.image:
                self.open_image(image.ref)

    def _narrow_down(self, verdict: Verdict, step: int) -> None:
        """After Over go coarser and after Under finer, halfway to the nearest judged step; else go on."""
        judged = [-1, len(LADDER), *map(ladder_step, self.own_verdicts())]
        bound = step
        if verdict is Verdict.OVER:
            bound = min(other for other in judged if other > step)
        elif verdict is Verdict.UNDER:
            bound = max(other for other in judged if other < step)
        self.set_k(LADDER[(step + bound) // 2]) if abs(bound - step) > 1 else self.step_tile(1)

    def _after_arriving(self) -> None:
        self._remember_later()
        if self.cursor.shown and self.cursor.shown.question.origin is Origin.BROWSED:
            self.cursor.prefetch(
                filter(None, (_next_tile(self._state, self.cursor.tile, step) for step in (1, -1)))
            )

    def _follow_settings(self, before: ProjectSettings) -> None:
        now, question = self._state.settings, self.cursor.question
        if (now.setup.tile_size, now.working_sizes, now.exhaustive) != (
            before.setup.tile_size,
            before.working_sizes,
            before.exhaustive,
        ):
            self._go(None)
            self._fill_gap()
        elif question and now.setup != before.setup:
            self._start_range(None)  # The image being looked at stays, since it may be Tune's.
            self.cursor.go(question._replace(origin=Origin.BROWSED))
        elif question and now.contrast != before.contrast:
            self.cursor.go(question)

    def _follow_images(self) -> None:
        question, shown = self.cursor.question, self.cursor.shown
        image = self._state.find(question.tile.image) if question else None
        if image is None or not image.suits(self._state.size):
            self._go(None)
            self._fill_gap()
        elif shown is None or shown.ladder.request.image != image:
            self.cursor.go(question)

    def _show_retraced(self, edit: Edit, _undone: bool) -> None:
        """Go to the tile whose verdicts were undone or redone, if they are all on one."""
        if not (self._visible and isinstance(edit, VerdictEdit)):
            return
        records = matching(edit.change.removed or edit.change.added, self._state.settings.setup)
        if records and records[0].tile and all(record.tile == records[0].tile for record in records):
            well = sorted((record for record in records if record.verdict is Verdict.WELL), key=lambda r: r.k)
            self.open_verdict(well[len(well) // 2] if well else records[0])


def _middle_tile(state: ProjectState, image: ProjectImage) -> Tile:
    size, tile_size = state.size, state.settings.setup.tile_size
    rows, cols = image.grid(size, tile_size).shape
    return image.tile(size, tile_size, rows // 2 * cols + cols // 2)


def _next_tile(state: ProjectState, tile: Tile | None, step: int) -> Tile | None:
    """The tile after (1) or before (-1) one of the current image, going on into the other images."""
    size, tile_size, image = state.size, state.settings.setup.tile_size, state.image
    if tile and image and image.suits(size):
        index = tile.row * image.grid(size, tile_size).shape[1] + tile.col + step
        if 0 <= index < image.tile_count(size, tile_size):
            return image.tile(size, tile_size, index)
    other = state.neighbour(step, lambda each: each.suits(size))
    if other is None:
        return None
    return other.tile(size, tile_size, 0 if step > 0 else other.tile_count(size, tile_size) - 1)


def _why_no_tile(image: ProjectImage) -> str:
    if image.state == "present":
        return f"{image.ref.name} states no pixel size, so it cannot be shown at this working size."
    happened = "is missing" if image.state == "missing" else "has changed since it was added"
    return f"{image.ref.name} {happened}. Its verdicts are kept. Use Project › Find missing images."
