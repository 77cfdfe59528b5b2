"""The choice of how regions are drawn."""

from PySide6.QtWidgets import QComboBox

from segstudio.ui.viewing import STYLES, ViewStyle
from segstudio.ui.widgets.parts import describe


class StyleMenu(QComboBox):
    def __init__(self, style: ViewStyle) -> None:
        super().__init__()
        self._style = style
        self.addItems(list(STYLES.values()))
        describe(self, "View", "How regions are drawn (V). Hold H to see the original.")
        self.activated.connect(lambda index: style.choose(list(STYLES)[index]))
        style.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.setCurrentIndex(list(STYLES).index(self._style.chosen))
