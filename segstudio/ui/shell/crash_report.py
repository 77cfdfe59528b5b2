"""What happens after an exception that nobody expected."""

import logging
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from traceback import format_exception
from types import TracebackType

import platformdirs
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

_TITLE = "Unexpected error"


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
