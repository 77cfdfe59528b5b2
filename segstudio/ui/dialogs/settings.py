"""The project's settings. Changing any of them loses no verdict and mixes none."""

from collections import Counter
from typing import Any

from pydantic import BaseModel
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QFormLayout,
    QPushButton,
    QSpinBox,
    QWidget,
)

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.model.setups import FitOptions, Setup, project_segmenter
from segstudio.core.model.verdicts import matching, setups_of
from segstudio.core.project import ProjectSettings
from segstudio.core.project.adding import usual_size
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter
from segstudio.ui.dialogs.settings_images import DisplayForm, ImagesForm
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import STRETCH, add_field, column, panel, row, text, tooltip

_SWITCHES = {
    "starter": "Lean on the starter model at first",
    "further_features": "Use further features where they help (not with merge)",
    "clamp": "Keep k in the range judged well",
}
_PAPER_TIP = "Repeat Frosio and Ratner's study: their settings, sizes and fit, with every step asked blind."


class SegmenterForm(QFormLayout):
    """Its fields follow from the segmenter's own declaration."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers: dict[str, QSpinBox | QDoubleSpinBox] = {}
        self.name = add_field(self, "Method", QComboBox())
        self.name.addItems(list(SEGMENTERS))
        self.name.textActivated.connect(self._choose)

    def show_settings(self, settings: ProjectSettings) -> None:
        self._trained = settings.learning and settings.learning.segmenter
        self._show_segmenter(settings.setup.segmenter)

    def _choose(self, name: str) -> None:
        trained = self._trained
        self._show_segmenter(trained if trained and trained.name == name else project_segmenter(name))

    def fields(self) -> dict[str, Any]:
        values = {name: box.value() for name, box in self.numbers.items()}
        return {"segmenter": make_segmenter(self._shown, **values)}

    def _show_segmenter(self, segmenter: Segmenter) -> None:
        self._shown = segmenter
        self.name.setCurrentText(segmenter.name)
        self.name.setToolTip(tooltip(segmenter.summary))
        while self.rowCount() > 1:
            self.removeRow(1)
        self.numbers = {}
        for name, field in type(segmenter).model_json_schema()["properties"].items():
            if name in _settable(segmenter):
                box = QSpinBox() if field["type"] == "integer" else QDoubleSpinBox(singleStep=0.1)
                box.setRange(field.get("minimum", 0), field.get("maximum", 10**6))
                box.setValue(getattr(segmenter, name))
                self.numbers[name] = box
                add_field(self, field["title"], box, field.get("description", ""))


class LearningForm(QFormLayout):
    def __init__(self) -> None:
        super().__init__()
        self.switches = {name: QCheckBox(words) for name, words in _SWITCHES.items()}
        self.exhaustive = QCheckBox("Ask about every step of every tile")
        for name, box in self.switches.items():
            box.setToolTip(tooltip(FitOptions.model_fields[name].description or ""))
        for box in (*self.switches.values(), self.exhaustive):
            self.addRow(box)

    def show_settings(self, settings: ProjectSettings) -> None:
        for name, box in self.switches.items():
            box.setChecked(getattr(settings.training, name))
        self.exhaustive.setChecked(settings.exhaustive)

    def fields(self) -> dict[str, Any]:
        boxes = self.switches | {"exhaustive": self.exhaustive}
        return {name: box.isChecked() for name, box in boxes.items()}


class SettingsDialog(QDialog):
    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Project settings")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._state = context.state
        self.segmenter, self.learning, self.images = (
            SegmenterForm(),
            LearningForm(),
            ImagesForm(self._state.images),
        )
        self.display = DisplayForm(self._state.images)
        self._forms = self.segmenter, self.learning, self.images, self.display
        self.earlier = self._earlier_settings()
        self.paper, self.defaults, cancel = (
            QPushButton(words, autoDefault=False) for words in ("Paper preset", "Defaults", "Cancel")
        )
        self.paper.setToolTip(tooltip(_PAPER_TIP))
        self.paper.clicked.connect(lambda: self._show(self._base.with_paper_preset()))
        self.defaults.clicked.connect(
            lambda: self._show(self._base.with_defaults(usual_size(self._state.images)))
        )
        cancel.clicked.connect(self.reject)
        apply = QPushButton("Apply", default=True)
        apply.setObjectName("primary")
        apply.clicked.connect(self.accept)
        self.problem = text(role="warning", wrap=True)
        note = text("Verdicts belong to the settings they were given under, and return with them.", "muted")
        left = column(_section("Segmenter", self.segmenter), _section("Learning", self.learning))
        right = column(_section("Images", self.images), _section("Display", self.display))
        sections = row((left, 1), (right, 1))
        buttons = row(self.paper, self.defaults, STRETCH, cancel, apply)
        self.setLayout(column(sections, note, self.earlier, self.problem, buttons, margin=14))
        self.earlier.setVisible(len(self._state.project.given_records) > len(self._state.verdicts.records))
        self.setMinimumWidth(700)
        self._show(self._state.settings)

    def accept(self) -> None:
        try:
            fields = {name: value for form in self._forms for name, value in form.fields().items()}
            settings = self._base.changed(**fields)
            if settings.setup.network and not self._base.setup.network:
                settings = settings.changed(segmenter=self._base.setup.segmenter).taught()
        except SegstudioError as error:
            self.problem.setText(str(error))
            return
        super().accept()
        self._state.change_settings(**dict(settings))

    def _show(self, settings: ProjectSettings) -> None:
        self._base = settings
        for form in self._forms:
            form.show_settings(settings)

    def _earlier_settings(self) -> QComboBox:
        records = self._state.project.given_records
        setups = [setup for setup in setups_of(records) if setup.is_known]
        box = QComboBox(placeholderText="Return to earlier settings…")
        box.setAccessibleName("Settings that have verdicts")
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.addItems(
            [f"{_summary(each)}: {counted(len(matching(records, each)), 'verdict')}" for each in setups]
        )

        def return_to(index: int) -> None:
            sizes = Counter(record.working_size for record in matching(records, setups[index]))
            most_judged_first = [size for size, _ in sizes.most_common()]
            self._show(self._base.with_setup(setups[index]).changed(working_sizes=most_judged_first))

        box.activated.connect(return_to)
        return box


def _settable(segmenter: Segmenter) -> set[str]:
    """Its fields that a person sets, which are those with a title. Training chooses the others."""
    return {name for name, field in type(segmenter).model_fields.items() if field.title} - set(
        Segmenter.model_fields
    )


def _summary(setup: Setup) -> str:
    def named(part: BaseModel, values: dict) -> list[str]:
        return [
            f"{(type(part).model_fields[name].title or name).lower()} {value}"
            for name, value in values.items()
        ]

    segmenter = named(setup.segmenter, setup.segmenter.model_dump(include=_settable(setup.segmenter)))
    bands = setup.bands.model_dump(exclude_none=True)
    if setup.bands.use:
        bands["use"] = tuple(band + 1 for band in setup.bands.use)
    tile = f"tile {setup.tile_size[0]}×{setup.tile_size[1]}"
    return ", ".join([setup.segmenter.name, *segmenter, tile, *named(setup.bands, bands)])


def _section(title: str, form: QFormLayout) -> QWidget:
    return panel(column(text(title, "heading"), form, STRETCH, margin=12))
