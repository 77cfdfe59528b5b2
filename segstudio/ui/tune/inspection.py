"""One tile of the adaptive result: how its k was found, and a verdict on it."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from segstudio.core._support.words import format_k
from segstudio.core.imaging.tiles import K_MAX, K_MIN
from segstudio.core.model.verdicts import Origin, Tile, Verdict
from segstudio.core.project import Change
from segstudio.core.session.ladders import Ladder, LadderRequest
from segstudio.ui.state.context import Context
from segstudio.ui.tune.arrangement import Arrangement
from segstudio.ui.tune.layers import Adapted
from segstudio.ui.tune.work_queue import WorkQueue

_NEIGHBOURS = (1 / 4, 1 / 2, 2, 4)


@dataclass(frozen=True, eq=False)
class Inspected:
    """A tile's `search` as (k, U_w), and a ladder over those k and, last, the k that it was given.

    Where there was no search, the ladder has some finer and coarser steps in its place.
    """

    adapted: Adapted
    search: list[tuple[float, float]]
    is_blank: bool
    ladder: Ladder


class Inspection:
    def __init__(self, context: Context, queue: WorkQueue, arrangement: Arrangement) -> None:
        self._context, self._queue, self._arrangement = context, queue, arrangement
        self._adapted: Adapted | None = None
        self._place = 0.5, 0.5
        self.index: int | None = None
        self.shown: Inspected | None = None
        self.step = 0
        self.problem = ""

    @property
    def obstacle(self) -> str:
        """Why the tile cannot be judged, or nothing."""
        if self.shown and self.shown.ladder.request.setup != self._context.state.settings.setup:
            return "This model has other settings than the project, so its tiles cannot be judged here."
        return ""

    @property
    def own_verdicts(self) -> dict[float, Verdict]:
        """This observer's verdicts on the tile, by k."""
        state = self._context.state
        records = (
            state.verdicts.given_by(state.observer, self.shown.ladder.request.tile) if self.shown else []
        )
        return {record.k: record.verdict for record in records}

    def open_at(self, across: float, down: float) -> None:
        """Look at the tile nearest to a point, given in fractions of the image."""
        self._place = across, down
        self._arrangement.open_page("tile")

    def step_tile(self, step: int) -> None:
        if self._adapted and self.index is not None:
            prepared = self._adapted.picture.prepared
            rects, (height, width) = prepared.grid.rects(), prepared.normalised.shape
            self.index = (self.index + step) % len(rects)
            rect = rects[self.index]
            self._place = (rect.x + rect.width / 2) / width, (rect.y + rect.height / 2) / height
        self._arrangement.open_page("tile")

    def choose_step(self, step: int) -> None:
        if self.shown:
            self.step = min(max(step, 0), len(self.shown.ladder.scenes) - 1)
            self._queue.touch()

    def step_k(self, step: int) -> None:
        """Go to the next finer (-1) or coarser (1) picture."""
        if self.shown:
            order = np.argsort(self.shown.ladder.request.ks).tolist()
            self.choose_step(order[min(max(order.index(self.step) + step, 0), len(order) - 1)])

    def judge(self, verdict: Verdict) -> None:
        """Only a tile that is on the screen can be judged."""
        context, state = self._context, self._context.state
        if self._arrangement.page != "tile":
            context.tell("Click a tile, or press T, to judge it.")
        elif self.obstacle:
            context.tell(self.obstacle)
        elif self.shown and not state.writer.is_busy:
            image = self.shown.ladder.request.image
            record = self.shown.ladder.record(self.step, verdict, state.observer, Origin.BROWSED)
            unloaded = " The project's own model is back." if context.model.loaded else ""
            news = f"Judged {verdict} at k {format_k(record.k)}.{unloaded}"
            commit = partial(state.commit, "verdict", Change((record,)), lambda: context.tell(news))
            commit() if state.find(image.ref) else state.add_frame(image, commit)

    def plan(self, adapted: Adapted | None, updating: bool) -> None:
        """While the result is `updating` for a new model, the old steps stay."""
        before, self._adapted, self.problem = self.shown, adapted, ""
        if self._arrangement.page != "tile" or not (adapted or updating):
            self.shown = self.index = None
        if self._arrangement.page != "tile" or adapted is None:
            return
        prepared = adapted.picture.prepared
        height, width = prepared.normalised.shape
        row, col = prepared.grid.nearest(self._place[0] * width, self._place[1] * height)
        self.index = row * prepared.grid.shape[1] + col
        request, cache = _request(adapted, row, col), self._context.state.cache
        # A tile that is done keeps its k while the others search on.
        search = list(dict(adapted.result.searches[self.index]).items())
        is_blank = math.isnan(adapted.result.crossings[row, col])
        outcome = self._queue.need(
            "tile",
            (adapted, self.index),
            lambda _: Inspected(adapted, search, is_blank, cache.ladder(request)),
            "Segmenting the tile",
        )
        if outcome.is_over or (before and before.ladder.request.tile.rect != request.tile.rect):
            self.shown, self.problem = outcome.value, outcome.problem
        if self.shown is not before:
            self.step = len(request.ks) - 1


def _request(adapted: Adapted, row: int, col: int) -> LadderRequest:
    (image, setup, size, contrast, window), result = adapted.picture.subject, adapted.result
    given = float(result.tile_ks[row, col])
    tried = [k for k, _ in result.searches[row * result.grid.shape[1] + col]]
    others = tried or [given * factor for factor in _NEIGHBOURS if K_MIN <= given * factor <= K_MAX]
    parameters = {
        each.name: result.parameters.get(each.name, each.default) for each in setup.segmenter.parameters
    }
    grid = result.grid
    if window:  # A verdict belongs to a tile of the whole image.
        rect, grid = grid.rect(row, col), image.grid(size, setup.tile_size)
        row, col = grid.nearest(window.x + rect.x + rect.width / 2, window.y + rect.y + rect.height / 2)
    tile = Tile(image.ref, size, grid.rect(row, col), row, col)
    ks = (*dict.fromkeys(k for k in others if k != given), given)
    return LadderRequest(image, tile, setup, contrast, tuple(sorted(parameters.items())), ks)
