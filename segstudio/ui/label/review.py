"""Every verdict in a sortable list, the doubtful ones first, to revisit, change or delete."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QHideEvent, QKeySequence, QResizeEvent, QShortcut, QShowEvent
from PySide6.QtWidgets import QPushButton, QTableView, QWidget

from segstudio.core._support.progress import Progress
from segstudio.core._support.words import format_k
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.learning.review import Review, review
from segstudio.core.model.verdicts import Verdict, VerdictRecord
from segstudio.core.session.assessment import Plane
from segstudio.core.session.judging import Judging
from segstudio.ui.services.theme import icon
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import STRETCH, column, deferred, describe, row, text, tooltip
from segstudio.ui.widgets.verdict_marks import verdict_button, verdict_icon

Index = QModelIndex | QPersistentModelIndex
Row = tuple[VerdictRecord, Review]

# Looking up one of Qt's names takes as long as formatting a cell.
_TEXT, _ICON, _TIP = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.DecorationRole, Qt.ItemDataRole.ToolTipRole
_DOUBT_TIP = (
    "Contradicts: the same observer called this tile coarser at a smaller k, or the reverse.\n"
    "Off by: the factor by which k would have to change for the model to agree."
)
_NAME = "n" * 14
_PADDING = 9


class Column(NamedTuple):
    """It is as wide as its `sample`."""

    title: str
    sample: str
    words: Callable[[VerdictRecord, Review], str]
    order: Callable[[VerdictRecord, Review], Any]


def _doubt(record: VerdictRecord, doubts: Review) -> str:
    if doubts.contradicted:
        return "Contradicts"
    factor = math.exp(min(doubts.disagreement, 9))
    return f"Off by ×{factor:.{int(factor < 10)}f}" if doubts.disagreement > 0.05 else ""


def _image(record: VerdictRecord, _: Review) -> str:
    return record.tile.image.name if record.tile else ""


def _time(record: VerdictRecord, _: Review) -> str:
    return f"{datetime.fromtimestamp(record.time):%Y-%m-%d %H:%M}" if 0 < record.time < 1e11 else ""


COLUMNS = (
    Column(
        "Verdict", "nnn Under", lambda record, _: record.verdict.title(), lambda record, _: record.verdict
    ),
    Column("Doubt", "Off by ×000", _doubt, lambda _, each: -each.disagreement - 1e6 * each.contradicted),
    Column("k", "10,000", lambda record, _: format_k(record.k), lambda record, _: record.k),
    Column("Observer", _NAME, lambda record, _: record.observer, lambda record, _: record.observer),
    Column("Image", _NAME, _image, _image),
    Column("How", "imported", lambda record, _: record.origin, lambda record, _: record.origin),
    Column("When", "2000-00-00 00:00", _time, lambda record, _: record.time),
)
DOUBT, OBSERVER, IMAGE = 1, 3, 4


class ReviewRows(QAbstractTableModel):
    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self.rows: list[Row] = []
        self._order = DOUBT, Qt.SortOrder.AscendingOrder
        self._icons = {verdict: verdict_icon(verdict) for verdict in Verdict}

    def reload(self) -> None:
        records, planes = self._context.state.verdicts.records, self._context.model.planes
        column, order = self._order

        def work(_: Progress) -> list[Row]:
            rows = _reviewed(records, planes)
            return sorted(rows, key=lambda row: COLUMNS[column].order(*row), reverse=bool(order.value))

        self._context.jobs.submit("review", work, self._replace)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = column, order
        self.reload()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _TEXT) -> Any:
        if role == _TEXT and orientation == Qt.Orientation.Horizontal:
            return COLUMNS[section].title
        return tooltip(_DOUBT_TIP) if role == _TIP and section == DOUBT else None

    def data(self, index: Index, role: int = _TEXT) -> Any:
        if role == _TEXT:
            return str(COLUMNS[index.column()].words(*self.rows[index.row()]))
        if role == _TIP:
            cells = ((each.title, each.words(*self.rows[index.row()])) for each in COLUMNS)
            return tooltip("\n".join(f"{title}: {words}" for title, words in cells if words))
        return (
            self._icons[self.rows[index.row()][0].verdict] if role == _ICON and not index.column() else None
        )

    def _replace(self, rows: list[Row]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()


def _reviewed(records: Iterable[VerdictRecord], planes: Mapping[WorkingSize, Plane]) -> list[Row]:
    groups: dict[WorkingSize, list[VerdictRecord]] = defaultdict(list)
    for record in records:
        groups[record.working_size].append(record)
    rows: list[Row] = []
    for size, group in sorted(groups.items()):
        rows += zip(group, review(group, planes[size].fit if size in planes else None), strict=True)
    return rows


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
