"""Regions being fixed by hand. Each gesture is one undo step."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.tiles import Rect
from segstudio.core.model.examples import BACKGROUND, UNKNOWN
from segstudio.core.session.editing import gestures, strokes
from segstudio.core.session.editing.gestures import Levels
from segstudio.core.session.editing.sheet import Patch, Sheet
from segstudio.core.session.events import Event

USUAL_SLACK = 2.0


class Tool(StrEnum):
    DRAW = "draw"
    JOIN = "join"
    CUT = "cut"
    GROW = "grow"
    SHRINK = "shrink"
    BACKGROUND = "background"
    UNKNOWN = "unknown"


class _Step(NamedTuple):
    """`patch` takes it back. Starting from other regions is a step, but no gesture."""

    patch: Patch
    is_gesture: bool


class Editor:
    """It copies `labels`: UNKNOWN, BACKGROUND and objects from 1, of any segmenter.

    `focus` is the part to be fixed, though a loop may go beyond it. `levels` is needed to grow and shrink.
    `touched` is what the user has stated before.
    """

    def __init__(
        self,
        labels: np.ndarray,
        valid: Mask,
        focus: Rect | None = None,
        levels: Levels | None = None,
        touched: Mask | None = None,
    ) -> None:
        self.changed = Event[Rect]()
        """With all that a step, or its undoing, has changed."""
        self.sheet = Sheet(labels, valid, touched)
        self.focus, self._levels = focus or Rect.whole(valid.shape), levels
        self._done: list[_Step] = []
        self._undone: list[_Step] = []

    @property
    def labels(self) -> np.ndarray:
        return self.sheet.labels

    @property
    def count(self) -> int:
        return sum(label > BACKGROUND for label in self.sheet.areas)

    @property
    def may_lack_background(self) -> bool:
        """Whether there is none, though one untouched region of several fills much of the focus."""
        part = self.sheet.copy(self.focus)
        largest = np.bincount(part.labels[~part.touched & (part.labels > BACKGROUND)]).max(initial=0)
        return bool(self.count > 1 and not self.sheet.areas[BACKGROUND] and largest > 0.4 * part.labels.size)

    @property
    def gestures(self) -> int:
        return sum(step.is_gesture for step in self._done)

    @property
    def steps(self) -> int:
        return len(self._done)

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def apply(self, tool: Tool | str, stroke: ArrayLike, slack: float = USUAL_SLACK) -> bool:
        """Whether the stroke, (n, 2) points x, y, changed anything. The hand may have strayed by `slack`."""
        return self._take(self._meaning(Tool(tool), np.asarray(stroke, float).reshape(-1, 2), slack))

    def rest_is_background(self, within: Rect | None = None) -> bool:
        """All that no gesture has touched."""
        patch = self.sheet.copy(within or self.focus)
        return self._take(patch.state(~patch.touched & (patch.labels != UNKNOWN), BACKGROUND))

    def start_from(self, regions: np.ndarray) -> bool:
        """Put these regions, a map of the whole picture, wherever no gesture has touched the focus."""
        patch = gestures.start_from(self.sheet, self.focus, regions[self.focus.slices], USUAL_SLACK)
        return self._take(patch, is_gesture=False)

    def undo(self) -> None:
        self._retrace(self._done, self._undone)

    def redo(self) -> None:
        self._retrace(self._undone, self._done)

    def _meaning(self, tool: Tool, stroke: np.ndarray, slack: float) -> Patch | None:
        sheet = self.sheet
        if tool in (Tool.GROW, Tool.SHRINK):
            resize = gestures.grow if tool is Tool.GROW else gestures.shrink
            return resize(sheet, stroke[0], self._levels) if self._levels else None
        if tool in (Tool.BACKGROUND, Tool.UNKNOWN):
            return gestures.clear(sheet, stroke, slack, BACKGROUND if tool is Tool.BACKGROUND else UNKNOWN)
        if strokes.is_click(stroke, slack):
            return gestures.keep(sheet, stroke[0])
        meaning = {Tool.DRAW: gestures.draw, Tool.JOIN: gestures.join, Tool.CUT: gestures.cut}[tool]
        return meaning(sheet, stroke, slack)

    def _take(self, patch: Patch | None, is_gesture: bool = True) -> bool:
        if patch is None or (before := self.sheet.paste(patch)) is None:
            return False
        self._done.append(_Step(before, is_gesture))
        self._undone.clear()
        self.changed.emit(before.rect)
        return True

    def _retrace(self, source: list[_Step], target: list[_Step]) -> None:
        if source:
            step = source.pop()
            before = self.sheet.paste(step.patch)
            assert before
            target.append(step._replace(patch=before))
            self.changed.emit(before.rect)
