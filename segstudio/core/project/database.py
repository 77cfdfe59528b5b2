"""The project file: opening it safely, in whichever format it is."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.write.atomic import atomic_path
from segstudio.core.model.examples import content_digest
from segstudio.core.project.migrations import FORMAT_VERSION, format_of, migrate

SUFFIX = ".segstudio"
APPLICATION_ID = int.from_bytes(b"SegS")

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

_LARGE_TABLES = ("maps", "networks")
"""Checked row by row as they are read, so that their size does not slow opening."""


def is_writable(path: Path) -> bool:
    """Write protection is respected even where an administrator could override it."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def create_file(path: Path, settings: str) -> None:
    if path.exists():
        raise SegstudioError(f"{path} already exists: open it, or choose another name.")
    try:
        with atomic_path(path) as temporary, closing(sqlite3.connect(temporary)) as connection:
            connection.executescript(f"BEGIN; PRAGMA application_id = {APPLICATION_ID}")
            migrate(connection, path.parent)
            connection.execute("INSERT INTO properties VALUES ('settings', ?)", (settings,))
            connection.commit()
    except sqlite3.Error as error:
        raise SegstudioError(f"{path} cannot be created: {error}.") from error


def read_map(path: Path, digest: str) -> bytes:
    """Through a connection of its own, so any process may ask, also after the project has closed."""
    with _reading(path):
        connection = _connect(path)
    with closing(connection):
        return _content(connection, path, "maps", digest)


def _content(connection: sqlite3.Connection, path: Path, table: str, digest: str) -> bytes:
    with _reading(path):
        row = connection.execute(f"SELECT content FROM {table} WHERE digest = ?", (digest,)).fetchone()
        if row and content_digest(row[0]) == digest:
            return row[0]
    what = "The map of an example" if table == "maps" else "A trained network"
    raise SegstudioError(f"{what} {'is damaged in' if row else 'is missing from'} {path}.")


class Database:
    """An open project file. Any thread may use it; one process at a time may write."""

    def __init__(self, path: Path, read_only: bool) -> None:
        self.path = path
        self.old_copy: Path | None = None
        """Where the file was kept as it was, if opening it changed its format."""
        self._mutex = threading.RLock()
        with ExitStack() as resources, _reading(path):
            self.connection = resources.enter_context(closing(_connect(path)))
            self.read_only = read_only or not (is_writable(path) and is_writable(path.parent))
            self._check_format()
            if not self.read_only:
                self._claim(resources)
            version = format_of(self.connection)
            if version < FORMAT_VERSION and self.read_only:
                scratch = resources.enter_context(closing(sqlite3.connect("", check_same_thread=False)))
                self.connection.execute("BEGIN")
                format_of(self.connection)  # Takes the lock, for which `backup` would wait without end.
                self.connection.backup(scratch)
                self.connection.close()
                self.connection = scratch
            elif version < FORMAT_VERSION:
                self.old_copy = path.with_name(f"{path.name}.format-{version}")
            self._resources = resources.pop_all()

    def close(self) -> None:
        with self._mutex:
            self._resources.close()

    def network(self, digest: str) -> bytes:
        with self._mutex:
            return _content(self.connection, self.path, "networks", digest)

    @contextmanager
    def loading(self) -> Iterator[sqlite3.Connection]:
        """One view of all tables, in today's format. A migration is committed only if it can be loaded."""
        with ExitStack() as copying:
            if self.old_copy:
                shutil.copyfile(self.path, copying.enter_context(atomic_path(self.old_copy)))
            with _reading(self.path):
                self.connection.execute("BEGIN")
                migrate(self.connection, self.path.parent)
                yield self.connection
        with _reading(self.path):
            self.connection.commit()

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
        if self.connection.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise _Refused(f"{self.path} is not a segstudio project.")
        if (version := format_of(self.connection)) > FORMAT_VERSION:
            raise _Refused(f"{self.path} was saved by a newer segstudio: upgrade to open it.")
        checks = self.connection.execute(
            "SELECT quick_check FROM sqlite_master AS tables, pragma_quick_check(tables.name) "
            f"WHERE tables.type = 'table' AND tables.name NOT IN {_LARGE_TABLES}"
        )
        if version < 1 or set(checks) != {("ok",)}:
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


def _connect(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        raise _Refused(f"There is no project file {path}.")
    # Readers too may write, to roll back what a killed process left. By path, since SQLite rejects the URI
    # of a network drive.
    return sqlite3.connect(path, _PATIENCE, check_same_thread=False)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """If the file can be reached, whatever goes wrong while rows are parsed means that it is damaged."""
    try:
        yield
    except _Refused:
        raise
    except (sqlite3.Error, ValueError, TypeError, LookupError, AttributeError) as error:
        if cause := _cause(error):
            raise SegstudioError(f"{path} cannot be read: {cause}.") from error
        raise SegstudioError(f"{path} is damaged, or is not a segstudio project.") from error


def _cause(error: Exception) -> str | None:
    return _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)  # The low byte is the kind.


class _Refused(SegstudioError):
    """The file is sound, but cannot be opened here."""
