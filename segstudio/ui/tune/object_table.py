"""The table of objects. It formats only the cells in view, so its length costs nothing."""

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from segstudio.core.imaging.columns import Column, Table, shown_columns
from segstudio.ui.widgets.parts import tooltip

Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_TEXT, _ALIGNMENT, _TIP = (
    int(Qt.ItemDataRole.DisplayRole),
    int(Qt.ItemDataRole.TextAlignmentRole),
    int(Qt.ItemDataRole.ToolTipRole),
)
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable


class _Rows(QAbstractTableModel):
    """`order` holds the table's rows that are listed. They are numbered as an export numbers them."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: list[Column] = []
        self.table: Table = {}
        self.sorting = "label", False
        """A column's name, and whether it descends."""
        self.order = self.numbers = np.zeros(0, np.intp)

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.order)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.columns)

    def flags(self, index: Index) -> Qt.ItemFlag:
        return _FLAGS

    def data(self, index: Index, role: int = _TEXT) -> object:
        if role != _TEXT:
            return _RIGHT if role == _ALIGNMENT else None
        name = self.columns[index.column()].name
        value = (self.numbers if name == "label" else self.table[name])[self.order[index.row()]].item()
        if name == "touches_border":
            return "yes" if value else "no"
        return _written(value, name)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _TEXT) -> object:
        if role not in (_TEXT, _TIP, _ALIGNMENT) or orientation == Qt.Orientation.Vertical:
            return None
        column = self.columns[section]
        arrow = "↑↓"[self.sorting[1]] * (column.name == self.sorting[0])
        return arrow + column.heading if role == _TEXT else tooltip(column.tip) if role == _TIP else _RIGHT


class ObjectTable(QTableView):
    """Labels are those of the table's `label` column."""

    picked = Signal(int)
    sorted_by = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._rows, self._kept = _Rows(self), np.zeros(0, bool)
        self._sorted = np.zeros(0, np.intp)
        self.setModel(self._rows)
        self.setAccessibleName("Objects")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setAlternatingRowColors(True)
        down, across = self.verticalHeader(), self.horizontalHeader()
        down.hide()
        down.setMinimumSectionSize(0)
        down.setDefaultSectionSize(self.fontMetrics().height() + 4)
        down.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        across.setHighlightSections(False)
        across.sectionPressed.disconnect()  # It would select the column's every cell.
        across.sectionClicked.connect(self._sort)
        self.selectionModel().selectionChanged.connect(self._tell)

    def show_rows(self, table: Table, kept: np.ndarray) -> None:
        rows = self._rows
        if table is rows.table and kept is self._kept:
            return
        is_new, self._kept = table is not rows.table, kept
        if is_new:
            self._sorted = self._order_of(table)
        with QSignalBlocker(self):
            rows.beginResetModel()
            rows.table, rows.columns = table, shown_columns(table)
            rows.order, rows.numbers = self._sorted[kept[self._sorted]], np.cumsum(kept)
            rows.endResetModel()
        if is_new:
            self._fit_columns()

    def select(self, label: int) -> None:
        rows, now = self._rows, self._selected()
        if label != now:
            at = np.flatnonzero(rows.table.get("label", rows.numbers)[rows.order] == label)
            with QSignalBlocker(self):
                self.clearSelection()
                if len(at):
                    self.setCurrentIndex(rows.index(int(at[0]), max(self.columnAt(self.width() // 2), 0)))

    def _selected(self) -> int:
        ranges = self.selectionModel().selection()
        return int(self._rows.table["label"][self._rows.order[ranges.first().top()]]) if ranges.count() else 0

    def _tell(self) -> None:
        if label := self._selected():
            self.picked.emit(label)

    def _order_of(self, table: Table) -> np.ndarray:
        name, descending = self._rows.sorting
        order = np.argsort(table.get(name, table["label"])) if table else np.zeros(0, np.intp)
        return order[::-1] if descending else order

    def _sort(self, section: int) -> None:
        rows, label = self._rows, self._selected()
        name = rows.columns[section].name
        rows.sorting = name, rows.sorting == (name, False)
        self._sorted = self._order_of(rows.table)
        self.show_rows(rows.table, self._kept.view())
        self.select(label)
        self.scrollToTop()
        self.sorted_by.emit(name)

    def _fit_columns(self) -> None:
        advance = self.fontMetrics().horizontalAdvance
        for index, column in enumerate(self._rows.columns):
            largest = np.nanmax(self._rows.table[column.name], initial=0).item()
            widest = max("0.00000", f"-{_written(largest, column.name)}", key=len)
            self.setColumnWidth(index, max(advance(f"↑{column.heading}"), advance(widest)) + 10)


def _written(value: float, name: str) -> str:
    if name.endswith("_map"):
        return f"{value:.{5 if abs(value) <= 360 else 1}f}"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:#.4g}".rstrip(".")
