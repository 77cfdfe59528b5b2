"""The record in an output folder of which input each output belongs to, and how it was made."""

import itertools
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from pydantic import BaseModel, TypeAdapter, ValidationError

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.folders import digest_among

_FILE_NAME = ".segstudio-batch.jsonl"


class Entry(BaseModel):
    """One input's outputs.

    Attributes
    ----------
    stem : how their paths below the output folder start
    source : the input's absolute path, percent-encoded so that any name can be stored
    content : the input's digest, by which it is known after a move
    recipe, ranges : the recipe's digest, and the intensity ranges that the batch shared
    fingerprint : of all that decides the labels: the recipe, and the content of all that was read
    outputs : each one's digest, by what follows the stem in its path
    counts : the number of regions in each frame
    limited : whether object limits were applied; 0.2.0 did not record it
    undivided : whether every frame came out as one region
    """

    source: str
    content: str | None = None
    stem: str
    recipe: str | None = None
    ranges: dict[str, tuple[float, float]] = {}
    fingerprint: str
    outputs: dict[str, str]
    counts: list[int]
    limited: bool | None = None
    undivided: bool = False

    @property
    def source_path(self) -> Path:
        return Path(os.fsdecode(unquote_to_bytes(self.source)))


class _TableEntry(BaseModel):
    """The digest of a table of counts that was written."""

    table: str


class _PoolEntry(BaseModel):
    """The digest of a pooled table that was written."""

    pool: str


_Line = Entry | _TableEntry | _PoolEntry
_LINE: TypeAdapter[_Line] = TypeAdapter(_Line)


@dataclass
class History:
    """A stem's latest entry, and the digests that each ending has ever been written with."""

    entry: Entry
    digests: dict[str, set[str]] = field(default_factory=dict)

    def present(self, folder: Path) -> dict[str, Path]:
        """The outputs that are in the folder, by ending."""
        paths = {ending: folder / (self.entry.stem + ending) for ending in self.digests}
        return {ending: path for ending, path in paths.items() if os.path.lexists(path)}


class Journal:
    """A line for each finished input; later lines replace earlier ones. A damaged line is passed over.

    Attributes
    ----------
    entries : all of them, oldest first
    tables, pools : the digests of the tables of counts and of the pooled tables, oldest first
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: list[Entry] = []
        self.tables: list[str] = []
        self.pools: list[str] = []
        self._histories: dict[str, History] = {}
        with suppress(FileNotFoundError):
            for line in (folder / _FILE_NAME).read_bytes().splitlines():
                with suppress(ValidationError):
                    self._note(_LINE.validate_json(line))

    @property
    def histories(self) -> list[History]:
        return list(self._histories.values())

    def history(self, stem: str) -> History | None:
        history = self._histories.get(_key(stem))
        return history if history and history.entry.stem == stem else None

    def ranges(self, recipe: str) -> dict[str, tuple[float, float]]:
        """The intensity ranges behind the outputs that a recipe has here, for later ones to share."""
        made = [each for each in self.histories if each.entry.recipe == recipe and each.entry.ranges]
        return {
            kind: ends
            for each in made
            if each.present(self.folder)
            for kind, ends in each.entry.ranges.items()
        }

    def add(self, entry: Entry) -> None:
        self._append(entry)

    def add_table(self, digest: str) -> None:
        self._append(_TableEntry(table=digest))

    def add_pool(self, digest: str) -> None:
        self._append(_PoolEntry(pool=digest))

    def stems(self, images: dict[Path, Path]) -> dict[Path, str]:
        """A stem of its own for each image, given with its path below the folder that was named.

        An image keeps the stem that it had, also after a move, and takes none that has another's outputs.
        """
        owned = {each.entry.source: each.entry.stem for each in self.histories}
        stems = {path: owned[source_of(path)] for path in images if source_of(path) in owned}
        stems |= self._moved({path: name for path, name in images.items() if path not in stems})
        taken = {_key(stem) for stem in stems.values()}
        shared = Counter(_key(relative.with_suffix("").as_posix()) for relative in images.values())
        named = Counter(_key(relative.as_posix()) for relative in images.values())
        for path, relative in images.items():
            if path not in stems:
                candidates = _candidates(path, relative, shared, named)
                stems[path] = next(
                    stem for stem in candidates if _key(stem) not in taken and self._is_free(stem)
                )
                taken.add(_key(stems[path]))
        return stems

    def _moved(self, images: dict[Path, Path]) -> dict[Path, str]:
        """The stems of images that have the name and content of an input that is gone."""
        names = {path.name for path in images}
        gone: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for entry in (each.entry for each in self.histories):
            source = entry.source_path
            if entry.content and source.name in names and not os.path.lexists(source):
                gone[source.name].setdefault(entry.content, []).append(entry.stem)
        stems = {}
        for path, relative in images.items():
            with suppress(SegstudioError):  # Its job will say why it cannot be read.
                if path.name in gone and (
                    alike := gone[path.name].get(digest_among(path, gone[path.name]) or "")
                ):
                    plain = relative.with_suffix("").as_posix()
                    stems[path] = alike.pop(alike.index(plain) if plain in alike else 0)
        return stems

    def _is_free(self, stem: str) -> bool:
        history = self._histories.get(_key(stem))
        return not (history and history.present(self.folder))

    def _append(self, line: _Line) -> None:
        with (self.folder / _FILE_NAME).open("ab") as file:
            file.write(b"\n" + line.model_dump_json().encode())
        self._note(line)

    def _note(self, line: _Line) -> None:
        if isinstance(line, _TableEntry):
            self.tables.append(line.table)
        elif isinstance(line, _PoolEntry):
            self.pools.append(line.pool)
        elif all(_stays_inside(line.stem + ending) for ending in ("", *line.outputs)):
            self.entries.append(line)
            history = self._histories[_key(line.stem)] = self.history(line.stem) or History(line)
            history.entry = line
            for ending, digest in line.outputs.items():
                history.digests.setdefault(ending, set()).add(digest)


def source_of(path: Path) -> str:
    return quote(os.fsencode(path.parent.resolve() / path.name))


def _candidates(path: Path, relative: Path, shared: Counter[str], named: Counter[str]) -> Iterator[str]:
    """The stem; then the whole name; then the stem after its folder's name; then that with a number."""
    stem = relative.with_suffix("").as_posix()
    in_folder = relative.with_name(f"{path.absolute().parent.name}_{relative.stem}").as_posix()
    plain = [stem] * (shared[_key(stem)] == 1) + [relative.as_posix()] * (
        named[_key(relative.as_posix())] == 1
    )
    for candidate in itertools.chain(plain, [in_folder], (f"{in_folder}_{n}" for n in itertools.count(2))):
        yield candidate.encode(errors="replace").decode()


def _stays_inside(stem: str) -> bool:
    return not Path(stem).anchor and ".." not in Path(stem).parts


def _key(stem: str) -> str:
    """What a file system that ignores case and the form of accents makes of a name."""
    return unicodedata.normalize("NFC", stem).casefold()
