"""The Label workspace: images on the left, the tile in the middle, the model on the right."""

from functools import cached_property

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget

from segstudio.core.learning.questions import Question
from segstudio.core.model.verdicts import Verdict
from segstudio.ui.label.fix_view import FixView
from segstudio.ui.label.model_panel import ModelPanel
from segstudio.ui.label.review import ReviewPanel
from segstudio.ui.label.tile_map import TileMap
from segstudio.ui.label.tile_view import TileView
from segstudio.ui.state.context import Context, Workspace
from segstudio.ui.state.image_list import ImagePanel
from segstudio.ui.widgets.parts import (
    STRETCH,
    Choice,
    column,
    holder,
    panel,
    row,
    splitter,
)

_SIDE_TIPS = {
    "model": "The verdicts and the fitted lines.",
    "review": "Revisit, change or delete verdicts (L).",
}


class LabelWorkspace(Workspace):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        controller = self.controller = context.session.judging
        controller.told.connect(context.tell)
        self.tile_map = TileMap(context, controller.cursor)
        self.images = ImagePanel(context, (self.tile_map, 1))
        self.images.list.chosen.connect(controller.open_image)
        self.tile_map.tile_chosen.connect(controller.open_tile)
        self.stage = TileView(context, controller, self.viewport)
        self.setFocusProxy(self.stage)
        self._tiles, self._is_fixing = context.session.fixing, False
        self._both_wrong: Question | None = None
        self._tiles.moved.connect(self._follow_fixing)
        self._views = column(self.stage)

        self._side_choice = Choice("Side panel", {"model": "Model", "review": "Review"}, _SIDE_TIPS)
        self._side_choice.chosen.connect(lambda name: context.actions["review"].setChecked(name == "review"))
        self._side_pages = QStackedWidget()
        self._tools = row()
        self._model_tools = holder(self._tools)
        self.side = panel(
            column(row(self._side_choice, STRETCH, self._model_tools), (self._side_pages, 1), margin=10)
        )
        self.setLayout(
            splitter(
                Qt.Orientation.Horizontal,
                (self.images, 190, 1),
                (holder(self._views), 710, 4),
                (self.side, 350, 2),
            )
        )

        self._connect_actions()
        for signal in (controller.mode_changed, context.state.settings_changed):
            signal.connect(self._refresh)
        self._refresh()

    def complete(self) -> None:
        self.model_panel = ModelPanel(self.context, self.controller)
        self._tools.addLayout(self.model_panel.tools)
        self._side_pages.addWidget(self.model_panel)

    @cached_property
    def review(self) -> ReviewPanel:
        made = ReviewPanel(self.context, self.controller)
        made.selection_changed.connect(lambda: self.stage.show_under_review(made.selected()))
        self._side_pages.addWidget(made)
        return made

    @cached_property
    def fixing(self) -> FixView:
        made = FixView(self.context, self.viewport)
        self._views.addWidget(made)
        return made

    def step_image(self, step: int) -> None:
        if (image := self.context.state.neighbour(step)) and self.may_close():
            self.controller.open_image(image.ref)
            if self._is_fixing:
                tile = self.controller.cursor.tile
                self._tiles.open(tile) if tile else self._tiles.close()

    def go_back(self) -> None:
        if self._is_fixing and self.fixing.canvas.is_busy:
            self.fixing.canvas.cancel_stroke()
        elif self._is_fixing:
            self.fixing.guard(self._tiles.close)
        self.controller.cancel_range()
        super().go_back()

    def may_close(self) -> bool:
        return not self._is_fixing or self.fixing.may_leave()

    def leave(self) -> None:
        self.controller.remember_place()

    def showEvent(self, event: QShowEvent) -> None:
        self.controller.set_visible(True)
        self.context.actions.allow("fix", not self.context.state.project.read_only)

    def hideEvent(self, event: QHideEvent) -> None:
        self.controller.set_visible(False)

    def _connect_actions(self) -> None:
        controller, state, actions = self.controller, self.context.state, self.context.actions
        actions.bind(
            self,
            **{verdict: lambda verdict=verdict: self._judge(verdict) for verdict in Verdict},
            skip=lambda: self.fixing.guard(self._tiles.next) if self._is_fixing else controller.skip(),
            fix=lambda: self._fix(controller.cursor.question),
            fix_last=lambda: self._fix(self._both_wrong),
            confirm=lambda: self.fixing.confirm(),
            undo_gesture=lambda: self.fixing.undo(),
            redo_gesture=lambda: self.fixing.redo(),
            mark_range=controller.mark_range,
            finer=lambda: (self.fixing if self._is_fixing else controller).step_k(-1),
            coarser=lambda: (self.fixing if self._is_fixing else controller).step_k(1),
            slightly_finer=lambda: controller.step_k(-0.25),
            slightly_coarser=lambda: controller.step_k(0.25),
            previous_tile=lambda: controller.step_tile(-1),
            next_tile=lambda: controller.step_tile(1),
            guided=lambda: controller.set_guided(not controller.guided),
            blind=lambda: state.change_settings(blind=not state.settings.blind),
        )
        self._offer(None)
        actions["review"].setChecked(False)
        actions["review"].toggled.connect(self._show_review)

    def _judge(self, verdict: Verdict) -> None:
        if self._side_choice.current == "review" and self.review.selected():
            self.review.answer(verdict)
        elif shown := self.controller.cursor.shown:
            self.controller.judge(verdict)
            self._offer(shown.question if verdict is Verdict.BOTH else None)

    def _offer(self, question: Question | None) -> None:
        self._both_wrong = question
        self.context.actions.allow("fix_last", bool(question) and not self.context.state.project.read_only)

    def _fix(self, question: Question | None) -> None:
        self._offer(None)
        is_there = question and self.context.state.find(question.tile.image)
        self._tiles.open(question.tile, question.k) if question and is_there else self._tiles.next()

    def _follow_fixing(self) -> None:
        """The tile gets the room of the image list too."""
        fixing = self._tiles.active
        if fixing == self._is_fixing:
            return
        self._is_fixing, view = fixing, self.fixing if fixing else self.stage
        self.context.actions["review"].setChecked(False)
        self.context.actions.set_fixing("label", fixing)
        for part in self.stage, self.images, self._side_choice:
            part.setVisible(not fixing)
        self.fixing.setVisible(fixing)
        if not fixing:
            self.viewport.widest = 1
            self.viewport.fit()
        self.setFocusProxy(view)
        if self.isVisible():
            view.setFocus()

    def _show_review(self, shown: bool) -> None:
        self._side_choice.set_current("review" if shown else "model")
        self._side_pages.setCurrentWidget(self.review if shown else self.model_panel)
        self._model_tools.setVisible(not shown)
        (self.review.table if shown else self.stage).setFocus()

    def _refresh(self, *_: object) -> None:
        state, actions = self.context.state, self.context.actions
        blind = state.settings.blind
        self.side.setVisible(not blind)
        actions["guided"].setChecked(self.controller.guided)
        actions["blind"].setChecked(blind)
        for name in ("contact_sheet", "review", "save_scatter", "mark_range"):
            actions.allow(name, not blind)
