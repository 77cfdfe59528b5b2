"""The fields of the filter that sets background regions to 0."""

import numpy as np
from pydantic import ValidationError
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.io.numbers import NumberReader
from segstudio.core.io.write.region_table import Limit, RegionFilter
from segstudio.ui.widgets.parts import add_field, column, holder, row, text

_LIMITS = {
    "intensity": ("Keep intensities", "Regions whose mean, in the file's own units, is outside become 0."),
    "area": ("Keep areas (px)", "Regions whose number of pixels is outside become 0."),
}


class FilterFields(dict[str, QLineEdit]):
    """The typed limits, by their names in RegionFilter. Those on other `columns` can only be switched off."""

    def __init__(self) -> None:
        super().__init__()
        self.border = QCheckBox("Drop objects at the border")
        self.border.setToolTip("Regions that touch the image's edge, or pixels without data, become 0.")
        self.others = QCheckBox()
        self.columns: tuple[Limit, ...] = ()

    @property
    def boxes(self) -> tuple[QCheckBox, QCheckBox]:
        return self.border, self.others


def add_filter_fields(form: QFormLayout) -> FilterFields:
    fields = FilterFields()
    for measure, (title, tip) in _LIMITS.items():
        low, high = QLineEdit(placeholderText="any"), QLineEdit(placeholderText="any")
        for end, edit in (("min", low), ("max", high)):
            edit.setAccessibleName(f"{end.title()}imum {measure}")
            fields[f"{end}_{measure}"] = edit
        add_field(form, title, holder(row((low, 1), text("to"), (high, 1))), tip)
    form.addRow("", holder(column(*fields.boxes)))
    fields.others.hide()
    return fields


def show_filter(fields: FilterFields, keep: RegionFilter) -> None:
    fields.columns = keep.columns
    fields.border.setChecked(keep.drop_border)
    lines = RegionFilter(columns=keep.columns).describe()
    fields.others.setText(("Keep only " + ",\n".join(lines)).replace("&", "&&"))
    fields.others.setChecked(True)
    fields.others.setVisible(bool(lines))
    for name, edit in fields.items():
        limit = getattr(keep, name)
        words = "" if limit is None else np.format_float_positional(limit, trim="-")
        # Three decimals alone could be read as thousands.
        edit.setText(words + "0" * (len(words.partition(".")[2]) == 3))


def read_filter(fields: FilterFields) -> RegionFilter:
    typed = {name: words for name, edit in fields.items() if (words := edit.text().strip())}
    read, limits = NumberReader(typed.values()), {}
    for name, words in typed.items():
        try:
            limits[name] = read(words)
        except ValueError as error:
            raise SegstudioError(f"{fields[name].accessibleName()}: '{words}' {error}.") from error
        if name.endswith("area") and (limits[name] < 0 or limits[name] % 1):
            raise SegstudioError(f"{fields[name].accessibleName()} is a whole number of pixels.")
    columns = fields.columns if fields.others.isChecked() else ()
    try:
        return RegionFilter.model_validate(
            {**limits, "columns": columns, "drop_border": fields.border.isChecked()}
        )
    except ValidationError as error:
        raise SegstudioError(f"Those limits cannot be used: {first_problem(error)}.") from error
