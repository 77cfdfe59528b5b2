"""The middle of the Label workspace while a tile is being fixed."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QMessageBox, QPushButton, QWidget

from segstudio.core._support.words import counted, format_k
from segstudio.core.imaging.tiles import LADDER, Rect, ladder_step
from segstudio.core.model.examples import UNKNOWN
from segstudio.core.session.editing.editor import Editor
from segstudio.core.session.fix_tiles import FixTile
from segstudio.ui.services.viewing import Viewport
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.fix_canvas import FixCanvas
from segstudio.ui.widgets.fix_tools import FixTools, Legend
from segstudio.ui.widgets.parts import column, deferred, describe, follow_action, row

Answer = QMessageBox.StandardButton
_MARGIN = 12
"""So much of the surroundings shows on every side, at least."""
_WIDEST = 0.5
_AIM = "Make each object one region, and mark what is no object as background. The right button pans."
_BACKGROUND = "Is the large region background? Then press B, and click it."
_BUTTONS = {
    "back": ("Back (Esc)", "Go back to judging."),
    "skip": ("Skip (Space)", "Go to another tile, and keep no example of this one."),
    "confirm": ("Confirm (Enter)", "Everything in the dashed frame is right: keep it as an example."),
}


def ask_about_work(parent: QWidget) -> Answer:
    """Save, Discard or Cancel."""
    words = "This tile has fixes that are not confirmed."
    box = QMessageBox(
        QMessageBox.Icon.NoIcon,
        "Unconfirmed fixes",
        words,
        Answer.Save | Answer.Discard | Answer.Cancel,
        parent,
    )
    box.setInformativeText("Confirm it only if everything in the dashed frame is right.")
    for answer, title in (
        (Answer.Save, "&Confirm"),
        (Answer.Discard, "&Discard"),
        (Answer.Cancel, "Keep fixing"),
    ):
        box.button(answer).setText(title)
    box.setDefaultButton(Answer.Cancel)
    answer = Answer(box.exec())
    box.deleteLater()
    return answer


class FixView(QFrame):
    def __init__(self, context: Context, viewport: Viewport) -> None:
        super().__init__()
        self._context, self._tiles, self._viewport = context, context.session.fixing, viewport
        self.shown: FixTile | None = None
        self._ks: list[float] = []
        """That of the untouched regions, after each number of the editor's steps."""
        self._confirmed: tuple[object, FixTile, Editor] | None = None
        self._resumed: tuple[FixTile, Editor] | None = None
        self.setObjectName("panel")

        actions = context.actions
        self.tools = FixTools(actions)
        self.canvas = FixCanvas("Tile to fix", viewport, context.style, self.tools)
        self.buttons = {}
        for name, (title, tip) in _BUTTONS.items():
            self.buttons[name] = follow_action(QPushButton(title), actions[name])
            describe(self.buttons[name], title, tip)
        self.buttons["confirm"].setObjectName("primary")
        foot = row((column(self.tools.hint, Legend(), gap=2), 1), *self.buttons.values(), gap=6)
        self.setLayout(column(self.tools, (self.canvas, 1), foot, margin=10, gap=6))
        self.setFocusProxy(self.canvas)

        # A brief gap between two tiles keeps the old picture, which spares the eye a flash.
        self._clear_soon = deferred(self, self._clear, 120)
        self.canvas.began.connect(lambda: self._tiles.set_touched(True))
        for signal in self.canvas.began, self.canvas.continued:
            signal.connect(lambda: context.jobs.give_way())
        for signal in self.canvas.ended, self.canvas.gestured:
            signal.connect(self._follow_editor)
        context.state.history_changed.connect(self._allow)
        self._tiles.moved.connect(self._show_tile)
        self._tiles.guard = self.guard
        self._show_tile()

    @property
    def editor(self) -> Editor | None:
        """That of the tile in view, unless another tile is on its way."""
        return self.canvas.editor if self.shown else None

    @property
    def has_work(self) -> bool:
        return bool(self.editor and self.editor.gestures)

    def guard(self, go: Callable[[], None]) -> None:
        if self.may_leave():
            go()

    def may_leave(self) -> bool:
        """Ask about unconfirmed work, if there is any."""
        self.canvas.cancel_stroke()
        if not self.has_work:
            return True
        answer = ask_about_work(self)
        if answer == Answer.Save:
            self.confirm()
            return not self.has_work
        return answer == Answer.Discard

    def confirm(self) -> None:
        if (shown := self.shown) and (editor := self._idle_editor):
            self._tiles.confirm(editor.labels, editor.gestures)
            if self.shown is not shown:
                self._confirmed = self._context.state.undoable, shown, editor

    def step_k(self, steps: int) -> None:
        """Other regions, wherever no gesture has touched the tile."""
        if (shown := self.shown) and (editor := self._idle_editor):
            k = LADDER[min(max(ladder_step(self._ks[editor.steps]) + steps, 0), len(LADDER) - 1)]
            self._ks[editor.steps + 1 :] = [k]
            if not editor.start_from(shown.labels_at(k)):
                self._ks[editor.steps :] = [k]
            self._follow_editor()

    def undo(self) -> None:
        """A gesture, or else the project's last change. A confirmed tile comes back as it was left."""
        if (editor := self._idle_editor) and editor.can_undo:
            editor.undo()
        elif not self.canvas.is_busy:
            confirmed, self._confirmed = self._confirmed, None
            is_last = confirmed and confirmed[0] is self._context.state.undoable
            self._context.state.undo()
            if confirmed and is_last:
                self._resumed = confirmed[1:]
                self._tiles.open(confirmed[1].tile, confirmed[1].k)

    def redo(self) -> None:
        if (editor := self._idle_editor) and editor.can_redo:
            editor.redo()
        elif not (self.canvas.is_busy or self.has_work):
            self._context.state.redo()

    def showEvent(self, event: QShowEvent) -> None:
        self._context.tell(_AIM)
        self._allow()

    @property
    def _idle_editor(self) -> Editor | None:
        return None if self.canvas.is_busy else self.editor

    def _show_tile(self) -> None:
        shown, before = self._tiles.shown, self.shown
        if shown is before and shown:
            return
        self.shown = shown
        self.canvas.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, shown is None)
        if shown is None:
            self._clear() if self._tiles.problem or not self.canvas.editor else self._clear_soon.start()
            self._allow()
            return
        self._clear_soon.stop()
        resumed, self._resumed = self._resumed, None
        editor = resumed[1] if resumed and resumed[0].tile == shown.tile else _editor_of(shown)
        self._ks = [shown.k]
        x, y, width, height = shown.focus
        view = Rect(x - _MARGIN, y - _MARGIN, width + 2 * _MARGIN, height + 2 * _MARGIN)
        self.canvas.edit(editor, replace(shown.original, focus=view))
        self._viewport.widest = _WIDEST
        if before is None or before.tile != shown.tile:
            self._viewport.fit()
        self._follow_editor()
        self.canvas.repaint()  # Now, so that the next key cannot land on a tile that was never on the screen.

    def _follow_editor(self) -> None:
        if (shown := self.shown) and (editor := self.editor):
            if not editor.can_redo:
                del self._ks[editor.steps + 1 :]
            self._ks += self._ks[-1:] * (editor.steps + 1 - len(self._ks))
            words = [shown.image.ref.name, counted(editor.count, "object")]
            if shown.example:
                words.append("as confirmed")
            elif not self._context.state.settings.blind:
                words.append(f"k {format_k(self._ks[editor.steps])} (← →)")
            self.canvas.caption = " · ".join(words)
            self.canvas.update()
            self.tools.advise(_BACKGROUND if editor.may_lack_background else "")
            self._tiles.set_touched(editor.can_undo or editor.can_redo or self.canvas.is_busy)
        self._allow()

    def _allow(self) -> None:
        if self.isVisible():
            actions, state, editor = self._context.actions, self._context.state, self.editor
            actions.allow("undo_gesture", bool((editor and editor.can_undo) or state.undoable))
            actions.allow("redo_gesture", bool((editor and editor.can_redo) or state.redoable))
            self.buttons["confirm"].setEnabled(editor is not None)

    def _clear(self) -> None:
        self._clear_soon.stop()
        self.canvas.edit(None, None, placeholder=self._tiles.problem or "Segmenting…")


def _editor_of(shown: FixTile) -> Editor:
    return Editor(
        shown.start,
        shown.valid,
        shown.focus,
        lambda step, window: shown.labels_at(LADDER[step])[window.slices],
        shown.start != UNKNOWN if shown.example else None,
    )
