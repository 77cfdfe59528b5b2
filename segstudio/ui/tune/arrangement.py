"""Which layers are on the screen, and which side page is open."""

from segstudio.core.report.comparison import METHODS
from segstudio.ui.services.viewing import after
from segstudio.ui.tune.work_queue import WorkQueue

LAYOUTS = {"single": "Single", "split": "Split", "wipe": "Wipe", "methods": "Methods"}


class Arrangement:
    def __init__(self, queue: WorkQueue) -> None:
        self._queue = queue
        self.layout = "single"
        self.first, self.second = "adaptive", "constant"
        self.page = "scale"

    @property
    def keys(self) -> tuple[str, ...]:
        """Of the layers on the screen."""
        if self.layout == "methods":
            return (*METHODS, "kmap")
        return (self.first,) if self.layout == "single" else (self.first, self.second)

    def set_layout(self, layout: str) -> None:
        self.layout = layout
        if self.first == self.second:
            self.second = "constant" if self.first == "adaptive" else "adaptive"
        self._queue.touch()

    def next_layout(self) -> None:
        self.set_layout(after(self.layout, list(LAYOUTS)))

    def show_first(self, key: str) -> None:
        if key == self.second:
            self.second = self.first
        self.first = key
        self.set_layout("single" if self.layout == "methods" else self.layout)

    def show_next(self, keys: list[str]) -> None:
        """Put the next of `keys` in the first picture, passing over the one beside it."""
        keys = [key for key in keys if key not in self.keys[1:2] or key == self.first]
        self.show_first(after(self.first, keys))

    def show_second(self, key: str) -> None:
        if key == self.first:
            self.first = self.second
        self.second = key
        self._queue.touch()

    def open_page(self, page: str) -> None:
        if page == "tile" != self.page and {"adaptive", "kmap"}.isdisjoint(self.keys):
            self.show_first("adaptive")
        self.page = page
        self._queue.touch()

    def keep_to(self, keys: set[str]) -> None:
        """Fall back from layers that no longer exist."""
        self.first = self.first if self.first in keys else "adaptive"
        self.second = self.second if self.second in keys else "constant"
