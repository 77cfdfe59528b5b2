"""Fixing tiles: the one in front of the user, what confirming it stores, and which follows it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from segstudio.core._support.progress import Progress
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.labels import Labels, enlarge
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.imaging.truth import Truth
from segstudio.core.metrics.objects import count_objects
from segstudio.core.model.examples import UNKNOWN, Example, content_digest
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import Tile
from segstudio.core.project import ProjectImage, ProjectSettings
from segstudio.core.rendering.pictures import Scene
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.learned.basins import MIDDLE_K
from segstudio.core.session.assessment import project_starter
from segstudio.core.session.events import Event
from segstudio.core.session.image_cache import ImageCache
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.ladders import LadderRequest
from segstudio.core.session.learner import Learner
from segstudio.core.session.live_model import LiveModel
from segstudio.core.session.project_state import ProjectState
from segstudio.core.session.remembered import Remembered
from segstudio.core.session.tile_choice import TileChoice, rescaled

_SHOWN, _AHEAD = "tile to fix", "next tile to fix"
_NO_MORE = "No tile with something to fix is left. Add images, or go back to judging."


@dataclass(frozen=True, eq=False)
class FixTile:
    """A tile in its surroundings, `area`, at the working size. Every map has the shape of that.

    Attributes
    ----------
    regions, untaught : the labels at `k`, and those of the segmenter that no example has taught
    labels_at : the labels at any k
    example : the one that the tile already has
    start : the map to begin from, as an example has it
    """

    request: LadderRequest
    area: Rect
    original: Scene
    regions: Labels
    untaught: Labels
    labels_at: Callable[[float], Labels]
    example: Example | None
    start: np.ndarray

    @property
    def image(self) -> ProjectImage:
        return self.request.image

    @property
    def tile(self) -> Tile:
        return self.request.tile

    @property
    def k(self) -> float:
        return self.request.ks[0]

    @property
    def focus(self) -> Rect:
        return self.original.focus

    @property
    def valid(self) -> Mask:
        return self.original.valid

    def as_example(self, labels: np.ndarray, observer: str, gestures: int) -> Example:
        """In the file's own pixels. A revision keeps the figures of the first time."""
        labels = np.where(self.valid, labels, UNKNOWN)
        rows, cols = np.nonzero(labels != UNKNOWN)
        known = self.focus
        if len(rows):
            known = Rect(int(cols.min()), int(rows.min()), int(np.ptp(cols)) + 1, int(np.ptp(rows)) + 1)
        placed = known._replace(x=known.x + self.area.x, y=known.y + self.area.y)
        rect = rescaled(placed, self.image.shape_at(self.tile.working_size), self.image.shape)
        made = Example.of(
            self.image.ref,
            rect,
            enlarge(labels[known.slices], (rect.height, rect.width)),
            observer,
            id=self.example.id if self.example else _id_of(self.tile, observer),
        )
        figures = self.example.figures if self.example else self._figures(labels, gestures, made.time)
        return replace(made, figures=dict(sorted(figures.items())))

    def _figures(self, labels: np.ndarray, gestures: int, time: float) -> Mapping[str, float]:
        truth = Truth(np.maximum(labels, 0), labels == UNKNOWN)
        before, untaught = (count_objects(each, truth) for each in (self.regions, self.untaught))
        return {
            "f1_before": 1.0 if before.f1 is None else before.f1,
            "f1_untaught": 1.0 if untaught.f1 is None else untaught.f1,
            "objects": float(before.true),
            "gestures": float(gestures),
            "first_confirmed": time,
        }


class _Order(NamedTuple):
    """All that decides a `FixTile`."""

    request: LadderRequest
    untaught: tuple[Segmenter, float]
    example: Example | None

    def make(self, cache: ImageCache) -> FixTile:
        request, example = self.request, self.example
        image, tile, setup = request[:3]
        size, original = tile.working_size, cache.ladder(request).original
        shape, focus = image.shape_at(size), original.focus
        area = Rect(tile.rect.x - focus.x, tile.rect.y - focus.y, *original.shape[::-1])

        def labeller(segmenter: Segmenter) -> Callable[[float], Labels]:
            context = segmenter.context(area, shape)
            prepared = cache.prepared_part(
                image, setup.model_copy(update={"segmenter": segmenter}), size, context
            )
            values = dict(request.parameters) if segmenter == setup.segmenter else {}
            return partial(prepared.labels, window=area.relative_to(context), **values)

        labels_at = labeller(setup.segmenter)
        regions = untaught = labels_at(request.ks[0])
        if self.untaught[0] != setup.segmenter:
            untaught = labeller(self.untaught[0])(self.untaught[1])
        start = np.full(regions.shape, UNKNOWN, np.int32)
        if example:
            place = rescaled(example.rect, image.shape, shape).relative_to(area)
            seen = place.grown(0, start.shape)
            stored = enlarge(example.labels(), (place.height, place.width))
            start[seen.slices] = stored[seen.relative_to(place).slices]
        else:
            start[focus.slices] = regions[focus.slices]
        return FixTile(request, area, original, regions, untaught, labels_at, example, start)


