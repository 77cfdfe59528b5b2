"""Fixing a whole image: the editor of the result on show, and its gestures as the project's corrections."""

import uuid
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.labels import enlarge
from segstudio.core.imaging.reduction import covering
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.model.examples import BACKGROUND, UNKNOWN, Example, ExampleKind
from segstudio.core.pipeline.corrections import correction_map, corrections_among
from segstudio.core.project import ProjectImage
from segstudio.core.segmenters.merge.blocks.grid import overlap
from segstudio.core.session.editing.editor import Editor
from segstudio.core.session.editing.sheet import extent, placed, union
from segstudio.ui.state.context import Context
from segstudio.ui.tune.arrangement import Arrangement
from segstudio.ui.tune.layers import Picture, RegionLayer
from segstudio.ui.tune.work_queue import WorkQueue

_CHANNEL = "save a correction"
_LARGEST = 100_000_000
_NEAR = 16
"""Corrections this close to a gesture become one example with it, which shows the border between them."""


class Statement(NamedTuple):
    """What a gesture says of the pixels `meant` in a rectangle of the file. UNKNOWN takes one back."""

    image: ProjectImage
    rect: Rect
    labels: np.ndarray
    meant: np.ndarray


class Correcting:
    """Each gesture is saved at once, as one of the project's undo steps.

    Attributes
    ----------
    editor, layer : the editor starts anew from each new result, so it shows what an export would hold
    is_stroking : no new editor is taken up meanwhile
    """

    def __init__(self, context: Context, queue: WorkQueue, arrangement: Arrangement) -> None:
        self._context, self._state, self._queue = context, context.state, queue
        self._arrangement = arrangement
        self.is_on = self.is_stroking = False
        self.editor: Editor | None = None
        self.layer: RegionLayer | None = None
        self._unsaved: deque[Statement] = deque()

    @property
    def is_saving(self) -> bool:
        return bool(self._unsaved)

    def turn(self, on: bool) -> None:
        if on and self._state.project.read_only:
            self._context.warn("This project is read-only, so corrections could not be kept.")
            return
        if on == self.is_on:
            return
        self.is_on, self.editor, self.layer = on, None, None
        self.set_stroking(False)
        self._context.actions.set_fixing("tune", on)
        if on:
            arrangement = self._arrangement
            arrangement.show_first("target" if arrangement.keys[0] == "target" else "adaptive")
            arrangement.set_layout("single")
            self._context.session.learner.start()
        self._queue.touch()

    def set_stroking(self, stroking: bool) -> None:
        self.is_stroking = stroking
        self._context.session.learner.hold("stroke", stroking)
        self._queue.touch()

    def clear(self, image: ProjectImage) -> None:
        corrections = corrections_among(self._state.examples, image.ref)
        news = partial(self._context.tell, "Removed this image's corrections. Ctrl+Z brings them back.")
        self._state.put_examples((), news, "removal of the corrections", corrections)

    def plan(self, layer: RegionLayer | None, is_current: bool) -> None:
        """`layer` is on show. Unless it `is_current`, a newer one is on its way."""
        if not self.is_on or self.is_stroking:
            return
        is_outdated = layer is not self.layer or bool(self.editor and self.editor.can_undo)
        if layer is None:
            self.editor = self.layer = None
        elif is_outdated and is_current and not self._unsaved:
            editor = self._queue.need("editor", layer, lambda _: _editor_of(layer)).value
            if editor:
                self.editor, self.layer = editor, layer
                editor.changed.connect(partial(self._note, editor, layer.picture))

    def flush(self) -> None:
        """Save on this thread, as the project is about to close."""
        while self._unsaved:
            with self._context.jobs.attempt():
                statement = self._unsaved.popleft()
                self._put(statement, *self._merging(statement)(None))

    def _note(self, editor: Editor, picture: Picture, changed: Rect) -> None:
        self._unsaved.append(_statement(editor, picture, changed))
        if len(self._unsaved) == 1:
            self._save_next()

    def _merging(self, statement: Statement) -> partial[tuple[list[Example], list[Example]]]:
        corrections = corrections_among(self._state.examples, statement.image.ref)
        return partial(_merged, statement, corrections, self._state.observer)

    def _save_next(self) -> None:
        """One at a time, since each builds on the last. Packing a large one would stall the window."""
        self._queue.touch()
        if not self._unsaved:
            return
        statement, writer = self._unsaved[0], self._state.writer

        def go_on(problem: str = "") -> None:
            if problem:
                self._context.warn(problem)
            self._unsaved.popleft()
            self._save_next()

        def save(change: tuple[list[Example], list[Example]]) -> None:
            self._put(statement, *change)
            writer.when_free(go_on)

        self._context.jobs.submit(_CHANNEL, self._merging(statement), save, failed=go_on, cancellable=False)

    def _put(self, statement: Statement, added: list[Example], removed: list[Example]) -> None:
        state, image = self._state, statement.image
        if added or removed:
            put = partial(state.put_examples, added, words="correction", removed=removed)
            put() if state.find(image.ref) else state.add_frame(image, put)


