"""Every verdict in a sortable list, the doubtful ones first, to revisit, change or delete."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QHeaderView, QPushButton, QTableView, QWidget

from segstudio.core.learning.review import Review, review
from segstudio.core.progress import Progress
from segstudio.core.verdicts import Verdict, VerdictRecord
from segstudio.core.words import format_k
from segstudio.ui.label.controller import LabelController
from segstudio.ui.theme import icon
from segstudio.ui.widgets.parts import STRETCH, column, deferred, describe, row, text, tooltip
from segstudio.ui.widgets.verdict_marks import verdict_button, verdict_icon
from segstudio.ui.workspace import Context

Index = QModelIndex | QPersistentModelIndex
Row = tuple[VerdictRecord, Review]


class _Column(NamedTuple):
    title: str
    letters: int
    words: Callable[[VerdictRecord, Review], str]
    order: Callable[[VerdictRecord, Review], Any]


def _doubt(record: VerdictRecord, doubts: Review) -> str:
    if doubts.contradicted:
        return "Contradicts"
    return (
        f"Off by ×{format_k(round(math.exp(min(doubts.disagreement, 9)), 1))}"
        if doubts.disagreement > 0.05
        else ""
    )


def _image(record: VerdictRecord, _: Review) -> str:
    return record.tile.image.name if record.tile else ""


def _time(record: VerdictRecord, _: Review) -> str:
    return f"{datetime.fromtimestamp(record.time):%Y-%m-%d %H:%M}" if 0 < record.time < 1e11 else ""


_COLUMNS = (
    _Column("Verdict", 10, lambda record, _: record.verdict.title(), lambda record, _: record.verdict),
    _Column("Doubt", 13, _doubt, lambda _, doubts: (not doubts.contradicted, -doubts.disagreement)),
    _Column("k", 7, lambda record, _: format_k(record.k), lambda record, _: record.k),
    _Column("Image", 13, _image, _image),
    _Column("Observer", 12, lambda record, _: record.observer, lambda record, _: record.observer),
    _Column("How", 10, lambda record, _: record.origin, lambda record, _: record.origin),
    _Column("When", 19, _time, lambda record, _: record.time),
)
_DOUBT_TIP = (
    "Contradicts: the same observer called this tile coarser at a smaller k, or the reverse.\n"
    "Off by: the factor by which k would have to change for the model to agree."
)


class ReviewPanel(QWidget):
    selection_changed = Signal()

    def __init__(self, context: Context, controller: LabelController) -> None:
        super().__init__()
        self._context, self._controller = context, controller
        self.rows = _Rows(self)
        self.table = QTableView(showGrid=False, wordWrap=False)
        self.table.setTabKeyNavigation(False)
        self.table.setModel(self.rows)
        self.table.setAccessibleName("Verdicts")
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        header = self.table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        header.setHighlightSections(False)
        header.setSortIndicator(1, Qt.SortOrder.AscendingOrder)
        self.table.setSortingEnabled(True)
        for index, each in enumerate(_COLUMNS):
            header.resizeSection(index, each.letters * self.fontMetrics().horizontalAdvance("n") * 7 // 8 + 4)
        self._current: VerdictRecord | None = None
        self._visit_soon = deferred(self, self._visit)  # The selection and the current row change in turn.
        self.table.selectionModel().selectionChanged.connect(lambda: self._visit_soon.start())
        self.rows.modelReset.connect(self._visit_soon.start)
        controller.cursor.moved.connect(self._follow_cursor)
        self.buttons: dict[Verdict | None, QPushButton] = {
            verdict: verdict_button(verdict) for verdict in Verdict
        }
        self.buttons[None] = QPushButton(icon("delete-outline"), "")
        describe(self.buttons[None], "Delete", "Delete the selected verdicts (Del).")
        for verdict, button in self.buttons.items():
            button.clicked.connect(lambda _=False, verdict=verdict: self.revise(verdict))
        delete = QShortcut(
            QKeySequence.StandardKey.Delete, self.table, context=Qt.ShortcutContext.WidgetShortcut
        )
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
        if not self.isVisible():
            return
        records, planes = self._context.state.verdicts.records, self._context.model.planes

        def work(_: Progress) -> list[Row]:
            rows: list[Row] = []
            for size in sorted({record.working_size for record in records}):
                group = [record for record in records if record.working_size == size]
                rows += zip(group, review(group, planes[size].fit if size in planes else None), strict=True)
            return rows

        self._context.jobs.submit("review", work, self._show)

    def _show(self, rows: list[Row]) -> None:
        """The selection stays on its verdict. Once that is changed or gone, it takes the next in line."""
        line, chosen = self.table.currentIndex().row(), self._current
        self.rows.replace(rows)
        if chosen and rows:
            kept = next((i for i, (each, _) in enumerate(self.rows.rows) if each is chosen), None)
            self.table.selectRow(min(line, len(rows) - 1) if kept is None else kept)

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


class _Rows(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self._order = 1, Qt.SortOrder.AscendingOrder
        self._icons = {verdict: verdict_icon(verdict) for verdict in Verdict}

    def replace(self, rows: list[Row]) -> None:
        column, order = self._order
        self.beginResetModel()
        self.rows = sorted(rows, key=lambda row: _COLUMNS[column].order(*row), reverse=bool(order.value))
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = column, order
        self.replace(self.rows)

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(_COLUMNS)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole:
            return _COLUMNS[section].title
        return tooltip(_DOUBT_TIP) if role == Qt.ItemDataRole.ToolTipRole and section == 1 else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        record, doubts = self.rows[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return str(_COLUMNS[index.column()].words(record, doubts))
        return (
            self._icons[record.verdict]
            if role == Qt.ItemDataRole.DecorationRole and index.column() == 0
            else None
        )
