"""The project's settings. Changing any of them loses no verdict and mixes none."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core._support.words import counted
from segstudio.core.imaging.normalised import BandMapping, needs_range
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.setups import FitOptions, Setup, project_segmenter
from segstudio.core.model.verdicts import matching, setups_of
from segstudio.core.project import ProjectImage, ProjectSettings
from segstudio.core.project.adding import usual_size
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import STRETCH, add_field, column, holder, panel, row, text, tooltip

Value = TypeVar("Value")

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
        self.name.textActivated.connect(lambda name: self._show_segmenter(project_segmenter(name)))

    def show_settings(self, settings: ProjectSettings) -> None:
        self._show_segmenter(settings.setup.segmenter)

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
            if name not in Segmenter.model_fields:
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


class ImagesForm(QFormLayout):
    def __init__(self, images: Sequence[ProjectImage]) -> None:
        super().__init__()
        self._images, self._mapping = images, BandMapping()
        self._band_counts = {image.ref.band_count for image in images if image.ref.band_count}
        self.sizes = self._line(
            "Working sizes", "", "Such as native, 640, 30m or 0.5um; the first is the default."
        )
        self.tile = self._pair("Tile", "×", (16, 1024), "Its width and height in pixels.")
        every = f"all {max(self._band_counts, default='')}"
        self.bands = self._line(
            "Bands", every, "Such as 4 3 2. The first three are shown as red, green and blue."
        )
        self.weights = self._line("Band weights", "equal", "One for each band in use, such as 1 1 0.5.")
        tip = "The lowest and the highest value that count, such as 100 4000."
        self.range = self._line("Intensity range", "8-bit images need none", tip)
        self.range.setEnabled(any(needs_range(image.dtype) for image in images))
        tip = "The levels shown as black and as white. No result depends on them. "
        tip += "At 0 to 255, dark scenes are brightened."
        self.contrast = self._pair("Display contrast", "to", (0, 255), tip)

    def show_settings(self, settings: ProjectSettings) -> None:
        mapping = self._mapping = settings.setup.bands
        self._shown_sizes = settings.working_sizes
        self.sizes.setText(", ".join(map(str, settings.working_sizes)))
        for box, value in zip(
            self.tile + self.contrast, settings.setup.tile_size + settings.contrast, strict=True
        ):
            box.setValue(round(value))
        self.bands.setText(_written([band + 1 for band in mapping.use or ()]))
        self.weights.setText(_written(mapping.weights))
        self.range.setText(_written(mapping.range))

    def fields(self) -> dict[str, Any]:
        sizes = tuple(dict.fromkeys(map(WorkingSize.parse, self.sizes.text().replace(",", " ").split())))
        if not sizes:
            raise SegstudioError("Give a working size, such as native or 640.")
        finest = min(filter(None, (image.ref.pixel_size for image in self._images)), default=None)
        for size in sizes:
            if size not in self._shown_sizes:
                size.refuse_if_finer(finest)
            if size.kind == "metres" and not any(image.suits(size) for image in self._images):
                raise SegstudioError(f"The working size {size} needs images that state their pixel size.")
        tile, contrast = (tuple(box.value() for box in boxes) for boxes in (self.tile, self.contrast))
        if contrast[0] >= contrast[1]:
            raise SegstudioError("The display contrast must run from low to high.")
        return {"working_sizes": sizes, "tile_size": tile, "contrast": contrast, "bands": self._read_bands()}

    def _read_bands(self) -> BandMapping:
        use = _numbers(self.bands, int)
        # A rounded setting would be another one, so an untouched box keeps its exact values.
        weights, limits = (
            exact if edit.text() == _written(exact) else _numbers(edit, float)
            for edit, exact in ((self.weights, self._mapping.weights), (self.range, self._mapping.range))
        )
        if use and self._band_counts and not 1 <= min(use) <= max(use) <= min(self._band_counts):
            raise SegstudioError(f"Bands are numbered from 1 to {min(self._band_counts)} in these images.")
        if weights and not use and self._band_counts - {len(weights)}:
            raise SegstudioError("Each band in use needs one weight.")
        if self.range.isEnabled() and len(limits or ()) != 2:
            raise SegstudioError("The intensity range is two numbers: the lowest value and the highest.")
        fields = {"use": use and [band - 1 for band in use], "weights": weights, "range": limits}
        try:
            return BandMapping.model_validate(fields)
        except ValidationError as error:
            raise SegstudioError(f"That cannot be used: {first_problem(error)}.") from error

    def _line(self, title: str, placeholder: str, tip: str) -> QLineEdit:
        return add_field(self, title, QLineEdit(placeholderText=placeholder), tip)

    def _pair(self, title: str, between: str, limits: tuple[int, int], tip: str) -> tuple[QSpinBox, ...]:
        boxes = tuple(QSpinBox(minimum=limits[0], maximum=limits[1]) for _ in range(2))
        for box, place in zip(boxes, ("first", "second"), strict=True):
            box.setAccessibleName(f"{title}, {place} value")
        add_field(self, title, holder(row((boxes[0], 1), text(between), (boxes[1], 1))), tip)
        return boxes


def _written(values: Sequence[float] | None) -> str:
    return " ".join(f"{value:g}" for value in values or ())


def _numbers(edit: QLineEdit, kind: Callable[[str], Value]) -> tuple[Value, ...] | None:
    """A comma with no space after it could be a decimal mark, so it separates whole numbers only."""
    words = edit.text().replace(";", " ").replace("," if kind is int else ", ", " ").split()
    try:
        return tuple(map(kind, words)) or None
    except ValueError:
        problem = "write numbers with spaces between them, and a point for decimals"
        raise SegstudioError(f"{edit.accessibleName()}: {problem}.") from None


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
        self._state.change_settings(**dict(settings))

    def _show(self, settings: ProjectSettings) -> None:
        self._base = settings
        for form in self._forms:
            form.show_settings(settings)

    def _earlier_settings(self) -> QComboBox:
        records = self._state.project.records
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
