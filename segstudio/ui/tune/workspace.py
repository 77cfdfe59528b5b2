"""The Tune workspace: images on the left, the result in the middle, its pages on the right."""

from functools import cached_property

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget

from segstudio.core.io.read.label_maps import LABEL_SUFFIXES
from segstudio.core.io.read.pairing import TRUTH_SUFFIXES
from segstudio.core.model.verdicts import Verdict
from segstudio.core.pipeline.corrections import corrections_among
from segstudio.ui.state.context import Context, Workspace
from segstudio.ui.state.image_list import ImagePanel
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.dialogs import ExportDialog
from segstudio.ui.tune.layers import RegionLayer
from segstudio.ui.tune.objects_page import ObjectsPage
from segstudio.ui.tune.result_view import ResultView
from segstudio.ui.tune.scale_page import ScalePage
from segstudio.ui.tune.scores_page import ScoresPage
from segstudio.ui.tune.tile_page import TilePage
from segstudio.ui.widgets.parts import STRETCH, Choice, column, deferred, panel, row, splitter

_PAGE_TIPS = {
    "scale": "The k map, and quality for a target scale (Q).",
    "objects": "A table of the objects, and the limits that tell them from background (A).",
    "tile": "How one tile's k was found, and your verdict on it (T).",
    "scores": "All scores, and a ranking with other tools' results (S).",
}
_WIPE_STEP = 0.05
_TURN = 3


