"""The table of an image's objects, and the limits on its columns that say which regions are objects."""

import difflib
import math
from collections.abc import Iterable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_validator, model_validator

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.columns import COLUMN_NAMES, column
from segstudio.core.imaging.columns import Table as Table
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.labels import Labels
from segstudio.core.io.numbers import NumberReader

Ends = tuple[float | None, float | None]
_OWN_FIELDS = {"intensity": ("min_intensity", "max_intensity"), "area_px": ("min_area", "max_area")}
_OTHER_UNIT = {"um": ("m", 1e6), "um2": ("m2", 1e12), "m": ("um", 1e-6), "m2": ("um2", 1e-12)}
_STRIP_PIXELS = 2**22


def region_table(image: Image, labels: Labels) -> Table:
    """A column for each measure, a row for each region. A pixel's centre lies at its index + 0.5."""
    from segstudio.core.imaging.measuring import Measurer

    step = max(_STRIP_PIXELS // image.shape[1], 1)
    with Measurer(image) as measurer:
        for y in range(0, image.shape[0], step):
            measurer.add(labels[y : y + step], image.pixels[y : y + step], image.valid[y : y + step], 0, y)
        return measurer.table()


def with_intensity(table: Table, bands: tuple[int, ...] | None = None) -> Table:
    """The table with the column `intensity`: the mean over `bands`, or over all."""
    means = _of_each_band(table, "mean")
    return table | {"intensity": np.mean([means[band] for band in bands] if bands else means, axis=0)}


class Limit(BaseModel):
    """The least and the most that a column of the object table may be."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    column: Annotated[str, Field(max_length=300)]
    min: float | None = None
    max: float | None = None

    @field_validator("column")
    @classmethod
    def _known(cls, name: str) -> str:
        if name in _OWN_FIELDS:
            raise ValueError(f"{name} is limited by {' and '.join(_OWN_FIELDS[name])}")
        if not column(name).measure:
            raise ValueError(f"the object table has {_no_such(name)}")
        return name


class RegionFilter(BaseModel):
    """The regions that count as objects: by mean intensity in the file's own units, by pixels, by any other
    column of the object table, and by whether they touch the border."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min_intensity: float | None = None
    max_intensity: float | None = None
    min_area: NonNegativeInt | None = None
    max_area: NonNegativeInt | None = None
    columns: tuple[Limit, ...] = ()
    drop_border: bool = False

    @field_validator("columns")
    @classmethod
    def _one_each(cls, limits: tuple[Limit, ...]) -> tuple[Limit, ...]:
        if len({each.column for each in limits}) < len(limits):
            raise ValueError("a column has two limits")
        set_ones = (each for each in limits if (each.min, each.max) != (None, None))
        return tuple(sorted(set_ones, key=lambda each: each.column))

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low is not None and high is not None and low > high for low, high in self.ends.values()):
            raise ValueError("a filter's minimum must not exceed its maximum")
        return self

    @property
    def ends(self) -> dict[str, Ends]:
        """Of each column that is limited."""
        ends = {name: (getattr(self, low), getattr(self, high)) for name, (low, high) in _OWN_FIELDS.items()}
        ends |= {each.column: (each.min, each.max) for each in self.columns}
        return {name: pair for name, pair in ends.items() if pair != (None, None)}

    def limit(self, name: str) -> Ends:
        return next((ends for each, ends in self.ends.items() if each.lower() == name.lower()), (None, None))

    def with_limit(self, name: str, low: float | None, high: float | None) -> Self:
        """With these ends for a column, in place of those it had."""
        fields: dict[str, Any] = dict(self)
        if name == "area_px":
            low = None if low is None else max(math.ceil(low), 0)
            if low is not None and high is not None and low - 1 < high < low:
                low = high = 0  # No whole number lies between them, and no region has this area.
            high = None if high is None else max(math.floor(high), 0)
        if name in _OWN_FIELDS:
            fields.update(zip(_OWN_FIELDS[name], (low, high), strict=True))
        else:
            others = [each for each in self.columns if each.column.lower() != name.lower()]
            fields["columns"] = [*others, {"column": name, "min": low, "max": high}]
        return self.model_validate(fields)

    def overridden_by(self, other: "RegionFilter") -> Self:
        """Each end that `other` sets replaces this one's."""
        keep = self.model_copy(update={"drop_border": self.drop_border or other.drop_border})
        for name, ends in other.ends.items():
            low, high = (old if new is None else new for old, new in zip(self.limit(name), ends, strict=True))
            keep = keep.with_limit(name, low, high)
        return keep

    def with_typed(self, least: Iterable[str], most: Iterable[str]) -> Self:
        """With limits that are written as COLUMN=VALUE."""
        keep = self
        for is_most, text in [*((False, each) for each in least), *((True, each) for each in most)]:
            name, _, number = (part.strip() for part in text.rpartition("="))
            if not name:
                raise SegstudioError(
                    f"A limit is written as COLUMN=VALUE, such as solidity=0.9, not '{text}'."
                )
            if name.lower() in _OWN_FIELDS or not column(name).measure:
                name = name.lower()
            if not column(name).measure:
                raise SegstudioError(f"The object table has {_no_such(name)}.")
            try:
                # As in every other option, a point is the decimal mark.
                value = NumberReader([] if "," in number else ["0.5"])(number)
            except ValueError as error:
                raise SegstudioError(f"The limit on {name}: '{number}' {error}.") from error
            low, high = keep.limit(name)
            keep = keep.with_limit(name, low, value) if is_most else keep.with_limit(name, value, high)
        return keep

    def describe(self) -> list[str]:
        """Each limit in plain words."""
        words = []
        for name, (low, high) in self.ends.items():
            title, unit = column(name).title, column(name).unit
            if low is None or high is None:
                span = f"at most {high:g}" if low is None else f"at least {low:g}"
            else:
                span = f"{low:g} to {high:g}"
            words.append(f"{title if title.startswith('SD') else title[0].lower() + title[1:]} {span} {unit}")
        return [each.rstrip() for each in words] + ["not at the border"] * self.drop_border

    def mask(self, table: Table, bands: tuple[int, ...] | None = None) -> np.ndarray:
        """Whether each row is an object. Intensity is the mean over `bands`."""
        kept = table["touches_border"] == 0 if self.drop_border else np.ones(len(table["label"]), bool)
        for name, (low, high) in self.ends.items():
            if name == "intensity" and name not in table:
                table = with_intensity(table, bands)
            values = _values(table, name)
            if low is not None:
                kept &= values >= low
            if high is not None:
                kept &= values <= high
        return kept

    def apply(self, image: Image, labels: Labels, bands: tuple[int, ...] | None = None) -> Labels:
        """Set the other regions to 0 and number the objects from 1."""
        if self == RegionFilter():
            return labels
        table = region_table(image, labels)
        kept = table["label"][self.mask(table, bands)]
        numbers = np.zeros(labels.max() + 1, np.int32)
        numbers[kept] = np.arange(1, len(kept) + 1)
        return numbers[labels]