class FixTiles:
    """While `active`, `shown` is None until the tile is ready, and `problem` says if it never will be."""

    def __init__(
        self, state: ProjectState, model: LiveModel, learner: Learner, remembered: Remembered, jobs: JobRunner
    ) -> None:
        self.moved = Event[()]()
        self.guard: Callable[[Callable[[], None]], None] = lambda go: go()
        """Calls its argument unless that would drop work which the user wants to keep."""
        self.active, self.problem = False, ""
        self.shown: FixTile | None = None
        self._state, self._model, self._learner, self._jobs = state, model, learner, jobs
        self._remembered = remembered
        self._tile: Tile | None = None
        self._sought: Setup | None = None
        self._ahead: FixTile | None = None
        self._passed: set[Tile] = set()
        self._touched = False
        self._look_ahead_soon = jobs.deferred(self._look_ahead)
        state.settings_changed.connect(self._follow_settings)
        state.images_changed.connect(self._follow_images)
        learner.changed.connect(self._look_ahead_soon)

    def open(self, tile: Tile, k: float | None = None) -> None:
        """Fix a tile from its regions at k, or else at the model's; or from its example, if it has one."""
        id_ = _id_of(tile, self._state.observer)
        self._open(tile, k, next((each for each in self._state.examples if each.id == id_), None))

    def reopen(self, example: Example) -> None:
        image, size = self._state.find(example.image), self._state.size
        if not (image and image.suits(size)):
            self._jobs.failed.emit(f"{example.image.name} is missing, or cannot be shown at size {size}.")
            return
        rect = rescaled(example.rect, image.shape, image.shape_at(size))
        tile = self._tile_at(image, rect)
        # One that was made on other tiles is its own tile.
        is_own = example.id == _id_of(tile, example.observer)
        self._open(tile if is_own else replace(tile, rect=rect), None, example)

    def next(self) -> None:
        """Go to the tile that would teach most."""
        self._begin(None)
        ahead, self._ahead = self._ahead, None
        if ahead and ahead.request.setup == self._state.settings.setup:
            self._arrive(ahead)
        else:
            self._jobs.submit(_SHOWN, self._chooser(ahead), self._arrive, failed=self._fail)
            self.moved.emit()

    def confirm(self, labels: np.ndarray, gestures: int = 0) -> None:
        """Store the map of `shown`, and go on once that is on the disk."""
        if self.shown and not self._state.writer.is_busy:
            self._state.put_examples(
                [self.shown.as_example(labels, self._state.observer, gestures)], self.next
            )

    def set_touched(self, touched: bool) -> None:
        """Once the user has begun on a tile, it stays as it is, and new weights wait."""
        self._touched = touched
        self._learner.hold("tile", touched)

    def close(self) -> None:
        for channel in _SHOWN, _AHEAD:
            self._jobs.cancel(channel)
        self.active, self.shown, self._tile, self._ahead, self.problem = False, None, None, None, ""
        self._passed.clear()
        self.set_touched(False)
        self.moved.emit()

    def _begin(self, tile: Tile | None) -> None:
        self._jobs.give_way()
        for channel in _SHOWN, _AHEAD:
            self._jobs.cancel(channel)
        self.active, self.shown, self._tile, self._sought, self.problem = True, None, tile, None, ""
        self.set_touched(False)
        self._learner.start()

    def _tile_at(self, image: ProjectImage, rect: Rect) -> Tile:
        size = self._state.size
        grid = image.grid(size, self._state.settings.setup.tile_size)
        row, col = grid.nearest(rect.x + rect.width / 2, rect.y + rect.height / 2)
        return Tile(image.ref, size, grid.rect(row, col), row, col)

    def _usual_k(self, settings: ProjectSettings) -> float:
        """The model's, for a tile of the usual kind."""
        model = self._model.current
        if not model or model.setup.segmenter.name != settings.setup.segmenter.name:
            model = project_starter(settings)
        if model is None:
            return MIDDLE_K
        return LADDER[int(model.fit_at(self._state.size).chosen_steps({"k": np.array(LADDER)}))]

    def _untaught(self) -> tuple[Segmenter, float]:
        settings = self._state.settings
        if not settings.setup.network:
            self._remembered.untaught_k = self._usual_k(settings)
        settings = settings.untaught()
        return settings.setup.segmenter, self._remembered.untaught_k or self._usual_k(settings)

    def _open(self, tile: Tile, k: float | None, example: Example | None) -> None:
        self._begin(tile)
        if self._ahead and self._ahead.tile.image == tile.image:
            self._ahead = None
        self._make(tile, k, example)
        self.moved.emit()

    def _make(self, tile: Tile, k: float | None, example: Example | None) -> None:
        state, cache = self._state, self._state.cache
        image = state.find(tile.image)
        if image and state.settings.setup.network and tile.working_size != state.size:
            rect = rescaled(tile.rect, image.shape_at(tile.working_size), image.shape_at(state.size))
            tile = replace(self._tile_at(image, rect), rect=rect) if example else self._tile_at(image, rect)
        if request := state.ladder_request(tile, {}, (k or self._usual_k(state.settings),)):
            order = _Order(request, self._untaught(), example)
            self._jobs.submit(_SHOWN, lambda _: order.make(cache), self._arrive, failed=self._fail)

    def _arrive(self, made: FixTile | None) -> None:
        if made is None:
            self._fail(_NO_MORE)
        elif made.request.setup != self._state.settings.setup and not self._touched:
            self._make(made.tile, None, made.example)
        elif not self._touched:
            self.shown, self._tile = made, made.tile
            self._passed.add(made.tile)
            self._state.look_at(made.tile.image, made.tile.working_size)
            self.moved.emit()
            self._look_ahead_soon()

    def _fail(self, problem: str) -> None:
        if not self._touched:
            self.shown, self.problem = None, problem
            self.moved.emit()

    def _chooser(self, earlier: FixTile | None) -> Callable[[Progress], FixTile | None]:
        """Under the newest weights. A tile that was chosen `earlier` is only segmented anew."""
        state, settings, untaught = self._state, self._learner.coming, self._untaught()
        images, cache, k = state.images, state.cache, self._usual_k(settings)
        size = state.size if state.size in settings.working_sizes else settings.working_sizes[0]
        choice = TileChoice(images, state.examples, frozenset(self._passed), settings.setup, size, k)
        chosen = earlier.tile if earlier and earlier.tile.working_size == size else None

        def work(_: Progress) -> FixTile | None:
            if not (tile := chosen or choice.best(cache)):
                return None
            image = next(each for each in images if each.ref == tile.image)
            request = LadderRequest(image, tile, settings.setup, settings.contrast, (), (k,))
            return _Order(request, untaught, None).make(cache)

        return work

    def _look_ahead(self) -> None:
        def keep(made: FixTile | None) -> None:
            self._ahead = made

        if self.shown and (setup := self._learner.coming.setup) != self._sought:
            self._sought = setup
            self._jobs.submit(
                _AHEAD, self._chooser(self._ahead), keep, failed=lambda _: None, background=True
            )

    def _follow_settings(self, before: ProjectSettings) -> None:
        now = self._state.settings
        if (now.setup.tile_size, now.contrast) != (before.setup.tile_size, before.contrast) or (
            self._ahead and self._ahead.tile.working_size not in now.working_sizes
        ):
            self._forget_ahead()
        elif now.setup == before.setup:
            return
        if self.shown and not self._touched:  # The old picture stays until the new one is there.
            self._make(self.shown.tile, None, self.shown.example)
        self._look_ahead_soon()

    def _forget_ahead(self) -> None:
        self._jobs.cancel(_AHEAD)
        self._ahead = self._sought = None

    def _follow_images(self) -> None:
        self._forget_ahead()
        is_gone = self._tile and not self._state.find(self._tile.image)
        if self.problem == _NO_MORE or (is_gone and not self._touched):
            self.next()
        self._look_ahead_soon()


def _id_of(tile: Tile, observer: str) -> str:
    subject = f"{tile.image.digest} {tile.image.frame} {tile.working_size} {tuple(tile.rect)} {observer}"
    return content_digest(subject.encode())[:16]
