"""The middle of the Tune workspace: what to show, the pictures, and what is said about them."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QPushButton

from segstudio.ui.services.viewing import Viewport
from segstudio.ui.state.context import Context
from segstudio.ui.tune.arrangement import LAYOUTS
from segstudio.ui.tune.bars import FrameBar, ModelBar
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.fix_view import FixView
from segstudio.ui.tune.panes import Panes
from segstudio.ui.widgets.menu import Menu, StyleMenu
from segstudio.ui.widgets.parts import (
    STRETCH,
    Choice,
    ElidedText,
    column,
    describe,
    follow_action,
    holder,
    row,
    text,
    tool_button,
)

_LAYOUT_TIPS = {
    "single": "One picture (M goes through the layouts).",
    "split": "Two pictures side by side, with one zoom.",
    "wipe": "Two pictures under a wipe. Drag it, or press [ and ].",
    "methods": "Adaptive, constant k and SLIC at the same number of regions, and the k map.",
}
_HINT = "Hover a region to measure it."
_TILE_HINT = " Click a tile to see how its k was found, and to judge it."
_OBJECT_HINT = " Click it to find it in the table."
_TOO_FAR = "This image is too large to segment at a glance. Zoom in to see regions; Export does all of it."
_ONE_REGION = (
    "The whole image is one region, so nothing was found. Go finer, or draw a box round an object (X)."
)
_BOX_HINT = "Drag a box round a typical object, or zoom it into the dashed box and press Enter. Esc cancels."


class ResultView(QFrame):
    def __init__(self, context: Context, controller: TuneController, viewport: Viewport) -> None:
        super().__init__()
        self._context, self._controller, self._viewport = context, controller, viewport
        self.fixing: FixView | None = None
        arrangement, actions = controller.arrangement, context.actions
        self.setObjectName("panel")

        self.layouts = Choice("Layout", LAYOUTS, _LAYOUT_TIPS)
        self.layouts.chosen.connect(arrangement.set_layout)
        self.first = Menu("Result", "What the picture shows (N for the next).", letters=8)
        self.first.chosen.connect(arrangement.show_first)
        self.second = Menu("Compared with", "What it is compared with.", letters=8)
        self.second.chosen.connect(arrangement.show_second)
        export = follow_action(QPushButton("Export…"), actions["export_result"])
        describe(
            export, "Export the result", "Labels, polygons, a table, the k map or this view (Ctrl+Shift+E)."
        )
        self.fix = follow_action(QPushButton("Fix"), actions["fix"])
        describe(self.fix, "Fix the regions", "Correct this image by hand. The model learns from it (E).")
        self._fit = tool_button(actions["zoom_fit"])
        self._tools = holder(
            row(
                *(self.layouts, self.first, self.second, STRETCH),
                *(StyleMenu(context.style), self._fit, self.fix, export),
                gap=4,
            )
        )
        self.notice = _Notice(context, controller)
        self.panes = Panes(controller, viewport, context.style)
        actions.attach_local_keys(self.panes)
        self.frames, self.model = FrameBar(context, controller), ModelBar(context, controller)
        self.readout = ElidedText("muted")
        self.panes.region_told.connect(self._tell_region)
        self.position = text(role="muted")
        self.panes.pointed.connect(self.position.setText)
        self._words = row((self.readout, 1), self.position, self.frames.note)
        self._parts = column(
            self._tools, self.notice, (self.panes, 1), self._words, self.frames, self.model, margin=10, gap=6
        )
        self.setLayout(self._parts)
        controller.changed.connect(self._refresh)
        viewport.changed.connect(self._tell_view)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._tell_view()

    def _tell_view(self) -> None:
        canvas = self.fixing if self.fixing and self._controller.correcting.is_on else self.panes.panes[0]
        if seen := canvas.seen():
            self._controller.large.look(*seen)

    def show_fixing(self) -> None:
        is_on = self._controller.correcting.is_on
        if is_on and not self.fixing:
            self.fixing = FixView(self._context, self._controller, self._viewport)
            self._parts.insertWidget(self._parts.indexOf(self.panes), self.fixing, 1)
            self.fixing.pointed.connect(self.position.setText)
            self._parts.insertWidget(0, self.fixing.bar)
            self._words.insertWidget(0, self.fixing.hint, 1)
        if not self.fixing:
            return
        if is_on != self.panes.isHidden():
            if is_on and (splitter := self.parentWidget()):
                # The side panel is about to make room for the tools, and the picture must not move.
                self.fixing.spare = splitter.rect().right() - self.geometry().right()
                self.fixing.bar.setFixedHeight(self._tools.height())
            own, fixing = (
                (self._tools, self.panes, self.readout),
                (self.fixing.bar, self.fixing, self.fixing.hint),
            )
            for part in own if is_on else fixing:
                part.hide()
            for part in fixing if is_on else own:
                part.show()
            (self.fixing if is_on else self.panes).setFocus()
        self.fixing.refresh()

    def _tell_region(self, words: str) -> None:
        controller = self._controller
        shown = [key for key in controller.arrangement.keys if key in controller.layers and key != "original"]
        on_objects = controller.arrangement.page == "objects"
        hint = _HINT + (_OBJECT_HINT if on_objects else _TILE_HINT * ("adaptive" in shown)) if shown else ""
        hint = _TOO_FAR if controller.large.is_too_far else hint
        self.readout.setText(_BOX_HINT if controller.box.drawing else words or hint)

    def _refresh(self) -> None:
        arrangement, titles = self._controller.arrangement, self._controller.titles
        self.layouts.set_current(arrangement.layout)
        self.first.offer(titles, arrangement.first)
        self.second.offer(titles, arrangement.second)
        self.first.setVisible(arrangement.layout != "methods")
        self.second.setVisible(arrangement.layout in ("split", "wipe"))
        self._fit.setVisible(self.second.isHidden())  # There is no room for both.
        self.show_fixing()
        self._tell_view()


class _Notice(QFrame):
    """Why there is no result, or a reason to doubt it, with the way on."""

    def __init__(self, context: Context, controller: TuneController) -> None:
        super().__init__()
        self._live, self._controller = context.model, controller
        self.setObjectName("banner")
        self.message = text(role="warning", wrap=True)
        self.again = follow_action(QPushButton("Start again"), context.actions["restart"])
        describe(self.again, "Start again", "Do the work that was cancelled or failed (F5).")
        self.judge = follow_action(QPushButton("Judge tiles"), context.actions["show_label"])
        describe(self.judge, "Judge tiles", "Go to Label (Ctrl+1).")
        layout = row((self.message, 1), self.again, self.judge)
        layout.setContentsMargins(10, 4, 4, 4)
        self.setLayout(layout)
        controller.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        controller = self._controller
        stopped, picture = controller.queue.stopped, controller.picture
        untaught = bool(picture) and controller.model is None and not self._live.is_stale
        sentences = [
            *(controller.problems if picture or controller.large.overview else ()),
            *(controller.adapted.warnings if controller.adapted else ()),
        ]
        lone = [key for key in ("adaptive", "target") if key in controller.arrangement.keys]
        if any(
            result.regions.count == 1 and not result.picture.is_part and result.regions.is_undivided
            for key in lone
            if (result := controller.results.get(key))
        ):
            sentences.append(_ONE_REGION)
        if controller.problems and not picture:
            sentences.append("This image cannot be previewed.")
        if stopped:
            sentences.append("The work on this image was cancelled.")
        if untaught:
            sentences.append(f"{self._live.what_is_missing} A target scale needs no model.")
        self.message.setText(" ".join(sentences))
        self.again.setVisible(stopped or bool(controller.problems and not picture))
        self.judge.setVisible(untaught)
        self.setVisible(bool(sentences))
