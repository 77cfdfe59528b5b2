"""The side page that lists the objects, and sets the limits that tell them from background."""

from collections.abc import Callable

import numpy as np
from pydantic import ValidationError
from PySide6.QtWidgets import QCheckBox, QLineEdit, QToolButton, QWidget

from segstudio.core._support.errors import first_problem
from segstudio.core._support.words import counted
from segstudio.core.imaging.columns import column as column_named
from segstudio.core.imaging.columns import shown_columns
from segstudio.core.io.numbers import NumberReader
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.histogram import Ends, Histogram
from segstudio.ui.tune.layers import RegionLayer
from segstudio.ui.tune.object_table import ObjectTable
from segstudio.ui.widgets.menu import Menu
from segstudio.ui.widgets.parts import STRETCH, column, describe, row, text, tooltip

_NOT_LIMITED = ("label", "touches_border")
_NOTHING = np.zeros(0)


class ObjectsPage(QWidget):
    """`reveal` brings an object of a layer into view."""

    def __init__(
        self, context: Context, controller: TuneController, reveal: Callable[[RegionLayer, int], None]
    ) -> None:
        super().__init__()
        self._context, self._controller, self._objects = context, controller, controller.objects
        self._reveal = reveal
        self._layer: RegionLayer | None = None
        self._name = ""
        self.count = text(role="heading")
        self.dropped = text(role="muted")
        self.columns = Menu("Measure", "The column that the histogram shows, and that its limits are on.", 8)
        self.columns.setMaxVisibleItems(24)
        self.columns.chosen.connect(self._choose)
        self.histogram = Histogram()
        self.histogram.moved.connect(lambda ends: self._objects.try_limits(self._with(ends)))
        self.histogram.settled.connect(lambda ends: self._objects.set_limits(self._with(ends)))
        self.low, self.high = QLineEdit(placeholderText="any"), QLineEdit(placeholderText="any")
        for edit, name, words in (self.low, "Lower limit", "below"), (self.high, "Upper limit", "above"):
            describe(edit, name, f"Objects {words} this become background.")
            edit.setFixedWidth(self.fontMetrics().horizontalAdvance("0000000") + 14)
            edit.editingFinished.connect(self._read_typed)
        self.border = QCheckBox("Drop those at the border")
        describe(self.border, self.border.text(), "Objects that the edge cuts off would measure too small.")
        self.border.clicked.connect(self._set_border)
        self.clear = QToolButton()
        self.clear.setText("Clear limits")
        describe(self.clear, "Clear limits", "Keep every object.")
        self.clear.clicked.connect(lambda: self._objects.set_limits(RegionFilter()))
        self.summary = text(role="muted", wrap=True)
        self.table = ObjectTable()
        self.table.picked.connect(self._pick)
        self.table.sorted_by.connect(self._choose)
        self.setLayout(
            column(
                row(self.count, STRETCH, self.dropped),
                row((self.columns, 1), self.low, text("to", "muted"), self.high, gap=4),
                (self.histogram, 1),
                row(self.border, STRETCH, self.clear),
                self.summary,
                (self.table, 3),
                gap=5,
            )
        )

    def refresh(self) -> None:
        controller, keep = self._controller, self._objects.limits
        layer = self._layer = controller.listed
        self.border.setChecked(keep.drop_border)
        self.clear.setEnabled(keep != RegionFilter())
        limits = "; ".join(keep.describe())
        self.summary.setText(
            f"Objects kept: {limits}." if limits else "Drag a limit in from either end of the histogram."
        )
        self.summary.setToolTip(
            tooltip("The limits are part of the model. Objects that you fixed always stay.")
        )
        is_measured = bool(layer and layer.table)
        for part in (self.columns, self.low, self.high):
            part.setEnabled(is_measured)
        if not (layer and layer.table):
            self.count.setText(self._why_empty())
            self.dropped.clear()
            self.histogram.show_column(_NOTHING, np.zeros(0, bool), (None, None))
            self.table.show_rows({}, np.zeros(0, bool))
            return
        table, dropped = layer.table, layer.regions.count - layer.count
        self.count.setText(counted(layer.count, "object") + " in and near the view" * layer.picture.is_part)
        self.dropped.setText(f"{dropped:,} dropped" if dropped else "")
        titles = {each.name: each.heading for each in shown_columns(table) if each.name not in _NOT_LIMITED}
        if self._name not in titles:
            self._name = next(
                (name for name in titles if keep.limit(name) != (None, None)), next(iter(titles))
            )
        self.columns.offer(titles, self._name)
        self.histogram.show_column(table[self._name], layer.kept_rows, keep.limit(self._name))
        for edit, end in zip((self.low, self.high), keep.limit(self._name), strict=True):
            if not edit.isModified():
                edit.setText(_typed(end))
                edit.setCursorPosition(0)
        self.table.show_rows(table, layer.kept_rows)
        self.table.select(layer.label_of(self._objects.selected))

    def _why_empty(self) -> str:
        controller = self._controller
        if controller.large.is_too_far:
            return "Zoom in to list objects"
        return "Measuring…" if self._layer or controller.is_renewing else "No objects to list"

    def _with(self, ends: Ends) -> RegionFilter:
        return self._objects.limits.with_limit(self._name, *ends)

    def _choose(self, name: str) -> None:
        if name not in _NOT_LIMITED:
            self._name = name
            self.refresh()

    def _set_border(self, dropped: bool) -> None:
        self._objects.set_limits(self._objects.limits.model_copy(update={"drop_border": dropped}))

    def _pick(self, label: int) -> None:
        if self._layer:
            self._objects.select(self._layer.pixel_of(label))
            self._reveal(self._layer, label)

    def _read_typed(self) -> None:
        edits = self.low, self.high
        if not any(edit.isModified() for edit in edits):
            return
        typed = [edit.text().strip() for edit in edits]
        for edit in edits:
            edit.setModified(False)
        read, ends, words = NumberReader(filter(None, typed)), [], ""
        try:
            for words in typed:
                ends.append(read(words) if words else None)
            self._objects.set_limits(self._with((ends[0], ends[1])))
        except ValidationError as error:
            self._context.warn(f"Those limits cannot be used: {first_problem(error)}.")
        except ValueError as error:
            self._context.warn(f"{column_named(self._name).title}: '{words}' {error}.")
        self.refresh()


def _typed(limit: float | None) -> str:
    words = "" if limit is None else np.format_float_positional(limit, trim="-")
    return words + "0" * (len(words.partition(".")[2]) == 3)  # Three decimals could be read as thousands.