def _editor_of(layer: RegionLayer) -> Editor:
    picture, labels = layer.picture, layer.shown.labels
    stated = correction_map(layer.corrections, picture.place.extent, labels.shape) != UNKNOWN
    return Editor(labels, picture.scene.valid, None, partial(_level, picture), stated)


def _level(picture: Picture, step: int, window: Rect) -> np.ndarray:
    """The hierarchy is at the working size, and `window` in the picture's pixels."""
    shape, working = picture.scene.shape, picture.prepared.normalised.shape
    part = covering(window, shape, working)
    covered = covering(part, working, shape)
    labels = enlarge(picture.prepared.prepared.labels(LADDER[step], part), (covered.height, covered.width))
    return labels[window.relative_to(covered).slices]


def _statement(editor: Editor, picture: Picture, changed: Rect) -> Statement:
    """All that is fixed in the changed rectangle, with the whole of each object."""
    sheet = editor.sheet
    there = sheet.copy(changed)
    objects = np.unique(there.labels[there.touched & (there.labels > BACKGROUND)]).tolist()
    part = sheet.copy(union([changed, sheet.box(objects)]) if objects else changed)
    meant = np.isin(part.labels, objects)
    meant[changed.relative_to(part.rect).slices] = True
    whole = picture.place.extent
    rect = placed(covering(part.rect, picture.scene.shape, (whole.height, whole.width)), whole)
    return Statement(picture.subject.image, rect, np.where(part.touched, part.labels, UNKNOWN), meant)


def _merged(
    statement: Statement, corrections: Sequence[Example], observer: str, _: object
) -> tuple[list[Example], list[Example]]:
    """The correction to add, and those that it replaces. No two overlap, so none contradicts another."""
    image, rect, met = statement.image, statement.rect, list[Example]()
    while len(
        near := [each for each in corrections if overlap(each.rect, rect.grown(_NEAR, image.shape))]
    ) > len(met):
        met, rect = near, union([rect, *(each.rect for each in near)])
    if rect.width * rect.height > _LARGEST:
        raise SegstudioError("That is too large a part of the image for one correction: zoom in.")
    labels, shape = correction_map(met, rect), (statement.rect.height, statement.rect.width)
    stated = np.where(statement.labels > 0, statement.labels + max(labels.max(), 0), statement.labels)
    np.copyto(
        labels[statement.rect.relative_to(rect).slices],
        enlarge(stated, shape),
        where=enlarge(statement.meant, shape),
    )
    if (box := extent(labels != UNKNOWN)) is None:
        return [], met
    labels = labels[box.slices]
    is_there = np.bincount(labels.clip(0).ravel()) > 0
    is_there[0] = False
    labels = np.where(labels > 0, np.cumsum(is_there)[labels.clip(0)], labels)
    kind, name = ExampleKind.CORRECTION, met[0].id if met else uuid.uuid4().hex[:16]
    return [Example.of(image.ref, placed(box, rect), labels, observer, kind, id=name)], met[1:]
