"""The report's table: two rows of headings, the images, and mean and median always in sight."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRect,
    QSignalBlocker,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from segstudio.core.metrics.score_info import SCORE_INFO
from segstudio.core.report.comparison import METHODS
from segstudio.core.report.results import ReportRow, best_methods
from segstudio.core.report.text import SHORT_TITLES, cell_text, score_heading
from segstudio.ui.report.controller import Sheet, Values
from segstudio.ui.services.theme import colours
from segstudio.ui.widgets.parts import column, deferred, tooltip
from segstudio.ui.widgets.sentences import typeset

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
UNDEFINED = "–"
# Looking up one of Qt's names takes as long as formatting a cell.
_TEXT, _TIP, _FONT, _COLOUR, _ALIGNMENT = (
    Role.DisplayRole, Role.ToolTipRole, Role.FontRole, Role.ForegroundRole, Role.TextAlignmentRole
)  # fmt: skip
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_PAD = 3
_NAME_LETTERS = 14
_Align, _UNCLIPPED = Qt.AlignmentFlag, Qt.TextFlag.TextDontClip


class ScoreLine(NamedTuple):
    """An image's scores or, with no `row`, a summary."""

    name: str
    values: Callable[[str], Values]
    row: ReportRow | None = None


class ScoreRows(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.keys: Sequence[str] = ()
        self.lines: list[ScoreLine] = []
        self._cells: dict[tuple[int, int], tuple[str, bool]] = {}
        self._bold = QFont()
        self._bold.setWeight(QFont.Weight.DemiBold)

    def replace(self, keys: Sequence[str], lines: list[ScoreLine]) -> None:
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


class ScoreTable(QWidget):
    """A click on a heading sorts by it: falling, rising, then in the project's order again."""

    row_chosen = Signal()
    row_activated = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.summaries = ScoreRows(self), ScoreRows(self)
        self.body, self._foot = _view("Scores by image", self.rows), _view("Mean and median", self.summaries)
        self.headings = _Headings(self.rows)
        self.headings.sortIndicatorChanged.connect(self._sort)
        self.body.setHorizontalHeader(self.headings)
        self.body.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.body.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.body.setAlternatingRowColors(True)
        self.body.selectionModel().currentRowChanged.connect(self.row_chosen)
        self.body.activated.connect(self.row_activated)
        self.body.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._foot.horizontalHeader().hide()
        self._foot.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self._foot.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._foot.setObjectName("summary")
        for leader, follower in ((self.body, self._foot), (self._foot, self.body)):
            leader.horizontalScrollBar().valueChanged.connect(follower.horizontalScrollBar().setValue)
        self.setLayout(column((self.body, 1), self._foot, gap=0))
        self.setFocusProxy(self.body)
        # The body has its final height only after the layouts have run.
        self._reveal_soon = deferred(self, lambda: self.body.scrollTo(self.body.currentIndex()))
        self._lines: list[ScoreLine] = []
        self._widths: list[int] = []

    @property
    def chosen(self) -> ReportRow | None:
        line = self.body.currentIndex().row()
        return self.rows.lines[line].row if line >= 0 else None

    def show_sheet(self, sheet: Sheet | None, chosen: ReportRow | None = None) -> None:
        keys, rows, summaries = (
            (sheet.table.keys, sheet.table.rows, sheet.summaries) if sheet else ((), (), {})
        )
        self._lines = [ScoreLine(row.image.name, row.values, row) for row in rows]
        self.summaries.replace(
            keys, [ScoreLine(name, values.__getitem__) for name, values in summaries.items()]
        )
        self._show_lines(chosen)
        self._widths = [self._least_width(key, sheet.largest[key]) for key in keys for _ in METHODS if sheet]
        self._lay_out()
        self._reveal_soon.start()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()
        self._reveal_soon.start()

    def _sort(self) -> None:
        with QSignalBlocker(self):  # The same image stays chosen.
            self._show_lines(self.chosen)
        self.body.scrollToTop()

    def _show_lines(self, chosen: ReportRow | None) -> None:
        lines, section = self._lines, self.headings.sortIndicatorSection()
        falling = self.headings.is_falling
        if section == 0:
            lines = lines[::-1] if falling else lines
        elif 0 < section < self.summaries.columnCount():
            key, method = self.summaries.subject(section)

            def rank(line: ScoreLine) -> tuple[bool, float]:
                value = line.values(key)[method]
                return value is None, (value or 0) * (-1 if falling else 1)

            lines = sorted(lines, key=rank)
        self.rows.replace(self.summaries.keys, lines)
        place = next((place for place, line in enumerate(lines) if line.row is chosen), 0)
        self.body.setCurrentIndex(self.rows.index(place, 0) if lines else QModelIndex())

    def _least_width(self, key: str, largest: float) -> int:
        font = self.font()
        font.setWeight(QFont.Weight.DemiBold)
        digits = max(map(QFontMetrics(font).horizontalAdvance, (cell_text(key, largest), "0.0000")))
        return max(digits + 3 * _PAD, self.headings.least_width(key))

    def _lay_out(self) -> None:
        """Spare room goes to the names first, and then to all columns alike."""
        letter = self.fontMetrics().horizontalAdvance("n")
        room = self.width() - self.body.verticalScrollBar().sizeHint().width()
        spare = room - sum(self._widths) - 2 * _NAME_LETTERS * letter
        widths = [width + max(spare, 0) // (len(self._widths) + 1) for width in self._widths]
        name = max(room - sum(widths), _NAME_LETTERS * letter)
        for view in (self.body, self._foot):
            for section, width in enumerate((name, *widths)):
                view.setColumnWidth(section, width)
        scrolls = name + sum(widths) > self.width()
        bar = self._foot.horizontalScrollBar().sizeHint().height() * scrolls
        self._foot.setFixedHeight(2 * self._foot.verticalHeader().defaultSectionSize() + 1 + bar)


class _Headings(QHeaderView):
    """Scores above, and their methods below."""

    def __init__(self, rows: ScoreRows) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._rows = rows
        self.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.setSectionsClickable(True)
        self.setSortIndicatorClearable(True)
        self.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)

    @property
    def is_falling(self) -> bool:
        """Qt's first click means ascending, where the largest score is what is looked for."""
        return self.sortIndicatorOrder() == Qt.SortOrder.AscendingOrder

    def least_width(self, key: str) -> int:
        method = max(map(QFontMetrics(self._small_font()).horizontalAdvance, SHORT_TITLES.values()))
        return (
            max(method, self.fontMetrics().horizontalAdvance(score_heading(key)) // len(METHODS)) + 2 * _PAD
        )

    def sizeHint(self) -> QSize:
        return QSize(0, 2 * self.fontMetrics().height() + 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, half = colours(), self.height() // 2
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.rect(), QColor(theme.panel))
            painter.setPen(QColor(theme.border))
            painter.drawLine(0, self.height() - 1, self.width(), self.height() - 1)
            for section in range(self.count()):
                left, width = self.sectionViewportPosition(section), self.sectionSize(section)
                if section % len(METHODS) == 1:
                    key = self._rows.subject(section)[0]
                    indent = max(width - self.least_width(key), 2 * _PAD)  # The figures stand on the right.
                    group = QRect(left + indent, 0, len(METHODS) * width - indent - _PAD, half)
                    painter.setFont(self.font())
                    painter.setPen(QColor(theme.text))
                    painter.drawText(group, _Align.AlignCenter | _UNCLIPPED, typeset(score_heading(key)))
                    painter.setPen(QColor(theme.border))
                    painter.drawLine(group.bottomLeft(), group.bottomRight())
                self._draw_title(painter, section, QRect(left + _PAD, half, width - 2 * _PAD, half))

    def _draw_title(self, painter: QPainter, section: int, box: QRect) -> None:
        is_sorted = section == self.sortIndicatorSection()
        title = SHORT_TITLES[self._rows.subject(section)[1]] if section else "Image"
        mark = ("▾" if self.is_falling else "▴") * is_sorted
        painter.setFont(self._small_font())
        painter.setPen(QColor(colours().accent if is_sorted else colours().muted))
        side = _Align.AlignRight if section else _Align.AlignLeft
        painter.drawText(box, side | _Align.AlignVCenter | _UNCLIPPED, mark + title)

    def _small_font(self) -> QFont:
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        return font


def _view(name: str, rows: ScoreRows) -> QTableView:
    view = QTableView(showGrid=False, wordWrap=False)
    view.setAccessibleName(name)
    view.setModel(rows)
    view.setTabKeyNavigation(False)
    view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    view.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
    view.verticalHeader().hide()
    view.verticalHeader().setMinimumSectionSize(0)
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 5)
    return view
