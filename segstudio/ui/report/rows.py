"""The cells of the report's table: a name, then three methods for each score."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QFont

from segstudio.core.metrics.score_info import SCORE_INFO
from segstudio.core.report.comparison import METHODS
from segstudio.core.report.results import ReportRow, best_methods
from segstudio.core.report.text import cell_text
from segstudio.ui.report.controller import Values
from segstudio.ui.services.theme import colours
from segstudio.ui.widgets.parts import tooltip
from segstudio.ui.widgets.sentences import typeset

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
UNDEFINED = "–"
# Looking up one of Qt's names takes as long as formatting a cell.
_TEXT, _TIP, _FONT, _COLOUR, _ALIGNMENT = (
    Role.DisplayRole, Role.ToolTipRole, Role.FontRole, Role.ForegroundRole, Role.TextAlignmentRole
)  # fmt: skip
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Line(NamedTuple):
    """An image's scores or, with no `row`, a summary."""

    name: str
    values: Callable[[str], Values]
    row: ReportRow | None = None


class ScoreRows(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.keys: Sequence[str] = ()
        self.lines: list[Line] = []
        self._cells: dict[tuple[int, int], tuple[str, bool]] = {}
        self._bold = QFont()
        self._bold.setWeight(QFont.Weight.DemiBold)

    def replace(self, keys: Sequence[str], lines: list[Line]) -> None:
        self.beginResetModel()
        self.keys, self.lines, self._cells = keys, lines, {}
        self.endResetModel()

    def subject(self, column: int) -> tuple[str, str]:
        """The score and the method of any column but the first."""
        score, method = divmod(column - 1, len(METHODS))
        return self.keys[score], list(METHODS)[method]

    def cell(self, row: int, column: int) -> tuple[str, bool]:
        """Its text, and whether it is the best of its three."""
        if column == 0:
            return self.lines[row].name, False
        if (row, column) not in self._cells:
            key, method = self.subject(column)
            values = self.lines[row].values(key)
            words = UNDEFINED if values[method] is None else cell_text(key, values[method])
            self._cells[row, column] = words, method in best_methods(key, values)
        return self._cells[row, column]

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.lines)

    def columnCount(self, parent: Index | None = None) -> int:
        return 1 + len(self.keys) * len(METHODS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _TEXT) -> Any:
        if role not in (_TEXT, _TIP) or orientation != Qt.Orientation.Horizontal:
            return None
        if section == 0:
            return "Image" if role == _TEXT else None
        key, method = self.subject(section)
        info = SCORE_INFO[key]
        return f"{info.title}, {METHODS[method]}" if role == _TEXT else tooltip(typeset(info.explanation))

    def data(self, index: Index, role: int = _TEXT) -> Any:
        if role not in (_TEXT, _TIP, _FONT, _COLOUR, _ALIGNMENT):
            return None
        column = index.column()
        words, is_best = self.cell(index.row(), column)
        if role == _TEXT:
            return words
        if column == 0:
            return tooltip(words) if role == _TIP else None
        if role == _TIP:
            return tooltip(
                "Undefined: there is one region, no contrast or no ground truth." * (words == UNDEFINED)
            )
        if role == _ALIGNMENT:
            return _RIGHT
        return (self._bold if role == _FONT else QColor(colours().accent)) if is_best else None
