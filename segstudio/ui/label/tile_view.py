"""The middle of the Label workspace: the tile, its ladder, and the verdict buttons."""

from PySide6.QtCore import QPointF, QRect, QSize, Qt
from PySide6.QtGui import QAction, QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QPushButton

from segstudio.core._support.words import counted, format_k
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.model.verdicts import Origin, Verdict, VerdictRecord
from segstudio.core.session.cursor import Shown
from segstudio.core.session.judging import Judging
from segstudio.ui.label.ladder_view import LadderView
from segstudio.ui.label.tile_bar import TileBar
from segstudio.ui.services.theme import colours
from segstudio.ui.services.viewing import Viewport
from segstudio.ui.state.context import ADDING, Context
from segstudio.ui.widgets.canvas import Canvas
from segstudio.ui.widgets.parts import (
    ElidedText,
    column,
    deferred,
    describe,
    follow_action,
    holder,
    row,
)
from segstudio.ui.widgets.verdict_marks import MEANINGS, draw_marker

_PADDING, _MARKER = 10, 15
_MEANINGS = {
    Verdict.OVER: "too many pieces",
    Verdict.WELL: "about right",
    Verdict.UNDER: "things merged",
    Verdict.BOTH: "wrong",
}
_TIPS = {
    "Fix": "Correct the regions by hand. The model learns from each tile that you fix.",
    "Skip": "Go on without a verdict.",
}
_LADDER_HINT = "← → change k. Drag over the steps that look right to judge them all."
_WAITING = "Segmenting…"
_SLOW = f"{_WAITING}\n\nThe first use of a segmenter, or a very large image, takes a few seconds."
_SLOW_AFTER = 1500
_RANGE_HINT = "Go to the other end of the range that looks right, then press R. Esc cancels."


class AnswerButton(QPushButton):
    def __init__(self, action: QAction, title: str, meaning: str, verdict: Verdict | None = None) -> None:
        super().__init__()
        self._title, self._meaning, self._verdict = title, meaning, verdict
        self._key = action.shortcut().toString()
        self._indent = _PADDING + (_MARKER + 8 if verdict else 0)
        describe(self, title, MEANINGS[verdict] if verdict else _TIPS[title])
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


