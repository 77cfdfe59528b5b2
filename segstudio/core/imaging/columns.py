"""The object table's columns, in plain words."""

from typing import NamedTuple

import numpy as np

Table = dict[str, np.ndarray]
"""A column for each measure, and a row for each object."""

_UNITS = {"px": "px", "um": "µm", "um2": "µm²", "m": "m", "m2": "m²", "map": "map"}
_MEASURES = {
    "label": ("Label", "The object's number in the label map."),
    "area": ("Area", "Without its holes."),
    "intensity": ("Intensity", "The mean over the bands in use, in the file's own units."),
    "equivalent_diameter": ("Diameter", "Of the circle with the same area."),
    "perimeter": ("Perimeter", "The length of the outline, those of holes included."),
    "feret_max": ("Longest Feret", "The longest distance between two points of the outline."),
    "feret_min": ("Shortest Feret", "The narrowest gap that the object would pass through."),
    "major_axis": ("Major axis", "The length of the ellipse that fits best."),
    "minor_axis": ("Minor axis", "The width of the ellipse that fits best."),
    "eccentricity": ("Eccentricity", "0 for a circle, and near 1 for a needle."),
    "solidity": ("Solidity", "The share of its convex hull that the object fills: low for clumps."),
    "touches_border": ("At border", "1 if the object touches the image's edge or pixels without data."),
    "x": ("X", "The centre, from the left."),
    "y": ("Y", "The centre, from the top; on a map, its northing."),
}
_OF_BANDS = {"mean": "Mean", "std": "Standard deviation", "min": "Minimum", "max": "Maximum"}
_WITHOUT_UNIT = ("label", "intensity", "eccentricity", "solidity", "touches_border")
_ENDINGS = {"area": ("px", "um2", "m2"), "x": ("px", "um", "m", "map"), "y": ("px", "um", "m", "map")}
COLUMN_NAMES = _WITHOUT_UNIT + tuple(
    f"{measure}_{unit}"
    for measure in _MEASURES
    if measure not in _WITHOUT_UNIT
    for unit in _ENDINGS.get(measure, ("px", "um", "m"))
)
"""All but those of bands."""


class Column(NamedTuple):
    """`name` is the table's, and `measure` that without its unit or band."""

    name: str
    title: str
    unit: str
    tip: str
    measure: str = ""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title


def column(name: str) -> Column:
    """What a column means. One that no table can have is titled by its name, and has no `measure`."""
    kind, _, band = name.partition("_")
    if kind in _OF_BANDS and band:
        band = f"band {band}" if band.isdecimal() else band
        tip = f"{_OF_BANDS[kind]} of {band} over the object's pixels, in the file's own units."
        return Column(name, f"{'SD' if kind == 'std' else kind.title()} {band}", "", tip, kind)
    if name in COLUMN_NAMES:
        measure, _, unit = (name, "", "") if name in _WITHOUT_UNIT else name.rpartition("_")
        title, tip = _MEASURES[measure]
        return Column(name, title, _UNITS.get(unit, ""), tip, measure)
    return Column(name, name, "", "")


def shown_columns(table: Table) -> list[Column]:
    """A table's columns, the most telling first. Pixels come last where there are real units too."""
    columns = [column(name) for name in table]
    real = {each.measure for each in columns if each.unit not in ("", "px")}
    order = {measure: place for place, measure in enumerate(_MEASURES)}
    return sorted(
        columns,
        key=lambda each: (
            each.unit == "px" and each.measure in real,
            order.get(each.measure, order["x"] - 0.5),
        ),
    )
