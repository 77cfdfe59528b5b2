"""How pictures are looked at: the drawing style, and the zoom that linked canvases share."""

from typing import TypeVar

from PySide6.QtCore import QObject, QPointF, Signal

from segstudio.core.rendering.pictures import Style

STYLES: dict[Style, str] = {"mean": "Mean colour", "outlines": "Outlines", "colours": "Region colours"}

Option = TypeVar("Option")


def after(current: Option, options: list[Option]) -> Option:
    """The next option, going round."""
    return options[(options.index(current) + 1) % len(options)] if current in options else options[0]


class ViewStyle(QObject):
    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.chosen: Style = "mean"
        self.peeking = False

    @property
    def current(self) -> Style:
        return "original" if self.peeking else self.chosen

    def choose(self, style: Style) -> None:
        self.chosen = style
        self.changed.emit()

    def choose_next(self) -> None:
        self.choose(after(self.chosen, list(STYLES)))

    def peek(self, peeking: bool) -> None:
        if peeking != self.peeking:
            self.peeking = peeking
            self.changed.emit()


class Viewport(QObject):
    """At magnification 1 the scene's focus just fits. `centre` is in fractions of the focus."""

    changed = Signal()
    zoomed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.magnification = 1.0
        self.centre = QPointF(0.5, 0.5)
        self.deepest = 8.0
        self.widest = 1.0
        """The least magnification. Below 1, the view can go beyond the focus."""

    def zoom(self, factor: float, about: QPointF | None = None) -> None:
        """Zoom, keeping the point `about` (in fractions of the focus) where it is on the screen."""
        before, self.magnification = (
            self.magnification,
            min(max(self.magnification * factor, self.widest), self.deepest),
        )
        if self.magnification != before:
            self.zoomed.emit()
        about = self.centre if about is None else about
        self.move_to(about + (self.centre - about) * (before / self.magnification))

    def pan(self, across: float, down: float) -> None:
        """Move by fractions of what is in view."""
        self.move_to(self.centre + QPointF(across, down) / self.magnification)

    def move_to(self, centre: QPointF) -> None:
        reach = 0.5 / self.widest - 0.5 / self.magnification
        x, y = (min(max(value, 0.5 - reach), 0.5 + reach) for value in (centre.x(), centre.y()))
        self.centre = QPointF(x, y)
        self.changed.emit()

    def fit(self) -> None:
        if self.magnification != 1 or self.centre != QPointF(0.5, 0.5):
            self.magnification = 1.0
            self.zoomed.emit()
            self.move_to(QPointF(0.5, 0.5))
