"""What the window shows while no project is open."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLabel, QProgressBar, QPushButton, QWidget

from segstudio.ui.services.actions import Actions
from segstudio.ui.services.theme import app_icon
from segstudio.ui.widgets.parts import STRETCH, column, follow_action, holder, panel, row, text, tooltip

_WIDTH = 600
_PREPARING = "Preparing segstudio for this computer. That takes a little while, and only once."


class StartPage(QWidget):
    project_chosen = Signal(object)

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        title = text("segstudio")
        title.setStyleSheet("font-size: 28px; font-weight: 600")
        pitch = text(
            "Say “too many pieces”, “right” or “too few” for two minutes. "
            "Leave with a model that segments the rest of your images that way.",
            "muted",
            wrap=True,
        )
        self.sample, folder, files = (
            follow_action(QPushButton(words), actions[name])
            for name, words in (
                ("open_sample", "Try the sample project"),
                ("open_folder", "Open a folder…"),
                ("open_files", "Open files…"),
            )
        )
        self.sample.setObjectName("primary")
        for button in (self.sample, folder, files):
            button.setAutoDefault(True)
        self.prompt = text(role="heading")
        self.prompt.setAlignment(Qt.AlignmentFlag.AlignCenter)
        bar = QProgressBar(textVisible=False, maximum=0)  # It keeps moving: the steps are few and uneven.
        bar.setAccessibleName("Progress of the preparation")
        note = text(_PREPARING, "muted", wrap=True)
        note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.preparing = holder(column(bar, note))
        self.preparing.hide()
        buttons = row(STRETCH, self.sample, folder, files, STRETCH)
        drop = panel(column(self.prompt, buttons, self.preparing, margin=36, gap=20))
        self._recent = column(gap=4)
        self._recent_part = holder(column(text("Recent projects", "heading"), self._recent))
        logo = QLabel(pixmap=app_icon().pixmap(72))
        page = holder(
            column(row(logo, (column(title, pitch, gap=2), 1), gap=18), drop, self._recent_part, gap=22)
        )
        page.setFixedWidth(_WIDTH)
        self.setLayout(column(STRETCH, row(STRETCH, page, STRETCH), STRETCH))
        self.setFocusProxy(self.sample)
        self.show_opening(False)

    def show_opening(self, opening: bool) -> None:
        self.prompt.setText("Opening…" if opening else "Drop images, a folder or a project here")

    def show_recent(self, paths: list[Path]) -> None:
        while (item := self._recent.takeAt(0)) and (old := item.widget()):
            old.deleteLater()
        for path in paths:
            words = self.fontMetrics().elidedText(
                f"{path.stem}   ·   {path.parent}", Qt.TextElideMode.ElideMiddle, _WIDTH - 40
            )
            button = QPushButton(words.replace("&", "&&"), autoDefault=True)
            button.setToolTip(tooltip(str(path)))
            button.setStyleSheet("text-align: left")
            button.clicked.connect(lambda _=False, path=path: self.project_chosen.emit(path))
            self._recent.addWidget(button)
        self._recent_part.setVisible(bool(paths))
