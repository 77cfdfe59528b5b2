"""The one reader of outlines, for ground truths, examples and masks alike."""

import json
import re
import warnings
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zipfile import ZipFile, is_zipfile

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.layer_paths import plain_path
from segstudio.core.io.read.naming import POLYGON_SUFFIXES as POLYGON_SUFFIXES
from segstudio.core.io.read.sources.base import reading
from segstudio.core.io.read.sources.kinds import file_state

if TYPE_CHECKING:
    from segstudio.core.io.read.outlines.coco import Coco

PIXELS = "pixels"
# GDAL chooses its driver by content, and some of its drivers fetch what a file names.
_SIGNATURES = {".gpkg": rb"SQLite format 3\0.{52}GP", ".shp": rb"\0\0\x27\x0a"}
_CRS_NAME = re.compile(r"(EPSG|ESRI)(?::[\d.]*:|:|/0/)(\d+)$", re.IGNORECASE)
_COCO_KEYS = rb'"(images|annotations)"\s*:\s*\[', rb'"(id|image_id)"', rb'"(file_name|segmentation)"'


class Polygons(NamedTuple):
    """A file's shapes that have an area.

    Attributes
    ----------
    shapes : shapely geometries
    crs : what the file states, if anything; `PIXELS` for a format that knows nothing else
    is_container : for each shape, whether it is a QuPath annotation drawn round detected objects
    is_vague : whether it covers objects that it does not outline, as COCO's crowds do
    positions : (n, 3) the slice, z and t of a stack on which it was drawn, from 1; 0 for all
    size : the (H, W) of the image that they were drawn on, if the file says
    """

    path: Path
    shapes: np.ndarray
    crs: str | None
    is_container: np.ndarray
    is_vague: np.ndarray
    positions: np.ndarray
    size: tuple[int, int] | None = None


def is_polygon_file(path: Path) -> bool:
    return path.suffix.lower() in POLYGON_SUFFIXES


def holds_shapes(path: Path) -> bool:
    """Whether a file with one of the `POLYGON_SUFFIXES` holds outlines, and not notes or other files."""
    with reading(path):
        if path.suffix.lower() == ".zip" and is_zipfile(path):
            from segstudio.core.io.read.outlines.imagej import roi_names

            with ZipFile(path) as archive:
                return bool(roi_names(archive))
        return (
            path.suffix.lower() != ".json"
            or _starts_with(path, rb'"(shapes|coordinates|FeatureCollection)"')
            or bool(as_coco(path))
        )


def as_coco(path: Path) -> "Coco | None":
    """The file's list of images, if it is COCO."""
    with reading(path):
        if path.suffix.lower() != ".json" or not all(_starts_with(path, keys) for keys in _COCO_KEYS):
            return None
        content = _content(path, file_state(path))
    return None if isinstance(content, Polygons) else content


def read_polygons(path: Path, image: Path | None = None, is_shared: bool = False) -> Polygons:
    """GeoJSON, a GeoPackage, a shapefile, ImageJ's ROIs, labelme or COCO. Nothing but that file is opened.

    Of a COCO file, these are the outlines listed under the name of `image`. A file that lists one image
    alone need not name it, unless it `is_shared` among several.
    """
    with reading(path):
        projection = path.with_suffix(".prj")
        content = _content(path, file_state(path), *[file_state(projection)] if projection.exists() else [])
        if isinstance(content, Polygons):
            return content
        entry = content.images[0] if len(content.images) == 1 and not is_shared else None
        if not (entry := entry or (content.entry_of(image) if image else None)):
            raise SegstudioError(f"{path} has no outlines for {image.name if image else 'an unnamed image'}.")
        shapes, is_vague = content.shapes(entry)
        size = _size(entry.get("height"), entry.get("width"))
        return _polygons(path, shapes, PIXELS, is_vague=is_vague, size=size)


