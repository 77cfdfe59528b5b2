"""Labels as outlines in any format, from strips, in bounded memory."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, checkpoint, no_progress
from segstudio.core.imaging.geometry import Georeference
from segstudio.core.imaging.labels import Labels
from segstudio.core.io.write.coco import write_coco
from segstudio.core.io.write.formats import OutlineOptions
from segstudio.core.io.write.geojson import write_geojson
from segstudio.core.io.write.geopackage import write_geopackage
from segstudio.core.io.write.imagej import write_roi_set
from segstudio.core.io.write.polygons import Batch, as_outlines, shells_of
from segstudio.core.io.write.region_table import Table
from segstudio.core.io.write.straightening import straightened
from segstudio.core.io.write.tracing import Tracer

# The libraries hold the GIL while they write a batch, and the window waits that long.
_REGIONS_AT_ONCE, _POINTS_AT_ONCE = 500, 50_000


class OutlineWriter:
    """Takes the labels of a raster of `shape` strip by strip, and then writes any of the `OUTLINE_FORMATS`.

    The borders wait in a temporary file in the folder `scratch`.
    """

    def __init__(
        self, shape: tuple[int, int], place: Georeference | None, scratch: Path, options: OutlineOptions
    ) -> None:
        if not 0 <= options.simplify < math.inf:
            raise SegstudioError(f"Borders are simplified by 0 pixels or more, not by {options.simplify:g}.")
        self._shape, self._place, self._options = shape, place, options
        self._tracer = Tracer(shape, scratch, mark=options.simplify > 0)
        self._highest = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._tracer.close()

    def add(self, strip: Labels, x: int = 0, y: int | None = None) -> None:
        """The next strip from the top, whose first pixel is at `x`, `y`. All have one width."""
        self._tracer.add(strip, x, y)
        self._highest = max(self._highest, int(strip.max(initial=0)))

    def write(
        self, format: str, path: Path, tables: Iterable[Table], progress: Progress = no_progress
    ) -> None:
        """`tables` are one or more parts of the table of regions, in the order of the labels."""
        tables = iter(tables)
        columns = next(tables)
        batches = self._batches(columns, tables, progress)
        match format:
            case "gpkg":
                write_geopackage(path, batches, columns, self._place, self._options)
            case "geojson":
                write_geojson(path, batches, self._place, self._shape)
            case "roi":
                write_roi_set(path, batches)
            case "coco":
                write_coco(path, batches, self._shape, self._options.image_name)

    def _batches(self, table: Table, further: Iterator[Table], progress: Progress) -> Iterator[Batch]:
        tolerance = min(self._options.simplify, sum(self._shape))
        for rings in self._tracer.batches(_REGIONS_AT_ONCE, _POINTS_AT_ONCE):
            checkpoint()
            progress(int(rings.owners[0]) - 1, self._highest)
            shells = shells_of(rings)
            drawn = exact = as_outlines(rings, shells)
            if tolerance:
                drawn = as_outlines(straightened(rings, self._tracer.vertices, tolerance), shells)
            count = len(exact.regions) - 1
            while len(table["label"]) < count:
                more = next(further)
                table = {name: np.concatenate([column, more[name]]) for name, column in table.items()}
            rows = {name: column[:count] for name, column in table.items()}
            table = {name: column[count:] for name, column in table.items()}
            assert rows["label"][-1] == rings.owners[-1]
            yield Batch(rows, drawn, exact)
