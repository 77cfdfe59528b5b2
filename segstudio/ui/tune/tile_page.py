"""The side page for one tile: its search on the scatter and as pictures, and the verdict buttons."""

import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QToolButton, QWidget

from segstudio.core._support.words import counted, format_k
from segstudio.core.model.verdicts import ORDERED, Verdict
from segstudio.core.rendering.pictures import Scene
from segstudio.core.session.assessment import Plane
from segstudio.ui.services.theme import VERDICT_COLOURS, colours
from segstudio.ui.services.viewing import Viewport
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.inspection import Inspected
from segstudio.ui.tune.scale_plot import log_ticks
from segstudio.ui.widgets.canvas import Canvas
from segstudio.ui.widgets.drawn_view import to_qimage
from segstudio.ui.widgets.parts import column, deferred, describe, follow_action, holder, row, text
from segstudio.ui.widgets.scatter import Scatter
from segstudio.ui.widgets.verdict_marks import draw_marker, verdict_button

_COLUMNS = 5
_CHOSEN = "★"
_MARGIN = 0.8
"""Of the scatter round the steps, in log k."""


class TilePage(QWidget):
    def __init__(self, context: Context, controller: TuneController) -> None:
        super().__init__()
        self._context, self._controller = context, controller
        self._viewport = Viewport(self)
        self.canvas = Canvas("Tile to judge", self._viewport, context.style)
        self.story = text(role="muted", wrap=True)
        self.story.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.scatter = SearchScatter()
        self.steps: list[QToolButton] = []
        self._grid = QGridLayout()
        self._grid.setSpacing(0)
        for index in range(_COLUMNS):
            self._grid.setColumnStretch(index, 1)
        self.buttons = [
            follow_action(verdict_button(verdict, f"{key}  {verdict.title()}"), context.actions[verdict])
            for key, verdict in enumerate(ORDERED, 1)
        ]
        self._answers = holder(row(*((button, 1) for button in self.buttons), gap=4))
        self.setLayout(
            column((self.canvas, 1), self._answers, self.story, self._grid, (self.scatter, 1), gap=5)
        )
        self._drawn: object = None
        self._order: list[int] = []
        # A brief gap between two tiles keeps the old pictures, which spares the eye a flash.
        self._draw_soon = deferred(self, self._draw, 120)
        context.style.changed.connect(self.refresh)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._draw_soon.start()

    @property
    def _icon_size(self) -> QSize:
        width = max(min(self.width() // _COLUMNS - 10, self.height() // 10), 40)
        return QSize(width, width * 3 // 4)

    def refresh(self) -> None:
        if self._controller.inspection.shown or self._drawn is None:
            self._draw()
        elif not self._draw_soon.isActive():
            self._draw_soon.start()

    def _draw(self) -> None:
        controller, inspection, live = self._controller, self._controller.inspection, self._context.model
        shown, step, verdicts = inspection.shown, inspection.step, inspection.own_verdicts
        plane = live.planes.get(shown.adapted.result.working_size) if shown and not live.loaded else None
        placeholder = inspection.problem or (
            "Segmenting…" if controller.model else "There is no model yet: judge tiles in Label."
        )
        drawn = shown, step, verdicts, id(plane), self._icon_size, self._context.style.chosen, placeholder
        if drawn == self._drawn:
            return
        self._drawn = drawn
        self._answers.setEnabled(shown is not None and not inspection.obstacle)
        self.scatter.show_points(plane or Plane())
        self.scatter.show_search(shown, step)
        if shown is None:
            self.canvas.show_scene(None, placeholder=placeholder)
            self.story.setText("")
            for button in self.steps:
                button.hide()
            return
        study = shown.ladder.study
        regions = counted(study.region_counts[step], "region")
        place = f"Row {study.tile.row}, column {study.tile.col}"
        self._viewport.fit()
        self.canvas.show_scene(
            shown.ladder.scenes[step], f"{place} · k {format_k(study.ks[step])} · {regions}"
        )
        self.story.setText(f"{_story(shown)} {inspection.obstacle}".strip())
        self._show_steps(shown, step, verdicts)

    def _show_steps(self, shown: Inspected, current: int, verdicts: dict[float, Verdict]) -> None:
        ks, tried = shown.ladder.request.ks, [k for k, _ in shown.search]
        self._order = np.argsort(ks).tolist()
        while len(self.steps) < len(ks):
            self._add_step()
        for button in self.steps[len(ks) :]:
            button.hide()
        for button, step in zip(self.steps, self._order, strict=False):
            k, is_given = ks[step], step == len(ks) - 1
            badge = _CHOSEN if is_given else str(tried.index(k) + 1) if k in tried else ""
            role = "The model's choice" if is_given else f"Step {badge}" if badge else "For comparison"
            button.setText(f"k {format_k(k)}")
            button.setIcon(self._thumbnail(shown.ladder.scenes[step], badge, verdicts.get(k)))
            button.setIconSize(self._icon_size)
            button.setChecked(step == current)
            describe(button, f"{role}, k {format_k(k)}", f"{role} (← and →). Hold H to see the original.")
            button.show()

    def _add_step(self) -> None:
        button, place = QToolButton(), len(self.steps)
        button.setCheckable(True)
        button.setAutoExclusive(True)
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setStyleSheet("padding: 2px 0 0 0")
        button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        button.clicked.connect(lambda: self._controller.inspection.choose_step(self._order[place]))
        self._grid.addWidget(button, *divmod(place, _COLUMNS))
        self.steps.append(button)

    def _thumbnail(self, scene: Scene, badge: str, verdict: Verdict | None) -> QIcon:
        ratio, focus, style = self.devicePixelRatioF(), scene.focus, self._context.style.chosen
        zoom = ratio * min(self._icon_size.width() / focus.width, self._icon_size.height() / focus.height)
        size = max(round(focus.width * zoom), 1), max(round(focus.height * zoom), 1)
        pixels = scene.render(size, focus[:2], zoom, style, outlines=style == "outlines")
        picture = QPixmap.fromImage(to_qimage(pixels, ratio).copy())
        with QPainter(picture) as painter:
            if badge:
                chip = QRectF(0, 0, 15, 15)
                painter.fillRect(chip, QColor(VERDICT_COLOURS["well"] if badge == _CHOSEN else "#1c2027"))
                painter.setPen(QColor("white"))
                painter.drawText(chip, Qt.AlignmentFlag.AlignCenter, badge)
            if verdict:
                draw_marker(painter, verdict, QPointF(size[0] / ratio - 9, 9), 11)
        return QIcon(picture)


def _story(shown: Inspected) -> str:
    k = format_k(shown.ladder.request.ks[-1])
    if shown.is_blank:
        return f"There is nothing to judge in this tile, so it takes k {k} from its neighbours."
    if not shown.search:
        return f"No search was needed: this model gives k {k} without trying any. Other k are for comparison."
    steps = counted(len(shown.search), "step")
    return f"{steps} towards the green line gave this tile k {k} ({_CHOSEN}). Hold H to see the original."


class SearchScatter(Scatter):
    """The scatter, with a search's steps numbered along the tile's curve."""

    def __init__(self) -> None:
        self._numbers: list[pg.TextItem] = []
        super().__init__()
        self.setMinimumHeight(150)

    def show_search(self, shown: Inspected | None, step: int) -> None:
        for item in self._numbers:
            self.getViewBox().removeItem(item)
        self._numbers = []
        if shown is None:
            self.show_curve([])
            return
        study = shown.ladder.study
        points = list(zip(study.columns["k"], study.columns["uw"], strict=True))
        self.show_curve(sorted(shown.search or points), [points[step]])
        fit = shown.adapted.model.fit_at(study.tile.working_size)
        self.show_fit(fit, None, study)
        low, high = math.log(min(study.ks)) - _MARGIN, math.log(max(study.ks)) + _MARGIN
        self.setXRange(low, high, padding=0)
        self.getAxis("bottom").setTicks([log_ticks(low, high)])
        placed: list[float] = []
        for number, (k, uw) in enumerate(shown.search, 1):
            # Late steps lie close together: one that crowds an earlier one goes below the curve, or unnamed.
            crowd = sum(abs(math.log(k) - other) < (high - low) / 28 for other in placed)
            if crowd < 2:
                placed.append(math.log(k))
                item = pg.TextItem(str(number), colours().text, anchor=(0.5, -0.15 if crowd else 1.15))
                item.setPos(math.log(k), uw)
                self.getViewBox().addItem(item, ignoreBounds=True)
                self._numbers.append(item)

    def restyle(self) -> None:
        super().restyle()
        for item in self._numbers:
            item.setColor(colours().text)