def _starts_with(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file:
        return bool(re.search(pattern, file.read(2**16)))


@lru_cache(maxsize=2)  # A truth and a mask.
def _content(path: Path, *_state: object) -> "Polygons | Coco":
    if path.suffix.lower() in _SIGNATURES:
        return _from_layer(path)
    if path.suffix.lower() in (".zip", ".roi"):
        from segstudio.core.io.read.outlines.imagej import read_rois

        shapes, positions = read_rois(path)
        return _polygons(path, shapes, PIXELS, positions=positions)
    text = path.read_bytes()
    try:
        return _from_json(path, json.loads(text))
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        is_cut = isinstance(error, json.JSONDecodeError | UnicodeError) and re.match(rb"\W*[{[]", text[:64])
        if is_cut or isinstance(error, SegstudioError):
            raise
        raise SegstudioError(f"{path} holds no polygons in the form of GeoJSON, labelme or COCO.") from error


def _polygons(
    path: Path,
    drawn: Sequence[Any],
    crs: str | None,
    kinds: Sequence[str] = (),
    is_vague: Sequence[bool] = (),
    positions: Sequence[tuple[int, int, int]] = (),
    size: tuple[int, int] | None = None,
) -> Polygons:
    """Of what was `drawn`, the shapes with an area. `kinds` are QuPath's object types."""
    import shapely

    from segstudio.core.io.read.outlines.shapes import areas

    shapes = np.array([areas(shape) for shape in drawn], object)
    has_area, is_container = ~shapely.is_empty(shapes), np.zeros(len(shapes), bool)
    if len(shapes) and not has_area.any():
        raise SegstudioError(f"{path} holds no polygons.")
    if len(kinds):
        named = np.array(kinds, object)
        detected = shapely.centroid(shapes[has_area & ((named == "cell") | (named == "detection"))])
        is_container[shapely.STRtree(detected).query(shapes, "contains")[0]] = True
        is_container &= named == "annotation"
    vague = np.array(is_vague or np.zeros(len(shapes)), bool)
    places = np.array(positions or np.zeros((len(shapes), 3)), int)
    return Polygons(
        path, shapes[has_area], crs, is_container[has_area], vague[has_area], places[has_area], size
    )


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    return (int(height), int(width)) if height and width else None


def _from_layer(path: Path) -> Polygons:
    import pyogrio

    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if not re.match(_SIGNATURES[suffix], header := file.read(72), re.DOTALL):
            raise SegstudioError(f"{path} is not the GeoPackage or shapefile that its name says.")
    if suffix == ".shp":
        if not any(path.with_suffix(x).exists() for x in (".shx", ".SHX")):
            raise SegstudioError(f"{path} lacks the .shx file that belongs beside it.")
        length = 2 * int.from_bytes(header[24:28])
    else:
        length = int.from_bytes(header[16:18]) * int.from_bytes(header[28:32])
    if path.stat().st_size < length:  # GDAL would give what is left, without a word.
        raise EOFError
    with plain_path(path) as source:
        layers = [
            name for name, kind in pyogrio.list_layers(source) if re.search("Poly|Unk|Coll|Surf", kind or "")
        ]
        if len(layers) != 1:
            found = f"several layers ({', '.join(layers)}): save one alone" if layers else "no polygons"
            raise SegstudioError(f"{path} holds {found}.")
        shapes, kinds, crs = _by_gdal(str(source), layers[0])
    if crs and (crs.startswith(("LOCAL_CS", "ENGCRS")) or "Undefined geographic" in crs):
        crs = None
    return _polygons(path, shapes, crs, kinds)


def _by_gdal(source: str | bytes, layer: str | None = None) -> tuple[Any, Any, str | None]:
    """The shapes, QuPath's object types and the CRS."""
    import pyogrio
    import shapely

    with warnings.catch_warnings(action="ignore"):
        about, _, shapes, columns = pyogrio.raw.read(
            source, layer=layer, columns=["objectType"], force_2d=True
        )
    return shapely.from_wkb(shapes, on_invalid="fix"), columns[0] if len(columns) else (), about["crs"]


def _from_json(path: Path, content: Any) -> "Polygons | Coco":
    from segstudio.core.io.read.outlines.coco import Coco
    from segstudio.core.io.read.outlines.labelme import labelme_shapes

    top = content if isinstance(content, dict) else {"features": content}
    if "annotations" in top and "features" not in top:
        return Coco(path, top)
    if "shapes" in top:
        size = _size(top.get("imageHeight"), top.get("imageWidth"))
        return _polygons(path, labelme_shapes(top["shapes"]), PIXELS, size=size)
    # GDAL gets the bare geometries, which can name no address.
    given = top.get("features", [top])
    features = [{"type": "Feature", "geometry": _geometry(each.get("geometry", each))} for each in given]
    crs = _stated_crs(top.get("crs"), path)
    shapes = _by_gdal(json.dumps({"type": "FeatureCollection", "features": features}).encode())[0]
    return _polygons(path, shapes, crs, [_object_type(each) for each in given])


def _object_type(feature: dict[str, Any]) -> str:
    """As QuPath names it, or named it before version 0.4."""
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return str(kind).removeprefix("Path").removesuffix("Object").lower()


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
