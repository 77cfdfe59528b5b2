"""The k map's colour bar."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from segstudio.core._support.words import format_k
from segstudio.core.rendering.pictures import HEAT_COLOURS
from segstudio.ui.services.theme import colours

BAR_HEIGHT = 8


def draw_colour_bar(painter: QPainter, rect: QRectF, k_range: tuple[float, float], ink: QColor) -> None:
    gradient = QLinearGradient(rect.topLeft(), rect.topRight())
    for index, colour in enumerate(HEAT_COLOURS):
        gradient.setColorAt(index / (len(HEAT_COLOURS) - 1), QColor(*colour))
    painter.fillRect(QRectF(rect.topLeft(), QPointF(rect.right(), rect.top() + BAR_HEIGHT)), gradient)
    painter.setPen(ink)
    low, high = k_range
    for edge, words in (
        (Qt.AlignmentFlag.AlignLeft, f"{format_k(low)} fine"),
        (Qt.AlignmentFlag.AlignHCenter, f"k {format_k(math.sqrt(low * high))}"),
        (Qt.AlignmentFlag.AlignRight, f"coarse {format_k(high)}"),
    ):
        painter.drawText(rect, edge | Qt.AlignmentFlag.AlignBottom, words)


class ColourBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.k_range: tuple[float, float] | None = None
        self.setAccessibleName("Colour bar of the k map")
        self.setFixedHeight(BAR_HEIGHT + self.fontMetrics().height() + 1)

    def show_range(self, k_range: tuple[float, float] | None) -> None:
        self.k_range = k_range
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.k_range:
            with QPainter(self) as painter:
                draw_colour_bar(painter, QRectF(self.rect()), self.k_range, QColor(colours().muted))
