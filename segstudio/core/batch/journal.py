"""The record in an output folder of which input each output belongs to, and how it was made."""

import itertools
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from pydantic import BaseModel, ValidationError

from segstudio.core.errors import SegstudioError
from segstudio.core.io.folders import file_digest

_FILE_NAME = ".segstudio-batch.jsonl"


class Entry(BaseModel):
    """One input's outputs.

    Attributes
    ----------
    stem : how their paths below the output folder start
    source : the input's absolute path, percent-encoded so that any name can be stored
    fingerprint : of the recipe and of the content of all that was read
    outputs : each one's digest, by what follows the stem in its path
    counts : the number of regions in each frame
    """

    source: str
    stem: str
    fingerprint: str
    outputs: dict[str, str]
    counts: list[int]

    def paths(self, folder: Path) -> list[Path]:
        return [folder / (self.stem + ending) for ending in self.outputs]

    def is_intact(self, folder: Path) -> bool:
        try:
            return list(map(file_digest, self.paths(folder))) == list(self.outputs.values())
        except SegstudioError:
            return False


class Journal:
    """A line for each finished input; later lines replace earlier ones. A damaged line only costs redoing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: dict[str, Entry] = {}
        with suppress(FileNotFoundError):
            for line in (folder / _FILE_NAME).read_bytes().splitlines():
                with suppress(ValidationError):
                    entry = Entry.model_validate_json(line)
                    self._entries[_key(entry.stem)] = entry

    def entry(self, stem: str) -> Entry | None:
        entry = self._entries.get(_key(stem))
        return entry if entry and entry.stem == stem else None

    def add(self, entry: Entry) -> None:
        with (self._folder / _FILE_NAME).open("ab") as file:
            file.write(b"\n" + entry.model_dump_json().encode())

    def stems(self, images: dict[Path, Path]) -> dict[Path, str]:
        """A stem of its own for each image, given with its path below the folder that was named.

        An image keeps the stem that it had, and takes none from another that still has its outputs.
        """
        owned = {entry.source: entry.stem for entry in self._entries.values()}
        stems = {path: owned[source_of(path)] for path in images if source_of(path) in owned}
        stems = {path: stem for path, stem in stems.items() if _stays_inside(stem)}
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

    def _is_free(self, stem: str) -> bool:
        entry = self._entries.get(_key(stem))
        if entry is None:
            return True
        source = Path(os.fsdecode(unquote_to_bytes(entry.source)))
        return not (source.exists() and any(path.exists() for path in entry.paths(self._folder)))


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
