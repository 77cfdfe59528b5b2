"""Sentences of any number, to read and to copy."""

from collections.abc import Iterable

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QPlainTextEdit

_SYMBOLS = {
    "Q_0": "Q₀",
    "Q_r": "Qᵣ",
    "d_intra": "dᵢₙₜᵣₐ",
    "d_inter": "dᵢₙₜₑᵣ",
    # Unicode has no subscript for these letters, and lists and headings take no markup.
    "U_w": "U\N{LATIN LETTER SMALL CAPITAL W}",
    "F_RC": "F\N{LATIN LETTER SMALL CAPITAL R}\N{LATIN LETTER SMALL CAPITAL C}",
}


def typeset(words: str) -> str:
    """Words with real subscripts. Commands and files keep the underscores, which can be typed."""
    for typed, symbol in _SYMBOLS.items():
        words = words.replace(typed, symbol)
    return words


class Sentences(QPlainTextEdit):
    """Plain text that wraps, and scrolls when it has to."""

    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(0)

    def say(self, sentences: Iterable[str]) -> None:
        if (words := "\n".join(sentences)) != self.toPlainText():
            self.setPlainText(words)

    def sizeHint(self) -> QSize:
        return QSize(200, 3 * self.fontMetrics().height())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()
