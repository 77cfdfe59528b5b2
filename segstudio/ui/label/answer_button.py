"""A large button for an answer: its marker, its name over its meaning, and its key."""

from PySide6.QtCore import QPointF, QRect, QSize, Qt
from PySide6.QtGui import QAction, QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QPushButton

from segstudio.core.model.verdicts import Verdict
from segstudio.ui.services.theme import colours
from segstudio.ui.widgets.parts import describe, follow_action
from segstudio.ui.widgets.verdict_marks import MEANINGS, draw_marker

_PADDING, _MARKER = 10, 15


class AnswerButton(QPushButton):
    def __init__(self, action: QAction, title: str, meaning: str, verdict: Verdict | None = None) -> None:
        super().__init__()
        self._title, self._meaning, self._verdict = title, meaning, verdict
        self._key = action.shortcut().toString()
        self._indent = _PADDING + (_MARKER + 8 if verdict else 0)
        describe(self, title, MEANINGS[verdict] if verdict else "Go on without a verdict.")
        follow_action(self, action)

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        top_line = metrics.horizontalAdvance(self._title + self._key) + 26
        width = max(top_line, metrics.horizontalAdvance(self._meaning))
        return QSize(self._indent + width + _PADDING, 2 * metrics.height() + 14)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        shades, metrics = colours(), self.fontMetrics()
        words = self.rect().adjusted(self._indent, 7, -_PADDING, -7)
        key_width = metrics.horizontalAdvance(self._key) + 10
        key = QRect(words.right() - key_width + 3, words.top(), key_width, metrics.height())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(shades.well))
            painter.drawRoundedRect(key, 4, 4)
            painter.setPen(QColor(shades.muted))
            painter.drawText(key, Qt.AlignmentFlag.AlignCenter, self._key)
            painter.drawText(words, Qt.AlignmentFlag.AlignBottom, self._meaning)
            bold = self.font()
            bold.setWeight(QFont.Weight.DemiBold)
            painter.setFont(bold)
            painter.setPen(QColor(shades.text))
            painter.drawText(words, Qt.AlignmentFlag.AlignTop, self._title)
            if self._verdict:
                centre = QPointF(_PADDING + _MARKER / 2, self.height() / 2)
                draw_marker(painter, self._verdict, centre, _MARKER, rim=False)
