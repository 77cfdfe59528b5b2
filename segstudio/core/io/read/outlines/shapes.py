"""Making geometries from what annotation tools store."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely


def areas(*shapes: Any) -> Any:
    """The shapes as one geometry, without their points and lines."""
    if len(shapes) == 1 and isinstance(shapes[0], shapely.Polygon | shapely.MultiPolygon):
        return shapes[0]
    parts = shapely.get_parts(shapely.get_parts(np.array(shapes, object)))
    return shapely.MultiPolygon([part for part in parts if isinstance(part, shapely.Polygon)])


def ring_area(points: Any) -> Any:
    """What a ring encloses. One of fewer than three points encloses nothing."""
    return shapely.Polygon(points if len(points) > 2 else None)


def even_odd(rings: Iterable[np.ndarray]) -> Any:
    """What an odd number of the rings enclose."""
    parts = [areas(shapely.make_valid(ring_area(ring))) for ring in rings]
    while len(parts) > 1:  # In pairs, since one after another would take quadratic time.
        left_over = parts[-1:] * (len(parts) % 2)
        parts = [*shapely.symmetric_difference(parts[:-1:2], parts[1::2]), *left_over]
    return areas(*parts)


def pixel_area(inside: np.ndarray, x: int, y: int) -> Any:
    """The true pixels of a mask whose corner lies at `x`, `y`."""
    from rasterio import Affine, features

    parts = features.shapes(inside.astype(np.uint8), inside, transform=Affine.translation(x, y))
    return areas(*(shapely.geometry.shape(part) for part, _ in parts))
