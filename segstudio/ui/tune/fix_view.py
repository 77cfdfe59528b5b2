"""The fixing tools and their canvas, which take the panes' place."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QPushButton

from segstudio.core._support.words import counted
from segstudio.core.rendering.pictures import Scene
from segstudio.ui.services.viewing import Viewport
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.placing import PlacedCanvas
from segstudio.ui.widgets.fix_canvas import FixCanvas
from segstudio.ui.widgets.fix_tools import FixTools
from segstudio.ui.widgets.parts import describe, follow_action, holder, row


class FixView(FixCanvas, PlacedCanvas):
    """`bar` and `hint` are for the owner to place."""

    pointed = Signal(str)  # Qt sees the signals of the first base alone.

    def __init__(self, context: Context, controller: TuneController, viewport: Viewport) -> None:
        tools = FixTools(context.actions)
        super().__init__("Picture being fixed", viewport, context.style, tools)
        self._context, self._controller = context, controller
        correcting, state = controller.correcting, context.state
        self.done = follow_action(QPushButton("Done"), context.actions["back"])
        self.done.setObjectName("primary")
        describe(self.done, "Done", "Put the tools away (Enter or Esc). Every gesture is already saved.")
        self.bar = holder(row((tools, 1), self.done, gap=4))
        self.hint = tools.hint
        self.began.connect(lambda: correcting.set_stroking(True))
        self.ended.connect(lambda: correcting.set_stroking(False))
        self.gestured.connect(self._count)
        context.actions.bind(
            self,
            undo_gesture=lambda: self._if_idle(state.undo),
            redo_gesture=lambda: self._if_idle(state.redo),
            confirm=lambda: self._if_idle(lambda: correcting.turn(False)),
        )

    def refresh(self) -> None:
        controller, correcting = self._controller, self._controller.correcting
        editor, layer, state = correcting.editor, correcting.layer, self._context.state
        if editor and layer:
            if editor is not self.editor:
                self.place = layer.place
                self.edit(editor, layer.picture.scene)
                self._count()
        else:
            waiting = controller.layer_to_show(controller.arrangement.first)
            self.place = waiting.place if waiting else None
            self.edit(None, waiting.scene if waiting else None, waiting.caption if waiting else "")
        if correcting.is_on:
            for name, steps in ("undo_gesture", state.undoable), ("redo_gesture", state.redoable):
                self._context.actions.allow(name, bool(steps) and not correcting.is_saving)
            self._context.actions.allow("confirm", True)

    def draw_contents(self, painter: QPainter, scene: Scene, part: QRectF) -> None:
        super().draw_contents(painter, scene, part)
        self.draw_scale_bar(painter)

    def _if_idle(self, act: Callable[[], None]) -> None:
        """Label has the same keys."""
        if self.isVisible() and not self.is_busy:
            act()

    def _count(self) -> None:
        if self.editor:
            self.caption = f"Fixing · {counted(self.editor.count, 'object')}"
            self.setAccessibleDescription(self.caption)
