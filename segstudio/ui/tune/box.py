"""The box round a typical object, which moves the model to suit it."""

from functools import partial

from segstudio.core.imaging.tiles import Rect
from segstudio.core.model.file import Model
from segstudio.core.pipeline.box import model_for_box
from segstudio.ui.state.context import Context
from segstudio.ui.tune.arrangement import Arrangement
from segstudio.ui.tune.layers import Picture
from segstudio.ui.tune.work_queue import WorkQueue


class Box:
    def __init__(self, context: Context, queue: WorkQueue, arrangement: Arrangement) -> None:
        self._context, self._queue, self._arrangement = context, queue, arrangement
        self.drawing = False
        self._picture: Picture | None = None
        self._rect: Rect | None = None

    def set_drawing(self, drawing: bool) -> None:
        self.drawing = drawing
        self._queue.touch()

    def take(self, rect: Rect) -> None:
        self._rect, self.drawing = rect, False
        if "adaptive" not in self._arrangement.keys:
            self._arrangement.show_first("adaptive")
        self._queue.restart()

    def plan(self, picture: Picture | None, model: Model | None) -> bool:
        """Whether the model is about to change."""
        if picture is not self._picture:
            self._picture, self._rect = picture, None
        if not (picture and self._rect):
            return False
        work = partial(model_for_box, picture.prepared, model, self._rect)
        found = self._queue.need("box", (picture, model, self._rect), work, "Matching the box")
        if found.is_over:
            self._rect = None
            self._queue.touch()
        if found.problem:
            self._context.warn(found.problem)
        elif found.value:
            live = self._context.model
            if model:
                live.shift(found.value.fit_at().shift)
            else:
                live.load(found.value.keeping(live.limits), "your box")
            self._context.tell("The model now uses the k at which one region best fills the box.")
        return True
