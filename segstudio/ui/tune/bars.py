"""The strips under the picture: the frame, and the model with its finer/coarser slider."""

import math

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QPushButton, QSlider, QStyle, QToolButton, QWidget

from segstudio.core.model.file import Model
from segstudio.ui.services.theme import icon
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.widgets.menu import Menu
from segstudio.ui.widgets.parts import ElidedText, deferred, describe, row, text, tool_button, tooltip

_STEPS = 20
"""Of the slider, to one unit of log k."""
_SHIFT_TIP = "Moves the model's optimal line (← and →). The exported model keeps this."
_SIZE_TIP = "The working size of this preview. The exported model uses the first, unless asked for another."
_TRAINING_TIP = "It is learning from your examples, so objects and their measurements may still change."
_WARM_TIP = (
    "segstudio segment starts each frame's search from the frame before. After a jump the search starts "
    "elsewhere, so k can differ by about a ladder step. Play from the first frame for the very same labels."
)


class Slider(QSlider):
    """A click on its groove goes straight there."""

    def __init__(self, name: str, tip: str, low: int = 0, high: int = 0) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setRange(low, high)
        describe(self, name, tip)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        grip = self.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength, None, self)
        ends, along, span = (
            (self.minimum(), self.maximum()),
            round(event.position().x()) - grip // 2,
            self.width() - grip,
        )
        if abs(along - QStyle.sliderPositionFromValue(*ends, self.value(), span)) > grip // 2:
            self.setValue(QStyle.sliderValueFromPosition(*ends, along, span))
        super().mousePressEvent(event)


class FrameBar(QWidget):
    def __init__(self, context: Context, controller: TuneController) -> None:
        super().__init__()
        self._controller, self._actions = controller, context.actions
        self.slider = Slider("Frame", "Scrub through the frames (comma and full stop).")
        self.slider.valueChanged.connect(controller.frames.go_to)
        self.number = text()
        self.note = text("May differ from a run from frame 0", "muted", tip=_WARM_TIP)
        self.setLayout(row(tool_button(context.actions["play"]), self.number, (self.slider, 1)))
        self._icons = icon("play"), icon("pause")
        controller.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        frames, adapted = self._controller.frames, self._controller.adapted
        self.setVisible(frames.count > 1)
        for name in ("play", "previous_frame", "next_frame"):
            self._actions.allow(name, frames.count > 1)
        self._actions["play"].setIcon(self._icons[frames.playing])
        last = frames.count - 1
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(last)
            self.slider.setValue(frames.wanted)
        widest = f"Frame {last:,} (0 to {last:,}) "
        self.number.setMinimumWidth(self.fontMetrics().horizontalAdvance(widest))
        self.number.setText(f"Frame {frames.wanted:,} (0 to {last:,})")
        self.note.setVisible(bool(adapted and not adapted.as_in_batch))


class ModelBar(QWidget):
    def __init__(self, context: Context, controller: TuneController) -> None:
        super().__init__()
        self._live, self._controller = context.model, controller
        self.origin = ElidedText("heading")
        self._learner = context.session.learner
        self.training = text("training…", "warning", tip=_TRAINING_TIP)
        self.training.hide()
        self._learner.changed.connect(self._show_training)
        self.unload = QPushButton("Unload")
        describe(self.unload, "Unload the model", "Go back to this project's own model.")
        self.unload.clicked.connect(lambda: self._live.load(None))
        self.sizes = Menu("Working size", _SIZE_TIP)
        self.sizes.chosen.connect(controller.choose_size)
        self.slider = Slider("Finer or coarser", _SHIFT_TIP)
        self.slider.setFixedWidth(150)
        self.slider.setSingleStep(2)
        self.slider.valueChanged.connect(self._moved)
        self.factor = QToolButton()
        self.factor.setFixedWidth(self.fontMetrics().horizontalAdvance("k × 00,000") + 14)
        describe(self.factor, "Reset finer or coarser", "About how far k is moved. Click to go back to × 1.")
        self.factor.clicked.connect(lambda: self.slider.setValue(0))
        self._shifting = text("Finer", "muted"), self.slider, text("Coarser", "muted"), self.factor
        self.setLayout(row((self.origin, 1), self.training, self.unload, self.sizes, *self._shifting, gap=6))
        self._apply_soon = deferred(self, lambda: self._live.shift(self.slider.value() / _STEPS), 90)
        controller.changed.connect(self._refresh)
        self._show_factor()

    def nudge(self, step: int) -> None:
        if self._controller.model:
            self.slider.setValue(self.slider.value() + step * self.slider.singleStep())

    def _moved(self) -> None:
        self._show_factor()
        if not self._apply_soon.isActive():
            self._apply_soon.start()

    def _show_factor(self) -> None:
        factor = math.exp(self.slider.value() / _STEPS)
        self.factor.setText(
            f"k × {factor:.2f}"
            if 0.1 <= factor < 10
            else f"k {'÷×'[factor > 1]} {max(factor, 1 / factor):,.0f}"
        )

    def _show_training(self) -> None:
        self.training.setVisible(self._learner.has_more_to_come and not self._live.loaded)

    def _refresh(self) -> None:
        model = self._controller.model
        self._show_training()
        self.origin.setText(self._live.origin)
        self.origin.setToolTip(tooltip(f"{self._live.origin}.\n{_facts(model)}" if model else ""))
        self.unload.setVisible(self._live.loaded is not None)
        self.sizes.offer({size: f"Size {size}" for size in self._controller.sizes}, self._controller.size)
        self.sizes.setVisible(self.sizes.count() > 1)
        for part in self._shifting:
            part.setVisible(model is not None)
        up_to_date = self._live.loaded or not self._live.is_stale
        if model and up_to_date and not (self._apply_soon.isActive() or self.slider.isSliderDown()):
            low, high = model.shift_range
            with QSignalBlocker(self.slider):
                self.slider.setRange(math.floor(low * _STEPS), math.ceil(high * _STEPS))
                self.slider.setValue(round(model.fit_at().shift * _STEPS))
            self._show_factor()


def _facts(model: Model) -> str:
    provenance = model.provenance
    facts = [f"Segmenter {model.setup.segmenter.name}, at working size {model.default_size}."]
    if provenance.starter:
        facts.append(provenance.starter)
    if provenance.leans_on:
        facts.append("It leans on the starter model while verdicts are few.")
    return "\n".join(facts)
