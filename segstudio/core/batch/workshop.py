"""Work on a raster's blocks, kept on disk: that bounds memory, and lets an interrupted run resume."""

import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from segstudio.core._support.cache import lazy
from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import parallel_map
from segstudio.core._support.progress import Cancelled
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.limits import available_memory
from segstudio.core.segmenters.merge.blocks.grid import Arrays

Spread = Callable[[Callable[[Rect], None], list[Rect], Callable[[int], None]], None]
"""Does a task for each rectangle, somewhere, and often reports how many are done."""
_BYTES_A_BLOCK = 400_000_000


class ClusterLost(SegstudioError):
    """What was done so far stays, for the next run."""


def on_this_machine(task: Callable[[Rect], None], rects: list[Rect], report: Callable[[int], None]) -> None:
    done = count(1)

    def work(rect: Rect) -> None:
        task(rect)
        report(next(done))

    parallel_map(work, rects, max(available_memory() // _BYTES_A_BLOCK, 1))


@dataclass(frozen=True)
class DiskWorkshop:
    """`report` gets the name of the work and the share of it that is done."""

    folder: Path
    spread: Spread
    report: Callable[[str, float], None]

    def __call__(self, name: str, work: Callable[[Rect], Arrays], rects: list[Rect]) -> Sequence[Arrays]:
        start = self.folder / name
        left = [rect for rect in rects if not _is_sound(_path(start, rect))]

        def report(done: int) -> None:
            self.report(name, 1 - (len(left) - done) / max(len(rects), 1))

        report(0)
        self.spread(partial(_keep, work, start), left, report)
        return [_Stored(_path(start, rect)) for rect in rects]


@contextmanager
def kept_while_unfinished(folder: Path, fingerprint: str) -> Iterator[Path]:
    """A place in `folder` that outlasts only an interruption. What other settings left there is removed."""
    own = folder / fingerprint[:16]
    own.mkdir(parents=True, exist_ok=True)
    shutil.copymode(folder.parent, own)  # A cluster's workers may run as another user.
    for other in set(folder.iterdir()) - {own}:
        shutil.rmtree(other, ignore_errors=True)
    try:
        yield own
    except (Cancelled, ClusterLost):
        raise
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)


def _path(start: Path, rect: Rect) -> Path:
    return start.with_name("-".join(map(str, (start.name, *rect))) + ".npz")


def _keep(work: Callable[[Rect], Arrays], start: Path, rect: Rect) -> None:
    arrays: Mapping[str, Any] = work(rect)
    draft = start.with_name(uuid.uuid4().hex)  # A cluster may run a task twice.
    with draft.open("wb") as file:
        np.savez(file, **arrays)
    draft.replace(_path(start, rect))


def _is_sound(path: Path) -> bool:
    """A power cut can leave a file under its name without its content."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, zipfile.BadZipFile):
        return False


class _Stored(Mapping[str, np.ndarray]):
    """Reads an array each time that it is asked for, and keeps no file open."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @lazy
    def _names(self) -> list[str]:
        with np.load(self._path) as arrays:
            return arrays.files

    def __getitem__(self, name: str) -> np.ndarray:
        with np.load(self._path) as arrays:
            return arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
