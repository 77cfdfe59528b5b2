"""Starting the window."""

import signal
import sys
from pathlib import Path
from typing import cast

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from segstudio.ui.services.preferences import Preferences
from segstudio.ui.services.theme import apply_theme
from segstudio.ui.shell.crash_report import report_exceptions
from segstudio.ui.shell.main_window import MainWindow

_SWITCH_INTERVAL = 0.00005
"""Seconds that the GUI thread waits for the GIL. Python's 5 ms, many times a paint, would drop frames."""


def make_application() -> QApplication:
    app = cast(QApplication, QApplication.instance() or QApplication(["segstudio"]))
    app.setDesktopFileName("segstudio")
    app.setStyle("Fusion")
    sys.setswitchinterval(_SWITCH_INTERVAL)
    apply_theme(Preferences().get("theme", "system"))
    return app


def run(paths: list[Path], project_path: Path | None = None) -> int:
    app = make_application()
    app.styleHints().colorSchemeChanged.connect(lambda: apply_theme(Preferences().get("theme", "system")))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Every verdict is already on the disk.
    window = MainWindow()
    report_exceptions(window)
    window.start_page.show_opening(bool(paths or project_path))
    window.show()

    def finish_starting() -> None:
        window.warm_up()
        window.open(paths, project_path)

    QTimer.singleShot(40, window, finish_starting)
    return app.exec()
