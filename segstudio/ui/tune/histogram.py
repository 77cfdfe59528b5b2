"""A histogram of one column, with a limit to drag from either end."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from segstudio.core._support.words import figure
from segstudio.ui.services.theme import colours, faded
from segstudio.ui.widgets.parts import tooltip

Ends = tuple[float | None, float | None]

_BINS, _INSET, _KNOB = 56, 9, 6
_WIDE = 50
"""Positive values that span more than this factor get a log axis."""


class Histogram(QWidget):
    """A limit that is dragged to the end of the axis is no limit."""

    moved = Signal(object)
    settled = Signal(object)
    """Both with the Ends."""

    def __init__(self) -> None:
        super().__init__()
        self.ends: Ends = None, None
        self._values: np.ndarray | None = None
        self._bins = np.zeros(0, np.intp)
        self._counts = self._kept = np.zeros(_BINS, np.intp)
        self._span, self._is_log, self._is_whole = (0.0, 1.0), False, False
        self._held: int | None = None
        self.setAccessibleName("Histogram")
        self.setToolTip(tooltip("Drag a limit in from either end. Objects outside the limits are gray."))
        self.setCursor(Qt.CursorShape.SplitHCursor)
        self.setMinimumHeight(96)

    def show_column(self, values: np.ndarray, kept: np.ndarray, ends: Ends) -> None:
        if values is not self._values:
            self._values = values
            self._lay_out(values)
        self._kept = np.bincount(self._bins[kept], minlength=_BINS + 1)[:_BINS]
        if self._held is None:
            self.ends = ends
        self.update()

    def x_of(self, value: float) -> float:
        low, high = self._span
        place = math.log(max(value, 1e-300)) if self._is_log else value
        return _INSET + min(max((place - low) / (high - low), 0), 1) * (self.width() - 2 * _INSET)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._counts.any():
            return
        shades, floor = colours(), self.height() - self.fontMetrics().height() - _KNOB - 2
        width = (self.width() - 2 * _INSET) / _BINS
        with QPainter(self) as painter:
            for counts, ink in (self._counts, faded(shades.muted, 95)), (self._kept, QColor(shades.accent)):
                # By the square root, so that a few outliers show beside thousands.
                heights = np.sqrt(counts / self._counts.max()) * (floor - 2)
                for index in np.flatnonzero(counts).tolist():
                    left, height = round(_INSET + index * width), max(round(heights[index]), 2)
                    right = round(_INSET + (index + 1) * width) - 1
                    painter.fillRect(left, floor - height, right - left, height, ink)
            painter.fillRect(_INSET, floor, self.width() - 2 * _INSET, 1, QColor(shades.border))
            painter.setPen(QColor(shades.muted))
            middle = _written(self._value(0.5)) + " (log scale)" * self._is_log
            for edge, words in (
                (Qt.AlignmentFlag.AlignLeft, _written(self._value(0))),
                (Qt.AlignmentFlag.AlignHCenter, middle),
                (Qt.AlignmentFlag.AlignRight, _written(self._value(1))),
            ):
                painter.drawText(QRectF(self.rect()), edge | Qt.AlignmentFlag.AlignBottom, words)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for x, end in zip(self._handles(), self.ends, strict=True):
                painter.setPen(QPen(QColor(shades.muted if end is None else shades.text), 1.5))
                painter.setBrush(QColor(shades.panel if end is None else shades.text))
                painter.drawLine(QPointF(x, 0), QPointF(x, floor))
                painter.drawEllipse(QPointF(x, floor), _KNOB - 1, _KNOB - 1)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._counts.any() and event.button() == Qt.MouseButton.LeftButton:
            self._held = int(event.position().x() > sum(self._handles()) / 2)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held is None:
            return
        share = (event.position().x() - _INSET) / (self.width() - 2 * _INSET)
        low, high = self.ends
        value = self._rounded(min(max(share, 0), 1))
        if self._held:
            high = None if share >= 1 else max(value, value if low is None else low)
        else:
            low = None if share <= 0 else min(value, value if high is None else high)
        self.ends = low, high
        self.update()
        self.moved.emit(self.ends)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._held is not None:
            self._held = None
            self.settled.emit(self.ends)

    def _handles(self) -> tuple[float, float]:
        low, high = self.ends
        return (
            _INSET if low is None else self.x_of(low),
            self.width() - _INSET if high is None else self.x_of(high),
        )

    def _lay_out(self, values: np.ndarray) -> None:
        known = np.isfinite(values)
        low, high = (float(each(values[known])) for each in (np.min, np.max)) if known.any() else (0.0, 1.0)
        self._is_log, self._is_whole = 0 < low < high / _WIDE, values.dtype.kind in "iub"
        if self._is_log:
            values, low, high = np.log(values), math.log(low), math.log(high)
        self._span = low, high = (low, high) if high > low else (low - 1, high + 1)
        places = np.minimum((values - low) * (_BINS / (high - low)), _BINS - 1)
        self._bins = np.where(known, places, _BINS).astype(np.intp)
        self._counts = np.bincount(self._bins, minlength=_BINS + 1)[:_BINS]

    def _value(self, share: float) -> float:
        place = self._span[0] + share * (self._span[1] - self._span[0])
        return math.exp(place) if self._is_log else place

    def _rounded(self, share: float) -> float:
        """With no more digits than the pointer can mean."""
        value = self._value(share)
        step = self._value(share + 1 / self.width()) - value
        digits = -math.floor(math.log10(step)) if step > 0 else 0
        return round(value, min(digits, 0) if self._is_whole else digits) + 0.0


def _written(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else figure(value)