class TuneWorkspace(Workspace):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        controller = self.controller = TuneController(context, self)
        self.images = ImagePanel(context)
        self.images.list.chosen.connect(context.state.look_at)
        self.stage = ResultView(context, controller, self.viewport)
        self.setFocusProxy(self.stage.panes)

        self._choice = Choice("Side panel", {name: name.title() for name in _PAGE_TIPS}, _PAGE_TIPS)
        self._choice.chosen.connect(controller.arrangement.open_page)
        self._pages = QStackedWidget()
        self._built: dict[str, ScalePage | ObjectsPage | TilePage | ScoresPage] = {}
        self._build_soon = deferred(self, self._build_page, _TURN)
        side = self._side = panel(column(row(self._choice, STRETCH), (self._pages, 1), margin=10))
        self.setLayout(
            splitter(Qt.Orientation.Horizontal, (self.images, 180, 0), (self.stage, 710, 5), (side, 350, 2))
        )
        self._connect_actions()
        controller.changed.connect(self._refresh)

    @cached_property
    def scale(self) -> ScalePage:
        page = ScalePage(self.context, self.controller, self.viewport)
        self.stage.panes.link(page.k_map)
        return page

    @cached_property
    def tile(self) -> TilePage:
        return TilePage(self.context, self.controller)

    @cached_property
    def scores(self) -> ScoresPage:
        return ScoresPage(self.context, self.controller)

    @cached_property
    def objects(self) -> ObjectsPage:
        return ObjectsPage(self.context, self.controller, self.stage.panes.reveal)

    @cached_property
    def export(self) -> ExportDialog:
        return ExportDialog(self.context, self.controller, self.stage.panes)

    def go_back(self) -> None:
        if (canvas := self.stage.fixing) and canvas.is_busy:
            canvas.cancel_stroke()
            return
        self.controller.box.set_drawing(False)
        self.controller.correcting.turn(False)
        super().go_back()

    def leave(self) -> None:
        self.controller.target.remember()
        self.controller.correcting.flush()

    def showEvent(self, event: QShowEvent) -> None:
        self.controller.queue.set_active(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self.controller.frames.playing = False
        self.controller.queue.set_active(False)

    def _connect_actions(self) -> None:
        controller, pane = self.controller, self.stage.panes.panes[0]
        arrangement, frames, inspection = controller.arrangement, controller.frames, controller.inspection
        self.context.actions.bind(
            self,
            **{verdict: lambda verdict=verdict: inspection.judge(verdict) for verdict in Verdict},
            **{f"page_{name}": lambda name=name: arrangement.open_page(name) for name in _PAGE_TIPS},
            finer=lambda: self._step_k(-1),
            coarser=lambda: self._step_k(1),
            slightly_finer=lambda: controller.target.nudge(-1),
            slightly_coarser=lambda: controller.target.nudge(1),
            previous_tile=lambda: inspection.step_tile(-1),
            next_tile=lambda: inspection.step_tile(1),
            next_layout=arrangement.next_layout,
            next_result=lambda: arrangement.show_next(list(controller.titles)),
            wipe_left=lambda: pane.move_wipe(pane.wipe - _WIPE_STEP),
            wipe_right=lambda: pane.move_wipe(pane.wipe + _WIPE_STEP),
            draw_box=self._toggle_box,
            fix=self._fix,
            clear_corrections=lambda: controller.correcting.clear(frames.image) if frames.image else None,
            jump=controller.target.jump,
            previous_frame=lambda: frames.go_to(frames.wanted - 1),
            next_frame=lambda: frames.go_to(frames.wanted + 1),
            play=frames.toggle_playing,
            load_labels=lambda: self._load("Add label maps", are_truths=False),
            load_truth=lambda: self._load("Add ground truth", are_truths=True),
            clear_labels=lambda: controller.files.clear(frames.image.ref) if frames.image else None,
            export_result=lambda: self.export.ask(),
            restart=controller.queue.restart,
        )

    def _step_k(self, step: int) -> None:
        on_tile = self.controller.arrangement.page == "tile" and not self.controller.correcting.is_on
        self.controller.inspection.step_k(step) if on_tile else self.stage.model.nudge(step)

    def _fix(self) -> None:
        self.controller.frames.playing = False
        self.controller.box.set_drawing(False)
        self.controller.correcting.turn(True)
        self.stage.show_fixing()  # At once, since a tool's key may follow.

    def _toggle_box(self) -> None:
        self.controller.box.set_drawing(not self.controller.box.drawing)
        self.setFocus()

    def _load(self, title: str, are_truths: bool) -> None:
        image = self.controller.frames.image
        patterns = " ".join(
            f"*{suffix}" for suffix in sorted(TRUTH_SUFFIXES if are_truths else LABEL_SUFFIXES)
        )
        kinds = f"{'Ground truths' if are_truths else 'Label maps'} ({patterns});;All files (*)"
        if image and (paths := self.context.files.open_many(title, kinds)):
            self.controller.files.add(image.ref, paths, are_truths)
            self.controller.arrangement.open_page("scores")

    def _build_page(self) -> None:
        """When it is first opened, and in a turn of the event loop of its own, or the window would stall."""
        name = self.controller.arrangement.page
        with self.context.jobs.giving_way():
            self._built[name] = getattr(self, name)
            self._pages.addWidget(self._built[name])
        self.controller.queue.touch()

    def _refresh(self) -> None:
        controller, allow = self.controller, self.context.actions.allow
        self._choice.set_current(controller.arrangement.page)
        if page := self._built.get(controller.arrangement.page):
            self._pages.setCurrentWidget(page)
            page.refresh()
        elif not self._build_soon.isActive():
            self._build_soon.start()
        self._side.setVisible(not controller.correcting.is_on)
        image, is_large = controller.frames.image, controller.large.overview is not None
        for name in ("draw_box", "jump"):
            allow(name, bool(controller.layers))
        for name in ("load_labels", "load_truth"):
            allow(name, bool(controller.layers) and not is_large)
        allow("clear_labels", bool(controller.files.layers))
        allow("clear_corrections", bool(image and corrections_among(self.context.state.examples, image.ref)))
        has_regions = any(isinstance(each, RegionLayer) for each in controller.layers.values())
        allow("export_result", has_regions or (is_large and controller.model is not None))
