"""The fixing tools' buttons, and a line that says how the chosen one is used."""

from functools import partial

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from segstudio.core.rendering.outlines import BACKDROP, FIXED, PROPOSED
from segstudio.core.session.editing.editor import Tool
from segstudio.ui.services.actions import Actions
from segstudio.ui.services.theme import colours
from segstudio.ui.widgets.parts import STRETCH, ElidedText, deferred, describe, row, tool_button

HINTS = {
    Tool.DRAW: "Draw a loop round an object. Click one that is right to keep it.",
    Tool.JOIN: "Drag across the regions that are one object.",
    Tool.CUT: "Draw a line across a region to divide it.",
    Tool.GROW: "Click a region to take in its likeliest neighbour.",
    Tool.SHRINK: "Click the part of a region that should stay.",
    Tool.BACKGROUND: "Click, cross or circle what is no object.",
    Tool.UNKNOWN: "Click, cross or circle what you cannot tell. It teaches nothing.",
}
_NOTHING_DONE = {
    Tool.DRAW: "Nothing changed: hold the button and go round the object.",
    Tool.JOIN: "Nothing changed: drag from one region into another.",
    Tool.CUT: "Nothing changed: take the line from one side of the region to the other.",
    Tool.GROW: "There is no larger region here. Join or draw instead.",
    Tool.SHRINK: "There is no smaller region here. Cut or draw instead.",
    Tool.BACKGROUND: "Nothing changed: click a region, or circle an area.",
    Tool.UNKNOWN: "Nothing changed: click a region, or circle an area.",
}
_LEGEND = {"untouched": PROPOSED, "fixed": FIXED, "background": BACKDROP, "unknown": ()}
_ICON, _PADDING = 16, 4
_REST = "All that you have not drawn, changed or clicked becomes background."


class FixTools(QWidget):
    """`hint` is for the owner to place. Without room for their names, the buttons keep icon and key."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.commands, self.tool, self.hint = actions, Tool.DRAW, ElidedText("muted")
        tips = {f"tool_{tool}": HINTS[tool] for tool in Tool} | {"rest_background": _REST}
        self.buttons = {name: _ToolButton(actions, name, tip) for name, tip in tips.items()}
        history = [tool_button(actions[name]) for name in ("undo_gesture", "redo_gesture")]
        self._row = row(*self.buttons.values(), STRETCH, *history, gap=3)
        self.setLayout(self._row)
        self._row.setSizeConstraint(self._row.SizeConstraint.SetNoConstraint)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._advice = ""
        self._hint_again = deferred(self, self._show_tool, 4000)
        for tool in Tool:
            actions.bind(self, **{f"tool_{tool}": partial(self.choose, tool)})

    def choose(self, tool: Tool) -> None:
        self.tool = tool
        self._show_tool()

    def advise(self, advice: str) -> None:
        """Say this in place of the first tool's hint."""
        self._advice = advice
        if not self._hint_again.isActive():
            self._show_tool()

    def tell_outcome(self, changed: bool) -> None:
        self._show_tool()
        if not changed:
            self.hint.setText(_NOTHING_DONE[self.tool])
            self._hint_again.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._show_tool()

    def resizeEvent(self, event: QResizeEvent) -> None:
        for named in True, False:
            for button in self.buttons.values():
                button.show_name(named)
            self._row.invalidate()
            if self._row.sizeHint().width() <= self.width():
                break

    def _show_tool(self) -> None:
        self._hint_again.stop()
        self.hint.setText((self.tool is Tool.DRAW and self._advice) or HINTS[self.tool])
        for tool in Tool:
            self.buttons[f"tool_{tool}"].setChecked(tool is self.tool)


class Legend(QWidget):
    """What the colours on the picture mean."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, left = self.fontMetrics(), 0
        with QPainter(self) as painter:
            for words, colour in _LEGEND.items():
                swatch = QRect(left, (self.height() - 11) // 2, 11, 11)
                painter.fillRect(swatch, QColor(*colour) if colour == BACKDROP else QColor(70, 72, 80))
                if colour:
                    painter.setPen(QColor(*colour))
                    painter.drawRects(
                        [swatch.adjusted(inset, inset, -1 - inset, -1 - inset) for inset in (1, 2)]
                    )
                else:
                    painter.fillRect(swatch, QBrush(QColor("white"), Qt.BrushStyle.BDiagPattern))
                painter.setPen(QColor(colours().muted))
                painter.drawText(left + 16, metrics.ascent(), words)
                left += 28 + metrics.horizontalAdvance(words)


class _ToolButton(QToolButton):
    """Icon, name and key, more closely set than a style would set them."""

    def __init__(self, actions: Actions, name: str, tip: str) -> None:
        super().__init__()
        action = self._action = actions[name]
        self._key, self._name = action.shortcut().toString(), action.iconText()
        self.setObjectName("tool")
        self.setCheckable(name.startswith("tool_"))
        describe(self, self._name, f"{self._name} ({self._key})\n{tip}")
        self.clicked.connect(action.trigger)

    def show_name(self, named: bool) -> None:
        self._name = self._action.iconText() if named else ""
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        words = metrics.horizontalAdvance(self._name + self._key)
        return QSize(words + _ICON + 5 * _PADDING, metrics.height() + 12)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        room, middle = self.rect().adjusted(_PADDING, 0, -_PADDING, 0), Qt.AlignmentFlag.AlignVCenter
        with QPainter(self) as painter:
            self._action.icon().paint(painter, room.x(), (self.height() - _ICON) // 2, _ICON, _ICON)
            painter.setPen(QColor(colours().text))
            painter.drawText(room.adjusted(_ICON + 3, 0, 0, 0), middle, self._name)
            painter.setPen(QColor(colours().muted))
            painter.drawText(room.adjusted(0, 0, -2, 0), middle | Qt.AlignmentFlag.AlignRight, self._key)