def _of_each_band(table: Table, kind: str) -> list[np.ndarray]:
    return [values for name, values in table.items() if name.startswith(f"{kind}_")]


def _values(table: Table, name: str) -> np.ndarray:
    """A column by its name in any case, or a band's by its position, or a length's in the other unit."""
    for each, values in table.items():
        if each.casefold() == name.casefold():
            return values
    wanted, (start, _, end) = column(name), name.rpartition("_")
    if not wanted.unit:
        bands = _of_each_band(table, wanted.measure)
        if start == wanted.measure and end.isdecimal() and 1 <= int(end) <= len(bands):
            return bands[int(end) - 1]
        known = ", ".join(each.removeprefix("mean_") for each in table if each.startswith("mean_"))
        raise SegstudioError(f"The limit on {name} needs a band that the image lacks: it has {known}.")
    other, factor = _OTHER_UNIT.get(end, ("", 0))
    if f"{start}_{other}" in table:
        return table[f"{start}_{other}"] * factor
    if start in ("x", "y"):
        known = " and ".join(each for each in table if each.startswith(f"{start}_"))
        raise SegstudioError(f"The limit on {name} needs a position that the image lacks: it has {known}.")
    raise SegstudioError(f"The limit on {name} needs an image that states its pixel size.")


def _no_such(name: str) -> str:
    similar = difflib.get_close_matches(name, COLUMN_NAMES, 1)
    return f"no column called '{name}'" + "".join(f" (did you mean {each}?)" for each in similar)
