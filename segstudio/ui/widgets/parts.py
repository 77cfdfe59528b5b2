"""Small pieces that keep every view's spacing and wording alike."""

import html
from collections.abc import Callable, Mapping
from typing import TypeVar

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QBoxLayout,
    QButtonGroup,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QSlider,
    QSplitter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

GAP = 8
STRETCH = None

Widget = TypeVar("Widget", bound=QWidget)
Part = QWidget | QLayout | None
Stretched = Part | tuple[QWidget | QLayout, int]


def row(*parts: Stretched, margin: int = 0, gap: int = GAP) -> QBoxLayout:
    """Parts side by side. A pair is (part, stretch); STRETCH is empty room."""
    return _fill(QHBoxLayout(), parts, margin, gap)


def column(*parts: Stretched, margin: int = 0, gap: int = GAP) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, margin, gap)


def panel(layout: QLayout) -> QFrame:
    frame = QFrame()
    frame.setObjectName("panel")
    frame.setLayout(layout)
    return frame


def splitter(orientation: Qt.Orientation, *parts: tuple[QWidget, int, int]) -> QBoxLayout:
    """Each part comes with its size to start with, and its share of any further room."""
    split = QSplitter(orientation, childrenCollapsible=False, handleWidth=GAP)
    for index, (part, _, stretch) in enumerate(parts):
        split.addWidget(part)
        split.setStretchFactor(index, stretch)
    split.setSizes([size for _, size, _ in parts])
    return row(split)


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def text(words: str = "", role: str = "", wrap: bool = False, tip: str = "") -> QLabel:
    """Plain text, so that a file's name is never read as markup. `role` is heading, muted or warning."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(words)
    label.setObjectName(role)
    label.setWordWrap(wrap)
    label.setToolTip(tooltip(tip))
    return label


def tooltip(words: str) -> str:
    """Words as a tooltip that wraps and holds no markup."""
    return f"<qt>{html.escape(words).replace(chr(10), '<br>')}</qt>" if words else ""


def describe(widget: QWidget, name: str, tip: str = "") -> None:
    """Name a control for screen readers. A click leaves the focus where it is, so the keys keep working."""
    widget.setAccessibleName(name)
    widget.setAccessibleDescription(tip)
    widget.setToolTip(tooltip(tip))
    typed_in = widget.testAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
    widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus if typed_in else Qt.FocusPolicy.TabFocus)
    if isinstance(widget, QAbstractSpinBox | QComboBox | QSlider):
        widget.installEventFilter(_WheelGuard(widget))


def add_field(form: QFormLayout, title: str, widget: Widget, tip: str = "") -> Widget:
    widget.setAccessibleName(title)
    widget.setToolTip(tooltip(tip))
    form.addRow(text(title, tip=tip), widget)
    return widget


def tool_button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setAccessibleName(action.iconText())
    return button


def follow_action(button: QPushButton, action: QAction) -> QPushButton:
    """Make a button trigger an action, and be enabled with it."""
    button.clicked.connect(action.trigger)
    action.enabledChanged.connect(button.setEnabled)
    button.setEnabled(action.isEnabled())
    return button


def deferred(parent: QObject, function: Callable[[], None], milliseconds: int = 0) -> QTimer:
    """A timer whose `start` calls `function` once, later, however often it is started meanwhile."""
    timer = QTimer(parent, singleShot=True, interval=milliseconds)
    timer.timeout.connect(function)
    return timer


class ElidedText(QLabel):
    """One line of plain text that gives way when there is no room."""

    def __init__(self, role: str = "") -> None:
        super().__init__()
        self.setObjectName(role)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        words = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), words)


class Choice(QFrame):
    """A few options side by side, one of them on. `chosen` is emitted for the user's clicks alone."""

    chosen = Signal(str)

    def __init__(self, name: str, options: Mapping[str, str], tips: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.setObjectName("choice")
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.buttons: dict[str, QToolButton] = {}
        self._group = QButtonGroup(self)
        for index, (key, title) in enumerate(options.items()):
            button = self.buttons[key] = QToolButton()
            button.setText(title)
            button.setCheckable(True)
            button.setChecked(index == 0)
            describe(button, f"{name}: {title}", (tips or {}).get(key, ""))
            self._group.addButton(button, index)
        self.setLayout(row(*self.buttons.values(), margin=2, gap=0))
        self._group.idClicked.connect(self._emit)

    @property
    def current(self) -> str:
        return list(self.buttons)[self._group.checkedId()]

    def set_current(self, key: str) -> None:
        self.buttons[key].setChecked(True)

    def _emit(self) -> None:
        self.chosen.emit(self.current)


class _WheelGuard(QObject):
    """A zooming wheel that slips off the picture must not change a setting."""

    def eventFilter(self, control: QObject, event: QEvent) -> bool:
        return isinstance(event, QWheelEvent) and isinstance(control, QWidget) and not control.hasFocus()


def _fill(layout: QBoxLayout, parts: tuple[Stretched, ...], margin: int, gap: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(gap)
    for entry in parts:
        part, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, stretch)
        else:
            layout.addWidget(part, stretch)
    return layout
