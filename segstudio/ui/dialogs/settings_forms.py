"""The parts of the settings dialog. Each shows settings, and reads back the fields that it changes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QLineEdit, QSpinBox

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.imaging.normalised import BandMapping, needs_range
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.setups import FitOptions, project_segmenter
from segstudio.core.project import ProjectImage, ProjectSettings
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter
from segstudio.ui.widgets.parts import add_field, holder, row, text, tooltip

Value = TypeVar("Value")

_SWITCHES = {
    "starter": "Lean on the starter model at first",
    "further_features": "Use further features where they help (not with merge)",
    "clamp": "Keep k in the range judged well",
}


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
