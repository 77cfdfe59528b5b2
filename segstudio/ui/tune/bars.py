"""The strips under the picture: the frame, and the model with its finer/coarser slider."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QSlider, QToolButton, QWidget

from segstudio.core.model import Model
from segstudio.ui.theme import icon
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.widgets.parts import ElidedText, deferred, describe, row, text, tool_button, tooltip
from segstudio.ui.workspace import Context

_STEPS = 20
"""Of the slider, to one unit of log k."""
_SHIFT_TIP = "Moves the model's optimal line (← and →). The exported model keeps this."
_WARM_TIP = (
    "segstudio segment starts each frame's search from the frame before. After a jump the search starts "
    "elsewhere, so k can differ by about a ladder step. Play from the first frame for the very same labels."
)


def slider(name: str, tip: str, low: int = 0, high: int = 0) -> QSlider:
    control = QSlider(Qt.Orientation.Horizontal, minimum=low, maximum=high)
    describe(control, name, tip)
    return control


class FrameBar(QWidget):
    def __init__(self, context: Context, controller: TuneController) -> None:
        super().__init__()
        self._controller, self._actions = controller, context.actions
        self.slider = slider("Frame", "Scrub through the frames (comma and full stop).")
        self.slider.valueChanged.connect(self._scrub)
        self.number = text()
        self.note = text("May differ slightly from a whole run", "muted", tip=_WARM_TIP)
        keeping_room = self.note.sizePolicy()
        keeping_room.setRetainSizeWhenHidden(True)
        self.note.setSizePolicy(keeping_room)
        self.setLayout(row(tool_button(context.actions["play"]), self.number, (self.slider, 1), self.note))
        self._icons = icon("play"), icon("pause")
        controller.changed.connect(self._refresh)
        self.hide()

    def _scrub(self, frame: int) -> None:
        self._controller.frames.go_to(frame)

    def _refresh(self) -> None:
        frames, adapted = self._controller.frames, self._controller.adapted
        self.setVisible(frames.count > 1)
        for name in ("play", "previous_frame", "next_frame"):
            self._actions.allow(name, frames.count > 1)
        self._actions["play"].setIcon(self._icons[frames.playing])
        self.slider.blockSignals(True)
        self.slider.setMaximum(frames.count - 1)
        self.slider.setValue(frames.wanted)
        self.slider.blockSignals(False)
        widest = f"Frame {frames.count:,} of {frames.count:,} "
        self.number.setMinimumWidth(self.fontMetrics().horizontalAdvance(widest))
        self.number.setText(f"Frame {frames.wanted + 1:,} of {frames.count:,}")
        self.note.setVisible(bool(adapted and not adapted.as_in_batch))


class ModelBar(QWidget):
    def __init__(self, context: Context, controller: TuneController) -> None:
        super().__init__()
        self._live, self._controller = context.model, controller
        self.origin = ElidedText("heading")
        self.unload = QPushButton("Unload")
        describe(self.unload, "Unload the model", "Go back to this project's own model.")
        self.unload.clicked.connect(lambda: self._live.load(None))
        self.slider = slider("Finer or coarser", _SHIFT_TIP, -3 * _STEPS, 3 * _STEPS)
        self.slider.setFixedWidth(150)
        self.slider.setSingleStep(2)
        self.slider.valueChanged.connect(self._moved)
        self.factor = QToolButton()
        self.factor.setFixedWidth(self.fontMetrics().horizontalAdvance("k × 0.000") + 14)
        describe(self.factor, "Reset finer or coarser", "About how far k is moved. Click to go back to × 1.")
        self.factor.clicked.connect(lambda: self.slider.setValue(0))
        self._shifting = text("Finer", "muted"), self.slider, text("Coarser", "muted"), self.factor
        self.setLayout(row((self.origin, 1), self.unload, *self._shifting, gap=6))
        self._apply_soon = deferred(self, lambda: self._live.shift(self.slider.value() / _STEPS), 90)
        controller.changed.connect(self._refresh)
        self._show_factor()

    def nudge(self, step: int) -> None:
        if self.slider.isEnabled():
            self.slider.setValue(self.slider.value() + step * self.slider.singleStep())

    def _moved(self) -> None:
        self._show_factor()
        if not self._apply_soon.isActive():
            self._apply_soon.start()

    def _show_factor(self) -> None:
        self.factor.setText(f"k × {math.exp(self.slider.value() / _STEPS):.2f}")

    def _refresh(self) -> None:
        model = self._controller.model
        self.origin.setText(self._live.origin)
        self.origin.setToolTip(tooltip(f"{self._live.origin}.\n{_facts(model)}" if model else ""))
        self.unload.setVisible(self._live.loaded is not None)
        for part in self._shifting:
            part.setEnabled(model is not None)
        up_to_date = self._live.loaded or not self._live.is_stale
        if model and up_to_date and not (self._apply_soon.isActive() or self.slider.isSliderDown()):
            self.slider.blockSignals(True)
            self.slider.setValue(round(model.fit_at().shift * _STEPS))
            self.slider.blockSignals(False)
            self._show_factor()


def _facts(model: Model) -> str:
    provenance = model.provenance
    facts = [f"Segmenter {model.setup.segmenter.name}, at working size {model.default_size}."]
    if provenance.starter:
        facts.append(provenance.starter)
    if provenance.leans_on:
        facts.append("It leans on the starter model while verdicts are few.")
    return "\n".join(facts)
