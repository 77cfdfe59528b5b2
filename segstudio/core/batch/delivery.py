"""Putting an input's outputs in place of its earlier ones: all of them, or none."""

import os
import shutil
import uuid
from collections.abc import Container
from contextlib import ExitStack
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core.batch.journal import Entry, Journal
from segstudio.core.io.read.folders import file_digest
from segstudio.core.io.read.sources.kinds import is_folder_of_images
from segstudio.core.io.write.atomic import atomic_path, in_the_way, remove, writing


def check_replaceable(path: Path, own: Container[str], recorded: bool, overwrite: bool) -> str | None:
    """Refuse a file whose digest is not among `own`, unless asked to overwrite. Returns its digest."""
    if is_folder_of_images(path):
        raise SegstudioError(f"{path} is a folder, so that output cannot be written.")
    digest = file_digest(path) if path.is_file() or path.is_dir() else None
    if os.path.lexists(path) and digest not in own and not overwrite:
        raise in_the_way(
            path, "was changed after segstudio wrote it" if recorded else "is not on record as an output"
        )
    return digest


class Delivery:
    """Moves outputs from `staging` into a journal's folder. `inputs` are never replaced."""

    def __init__(self, journal: Journal, staging: Path, inputs: set[Path], overwrite: bool) -> None:
        self._journal, self._staging, self._inputs, self._overwrite = journal, staging, inputs, overwrite

    def __call__(self, entry: Entry, staged: list[Path]) -> list[Path]:
        """Where the files went. `staged` follows the order of the entry's outputs."""
        journal, history = self._journal, self._journal.history(entry.stem)
        targets = {ending: journal.folder / (entry.stem + ending) for ending in entry.outputs}
        known, earlier = (history.digests, history.present(journal.folder)) if history else ({}, {})
        old = {ending: path for ending, path in (earlier | targets).items() if os.path.lexists(path)}
        for ending, path in old.items():
            if Path(os.path.realpath(path)) in self._inputs:
                raise SegstudioError(f"{path} is an input, so it is not overwritten: choose another folder.")
            # Nothing is lost with a file that equals its replacement.
            own = {*known.get(ending, ()), entry.outputs.get(ending, "")}
            check_replaceable(path, own, ending in known, self._overwrite)

        # The old ones go first, so that not even a kill leaves the outputs of two runs side by side.
        aside = {path: self._staging / uuid.uuid4().hex for path in old.values()}
        with writing(journal.folder / entry.stem), ExitStack() as undo:
            for path, place in aside.items():
                with writing(path):
                    shutil.move(path, place)
                undo.callback(shutil.move, place, path)
            previous = history and history.entry
            journal.add(entry)  # No output is ever there without its record.
            if previous:
                undo.callback(journal.add, previous)
            for file, target in zip(staged, targets.values(), strict=True):
                with atomic_path(target, scratch=self._staging) as temporary:
                    shutil.move(file, temporary)
                undo.callback(remove, target)
            undo.pop_all()
        for place in aside.values():
            remove(place)
        return list(targets.values())
