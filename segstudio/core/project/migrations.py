"""The project file's formats, each as the step from the one before. A new file takes every step.

A released step never changes, and works on rows and JSON, since the classes move on.
"""

import json
import re
import sqlite3
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.images import probe_image
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.migrations import setup_from_format_1
from segstudio.core.model.verdicts import NAME_ONLY, frame_name
from segstudio.core.project.entries import file_stamp, last_seen


def _to_1(connection: sqlite3.Connection, folder: Path) -> None:
    _execute(
        connection,
        """
        CREATE TABLE properties (name TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE setups (id INTEGER PRIMARY KEY, setup TEXT NOT NULL);
        CREATE TABLE images (
            digest TEXT NOT NULL, frame INTEGER NOT NULL, name TEXT NOT NULL, band_count INTEGER,
            pixel_size REAL, relative_path BLOB NOT NULL, last_path BLOB NOT NULL, height INTEGER NOT NULL,
            width INTEGER NOT NULL, dtype TEXT NOT NULL, is_photo INTEGER NOT NULL,
            file_size INTEGER NOT NULL, file_time INTEGER NOT NULL, removed INTEGER NOT NULL DEFAULT 0,
            UNIQUE (digest, frame)
        );
        CREATE TABLE verdicts (
            id INTEGER PRIMARY KEY, verdict TEXT NOT NULL, parameters TEXT NOT NULL, features TEXT NOT NULL,
            setup INTEGER NOT NULL REFERENCES setups, working_size TEXT NOT NULL,
            observer TEXT NOT NULL, origin TEXT NOT NULL, time REAL NOT NULL, digest TEXT, frame INTEGER,
            x INTEGER, y INTEGER, width INTEGER, height INTEGER, row INTEGER, col INTEGER
        )
        """,
    )


def _to_2(connection: sqlite3.Connection, folder: Path) -> None:
    _execute(
        connection,
        """
        ALTER TABLE verdicts ADD features_version INTEGER NOT NULL DEFAULT 1;
        ALTER TABLE images ADD band_names TEXT NOT NULL DEFAULT '[]';
        CREATE TABLE examples (
            id TEXT PRIMARY KEY, digest TEXT NOT NULL, frame INTEGER NOT NULL, x INTEGER NOT NULL,
            y INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL, kind TEXT NOT NULL,
            observer TEXT NOT NULL, time REAL NOT NULL, figures TEXT NOT NULL,
            map TEXT NOT NULL REFERENCES maps
        );
        CREATE TABLE maps (digest TEXT PRIMARY KEY, content BLOB NOT NULL);
        CREATE TABLE networks (digest TEXT PRIMARY KEY, content BLOB NOT NULL)
        """,
    )
    _state_settings(connection)
    _describe_images_again(connection, folder)
    for id_, row, col, *rect in connection.execute(
        "SELECT id, row, col, x, y, width, height FROM verdicts WHERE digest LIKE ?", (f"{NAME_ONLY}%",)
    ).fetchall():
        place = named_place_from_format_1(Rect(*rect), row, col)
        connection.execute(
            "UPDATE verdicts SET (x, y, width, height) = (?, ?, ?, ?) WHERE id = ?", (*place, id_)
        )


STEPS = (_to_1, _to_2)
FORMAT_VERSION = len(STEPS)


def format_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def migrate(connection: sqlite3.Connection, folder: Path) -> None:
    """Bring the project in `folder` to today's format, within the caller's transaction."""
    for version in range(format_of(connection), FORMAT_VERSION):
        STEPS[version](connection, folder)
        connection.execute(f"PRAGMA user_version = {version + 1}")


def name_from_format_1(name: str, frame: int) -> str:
    """Format 1 counted frames from #1."""
    numbered = re.fullmatch(r"(.*) #\d+", name)
    return frame_name(numbered[1], frame) if numbered else name


def named_place_from_format_1(rect: Rect, row: int, col: int) -> Rect:
    """Of an image known by name, format 1 gave whole rectangles, and lined up unplaced tiles in row 0."""
    if rect.width <= 1:
        return rect
    return Rect(col, row, 1, 1) if row else Rect(rect.x, 0, 0, 0)


def _state_settings(connection: sqlite3.Connection) -> None:
    """Write out what format 1 left to its defaults, and take in the limits that it kept apart."""
    for id_, text in connection.execute("SELECT id, setup FROM setups").fetchall():
        setup = json.dumps(setup_from_format_1(json.loads(text)))
        connection.execute("UPDATE setups SET setup = ? WHERE id = ?", (setup, id_))
    properties = dict(connection.execute("SELECT name, value FROM properties"))
    if "settings" in properties:
        settings = json.loads(properties["settings"])
        settings["setup"] = setup_from_format_1(settings.get("setup", {}))
        with suppress(ValidationError):
            keep = RegionFilter.model_validate_json(properties.get("region_filter", "{}"))
            settings.setdefault("keep", keep.model_dump())
        connection.execute("UPDATE properties SET value = ? WHERE name = 'settings'", (json.dumps(settings),))
        connection.execute("DELETE FROM properties WHERE name = 'region_filter'")


def _describe_images_again(connection: sqlite3.Connection, folder: Path) -> None:
    """Some files give other bands or values than they did, and a model must suit what they give now."""
    probe = cache(probe_image)
    for id_, name, frame, relative, last, size in connection.execute(
        "SELECT rowid, name, frame, relative_path, last_path, file_size FROM images WHERE digest NOT LIKE ?",
        (f"{NAME_ONLY}%",),
    ).fetchall():
        name, path = name_from_format_1(name, frame), last_seen(relative, last, folder)
        connection.execute("UPDATE images SET name = ? WHERE rowid = ?", (name, id_))
        if (stamp := file_stamp(path)) and stamp[0] == size:
            with suppress(SegstudioError):
                info = probe(path)
                connection.execute(
                    "UPDATE images SET (band_count, height, width, dtype) = (?, ?, ?, ?) WHERE rowid = ?",
                    (*map(int, (info.band_count, *info.shape)), info.dtype, id_),
                )


def _execute(connection: sqlite3.Connection, script: str) -> None:
    for statement in script.split(";"):  # `executescript` would commit.
        connection.execute(statement)
