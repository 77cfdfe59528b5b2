"""The ladder as thumbnails: every step as a filmstrip, or the steps that differ as a contact sheet."""

import math
from collections.abc import Mapping

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from segstudio.core._support.words import counted, format_k
from segstudio.core.imaging.tiles import LADDER, ladder_step
from segstudio.core.learning.questions import range_verdicts
from segstudio.core.model.verdicts import Verdict
from segstudio.core.session.ladders import Ladder
from segstudio.ui.services.theme import VERDICT_COLOURS, colours, faded
from segstudio.ui.services.viewing import ViewStyle
from segstudio.ui.widgets.canvas import draw_caption
from segstudio.ui.widgets.drawn_view import to_qimage
from segstudio.ui.widgets.verdict_marks import draw_marker

_GAP = 4
_STRIP_COLUMNS = 11
_STEPS_A_DECADE = 8
_ORIGINAL = range(0)
"""The cell that holds no step."""


class LadderView(QWidget):
    """Click a step to look at it; drag over the well-segmented steps to judge them all."""

    step_chosen = Signal(int)
    range_chosen = Signal(int, int)

    def __init__(self, style: ViewStyle, folded: bool) -> None:
        super().__init__()
        self._style, self._folded = style, folded
        self._ladder: Ladder | None = None
        self._step = 0
        self._verdicts: dict[int, Verdict] = {}
        self._range_start: int | None = None
        self._dragged_from: range | None = None
        self._pictures: tuple[object, list[QImage]] = None, []
        self.setAccessibleName("Contact sheet" if folded else "Ladder of k")
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(not folded)
        self.setSizePolicy(policy)
        style.changed.connect(self.update)

    def show_ladder(
        self, ladder: Ladder | None, k: float, verdicts: Mapping[float, Verdict], range_start: int | None
    ) -> None:
        if ladder is not self._ladder:
            self._dragged_from = None
        shown = ladder, ladder_step(k), range_start, {ladder_step(at): each for at, each in verdicts.items()}
        if shown != (self._ladder, self._step, self._range_start, self._verdicts):
            self._ladder, self._step, self._range_start, self._verdicts = shown
            self.update()

    def heightForWidth(self, width: int) -> int:
        """Three rows, or fewer where the thumbnails would grow needlessly large."""
        rows = min(max(math.ceil(len(LADDER) * 76 / max(width, 1)), 1), len(LADDER) // _STRIP_COLUMNS)
        return rows * int(((width - _GAP) // math.ceil(len(LADDER) / rows) - _GAP) * 0.75 + _GAP) + _GAP

    def cells(self) -> list[tuple[range, QRect]]:
        """Each run of steps that is shown as one, and where."""
        runs = [range(step, step + 1) for step in range(len(LADDER))]
        runs = [_ORIGINAL, *self._ladder.alike] if self._folded and self._ladder else runs
        focus = self._ladder.original.focus if self._folded and self._ladder else None
        aspect = focus.height / focus.width if focus else 0.75

        def width_with(columns: int) -> float:
            rows = math.ceil(len(runs) / columns)
            return min(
                (self.width() - _GAP) // columns - _GAP, ((self.height() - _GAP) / rows - _GAP + 1) / aspect
            )

        columns = max(range(1, len(runs) + 1), key=width_with)
        size = QSize(max(int(width_with(columns)), 1), max(int(width_with(columns) * aspect), 1))
        pitch = size + QSize(_GAP, _GAP)
        left = (self.width() - columns * pitch.width() + _GAP) // 2
        top = (self.height() - math.ceil(len(runs) / columns) * pitch.height() + _GAP) // 2
        return [
            (
                run,
                QRect(
                    left + i % columns * pitch.width(), top + i // columns * pitch.height(), *size.toTuple()
                ),
            )
            for i, run in enumerate(runs)
        ]

    def paintEvent(self, event: QPaintEvent) -> None:
        cells, shades = self.cells(), colours()
        pending = self._pending_range()
        verdicts = dict(enumerate(range_verdicts(*pending))) if pending else self._verdicts
        with QPainter(self) as painter:
            if self._ladder is None:
                for _, rect in cells:
                    painter.fillRect(rect, QColor(shades.well))
                return
            for (run, rect), picture in zip(cells, self._thumbnails(self._ladder, cells), strict=True):
                painter.drawImage(rect.topLeft(), picture)
                if verdict := next((verdicts[step] for step in run if step in verdicts), None):
                    painter.fillRect(rect, faded(VERDICT_COLOURS[verdict], 35 if self._folded else 60))
                    painter.fillRect(
                        rect.adjusted(0, rect.height() - 4, 0, 0), QColor(VERDICT_COLOURS[verdict])
                    )
                    draw_marker(painter, verdict, QPointF(rect.right() - 8, rect.top() + 9), 10)
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.setPen(QPen(faded(shades.muted, 90), 1))
                painter.drawRect(QRectF(rect).adjusted(0.5, 0.5, -0.5, -0.5))
                if not self._folded and run[0] % _STEPS_A_DECADE == 0:
                    corner = QPointF(rect.left() + 1, rect.bottom() - self.fontMetrics().height() - 4)
                    draw_caption(painter, corner, format_k(LADDER[run[0]]), rect.width() + 8)
                if self._folded:
                    draw_caption(
                        painter, QPointF(rect.left() + 3, rect.top() + 3), _ks(run), rect.width() - 6
                    )
                if self._step in run:
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    painter.setPen(QPen(QColor(shades.panel), 2))
                    painter.drawRect(QRectF(rect).adjusted(1, 1, -1, -1))
                    painter.setPen(QPen(QColor(shades.accent), 3))
                    painter.drawRoundedRect(QRectF(rect).adjusted(-1.5, -1.5, 1.5, 1.5), 2, 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._ladder and event.button() == Qt.MouseButton.LeftButton:
            self._dragged_from = self._run_at(event.position())
            self.step_chosen.emit(_middle(self._dragged_from))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_from and self._step not in (run := self._run_at(event.position())):
            self.step_chosen.emit(_middle(run))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pending = self._pending_range() if self._dragged_from else None
        self._dragged_from = None
        if pending:
            self.range_chosen.emit(*pending)
        self.update()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self._ladder:
            run = self._run_at(QPointF(event.pos()))
            regions = counted(self._ladder.study.region_counts[_middle(run)], "region")
            QToolTip.showText(event.globalPos(), f"{_ks(run)}, {regions}", self)
            return True
        return super().event(event)

    def _pending_range(self) -> tuple[int, int] | None:
        if self._dragged_from and self._step not in self._dragged_from:
            here = next(run for run, _ in self.cells() if self._step in run)
            return min(self._dragged_from[0], here[0]), max(self._dragged_from[-1], here[-1])
        return None if self._range_start is None else (self._range_start, self._step)

    def _run_at(self, position: QPointF) -> range:
        return min(
            (cell for cell in self.cells() if cell[0]),
            key=lambda cell: (QRectF(cell[1]).center() - position).manhattanLength(),
        )[0]

    def _thumbnails(self, ladder: Ladder, cells: list[tuple[range, QRect]]) -> list[QImage]:
        ratio, style, focus = self.devicePixelRatioF(), self._style.current, ladder.original.focus
        size = round(cells[0][1].width() * ratio), round(cells[0][1].height() * ratio)
        if self._pictures[0] != (key := (ladder, size, style)):
            zoom = max(size[0] / focus.width, size[1] / focus.height)
            origin = (
                focus.x + (focus.width - size[0] / zoom) / 2,
                focus.y + (focus.height - size[1] / zoom) / 2,
            )
            scenes = (ladder.scenes[_middle(run)] if run else ladder.original for run, _ in cells)
            self._pictures = (
                key,
                [to_qimage(scene.render(size, origin, zoom, style), ratio) for scene in scenes],
            )
        return self._pictures[1]


def _middle(run: range) -> int:
    return run[len(run) // 2]


def _ks(run: range) -> str:
    if not run:
        return "Original"
    first, last = format_k(LADDER[run[0]]), format_k(LADDER[run[-1]])
    return f"k {first}" if len(run) == 1 else f"k {first}–{last}"
