"""The controls above the tile: how questions come, how regions are drawn, and what shapes them."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider, QWidget

from segstudio.core.model.setups import project_segmenter
from segstudio.core.segmenters.base import Parameter
from segstudio.core.session.judging import Judging
from segstudio.core.session.sampling import nearest_value, parameter_ladder
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.menu import Menu, StyleMenu
from segstudio.ui.widgets.parts import (
    STRETCH,
    Choice,
    column,
    describe,
    holder,
    row,
    text,
    tool_button,
)

_SMALLEST_OBJECTS = (5, 10, 20, 50, 100, 200, 400, 800)
_MODE_TIPS = {
    "guided": "Be asked about the tile and k that teach the model most (G).",
    "browse": "Walk the tiles with ↑ ↓ and the ladder with ← → (G).",
}


class TileBar(QWidget):
    def __init__(self, context: Context, controller: Judging) -> None:
        super().__init__()
        self._context, self._controller = context, controller
        self.mode = Choice("Questions", {"guided": "Guided", "browse": "Browse"}, _MODE_TIPS)
        self.mode.chosen.connect(lambda mode: controller.set_guided(mode == "guided"))
        tip = "Smaller regions join a neighbour. Verdicts are kept apart for each value, and none is lost."
        self.smallest = Menu("Smallest object", tip)  # A box to type in would swallow the verdicts' digits.
        self.smallest.chosen.connect(self._apply_smallest)
        self._smallest_part = holder(row(text("Smallest object", "muted", tip=tip), self.smallest, gap=6))
        self.sliders: dict[Parameter, _ParameterSlider] = {}
        buttons = (tool_button(context.actions[name]) for name in ("contact_sheet", "blind", "undo", "redo"))
        self._rows = column(
            row(self.mode, StyleMenu(context.style), *buttons, STRETCH, self._smallest_part, gap=4)
        )
        self.setLayout(self._rows)
        controller.mode_changed.connect(self._refresh)
        controller.cursor.moved.connect(self._show_parameters)
        context.state.settings_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self, *_: object) -> None:
        self.mode.set_current("guided" if self._controller.guided else "browse")
        segmenter = self._context.state.settings.setup.segmenter
        smallest = getattr(segmenter, "min_size", None)
        self._smallest_part.setVisible(smallest is not None)
        usual = getattr(project_segmenter(segmenter.name), "min_size", 1)
        sizes = {size: f"{size:,} px" for size in sorted({*_SMALLEST_OBJECTS, usual, smallest or 1})}
        self.smallest.offer({**sizes, 0: "Other…"}, smallest)
        for parameter in segmenter.parameters:
            if parameter not in self.sliders:
                self.sliders[parameter] = _ParameterSlider(parameter, self._controller)
                self._rows.addWidget(self.sliders[parameter])
        for parameter, slider in self.sliders.items():
            slider.setVisible(parameter in segmenter.parameters and not self._context.state.settings.blind)
        self._show_parameters()

    def _show_parameters(self) -> None:
        if question := self._controller.cursor.question:
            for parameter, slider in self.sliders.items():
                slider.show_value(question.parameters.get(parameter.name, parameter.default))

    def _apply_smallest(self, size: int) -> None:
        state = self._context.state
        if size:
            state.change_settings(segmenter=state.settings.setup.segmenter.model_dump() | {"min_size": size})
        else:
            self._refresh()
            self._context.actions["settings"].trigger()


class _ParameterSlider(QWidget):
    def __init__(self, parameter: Parameter, controller: Judging) -> None:
        super().__init__()
        self._values = parameter_ladder(parameter)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(len(self._values) - 1)
        self.slider.setPageStep(1)
        self.slider.setFixedWidth(180)
        describe(self.slider, parameter.name.capitalize(), parameter.description)
        self.slider.valueChanged.connect(
            lambda index: controller.set_parameter(parameter.name, self._values[index])
        )
        self._number = text()
        title = text(parameter.name.capitalize(), "muted", tip=parameter.description)
        self.setLayout(row(title, self.slider, self._number, STRETCH))

    def show_value(self, value: float) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setValue(self._values.index(nearest_value(self._values, value)))
        self._number.setText(f"{value:g}")
