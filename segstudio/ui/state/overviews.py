"""Small pictures of whole images, made on a worker for the views that ask for them."""

from contextlib import suppress

import numpy as np
from PySide6.QtCore import QObject, Signal

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.normalised import needs_range
from segstudio.core.project import ProjectImage, ProjectSettings
from segstudio.core.session.image_cache import ImageCache
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import deferred

_AT_A_TIME = 3
_DARKEST, _BRIGHTEST = 12, 250


class Overviews(QObject):
    """An image that the project's intensity range would leave black or white is shown in a range of its own.

    Attributes
    ----------
    misfits : for each image seen so far, "dark" or "bright" if it is such a one, and otherwise nothing
    unreadable : the images of which no picture will come
    """

    changed = Signal()

    def __init__(self, context: Context, long_side: int, parent: QObject) -> None:
        super().__init__(parent)
        self._state, self._jobs, self._side = context.state, context.jobs, long_side
        self._channel = f"overviews {id(self)}"
        self.misfits: dict[ProjectImage, str] = {}
        self._wanted: dict[ProjectImage, None] = {}
        self.unreadable: set[ProjectImage] = set()
        self._fetch_soon = deferred(self, self._fetch, 20)
        self._state.settings_changed.connect(self._follow_settings)
        self._state.images_changed.connect(self._try_again)

    def get(self, image: ProjectImage) -> np.ndarray | None:
        """RGBA pixels if they are at hand. Otherwise they are fetched: ask again on `changed`."""
        settings, pixels = self._state.settings, None
        if image in self.misfits:
            setup = settings.setup.without_range() if self.misfits[image] else settings.setup
            pixels = self._state.cache.ready_overview(image, setup.bands, settings.contrast, self._side)
        if pixels is None and image not in self.unreadable:
            self._wanted[image] = None
            self._fetch_soon.start()
        return pixels

    def _follow_settings(self, before: ProjectSettings) -> None:
        if before.setup.bands != self._state.settings.setup.bands:
            self._jobs.cancel(self._channel)
            self.unreadable.clear()
            self.misfits.clear()
        self.changed.emit()

    def _try_again(self) -> None:
        self.unreadable.clear()

    def _fetch(self) -> None:
        cache, settings, side = self._state.cache, self._state.settings, self._side
        images = list(self._wanted)[-_AT_A_TIME:]  # The rest are asked for again if they are still in view.
        self._wanted.clear()

        def done(found: dict[ProjectImage, str]) -> None:
            self.unreadable.update(image for image in images if image not in found)
            self.misfits |= found
            self.changed.emit()

        if not self._jobs.is_busy(self._channel):
            self._jobs.submit(
                self._channel, lambda _: _make(cache, images, settings, side), done, background=True
            )


def _make(
    cache: ImageCache, images: list[ProjectImage], settings: ProjectSettings, side: int
) -> dict[ProjectImage, str]:
    """Leave the pictures in the cache, and say how each that could be made misfits."""
    found, setup = {}, settings.setup
    for image in images:
        with suppress(SegstudioError):  # Its tiles tell the user what is wrong.
            misfit = ""
            if needs_range(image.dtype):
                misfit = _misfit(cache.overview(image, setup.bands, None, side))
            cache.overview(image, (setup.without_range() if misfit else setup).bands, settings.contrast, side)
            found[image] = misfit
    return found


def _misfit(pixels: np.ndarray) -> str:
    shown = pixels[pixels[..., 3] > 0][:, :3].max(axis=1)
    if not shown.size:
        return ""
    return "dark" if shown.max() <= _DARKEST else "bright" if np.mean(shown >= _BRIGHTEST) > 0.9 else ""
