"""Choices made in Tune and Report that the project keeps from one opening to the next."""

import math
import os
from pathlib import Path

from pydantic import ValidationError

from segstudio.core.io.region_table import RegionFilter
from segstudio.ui.workspace import Context


class Remembered:
    """What cannot be read back counts as not chosen. A read-only project keeps a choice until it closes."""

    def __init__(self, context: Context) -> None:
        self._context, self._project = context, context.state.project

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

    @property
    def region_filter(self) -> RegionFilter:
        try:
            return RegionFilter.model_validate_json(self._get("region_filter"))
        except ValidationError:
            return RegionFilter()

    @region_filter.setter
    def region_filter(self, keep: RegionFilter) -> None:
        if keep != self.region_filter:
            self._put("region_filter", keep.model_dump_json())

    def _get(self, name: str) -> str:
        return self._project.properties.get(name, "")

    def _put(self, name: str, value: str) -> None:
        if value != self._get(name):
            self._project.properties[name] = value
            if not self._project.read_only:
                self._context.attempt(lambda: self._project.remember(name, value))
