"""A verdict's marker and its buttons, the same everywhere."""

from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QPushButton

from segstudio.core.model.verdicts import Verdict
from segstudio.ui.services.theme import VERDICT_COLOURS, VERDICT_MARKERS
from segstudio.ui.widgets.parts import describe

MEANINGS = {
    Verdict.OVER: "Too many pieces: one thing is cut into several regions.",
    Verdict.WELL: "About right: the regions follow the things you care about.",
    Verdict.UNDER: "Too few pieces: different things are merged into one region.",
    Verdict.BOTH: "Pieces and merges at once. This verdict stays out of the fit.",
}


def draw_marker(painter: QPainter, verdict: Verdict, centre: QPointF, size: float, rim: bool = True) -> None:
    size *= 0.88 if verdict is Verdict.UNDER else 1  # A square looks larger than the other shapes.
    shape = QTransform(size, 0, 0, size, centre.x(), centre.y()).map(Symbols[VERDICT_MARKERS[verdict]])
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if rim:
        painter.strokePath(shape, QPen(QColor("white"), 2.4))
    painter.fillPath(shape, QColor(VERDICT_COLOURS[verdict]))


def verdict_icon(verdict: Verdict) -> QIcon:
    picture = QPixmap(64, 64)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        draw_marker(painter, verdict, QPointF(32, 32), 48, rim=False)
    return QIcon(picture)


def verdict_button(verdict: Verdict, words: str = "") -> QPushButton:
    button = QPushButton(verdict_icon(verdict), words)
    describe(button, verdict.title(), MEANINGS[verdict])
    return button
