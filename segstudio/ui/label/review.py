"""Every verdict in a sortable list, the doubtful ones first, to revisit, change or delete."""

import math
from itertools import accumulate

from PySide6.QtCore import (
    QItemSelectionModel,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QHideEvent, QKeySequence, QResizeEvent, QShortcut, QShowEvent
from PySide6.QtWidgets import QPushButton, QTableView, QWidget

from segstudio.core.model.verdicts import Verdict, VerdictRecord
from segstudio.core.session.judging import Judging
from segstudio.ui.label.review_rows import COLUMNS, DOUBT, IMAGE, OBSERVER, ReviewRows
from segstudio.ui.services.theme import icon
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import STRETCH, column, deferred, describe, row, text
from segstudio.ui.widgets.verdict_marks import verdict_button

_PADDING = 9


class ReviewPanel(QWidget):
    selection_changed = Signal()

    def __init__(self, context: Context, controller: Judging) -> None:
        super().__init__()
        self._context, self._controller = context, controller
        self.rows = ReviewRows(context, self)
        self.table = _ReviewTable(self.rows)
        self._current: VerdictRecord | None = None
        self._line = 0
        self._visit_soon = deferred(self, self._visit)  # The selection and the current row change in turn.
        self.table.selectionModel().selectionChanged.connect(lambda: self._visit_soon.start())
        self.rows.modelAboutToBeReset.connect(self._note_line)
        self.rows.modelReset.connect(self._select_again)
        controller.cursor.moved.connect(self._follow_cursor)
        self.buttons: dict[Verdict | None, QPushButton] = {
            verdict: verdict_button(verdict) for verdict in Verdict
        }
        self.buttons[None] = QPushButton(icon("delete-outline"), "")
        describe(self.buttons[None], "Delete", "Delete the selected verdicts (Del).")
        for verdict, button in self.buttons.items():
            button.clicked.connect(lambda _=False, verdict=verdict: self.revise(verdict))
        delete = QShortcut(self.table)
        delete.setContext(Qt.ShortcutContext.WidgetShortcut)
        delete.setKeys([QKeySequence("Del"), QKeySequence("Backspace")])  # Qt's standard keys include Ctrl+D.
        delete.activated.connect(self.buttons[None].click)
        *changes, remove = self.buttons.values()
        self.setLayout(
            column((self.table, 1), row(text("Change to", "muted"), *changes, STRETCH, remove, gap=4))
        )
        context.model.planes_changed.connect(self._reload)

    def selected(self) -> list[VerdictRecord]:
        selection = self.table.selectionModel().selection()
        spans = map(selection.at, range(selection.count()))
        return [record for span in spans for record, _ in self.rows.rows[span.top() : span.bottom() + 1]]

    def revise(self, verdict: Verdict | None) -> None:
        """Change the selected verdicts, or with None delete them."""
        if records := self.selected():
            self._controller.revise(records, verdict)
        else:
            self._context.tell("Select verdicts in the list first.")

    def answer(self, verdict: Verdict) -> None:
        """A verdict's key changes the selection, once the picture of its current verdict is there."""
        if (
            self._controller.cursor.shown
            and self._is_on_screen(self._current)
            and not self._visit_soon.isActive()
        ):
            self.revise(verdict)

    def hideEvent(self, event: QHideEvent) -> None:
        self._deselect()

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def _reload(self) -> None:
        if self.isVisible():
            self.table.fit_columns(with_observer=len(self._context.state.verdicts.observers) > 1)
            self.rows.reload()

    def _note_line(self) -> None:
        self._line = self.table.currentIndex().row()

    def _select_again(self) -> None:
        """The selection stays on its verdict. Once that is changed or gone, it takes the next in line."""
        rows = self.rows.rows
        if self._current and rows:
            kept = (line for line, (record, _) in enumerate(rows) if record is self._current)
            self.table.selectRow(next(kept, min(self._line, len(rows) - 1)))
        self._visit_soon.start()

    def _visit(self) -> None:
        line = self.table.currentIndex().row()
        record = self.rows.rows[line][0] if line >= 0 and self.selected() else None
        if record is not self._current:
            self._current = record
            if record:
                self._controller.open_verdict(record)
        self.selection_changed.emit()

    def _is_on_screen(self, record: VerdictRecord | None) -> bool:
        question = self._controller.cursor.question
        return bool(
            record
            and question
            and question.tile == record.tile
            and math.isclose(question.k, record.k, rel_tol=1e-5)
        )

    def _follow_cursor(self) -> None:
        """A verdict stays selected only while its tile is showing, so that no key changes one unseen."""
        if self._current and not self._is_on_screen(self._current):
            self._deselect()

    def _deselect(self) -> None:
        self._current = None
        self.table.selectionModel().clear()
        self.selection_changed.emit()


class _ReviewTable(QTableView):
    def __init__(self, rows: ReviewRows) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setTabKeyNavigation(False)
        self.setModel(rows)
        self.setAccessibleName("Verdicts")
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setIconSize(QSize(13, 13))
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        header.setSortIndicator(DOUBT, Qt.SortOrder.AscendingOrder)
        # Or Qt would ask about every selected row, to learn whether a whole column is selected.
        header.setSelectionModel(QItemSelectionModel(rows, self))
        self.setSortingEnabled(True)

    def fit_columns(self, with_observer: bool) -> None:
        """Whole columns fill the view, and names take the spare room. The rest are a scroll away."""
        self.setColumnHidden(OBSERVER, not with_observer)
        widths = [self.fontMetrics().horizontalAdvance(each.sample) + _PADDING for each in COLUMNS]
        widths[OBSERVER] *= with_observer
        room, names = self.viewport().width(), OBSERVER if with_observer else IMAGE
        widths[names] += room - max((end for end in accumulate(widths) if end <= room), default=room)
        for section, width in enumerate(widths):
            if width:
                self.setColumnWidth(section, width)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit_columns(not self.isColumnHidden(OBSERVER))
