"""The fields of the filter that sets background regions to 0."""

import numpy as np
from pydantic import ValidationError
from PySide6.QtWidgets import QFormLayout, QLineEdit

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.io.numbers import NumberReader
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.ui.widgets.parts import add_field, holder, row, text

_LIMITS = {
    "intensity": ("Keep intensities", "Regions whose mean, in the file's own units, is outside become 0."),
    "area": ("Keep areas (px)", "Regions whose number of pixels is outside become 0."),
}


def add_filter_fields(form: QFormLayout) -> dict[str, QLineEdit]:
    """The fields, by their names in RegionFilter."""
    fields = {}
    for measure, (title, tip) in _LIMITS.items():
        low, high = QLineEdit(placeholderText="any"), QLineEdit(placeholderText="any")
        for end, edit in (("min", low), ("max", high)):
            edit.setAccessibleName(f"{end.title()}imum {measure}")
            fields[f"{end}_{measure}"] = edit
        add_field(form, title, holder(row((low, 1), text("to"), (high, 1))), tip)
    return fields


def show_filter(fields: dict[str, QLineEdit], keep: RegionFilter) -> None:
    for name, limit in keep:
        words = "" if limit is None else np.format_float_positional(limit, trim="-")
        # Three decimals alone could be read as thousands.
        fields[name].setText(words + "0" * (len(words.partition(".")[2]) == 3))


def read_filter(fields: dict[str, QLineEdit]) -> RegionFilter:
    typed = {name: words for name, edit in fields.items() if (words := edit.text().strip())}
    read, limits = NumberReader(typed.values()), {}
    for name, words in typed.items():
        try:
            limits[name] = read(words)
        except ValueError as error:
            raise SegstudioError(f"{fields[name].accessibleName()}: '{words}' {error}.") from error
        if name.endswith("area") and (limits[name] < 0 or limits[name] % 1):
            raise SegstudioError(f"{fields[name].accessibleName()} is a whole number of pixels.")
    try:
        return RegionFilter.model_validate(limits)
    except ValidationError as error:
        raise SegstudioError(f"Those limits cannot be used: {first_problem(error)}.") from error
