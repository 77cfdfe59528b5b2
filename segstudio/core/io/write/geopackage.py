"""Regions as a GeoPackage."""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from segstudio.core.imaging.geometry import Georeference
from segstudio.core.io.layer_paths import plain_path
from segstudio.core.io.write.formats import OutlineOptions
from segstudio.core.io.write.polygons import Batch
from segstudio.core.io.write.region_table import Table

_LONGEST_SETTING = 1000
_FULL = "the disk is probably full"
_NO_CRS = 'LOCAL_CS["Undefined Cartesian SRS"]'


def write_geopackage(
    path: Path, batches: Iterable[Batch], columns: Table, place: Georeference | None, options: OutlineOptions
) -> None:
    """One layer, `regions`, in the image's own coordinates, with the columns of the table `columns`."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    # Whoever delivers the file syncs it once; SQLite would do so for each batch.
    pyogrio.set_gdal_config_options({"OGR_SQLITE_SYNCHRONOUS": "OFF"})
    with (
        tempfile.TemporaryDirectory(prefix=".segstudio-", dir=path.parent) as folder,
        plain_path(Path(folder)) as plain,
    ):
        file = plain / "regions.gpkg"  # GDAL insists on the suffix.

        def write(shapes: np.ndarray, table: Table, **more: Any) -> None:
            pyogrio.raw.write(
                str(file),
                shapely.to_wkb(shapes),
                list(table.values()),
                list(table),
                layer="regions",
                driver="GPKG",
                geometry_type="MultiPolygon",
                crs=(place and place.crs) or _NO_CRS,
                **more,
            )

        try:
            empty = {name: column[:0] for name, column in columns.items()}
            write(np.array([], object), empty, layer_metadata=_record(options), VERSION="1.2")
            for table, outlines, _ in batches:
                write(outlines.on_map(place).shapes(), table, append=True)
            about = pyogrio.read_info(file)
        except (DataLayerError, DataSourceError) as error:  # Told as for any other file.
            raise OSError(f"{_FULL} ({str(error).rstrip('.')})") from error
        # GDAL adds these two as it closes the file, and is silent if it cannot.
        if not (about["capabilities"]["fast_spatial_filter"] and about["layer_metadata"]):
            raise OSError(_FULL)
        file.replace(path)


def _record(options: OutlineOptions) -> dict[str, str]:
    record = {"SEGSTUDIO_VERSION": version("segstudio"), "SEGSTUDIO_SIMPLIFY": f"{options.simplify:g}"}
    if options.made_with:
        text = json.dumps(options.made_with.model_dump(mode="json", exclude_none=True))
        settings = json.loads(text, object_hook=_abridged)
        record["SEGSTUDIO_MODEL"] = json.dumps(settings)
    return record


def _abridged(settings: dict[str, Any]) -> dict[str, Any]:
    """With a digest in place of each long text, such as a network's weights."""
    return {
        name: f"sha256:{hashlib.sha256(value.encode()).hexdigest()}"
        if isinstance(value, str) and len(value) > _LONGEST_SETTING
        else value
        for name, value in settings.items()
    }
