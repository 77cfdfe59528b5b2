"""A path to type, or to choose in a dialog."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from segstudio.ui.widgets.parts import row


class PathField(QWidget):
    """`choosers` are its buttons' titles, each with the dialog that it opens."""

    def __init__(
        self, name: str, choosers: Mapping[str, Callable[[], Path | None]], placeholder: str = ""
    ) -> None:
        super().__init__()
        self.edit = QLineEdit(placeholderText=placeholder)
        self.edit.setAccessibleName(name)
        self.buttons = [QPushButton(title, autoDefault=False) for title in choosers]
        for button, choose in zip(self.buttons, choosers.values(), strict=True):
            button.setAccessibleName(f"{name}: {button.text()}")
            button.clicked.connect(lambda _=False, choose=choose: self.set_path(choose()))
        self.setLayout(row((self.edit, 1), *self.buttons, gap=4))
        self.setFocusProxy(self.edit)

    def path(self, base: Path) -> Path | None:
        """A relative path starts at `base`. File managers copy a path with quotes round it."""
        typed = self.edit.text().strip().strip('"')
        return base / os.path.expanduser(typed) if typed else None  # noqa: PTH111

    def set_path(self, path: Path | None) -> None:
        if path:
            self.edit.setText(str(path))
