"""Starting the window, and what happens after an exception that nobody expected."""

import logging
import signal
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from traceback import format_exception
from types import TracebackType
from typing import cast

import platformdirs
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from segstudio.ui.services.preferences import Preferences
from segstudio.ui.services.theme import apply_theme
from segstudio.ui.shell.main_window import MainWindow

_TITLE = "Unexpected error"
_SWITCH_INTERVAL = 0.00005
"""Seconds that the GUI thread waits for the GIL. Python's 5 ms, many times a paint, would drop frames."""


def log_path() -> Path:
    return platformdirs.user_log_path("segstudio") / "segstudio.log"


def report_exceptions(window: QWidget) -> None:
    """Log each one, and show a dialog unless one is already showing."""

    def report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        sys.__excepthook__(kind, error, traceback)
        details = "".join(format_exception(error))
        where = f"The details are in {log_path()}." if _log(details) else ""
        if not any(box.isVisible() for box in window.findChildren(QMessageBox, _TITLE)):
            words = f"Something went wrong in segstudio. Your verdicts are saved. {where}"
            box = QMessageBox(QMessageBox.Icon.Warning, _TITLE, words, parent=window)
            box.setObjectName(_TITLE)
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.setDetailedText(details)
            box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            box.open()

    sys.excepthook = report


def _log(details: str) -> bool:
    with suppress(OSError):
        log_path().parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(log_path(), maxBytes=2**20, backupCount=1, encoding="utf-8")
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        handler.handle(logging.makeLogRecord({"msg": details}))
        handler.close()
        return True
    return False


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
