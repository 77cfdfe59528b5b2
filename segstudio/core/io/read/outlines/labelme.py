"""labelme's shapes."""

import base64
import io
from typing import Any

import numpy as np
import shapely

from segstudio.core.io.read.outlines.shapes import areas, pixel_area, ring_area


def labelme_shapes(shapes: list[dict[str, Any]]) -> list[Any]:
    """One geometry for each shape, or group of shapes."""
    groups: dict[object, list[Any]] = {}
    for number, shape in enumerate(shapes):
        group = number if shape.get("group_id") is None else (shape["label"], shape["group_id"])
        groups.setdefault(group, []).append(_area(shape))
    return [areas(*parts) for parts in groups.values()]


def _area(shape: dict[str, Any]) -> Any:
    points = np.array(shape["points"], float)
    match shape.get("shape_type") or "polygon":
        case "mask":
            from PIL import Image

            picture = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"])
            return pixel_area(np.array(picture.convert("L")) > 0, *points[0].astype(int))
        case "rectangle":
            return shapely.box(*points.min(axis=0), *points.max(axis=0))
        case "circle":
            return shapely.Point(points[0]).buffer(np.linalg.norm(points[1] - points[0]), quad_segs=64)
        case "polygon" | "oriented_rectangle" | "rotation":
            return ring_area(points)
    return shapely.Polygon()
