"""The rows of Review: each verdict with the doubts about it, worked out and sorted on a worker."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from segstudio.core._support.progress import Progress
from segstudio.core._support.words import format_k
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.learning.review import Review, review
from segstudio.core.model.verdicts import Verdict, VerdictRecord
from segstudio.core.session.assessment import Plane
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import tooltip
from segstudio.ui.widgets.verdict_marks import verdict_icon

Index = QModelIndex | QPersistentModelIndex
Row = tuple[VerdictRecord, Review]

# Looking up one of Qt's names takes as long as formatting a cell.
_TEXT, _ICON, _TIP = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.DecorationRole, Qt.ItemDataRole.ToolTipRole
_DOUBT_TIP = (
    "Contradicts: the same observer called this tile coarser at a smaller k, or the reverse.\n"
    "Off by: the factor by which k would have to change for the model to agree."
)
_NAME = "n" * 14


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
