"""Choices made in the workspaces that the project keeps from one opening to the next."""

import math
import os
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from segstudio.core.imaging.tiles import K_MAX, K_MIN
from segstudio.core.learning.questions import Question
from segstudio.core.session.project_state import ProjectState

_PLACE = TypeAdapter(tuple[bool, Question | None])


class Remembered:
    """What cannot be read back counts as not chosen."""

    def __init__(self, state: ProjectState) -> None:
        self._put, self._project = state.remember, state.project

    @property
    def place(self) -> tuple[bool, Question | None]:
        """Whether Label was guided, and its question."""
        try:
            return _PLACE.validate_json(self._get("place"))
        except ValidationError:
            return True, None

    @place.setter
    def place(self, place: tuple[bool, Question | None]) -> None:
        self._put("place", _PLACE.dump_json(place).decode())

    @property
    def target_scale(self) -> float | None:
        try:
            scale = float(self._get("target_scale"))
        except ValueError:
            return None
        return scale if 1 <= scale < math.inf else None

    @target_scale.setter
    def target_scale(self, scale: float | None) -> None:
        self._put("target_scale", str(scale or ""))

    @property
    def untaught_k(self) -> float | None:
        """The model's k when the project was last without a trained network."""
        try:
            k = float(self._get("untaught_k"))
        except ValueError:
            return None
        return k if K_MIN <= k <= K_MAX else None

    @untaught_k.setter
    def untaught_k(self, k: float) -> None:
        self._put("untaught_k", str(k))

    @property
    def preview_size(self) -> str:
        """The working size that Tune previews, as it is typed."""
        return self._get("preview_size")

    @preview_size.setter
    def preview_size(self, size: str) -> None:
        self._put("preview_size", size)

    @property
    def truth_folder(self) -> Path | None:
        """It is kept relative to the project, so the two can move together."""
        name = self._get("truth_folder")
        folder = os.path.normpath(self._project.path.parent / name)
        return Path(folder) if name and os.path.isdir(folder) else None  # noqa: PTH112  It never raises.

    @truth_folder.setter
    def truth_folder(self, folder: Path | None) -> None:
        home = self._project.path.parent
        name = os.path.relpath(folder, home) if folder and folder.drive == home.drive else folder
        self._put("truth_folder", Path(name).as_posix() if name else "")

    def _get(self, name: str) -> str:
        return self._project.properties.get(name, "")
