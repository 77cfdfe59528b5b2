"""The one reader of polygons, for ground truths and masks alike."""

import base64
import io
import json
import re
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.sources.base import reading
from segstudio.core.io.read.sources.kinds import file_state

POLYGON_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp")
PIXELS = "pixels"
# GDAL chooses its driver by content, and some of its drivers fetch what a file names.
_SIGNATURES = {".gpkg": rb"SQLite format 3\0.{52}GP", ".shp": rb"\0\0\x27\x0a"}
_CRS_NAME = re.compile(r"(EPSG|ESRI)(?::[\d.]*:|:|/0/)(\d+)$", re.IGNORECASE)


class Polygons(NamedTuple):
    """A file's shapes that have an area.

    Attributes
    ----------
    shapes : shapely geometries
    crs : what the file states, if anything; `PIXELS` for a format that knows nothing else
    is_container : for each shape, whether it is a QuPath annotation drawn round detected objects
    """

    path: Path
    shapes: np.ndarray
    crs: str | None
    is_container: np.ndarray


def is_polygon_file(path: Path) -> bool:
    return path.suffix.lower() in POLYGON_SUFFIXES


def holds_shapes(path: Path) -> bool:
    """Whether a JSON file is GeoJSON or labelme's, rather than notes on an image."""
    with reading(path), path.open("rb") as file:
        return bool(re.search(rb'"(shapes|coordinates|FeatureCollection)"', file.read(2**16)))


def read_polygons(path: Path) -> Polygons:
    """GeoJSON, a GeoPackage, a shapefile, or what labelme saves. Nothing but that file is opened."""
    with reading(path):
        projection = path.with_suffix(".prj")
        return _read(path, file_state(path), projection.exists() and file_state(projection))


@lru_cache(maxsize=1)
def _read(path: Path, *_state: object) -> Polygons:
    import pyogrio
    import shapely

    source: str | bytes
    if signature := _SIGNATURES.get(path.suffix.lower()):
        with path.open("rb") as file:
            if not re.match(signature, file.read(72), re.DOTALL):
                raise SegstudioError(f"{path} is not the GeoPackage or shapefile that its name says.")
        source = str(path.absolute())
        if path.suffix.lower() == ".shp" and not any(path.with_suffix(x).exists() for x in (".shx", ".SHX")):
            raise SegstudioError(f"{path} lacks the .shx file that belongs beside it.")
        layers = [
            name for name, kind in pyogrio.list_layers(source) if re.search("Poly|Unk|Coll|Surf", kind or "")
        ]
        if len(layers) != 1:
            found = f"several layers ({', '.join(layers)}): save one alone" if layers else "no polygons"
            raise SegstudioError(f"{path} holds {found}.")
        layer, crs = layers[0], None
    else:
        layer, (source, crs) = None, _plain_geojson(path)
    with warnings.catch_warnings(action="ignore"):
        about, _, geometries, columns = pyogrio.raw.read(
            source, layer=layer, columns=["objectType"], force_2d=True
        )
    if layer and about["crs"] and not about["crs"].startswith(("LOCAL_CS", "ENGCRS")):
        crs = None if "Undefined geographic" in about["crs"] else about["crs"]
    drawn = shapely.from_wkb(geometries, on_invalid="fix")
    shapes = np.array([_areas(shape) for shape in drawn], object)
    has_area = ~shapely.is_empty(shapes)
    if len(shapes) and not has_area.any():
        raise SegstudioError(f"{path} holds no polygons.")
    shapes = shapes[has_area]
    is_container = np.zeros(len(shapes), bool)
    if len(columns):
        kinds = columns[0][has_area]
        detected = shapely.centroid(shapes[(kinds == "cell") | (kinds == "detection")])
        is_container[shapely.STRtree(detected).query(shapes, "contains")[0]] = True
        is_container &= kinds == "annotation"
    return Polygons(path, shapes, crs, is_container)


def _areas(shape: Any) -> Any:
    """A geometry without its points and lines."""
    import shapely

    if isinstance(shape, shapely.Polygon | shapely.MultiPolygon):
        return shape
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon([part for part in parts if isinstance(part, shapely.Polygon)])


def _plain_geojson(path: Path) -> tuple[bytes, str | None]:
    """The file's shapes as a feature collection that names no address, and the CRS that it states."""
    try:
        content = json.loads(path.read_bytes())
        top = content if isinstance(content, dict) else {"features": content}
        given = _from_labelme(top["shapes"]) if "shapes" in top else top.get("features", [top])
        features = [
            {
                "type": "Feature",
                "geometry": _geometry(each.get("geometry", each)),
                "properties": {"objectType": str((each.get("properties") or {}).get("objectType"))},
            }
            for each in given
        ]
        crs = PIXELS if "shapes" in top else _stated_crs(top.get("crs"), path)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        if isinstance(error, SegstudioError):
            raise
        raise SegstudioError(f"{path} holds no polygons in the form of GeoJSON or labelme.") from error
    return json.dumps({"type": "FeatureCollection", "features": features}).encode(), crs


def _geometry(given: dict[str, Any] | None) -> dict[str, Any] | None:
    if given is None:
        return None
    if given["type"] == "GeometryCollection":
        return {"type": given["type"], "geometries": [_geometry(each) for each in given["geometries"]]}
    return {"type": given["type"], "coordinates": given["coordinates"]}


def _stated_crs(member: dict[str, Any] | None, path: Path) -> str | None:
    if not member:
        return None
    name = str(member["properties"].get("name") or f"{member['type']}:{member['properties'].get('code')}")
    code = _CRS_NAME.search(name)
    # Tools write GeoJSON's default even over coordinates in pixels, so it says nothing.
    if name.upper().endswith("CRS84") or (code and code[2] == "4326"):
        return None
    if not code:
        raise SegstudioError(f"{path} does not give its CRS as an EPSG code: save it as GeoPackage.")
    return f"{code[1].upper()}:{code[2]}"


def _from_labelme(shapes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One geometry for each shape, or group of shapes."""
    groups: dict[object, list[dict[str, Any]]] = {}
    for number, shape in enumerate(shapes):
        group = number if shape.get("group_id") is None else (shape["label"], shape["group_id"])
        groups.setdefault(group, []).extend(_labelme_parts(shape))
    return [{"type": "GeometryCollection", "geometries": parts} for parts in groups.values()]


def _labelme_parts(shape: dict[str, Any]) -> list[dict[str, Any]]:
    import shapely

    kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], float)
    if kind == "mask":
        from PIL import Image
        from rasterio import Affine, features

        inside = np.array(Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"])) > 0
        corner = Affine.translation(*points[0].astype(int))
        return [part for part, _ in features.shapes(inside.astype(np.uint8), inside, transform=corner)]
    if kind == "rectangle":
        area = shapely.box(*points.min(axis=0), *points.max(axis=0))
    elif kind == "circle":
        area = shapely.Point(points[0]).buffer(np.linalg.norm(points[1] - points[0]))
    elif kind in ("polygon", "oriented_rectangle") and len(points) > 2:
        area = shapely.Polygon(points)
    else:
        return []
    return [area.__geo_interface__]
