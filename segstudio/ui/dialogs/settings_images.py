"""The settings for reading a project's images, and for showing them."""

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, TypeVar, cast

from pydantic import ValidationError
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QSpinBox

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.imaging.contrast import ShownBand, has_own_bands
from segstudio.core.imaging.intensity_range import Range
from segstudio.core.imaging.normalised import BandMapping, needs_range
from segstudio.core.imaging.reading import Reading
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.project import ProjectImage, ProjectSettings
from segstudio.core.rendering.pictures import AUTOMATIC, usual_bands
from segstudio.ui.widgets.parts import add_field, holder, row, text, tooltip

Value = TypeVar("Value")

_STACKS = {None: "As the file says", "bands": "Bands of one image", "frames": "Separate frames"}
_COLOURS = {1: ("Gray", "", ""), 2: ("Green", "Magenta", ""), 3: ("Red", "Green", "Blue")}


class ImagesForm(QFormLayout):
    def __init__(self, images: Sequence[ProjectImage]) -> None:
        super().__init__()
        self._images, self._mapping = images, BandMapping()
        self._band_counts = {image.ref.band_count for image in images if image.ref.band_count}
        stated = {image.ref.pixel_size for image in images} - {None}
        known = "as the files state" if stated else "unknown"
        self.pixel_size = self._line("Pixel size", known, "For files that state none, such as 0.5um or 10m.")
        tip = "What the planes of a plain stack are. A stack that has verdicts or examples stays as it is."
        self.stack = add_field(self, "Stacks are", QComboBox(), tip)
        self.stack.addItems(list(_STACKS.values()))
        self.sizes = self._line(
            "Working sizes", "", "Such as native, 640, 30m or 0.5um; the first is the default."
        )
        self.tile = _pair(self, "Tile", "×", (16, 1024), "Its width and height in pixels.")
        every = f"all {max(self._band_counts, default='')}"
        self.bands = self._line("Bands", every, "Those that are segmented, such as 4 3 2.")
        self.weights = self._line("Band weights", "equal", "One for each band in use, such as 1 1 0.5.")
        tip = "The lowest and the highest value that count, such as 100 4000."
        self.range = self._line("Intensity range", "8-bit images need none", tip)
        self.range.setEnabled(any(needs_range(image.dtype) for image in images))

    def show_settings(self, settings: ProjectSettings) -> None:
        mapping = self._mapping = settings.setup.bands
        self._shown_sizes = settings.working_sizes
        self.sizes.setText(", ".join(map(str, settings.working_sizes)))
        self._reading = reading = settings.reading
        self.pixel_size.setText(_length(reading.pixel_size))
        self.stack.setCurrentText(_STACKS[reading.stack])
        for box, value in zip(self.tile, settings.setup.tile_size, strict=True):
            box.setValue(round(value))
        self.bands.setText(_written([band + 1 for band in mapping.use or ()]))
        self.weights.setText(_written(mapping.weights))
        self.range.setText(_written(mapping.range))

    def fields(self) -> dict[str, Any]:
        sizes = tuple(dict.fromkeys(map(WorkingSize.parse, self.sizes.text().replace(",", " ").split())))
        if not sizes:
            raise SegstudioError("Give a working size, such as native or 640.")
        typed = self.pixel_size.text().strip()
        is_kept = typed == _length(self._reading.pixel_size)
        stack = list(_STACKS)[self.stack.currentIndex()]
        reading = Reading.parse(self._reading.pixel_size if is_kept else typed or None, stack)
        finest = min(filter(None, (image.ref.pixel_size for image in self._images)), default=None)
        finest = finest if is_kept else reading.pixel_size
        for size in sizes:
            if size not in self._shown_sizes:
                size.refuse_if_finer(finest)
            if (
                size.kind == "metres"
                and not reading.pixel_size
                and not any(image.suits(size) for image in self._images)
            ):
                raise SegstudioError(f"The working size {size} needs a pixel size: type one above.")
        # Bands that were chosen mean nothing once the stacks are read in another way.
        is_same = stack == self._reading.stack
        bands = self._read_bands() if is_same else BandMapping(range=self._mapping.range)
        tile = tuple(box.value() for box in self.tile)
        return {"working_sizes": sizes, "tile_size": tile, "bands": bands, "reading": reading}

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


