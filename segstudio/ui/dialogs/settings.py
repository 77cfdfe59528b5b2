"""The project's settings. Changing any of them loses no verdict and mixes none."""

from collections import Counter

from pydantic import BaseModel
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QPushButton, QWidget

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import matching, setups_of
from segstudio.core.project import ProjectSettings
from segstudio.core.project.adding import usual_size
from segstudio.ui.dialogs.settings_forms import ImagesForm, LearningForm, SegmenterForm
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import STRETCH, column, panel, row, text, tooltip

_PAPER_TIP = "Repeat Frosio and Ratner's study: their settings, sizes and fit, with every step asked blind."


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
        self._forms = self.segmenter, self.learning, self.images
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
        sections = row((left, 1), (_section("Images", self.images), 1))
        buttons = row(self.paper, self.defaults, STRETCH, cancel, apply)
        self.setLayout(column(sections, note, self.earlier, self.problem, buttons, margin=14))
        self.earlier.setVisible(len(self._state.project.records) > len(self._state.verdicts.records))
        self.setMinimumWidth(700)
        self._show(self._state.settings)

    def accept(self) -> None:
        try:
            settings = self._base.changed(
                **{name: value for form in self._forms for name, value in form.fields().items()}
            )
        except SegstudioError as error:
            self.problem.setText(str(error))
            return
        super().accept()
        self._state.replace_settings(settings)

    def _show(self, settings: ProjectSettings) -> None:
        self._base = settings
        for form in self._forms:
            form.show_settings(settings)

    def _earlier_settings(self) -> QComboBox:
        records = self._state.project.records
        setups = setups_of(records)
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


def _summary(setup: Setup) -> str:
    def named(part: BaseModel, values: dict) -> list[str]:
        return [
            f"{(type(part).model_fields[name].title or name).lower()} {value}"
            for name, value in values.items()
        ]

    segmenter = named(setup.segmenter, setup.segmenter.model_dump(exclude={"name", "version"}))
    bands = setup.bands.model_dump(exclude_none=True)
    if setup.bands.use:
        bands["use"] = tuple(band + 1 for band in setup.bands.use)
    tile = f"tile {setup.tile_size[0]}×{setup.tile_size[1]}"
    return ", ".join([setup.segmenter.name, *segmenter, tile, *named(setup.bands, bands)])


def _section(title: str, form: QFormLayout) -> QWidget:
    return panel(column(text(title, "heading"), form, STRETCH, margin=12))
