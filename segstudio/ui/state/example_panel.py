"""What the examples have taught: a plain word, the curve of each tile before it was fixed, and the list."""

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton, QWidget

from segstudio.core._support.words import counted
from segstudio.core.model.examples import ExampleKind
from segstudio.core.session.lessons import (
    LATEST,
    Lesson,
    Outlook,
    gains_nothing,
    lessons_of,
    mean_f1,
    outlook,
)
from segstudio.ui.services.theme import colours
from segstudio.ui.state.context import Context
from segstudio.ui.state.example_list import ExampleList
from segstudio.ui.widgets.parts import STRETCH, column, deferred, describe, holder, row, text, tooltip
from segstudio.ui.widgets.plot import Plot

_AFTER_THE_TILE = 60
_HEADLINES = {
    Outlook.LEARNING: "Still learning: fix another tile",
    Outlook.RIGHT: "Little is left to fix: export the model",
    Outlook.LEVEL: "More examples no longer help",
    Outlook.NO_GAIN: "So far it does as well without examples",
}
_F1_TIP = (
    "How well each tile was segmented before you fixed it, and so before the model had seen it. F1 is "
    "1 when every object is found and nothing else. The dashed line is the segmenter without examples. Tiles "
    "are chosen for being hard, and an outline that you left as it was counts as right."
)


class ExamplePanel(QWidget):
    """Out of the way until there are examples. The words and the curve show while fixing."""

    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(parent)
        self._context, self._state = context, context.state
        self._learner, self._fixing = context.session.learner, context.session.fixing
        self.headline, self.figures = text(role="heading", wrap=True), text(wrap=True, tip=_F1_TIP)
        self.figures.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.figures.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.curve: _Curve | None = None
        self._words = column(self.headline, self.figures, gap=3)
        self._lessons = holder(self._words)
        self.count, self.training = text(role="heading"), text(role="muted")
        self.list = ExampleList(context)
        self.reopen, self.delete = QToolButton(), QToolButton()
        self.reopen.setText("Reopen")
        self.delete.setText("Delete")
        describe(self.reopen, "Reopen the example", "Look at the chosen example, and change it.")
        describe(
            self.delete, "Delete the example", "The model learns again without it. Ctrl+Z brings it back."
        )
        self.reopen.clicked.connect(self._reopen)
        self.list.doubleClicked.connect(self._reopen)
        self.delete.clicked.connect(self._delete)
        bar = row(self.count, self.training, STRETCH, row(self.reopen, self.delete, gap=0))
        self._listing = holder(column(bar, (self.list, 1), gap=2))
        self.setLayout(column(self._lessons, (self._listing, 100), STRETCH, gap=4))
        refresh_soon = deferred(self, self.refresh, _AFTER_THE_TILE)
        for event in self._state.examples_changed, self._learner.changed, self._fixing.moved:
            event.connect(refresh_soon.start)
        self.list.selectionModel().selectionChanged.connect(self._follow_selection)
        self.refresh()

    def refresh(self) -> None:
        examples, learner = self._state.examples, self._learner
        lessons = lessons_of(examples)
        self.setVisible(bool(examples) or self._fixing.active)
        self._lessons.setVisible(self._fixing.active)
        self._listing.setVisible(bool(examples))
        self.count.setText(counted(len(examples), "example"))
        self.training.setText("training…" if learner.is_training else "")
        self.headline.setText(_HEADLINES[outlook(lessons)] if examples else "Show it what an object is")
        self.figures.setText(learner.problem or _figures(lessons))
        if lessons and self.curve is None and self._fixing.active:
            self.curve = _Curve()
            self._words.addWidget(self.curve)
        if self.curve:
            self.curve.setVisible(bool(lessons))
            self.curve.show_lessons(lessons)
        self._follow_selection()

    def _follow_selection(self) -> None:
        for button in self.reopen, self.delete:
            button.setEnabled(self.list.selected is not None)

    def _reopen(self) -> None:
        example, fixing = self.list.selected, self._fixing
        if example and example.kind is ExampleKind.TILE:
            fixing.guard(lambda: fixing.reopen(example))
        elif example:  # It belongs to the whole image.
            self._state.look_at(example.image)
            self._context.actions["show_tune"].trigger()
            if example.kind is ExampleKind.CORRECTION:
                self._context.actions["fix"].trigger()

    def _delete(self) -> None:
        if example := self.list.selected:
            news = f"Deleted the example on {example.image.name}."
            self._state.delete_examples([example], lambda: self._context.tell(news))


def _figures(lessons: list[Lesson]) -> str:
    if not lessons:
        return "Put this tile right and press Enter. The model learns from it while you fix the next."
    if len(lessons) == 1:
        return f"F1 before fixing: {lessons[0].f1_before:.2f}.\nThe next tile will show what it has learned."
    before, untaught = mean_f1(latest := lessons[1:][-LATEST:])
    tiles = f"{len(latest)} tiles" if len(latest) > 1 else "tile"
    remark = ", so no gain yet" * gains_nothing(latest)
    return f"F1 of the last {tiles} before fixing: {before:.2f}.\nWithout examples: {untaught:.2f}{remark}."


class _Curve(Plot):
    def __init__(self) -> None:
        super().__init__("F1 of each tile before it was fixed")
        self.setToolTip(tooltip(_F1_TIP))
        self.setFixedHeight(120)
        self._shown: list[Lesson] = []
        self._untaught = self.plot(antialias=True)
        self._before = self.plot(antialias=True, symbol="o", symbolSize=6, symbolPen=None)
        self.getAxis("left").setTicks([[(0, "0"), (0.5, "0.5"), (1, "F1 1")]])
        self._key = pg.TextItem("— before fixing    - - without examples", anchor=(0, 0.5))
        self.addItem(self._key, ignoreBounds=True)
        self._key.setPos(0.7, 1.2)
        self.setYRange(-0.08, 1.34, padding=0)
        self.restyle()

    def show_lessons(self, lessons: list[Lesson]) -> None:
        if lessons == self._shown:
            return
        self._shown, numbers = lessons, list(range(1, len(lessons) + 1))
        self._before.setData(numbers, [each.f1_before for each in lessons])
        self._untaught.setData(numbers, [each.f1_untaught for each in lessons])
        last = max(len(lessons), 2 * LATEST)
        self.setXRange(0.7, last * 1.12, padding=0)
        self.getAxis("bottom").setTicks(
            [[(1, "1"), (last // 2, str(last // 2)), (last, counted(last, "tile"))]]
        )

    def restyle(self) -> None:
        super().restyle()
        self._before.setPen(self.pen(colours().accent, width=2))
        self._before.setSymbolBrush(colours().accent)
        self._untaught.setPen(self.pen(colours().muted, style=Qt.PenStyle.DashLine))
        self._key.setColor(colours().muted)
