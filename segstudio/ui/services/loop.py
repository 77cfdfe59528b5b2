"""Qt's event loop, in the form that a session asks for."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimerEvent, Signal


class QtLoop(QObject):
    """Calls that are still due when its parent is deleted are dropped."""

    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._due: dict[int, Callable[[], object]] = {}
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def call_soon_threadsafe(self, callback: Callable[[], object]) -> None:
        self._posted.emit(callback)

    def call_later(self, seconds: float, callback: Callable[[], object]) -> None:
        """Even after 0 seconds, the window is painted first."""
        self._due[self.startTimer(round(1000 * seconds))] = callback

    def timerEvent(self, event: QTimerEvent) -> None:
        self.killTimer(event.timerId())
        self._due.pop(event.timerId())()

    def _call(self, callback: Callable[[], object]) -> None:
        callback()
