"""The project file: its tables, and opening it safely."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.write.atomic import atomic_path

SUFFIX = ".segstudio"
APPLICATION_ID = int.from_bytes(b"SegS")
FORMAT_VERSION = 1

_PATIENCE = 5
"""How many seconds to wait while another program has the file locked."""
_CAUSES = {
    sqlite3.SQLITE_BUSY: "it is in use by another program, so try again when that has finished",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_CANTOPEN: "you have no permission, or its drive is gone",
    sqlite3.SQLITE_IOERR: "its drive reports an error",
    sqlite3.SQLITE_READONLY: "it is write-protected",
}
"""The failures that say nothing about the file's content."""

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE properties (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE setups (id INTEGER PRIMARY KEY, setup TEXT NOT NULL);
CREATE TABLE images (
    digest TEXT NOT NULL, frame INTEGER NOT NULL, name TEXT NOT NULL, band_count INTEGER, pixel_size REAL,
    relative_path BLOB NOT NULL, last_path BLOB NOT NULL, height INTEGER NOT NULL, width INTEGER NOT NULL,
    dtype TEXT NOT NULL, is_photo INTEGER NOT NULL, file_size INTEGER NOT NULL, file_time INTEGER NOT NULL,
    removed INTEGER NOT NULL DEFAULT 0, UNIQUE (digest, frame)
);
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY, verdict TEXT NOT NULL, parameters TEXT NOT NULL, features TEXT NOT NULL,
    setup INTEGER NOT NULL REFERENCES setups, working_size TEXT NOT NULL,
    observer TEXT NOT NULL, origin TEXT NOT NULL, time REAL NOT NULL,
    digest TEXT, frame INTEGER, x INTEGER, y INTEGER, width INTEGER, height INTEGER, row INTEGER, col INTEGER
);
"""


def is_writable(path: Path) -> bool:
    """Write protection is respected even where an administrator could override it."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def create_file(path: Path, settings: str) -> None:
    if path.exists():
        raise SegstudioError(f"{path} already exists: open it, or choose another name.")
    try:
        with atomic_path(path) as temporary, closing(sqlite3.connect(temporary)) as connection:
            connection.executescript(f"BEGIN; {_SCHEMA}")
            connection.execute("INSERT INTO properties VALUES ('settings', ?)", (settings,))
            connection.commit()
    except sqlite3.Error as error:
        raise SegstudioError(f"{path} cannot be created: {error}.") from error


class Database:
    """An open project file. Any thread may use it; one process at a time may write."""

    def __init__(self, path: Path, read_only: bool) -> None:
        if not path.is_file():
            raise SegstudioError(f"There is no project file {path}.")
        self.path = path
        self.read_only = read_only or not (is_writable(path) and is_writable(path.parent))
        self._mutex = threading.RLock()
        with ExitStack() as resources, self.reading():
            # Readers too may write, to roll back what a killed process left. By path, since SQLite
            # rejects the URI of a network drive.
            self.connection = sqlite3.connect(path, _PATIENCE, check_same_thread=False)
            resources.callback(self.connection.close)
            self._check_format()
            if not self.read_only:
                self._claim(resources)
            self._resources = resources.pop_all()

    def close(self) -> None:
        with self._mutex:
            self._resources.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """If the file can be reached, whatever goes wrong while rows are parsed means that it is damaged."""
        try:
            with self._mutex:
                yield
        except (sqlite3.Error, ValueError, TypeError, LookupError, AttributeError) as error:
            if isinstance(error, _Refused):
                raise
            if cause := _cause(error):
                raise SegstudioError(f"{self.path} cannot be read: {cause}.") from error
            raise SegstudioError(f"{self.path} is damaged, or is not a segstudio project.") from error

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """For reading several tables while another process may be writing."""
        with self.reading(), self.connection:
            self.connection.execute("BEGIN")
            yield self.connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Everything inside reaches the disk, or nothing does."""
        if self.read_only:
            raise SegstudioError(f"{self.path} is read-only, so nothing can be saved: work on a copy of it.")
        try:
            with self._mutex, self.connection:
                yield self.connection
        except sqlite3.Error as error:
            raise SegstudioError(f"That was not saved to {self.path}: {_cause(error) or error}.") from error

    def _check_format(self) -> None:
        def pragma(name: str) -> object:
            return self.connection.execute(f"PRAGMA {name}").fetchone()[0]

        if pragma("application_id") != APPLICATION_ID:
            raise _Refused(f"{self.path} is not a segstudio project.")
        if pragma("user_version") != FORMAT_VERSION:
            raise _Refused(f"{self.path} was saved by a newer segstudio: upgrade to open it.")
        if pragma("quick_check") != "ok":
            raise sqlite3.DatabaseError

    def _claim(self, resources: ExitStack) -> None:
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=0, thread_local=False)
        try:
            resources.enter_context(lock)
        except Timeout:
            raise _Refused(
                f"{self.path} is open in another segstudio window: close it there first."
            ) from None
        except OSError as error:
            raise _Refused(f"{self.path} cannot be opened for writing: {error.strerror}.") from error


def _cause(error: Exception) -> str | None:
    return _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)  # The low byte is the kind.


class _Refused(SegstudioError):
    """The file is sound, but cannot be opened here."""
