"""A few regions as polygons, in pixels or on the map."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.geometry import Georeference, unwrapped
from segstudio.core.io.write.region_table import Table
from segstudio.core.io.write.tracing import Rings

_LONGEST_EDGE = 32


@dataclass(frozen=True)
class Outlines:
    """Multipolygons as ragged arrays, so that all their points are transformed together.

    Attributes
    ----------
    points : (n, 2) x and y
    rings, polygons, regions : where each starts among the points, the rings and the polygons, and where
        the last ends. A polygon's outer ring comes first.
    """

    points: np.ndarray
    rings: np.ndarray
    polygons: np.ndarray
    regions: np.ndarray

    def on_map(self, place: Georeference | None) -> "Outlines":
        if place is None:
            return self
        outlines = self._densified() if place.is_warped else self
        return replace(outlines, points=np.stack(place.to_map(*outlines.points.T), axis=1))

    def in_degrees(self, place: Georeference, shape: tuple[int, int]) -> "Outlines":
        """In WGS 84. Across the antimeridian longitudes count on, or rings would circle the globe."""
        from segstudio.core.imaging.ground import to_degrees

        outlines = self._densified()
        degrees = to_degrees(place, *place.to_map(*outlines.points.T)).T
        if not np.isfinite(degrees).all():
            raise SegstudioError(
                "The image's coordinates cannot be turned into GeoJSON's WGS 84: use GeoPackage."
            )
        # The whole image decides, so that all batches agree.
        grid = np.meshgrid(np.linspace(0, shape[1], 9), np.linspace(0, shape[0], 9))
        longitudes = to_degrees(place, *place.to_map(*(each.ravel() for each in grid)))[0]
        longitudes = longitudes[np.isfinite(longitudes)]
        if len(longitudes) and (unwrapped(longitudes) != longitudes).any():
            degrees[:, 0] %= 360
        return replace(outlines, points=degrees.round(10))

    def shapes(self) -> np.ndarray:
        """A multipolygon for each region, with outer rings anticlockwise and holes clockwise."""
        offsets = self.rings, self.polygons, self.regions
        kind = shapely.GeometryType.MULTIPOLYGON
        return shapely.orient_polygons(
            shapely.from_ragged_array(kind, np.ascontiguousarray(self.points, float), offsets)
        )

    def each_region(self) -> Iterator[tuple[list[np.ndarray], bool]]:
        """Its rings without their closing points, and whether any is a hole."""
        rings = [self.points[start : end - 1] for start, end in pairwise(self.rings.tolist())]
        spans = pairwise(self.polygons[self.regions].tolist())
        for (start, end), parts in zip(spans, np.diff(self.regions).tolist(), strict=True):
            yield rings[start:end], end - start > parts

    def _densified(self) -> "Outlines":
        """With long edges divided, which a change of projection would bend. Both sides get equal points."""
        ends = np.roll(self.points, -1, axis=0)
        ends[self.rings[1:] - 1] = self.points[self.rings[1:] - 1]
        counts = np.maximum(-(-np.abs(ends - self.points).max(axis=1) // _LONGEST_EDGE), 1)
        firsts = np.concatenate([[0], np.cumsum(counts)])
        edges = np.arange(len(counts)).repeat(counts)
        along, parts = (np.arange(firsts[-1]) - firsts[edges])[:, None], counts[edges, None]
        points = (self.points[edges] * (parts - along) + ends[edges] * along) / parts
        return replace(self, points=points, rings=firsts[self.rings])


class Batch(NamedTuple):
    """Some regions' rows of the table, their outlines, and those outlines before any simplifying."""

    table: Table
    outlines: Outlines
    exact: Outlines


def as_outlines(rings: Rings, shells: np.ndarray) -> Outlines:
    """The rings grouped into polygons by `shells_of`, and those into regions."""
    is_hole = rings.areas < 0
    order = np.lexsort((is_hole, shells))
    counts = np.diff(rings.starts)[order]
    starts = np.concatenate([[0], np.cumsum(counts)])
    points = rings.points[(rings.starts[order] - starts[:-1]).repeat(counts) + np.arange(starts[-1])]
    polygons = np.flatnonzero(~is_hole[order])
    regions = np.flatnonzero(np.diff(rings.owners[order][polygons], prepend=0))
    return Outlines(points, starts, np.append(polygons, len(order)), np.append(regions, len(polygons)))


def shells_of(rings: Rings) -> np.ndarray:
    """For each ring, the outer ring of its polygon: the smallest of its region's that surrounds it."""
    shells = np.arange(len(rings.owners))
    outer, holes = shells[rings.areas > 0], shells[rings.areas < 0]
    first, end = (np.searchsorted(rings.owners[outer], rings.owners[holes], x) for x in ("left", "right"))
    shells[holes] = outer[first]
    if len(holes := holes[end - first > 1]):
        outer = outer[np.isin(rings.owners[outer], rings.owners[holes])]
        offsets = rings.starts, np.arange(len(rings.starts))
        areas = shapely.from_ragged_array(shapely.GeometryType.POLYGON, rings.points.astype(float), offsets)
        corner = rings.points[rings.starts[holes]]
        ahead = np.sign(rings.points[rings.starts[holes] + 1] - corner)
        own_pixels = shapely.points(corner + (ahead + ahead[:, ::-1] * (-1, 1)) / 2)
        around, inside = shapely.STRtree(own_pixels).query(areas[outer], "contains")
        around, inside = outer[around], holes[inside]
        pairs = np.flatnonzero(rings.owners[around] == rings.owners[inside])
        pairs = pairs[np.argsort(rings.areas[around[pairs]], kind="stable")]
        holes, smallest = np.unique(inside[pairs], return_index=True)
        shells[holes] = around[pairs[smallest]]
    return shells
