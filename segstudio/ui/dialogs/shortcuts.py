"""The sheet of keyboard shortcuts, made from the action table."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFormLayout, QPushButton, QWidget

from segstudio.ui.services.actions import MENUS, key_names, plain_text
from segstudio.ui.widgets.parts import STRETCH, column, panel, row, text

_COLUMNS = (("&Judge", "&Help"), ("Fi&x", "&Project"), ("&Tune", "&File"), ("&View",))


class ShortcutSheet(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keyboard shortcuts")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        columns = [panel(column(*map(_menu, titles), STRETCH, margin=12)) for titles in _COLUMNS]
        close = QPushButton("Close")
        close.clicked.connect(self.accept)
        note = text(
            "Digits work on the keypad, and on AZERTY with or without Shift. Tab reaches every control.",
            "muted",
        )
        self.setLayout(column(row(*columns), row(note, STRETCH, close), margin=14))


def _menu(title: str) -> QFormLayout:
    form = QFormLayout(verticalSpacing=3, horizontalSpacing=14)
    form.addRow(text(title.replace("&", ""), "heading"))
    for command in MENUS[title]:
        if command and command.keys:
            form.addRow(text(plain_text(command)), text(key_names(command), "muted"))
    return form
