"""Drop-down lists."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox

from segstudio.ui.services.viewing import STYLES, ViewStyle
from segstudio.ui.widgets.parts import describe


class Menu(QComboBox):
    """Values under their titles. `chosen` is emitted for the user's choices alone."""

    chosen = Signal(object)

    def __init__(self, name: str, tip: str, letters: int = 0) -> None:
        """It is as wide as its longest title, or may shrink to `letters`."""
        super().__init__(minimumContentsLength=letters)
        policy = QComboBox.SizeAdjustPolicy
        self.setSizeAdjustPolicy(
            policy.AdjustToMinimumContentsLengthWithIcon if letters else policy.AdjustToContents
        )
        self._options: list[tuple[Any, str]] = []
        describe(self, name, tip)
        self.activated.connect(self._emit)

    @property
    def current(self) -> Any:
        return self._options[self.currentIndex()][0]

    def offer(self, titles: Mapping[Any, str], current: object) -> None:
        if list(titles.items()) != self._options:
            self._options = list(titles.items())
            self.clear()
            self.addItems(list(titles.values()))
        self.setCurrentIndex(list(titles).index(current) if current in titles else 0)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 30)
        super().showPopup()

    def _emit(self, index: int) -> None:
        self.chosen.emit(self._options[index][0])


class StyleMenu(Menu):
    """The choice of how regions are drawn."""

    def __init__(self, style: ViewStyle) -> None:
        super().__init__("View", "How regions are drawn (V). Hold H to see the original.")
        self._style = style
        self.chosen.connect(style.choose)
        style.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.offer(STYLES, self._style.chosen)