class DisplayForm(QFormLayout):
    """Either the bands that are segmented, or up to three others with a contrast each."""

    def __init__(self, images: Sequence[ProjectImage]) -> None:
        super().__init__()
        widest = max((image.ref for image in images), key=lambda ref: ref.band_count or 0, default=None)
        self._names = widest.band_names if widest else ()
        self._count = (widest and widest.band_count) or 1
        self.source = add_field(self, "Show", QComboBox(), "No result depends on what is shown.")
        self.source.addItems(["The bands that are segmented", "Bands of my choice"])
        tip = "The levels shown as black and as white. At 0 to 255, dark scenes are brightened."
        self.contrast = _pair(self, "Contrast", "to", (0, 255), tip)
        self.bands = [QComboBox(maxVisibleItems=16, minimumContentsLength=8) for _ in range(3)]
        self.levels = [QLineEdit(placeholderText="automatic") for _ in range(3)]
        self._titles = [text() for _ in range(3)]
        for place, (title, band, levels) in enumerate(
            zip(self._titles, self.bands, self.levels, strict=True)
        ):
            band.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            band.setAccessibleName(f"Band {place + 1} on display")
            levels.setAccessibleName(f"Contrast of band {place + 1} on display")
            levels.setToolTip(
                tooltip("The file's values that are shown as black and as white, such as 100 4000.")
            )
            self.addRow(title, holder(row((band, 3), (levels, 2))))
        for box in (self.source, *self.bands):
            box.currentIndexChanged.connect(self._arrange)

    def show_settings(self, settings: ProjectSettings) -> None:
        contrast, use = settings.contrast, settings.setup.bands.use or range(self._count)
        is_chosen = has_own_bands(contrast)
        shown = (
            contrast
            if has_own_bands(contrast)
            else tuple(ShownBand(band=band) for band in use[usual_bands(len(use))])
        )
        for box, value in zip(self.contrast, AUTOMATIC if is_chosen else cast(Range, contrast), strict=True):
            box.setValue(round(value))
        count = max(self._count, *(each.band + 1 for each in shown))
        names = [f"{band}: {name}" for band, name in enumerate(self._names, 1)]
        names += [f"Band {band + 1}" for band in range(len(names), count)]
        for band, levels, each in zip_longest(self.bands, self.levels, shown):
            band.clear()
            band.addItems(["None", *names])
            band.setCurrentIndex(each.band + 1 if each else 0)
            levels.setText(_written(each.levels if each else None))
        self.source.setCurrentIndex(is_chosen)
        self._arrange()

    def fields(self) -> dict[str, Any]:
        if not self.source.currentIndex():
            low, high = (box.value() for box in self.contrast)
            if low >= high:
                raise SegstudioError("The display contrast must run from low to high.")
            return {"contrast": (low, high)}
        shown = []
        for band, edit in zip(self.bands, self.levels, strict=True):
            if band.currentIndex() > 0:
                levels = _numbers(edit, float)
                if levels and not (len(levels) == 2 and -math.inf < levels[0] < levels[1] < math.inf):
                    raise SegstudioError(
                        "A band's contrast is two numbers: the value for black, then for white."
                    )
                shown.append(ShownBand.model_validate({"band": band.currentIndex() - 1, "levels": levels}))
        if not shown:
            raise SegstudioError("Choose a band to show.")
        return {"contrast": tuple(shown)}

    def _arrange(self) -> None:
        is_chosen = bool(self.source.currentIndex())
        used = [band.currentIndex() > 0 for band in self.bands]
        colours = iter(_COLOURS[max(sum(used), 1)])
        self.setRowVisible(1, not is_chosen)
        for place, is_used in enumerate(used):
            self.setRowVisible(2 + place, is_chosen)
            self._titles[place].setText(next(colours) if is_used else "")
            self.levels[place].setEnabled(is_used)


def _pair(
    form: QFormLayout, title: str, between: str, limits: tuple[int, int], tip: str
) -> tuple[QSpinBox, ...]:
    boxes = tuple(QSpinBox(minimum=limits[0], maximum=limits[1]) for _ in range(2))
    for box, place in zip(boxes, ("first", "second"), strict=True):
        box.setAccessibleName(f"{title}, {place} value")
    add_field(form, title, holder(row((boxes[0], 1), text(between), (boxes[1], 1))), tip)
    return boxes


def _length(metres: float | None) -> str:
    return str(WorkingSize("metres", metres)) if metres else ""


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
