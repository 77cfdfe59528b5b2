"""Regions measured in the file's own intensities and units, and the filter that drops background."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, model_validator

from segstudio.core.imaging.geometry import pixel_sides
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.regions import RegionStatistics, region_statistics

Table = dict[str, np.ndarray]
_MICROSCOPIC = 1e-3


class RegionFilter(BaseModel):
    """The regions that count as objects: by mean intensity in the file's own units, and by pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min_intensity: float | None = None
    max_intensity: float | None = None
    min_area: NonNegativeInt | None = None
    max_area: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for low, high in ((self.min_intensity, self.max_intensity), (self.min_area, self.max_area)):
            if low is not None and high is not None and low > high:
                raise ValueError("a filter's minimum must not exceed its maximum")
        return self

    def apply(
        self, image: Image, labels: Labels, bands: tuple[int, ...] | None = None, pixel_area: float = 1
    ) -> Labels:
        """Set the other regions to 0 and number the objects from 1. Intensity is the mean over `bands`."""
        if self == RegionFilter():
            return labels
        regions = _regions(image, labels)
        means = [_mean(regions, image.pixels[..., band]) for band in bands or range(image.band_count)]
        kept = self.keeps(np.mean(means, axis=0), regions.areas * pixel_area)
        return (np.cumsum(kept) * kept).astype(np.int32)[labels]

    def keeps(self, intensities: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """Whether each region is an object."""
        kept = areas > 0
        for values, low, high in (
            (intensities, self.min_intensity, self.max_intensity),
            (areas, self.min_area, self.max_area),
        ):
            kept &= (values >= (-math.inf if low is None else low)) & (
                values <= (math.inf if high is None else high)
            )
        return kept


def region_table(image: Image, labels: Labels) -> Table:
    """A column for each measure, a row for each region. A pixel's centre lies at its index + 0.5."""
    regions = _regions(image, labels)
    table: Table = {"label": np.arange(len(regions.areas)), "area_px": regions.areas}
    place, size = image.georeference, image.pixel_size
    unit, per_metre = ("um", 1e6) if size and size < _MICROSCOPIC else ("m", 1)
    if size:
        table[f"area_{unit}2"] = regions.areas * (size * per_metre) ** 2
    if size and place and place.crs:
        from segstudio.core.imaging.ground import ground_areas

        if (areas := ground_areas(place, image.shape, size)) is not None:
            table[f"area_{unit}2"] = regions.areas * _mean(regions, areas) * per_metre**2
    y, x = (
        _mean(regions, np.broadcast_to(index, image.shape)) + 0.5
        for index in np.indices(image.shape, sparse=True)
    )
    table |= {"x_px": x, "y_px": y}
    if place:
        table["x_map"], table["y_map"] = place.to_map(np.nan_to_num(x), np.nan_to_num(y))
    if (sides := pixel_sides(size, image.pixel_aspect)) and not (place and place.crs):
        if place:  # Part of a larger file, whose own pixels are the map: lengths count from its corner.
            x, y = table["x_map"] / place.transform[0], table["y_map"] / place.transform[4]
        table |= {f"x_{unit}": x * (sides[0] * per_metre), f"y_{unit}": y * (sides[1] * per_metre)}
    names = image.band_names
    if len({name.casefold() for name in names}) != image.band_count:
        names = tuple(str(band + 1) for band in range(image.band_count))
    for band, name in enumerate(names):
        mean = table[f"mean_{name}"] = _mean(regions, image.pixels[..., band])
        deviations = mean[labels]
        deviations -= image.pixels[..., band]
        table[f"std_{name}"] = np.sqrt(_mean(regions, np.square(deviations, out=deviations)))
    return {name: column[regions.areas > 0] for name, column in table.items()}


def table_rows(table: Table) -> Iterator[tuple[float, ...]]:
    return zip(*(column.tolist() for column in table.values()), strict=True)


def _regions(image: Image, labels: Labels) -> RegionStatistics:
    return region_statistics(NormalisedImage(np.zeros((*image.shape, 1), np.uint8), image.valid), labels)


def _mean(regions: RegionStatistics, band: np.ndarray) -> np.ndarray:
    # One band at a time in float64, since intensities may be of any type and magnitude.
    return regions.means_of(np.require(band[..., None], np.float64, ["C", "W"]))[:, 0]
