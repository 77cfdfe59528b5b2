"""The limits that tell objects from background, with a count of what they keep."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFormLayout, QPushButton, QWidget

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.layers import RegionLayer
from segstudio.ui.widgets.filter_fields import add_filter_fields, read_filter, show_filter
from segstudio.ui.widgets.parts import STRETCH, add_field, column, row, text

_NOTE = "Limits drop the background, so that objects can be counted."


class LimitsDialog(QDialog):
    """Accepting it makes the limits the model's."""

    def __init__(
        self,
        context: Context,
        controller: TuneController,
        parent: QWidget,
        action: str = "Apply",
        first_fields: Mapping[str, QWidget] | None = None,
    ) -> None:
        super().__init__(parent)
        self._context, self._controller = context, controller
        self._result: RegionLayer | None = None
        self.setWindowTitle("Object limits")
        self.setMinimumWidth(420)
        form = QFormLayout(verticalSpacing=8, horizontalSpacing=12, labelAlignment=Qt.AlignmentFlag.AlignLeft)
        for title, field in (first_fields or {}).items():
            add_field(form, title, field)
        self.limits = add_filter_fields(form)
        self.count = text(role="muted")
        self.problem = text(role="warning", wrap=True)
        cancel, apply = QPushButton("Cancel", autoDefault=False), QPushButton(action, default=True)
        apply.setObjectName("primary")
        cancel.clicked.connect(self.reject)
        apply.clicked.connect(self.accept)
        self.setLayout(column(form, self.count, self.problem, row(STRETCH, cancel, apply), margin=14))
        for edit in self.limits.values():
            edit.textChanged.connect(self._show_count)

    def ask(self) -> None:
        self._controller.frames.playing = False
        self._result = next(iter(self._controller.results_in_order.values()), None)
        show_filter(self.limits, self._context.model.limits)
        self._show_count()
        self.problem.hide()
        self.open()

    def accept(self) -> None:
        if keep := self._close_with(lambda: read_filter(self.limits)):
            self._context.model.set_limits(keep)

    def _close_with(self, read: Callable[[], RegionFilter]) -> RegionFilter | None:
        """Close, unless `read` objects."""
        try:
            keep = read()
        except SegstudioError as error:
            self.problem.setText(str(error))
            self.problem.show()
            return None
        super().accept()
        return keep

    def _show_count(self) -> None:
        self.count.setText(_NOTE)
        with suppress(SegstudioError):  # It may be half typed.
            keep, result = read_filter(self.limits), self._result
            if result and keep != RegionFilter() and self.limits["min_area"].isEnabled():
                kept, count = result.count_kept(keep), result.found.count
                self.count.setText(f"These limits keep {kept:,} of {counted(count, 'region')}.")