class TileView(QFrame):
    def __init__(self, context: Context, controller: Judging, viewport: Viewport) -> None:
        super().__init__()
        self._context, self._controller, self._viewport = context, controller, viewport
        self._drawn: Shown | None = None
        self._under_review: list[VerdictRecord] = []
        self.setObjectName("panel")

        self.bar = TileBar(context, controller)
        self.original = Canvas("Original tile", viewport)
        self.segmented = Canvas("Segmented tile", viewport, context.style)
        self.original.hovered.connect(self.segmented.highlight_at)
        self.filmstrip, self.sheet = (LadderView(context.style, folded) for folded in (False, True))
        for view in (self.filmstrip, self.sheet):
            view.step_chosen.connect(lambda step: controller.set_k(LADDER[step]))
            view.range_chosen.connect(controller.judge_range)
        self.place, self._hint = ElidedText("heading"), ElidedText("muted")
        self._kind = ElidedText("muted")
        self._kind.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._panes = holder(row(self.original, self.segmented, gap=4))
        self.buttons = [
            AnswerButton(context.actions[verdict], verdict.title(), meaning, verdict)
            for verdict, meaning in _MEANINGS.items()
        ]
        skip = AnswerButton(context.actions["skip"], "Skip", "not sure")
        fix = AnswerButton(context.actions["fix"], "Fix", "by hand")
        answers = row(*((button, 1) for button in (*self.buttons, fix, skip)), gap=4)
        self.offer = follow_action(QPushButton("Fix that last tile (Shift+E)"), context.actions["fix_last"])
        describe(self.offer, "Fix the last tile", "Where no k is right, fixing teaches what an object is.")
        self.offer.setObjectName("primary")
        self.offer.setStyleSheet("padding: 0 8px")
        self.offer.setFixedHeight(self.fontMetrics().height() + 2)
        context.actions["fix_last"].enabledChanged.connect(self.offer.setVisible)
        self.offer.hide()
        self.place.setMinimumHeight(self.offer.height())
        heading = row((self.place, 3), self.offer, (self._kind, 2))
        pictures = holder(column((self._panes, 1), (self.sheet, 1), self.filmstrip, self._hint, gap=6))
        pictures.setAccessibleName("Tile to judge")
        context.actions.attach_local_keys(pictures)
        for widget in (pictures, self):  # A click anywhere here returns the keys to the pictures.
            widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFocusProxy(pictures)
        self.setLayout(column(self.bar, heading, (pictures, 1), answers, margin=10, gap=6))

        # A brief gap between two tiles keeps the old picture, which spares the eye a flash.
        self._clear_soon = deferred(self, self._clear, 120)
        self._explain_wait = deferred(self, lambda: self.segmented.show_scene(None, "", _SLOW), _SLOW_AFTER)
        controller.cursor.moved.connect(self._show_cursor)
        controller.mode_changed.connect(self._show_ladder)
        self._mark_soon = deferred(self, self._show_ladder)
        context.state.verdicts_changed.connect(self._mark_soon.start)
        context.state.observer_changed.connect(self._show_ladder)
        context.state.settings_changed.connect(self._arrange)
        context.state.images_changed.connect(self._show_cursor)
        context.actions["contact_sheet"].toggled.connect(self._arrange)
        self._arrange()

    def _arrange(self, *_: object) -> None:
        blind, actions = self._context.state.settings.blind, self._context.actions
        as_sheet = actions["contact_sheet"].isChecked() and not blind
        self._panes.setVisible(not as_sheet)
        self.sheet.setVisible(as_sheet)
        self.filmstrip.setVisible(not (blind or as_sheet))
        self._hint.setVisible(not blind)
        self._show_cursor()

    def _show_cursor(self) -> None:
        cursor = self._controller.cursor
        shown, before = cursor.shown, self._drawn
        if shown is None:
            self._clear() if cursor.problem or before is None else self._clear_soon.start()
            return
        self._clear_soon.stop()
        self._explain_wait.stop()
        self._drawn, tile = shown, shown.question.tile
        if before is None or before.question.tile != tile:
            self._viewport.fit()
        regions = counted(shown.source.study.region_counts[shown.step], "region")
        blind = self._context.state.settings.blind
        self.original.show_scene(shown.ladder.original, "Original")
        self.segmented.show_scene(
            shown.scene, "Segmented" if blind else f"k {format_k(shown.question.k)} · {regions}"
        )
        size = "" if tile.working_size.kind == "native" else f" · size {tile.working_size}"
        self.place.setText(f"{shown.ladder.request.image.ref.name} · row {tile.row}, column {tile.col}{size}")
        self._show_prompt()
        if self.sheet.isVisible():
            self._show_ladder()
        if shown is not before:
            # Now, so that the next key cannot land on a tile that was never on the screen.
            (self.sheet if self.sheet.isVisible() else self._panes).repaint()
        self._show_ladder()

    def show_under_review(self, records: list[VerdictRecord]) -> None:
        """Say that an answer will change these verdicts, if there are any."""
        self._under_review = records
        self._show_prompt()

    def _show_prompt(self) -> None:
        shown, records, words = self._drawn, self._under_review, ""
        if len(records) > 1:
            words = f"An answer changes {len(records):,} selected verdicts"
        elif records:
            words = f"An answer changes the selected {records[0].verdict.title()}"
        elif shown and shown.question.origin in (Origin.GUIDED, Origin.RANDOM):
            words = "How is it segmented?"
        elif shown and shown.ladder.study.blank:
            words = "Nothing to judge here"
        self._kind.setText(words)

    def _show_ladder(self) -> None:
        controller = self._controller
        if shown := controller.cursor.shown:
            verdicts = controller.own_verdicts()
            for view in (self.filmstrip, self.sheet):
                view.show_ladder(shown.ladder, shown.question.k, verdicts, controller.range_start)
        self._hint.setText(_LADDER_HINT if controller.range_start is None else _RANGE_HINT)

    def _clear(self) -> None:
        self._clear_soon.stop()
        self._drawn = None
        words = self._controller.cursor.problem or _WAITING
        if not self._context.state.images:
            adding = self._context.jobs.is_busy(ADDING)
            words = "Reading the images…" if adding else "Drop images or a folder here, or press Ctrl+I."
        self._explain_wait.start() if words == _WAITING else self._explain_wait.stop()
        self.original.show_scene(None)
        self.segmented.show_scene(None, placeholder=words)
        self.place.setText("")
        self._kind.setText("")
        for view in (self.filmstrip, self.sheet):
            view.show_ladder(None, 1, {}, None)
