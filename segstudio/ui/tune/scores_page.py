"""The side page that ranks every result, and gives all the scores of those on the screen."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from segstudio.core.metrics.score_info import SCORE_INFO, TRUTH_SCORES, UNSUPERVISED_SCORES, format_score
from segstudio.core.metrics.scores import rank, ranking_key
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.widgets.menu import Menu
from segstudio.ui.widgets.parts import column, describe, follow_action, row, text, tool_button, tooltip
from segstudio.ui.widgets.sentences import typeset

_MOST_RANKS_IN_VIEW = 6


class ScoresPage(QWidget):
    def __init__(self, context: Context, controller: TuneController) -> None:
        super().__init__()
        self._controller = controller
        self._chosen: str | None = None
        self._ranked: list[str] = []
        self._listed: list[str] = []
        self.rank_by = Menu("Rank by", "The score that orders the results.", letters=8)
        self.rank_by.chosen.connect(self._choose_score)
        self.ranking = _ScoreTable("Ranking", stretched=1)
        self.ranking.currentCellChanged.connect(self._show_result)
        self.scores = _ScoreTable("Scores", stretched=0)
        self.scores.currentCellChanged.connect(self._explain)
        self.explanation = text(role="muted", wrap=True)
        self.explanation.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)
        labels = follow_action(QPushButton("Add label maps…"), context.actions["load_labels"])
        describe(
            labels, "Add label maps", "Rank other tools' results for this image: image files, NPY or .mat."
        )
        truth = follow_action(QPushButton("Add ground truth…"), context.actions["load_truth"])
        describe(truth, "Add ground truth", "Score every result against this image's true regions.")
        files = row((labels, 1), (truth, 1), tool_button(context.actions["clear_labels"]), gap=4)
        ranking = row(text("Rank by", "heading"), (self.rank_by, 1))
        self.setLayout(column(ranking, self.ranking, files, (self.scores, 1), self.explanation, gap=6))

    def _choose_score(self, score: str) -> None:
        self._chosen = score
        self.refresh()

    def _show_result(self, index: int) -> None:
        if index >= 0:
            self._controller.arrangement.show_first(self._ranked[index])

    def _explain(self) -> None:
        index = self.scores.currentRow()
        self.explanation.setText(_explanation(self._listed[index] if index >= 0 else self.rank_by.current))

    def refresh(self) -> None:
        self._listed = [*(TRUTH_SCORES if self._controller.files.truths else ()), *UNSUPERVISED_SCORES]
        self._show_ranking(self._ranking_score())
        self._show_scores()
        self._explain()

    def _ranking_score(self) -> str:
        offered = [key for key in self._listed if SCORE_INFO[key].higher_is_better is not None]
        # A target that only follows the adaptive result would favour it.
        usual = ranking_key(
            [each.at(self._controller.target.chosen) for each in self._controller.scores.values()]
        )
        key = self._chosen if self._chosen and self._chosen in offered else usual
        self.rank_by.offer({each: _title(each) for each in offered}, key)
        return key

    def _show_ranking(self, score: str) -> None:
        controller = self._controller
        results = controller.results
        rivals = {key: each for key, each in controller.scores.items() if not self._is_own_truth(key, score)}
        places = dict(zip(rivals, rank(list(rivals.values()), score), strict=True))
        self._ranked = sorted(results, key=lambda key: places.get(key) or len(results) + 1)
        rows = [
            (
                str(places.get(key) or "–"),
                controller.titles[key],
                f"{results[key].found.count:,}",
                self._figure(key, score),
            )
            for key in self._ranked
        ]
        self.ranking.fill(("#", "Result", "Regions", _title(score)), rows, [each[1] for each in rows])
        self.ranking.fit_rows(min(max(len(rows), 3), _MOST_RANKS_IN_VIEW))
        first = controller.arrangement.keys[0]
        index = self._ranked.index(first) if first in self._ranked else -1
        if index != self.ranking.currentRow():
            with QSignalBlocker(self.ranking):
                self.ranking.setCurrentCell(index, 1)

    def _show_scores(self) -> None:
        controller = self._controller
        keys = [key for key in controller.arrangement.keys if key in self._ranked] or self._ranked[:1]
        rows = [(_title(score), *(self._figure(key, score) for key in keys)) for score in self._listed]
        tips = [_explanation(score) for score in self._listed]
        self.scores.fill(("Score", *(controller.titles[key] for key in keys)), rows, tips)

    def _is_own_truth(self, key: str, score: str) -> bool:
        return score in TRUTH_SCORES and key in self._controller.files.truths

    def _figure(self, key: str, score: str) -> str:
        scores = self._controller.scores.get(key)
        if self._is_own_truth(key, score):
            return "truth"
        return "…" if scores is None else format_score(scores.get(score))


def _title(score: str) -> str:
    return typeset(SCORE_INFO[score].title)


def _explanation(score: str) -> str:
    return f"{_title(score)}: {typeset(SCORE_INFO[score].explanation)}"


class _ScoreTable(QTableWidget):
    """Read-only rows of text. The column `stretched` holds names, and the others figures."""

    def __init__(self, name: str, stretched: int) -> None:
        super().__init__()
        self._stretched = stretched
        self._content: object = None
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(0)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.horizontalHeader().setMinimumSectionSize(20)

    def fill(self, header: Sequence[str], rows: Sequence[Sequence[str]], tips: Sequence[str]) -> None:
        if (header, rows) == self._content:
            return
        self._content, heading = (header, rows), self.horizontalHeader()
        with QSignalBlocker(self):
            self.setColumnCount(len(header))
            self.setRowCount(len(rows))
        for index, title in enumerate(header):
            self.setHorizontalHeaderItem(index, self._item(title, index, title))
            for number, (cells, tip) in enumerate(zip(rows, tips, strict=True)):
                self.setItem(number, index, self._item(cells[index], index, tip))
            widest = max(
                map(self.fontMetrics().horizontalAdvance, (title, *(cells[index] for cells in rows)))
            )
            stretch = index == self._stretched
            heading.setSectionResizeMode(
                index, QHeaderView.ResizeMode.Stretch if stretch else QHeaderView.ResizeMode.Fixed
            )
            heading.resizeSection(index, min(widest + 12, self.width() // 3))

    def fit_rows(self, count: int) -> None:
        height = (
            self.horizontalHeader().sizeHint().height() + count * self.verticalHeader().defaultSectionSize()
        )
        self.setFixedHeight(height + 2)

    def _item(self, words: str, index: int, tip: str) -> QTableWidgetItem:
        item = QTableWidgetItem(words)
        edge = Qt.AlignmentFlag.AlignLeft if index <= self._stretched else Qt.AlignmentFlag.AlignRight
        item.setTextAlignment(edge | Qt.AlignmentFlag.AlignVCenter)
        item.setToolTip(tooltip(tip))
        return item
