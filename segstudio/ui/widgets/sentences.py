"""Sentences of any number, to read and to copy."""

from collections.abc import Iterable

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QPlainTextEdit


def typeset(words: str) -> str:
    """Words with real subscripts on Q. Commands and tables keep the underscores, which can be typed."""
    return words.replace("Q_0", "Q₀").replace("Q_r", "Qᵣ")


class Sentences(QPlainTextEdit):
    """Plain text that wraps, and scrolls when it has to."""

    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.document().setDocumentMargin(0)

    def say(self, sentences: Iterable[str]) -> None:
        if (words := "\n".join(sentences)) != self.toPlainText():
            self.setPlainText(words)

    def sizeHint(self) -> QSize:
        return QSize(200, 3 * self.fontMetrics().height())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()
