"""What the window remembers for this user, whatever the project."""

import getpass
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings

_RECENT_COUNT = 8


class Preferences:
    def __init__(self) -> None:
        self._store = QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "segstudio", "segstudio"
        )

    def get(self, name: str, default: str = "") -> str:
        return str(self._store.value(name, default))

    def set(self, name: str, value: str | QByteArray) -> None:
        self._store.setValue(name, value)

    @property
    def geometry(self) -> QByteArray:
        value = self._store.value("geometry")
        return value if isinstance(value, QByteArray) else QByteArray()

    @property
    def observer(self) -> str:
        return self.get("observer") or getpass.getuser()

    @property
    def recent(self) -> list[Path]:
        return [Path(line) for line in self.get("recent").splitlines() if Path(line).is_file()]

    def note_recent(self, path: Path) -> None:
        paths = dict.fromkeys([path, *self.recent])
        self.set("recent", "\n".join(map(str, list(paths)[:_RECENT_COUNT])))
