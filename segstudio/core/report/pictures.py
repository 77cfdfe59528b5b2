"""The small pictures of a report."""

import io
from typing import NamedTuple

import numpy as np
import PIL.Image

from segstudio.core.imaging.labels import enlarge
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.rendering.pictures import Scene, display_rgb, heat_map, heat_range
from segstudio.core.report.comparison import Comparison

_LONG_SIDE = 480


class Pictures(NamedTuple):
    """JPEG files under "original", "k_map" and the methods' keys, and the k at the ends of the heat scale."""

    jpegs: dict[str, bytes]
    heat_range: tuple[float, float]


def draw_pictures(source: NormalisedImage, comparison: Comparison) -> Pictures:
    """The image, each method's regions in their mean colours, and the k map, all at one size."""
    scene = Scene.of(display_rgb(source), source.valid)
    zoom = _LONG_SIDE / max(source.shape)
    height, width = (max(int(extent * zoom), 1) for extent in source.shape)
    views = {"original": scene.render((width, height), zoom=zoom)}
    for method, labels in comparison.labels.items():
        views[method] = scene.with_regions(labels).render((width, height), zoom=zoom)
    k_range = heat_range(comparison.adaptive.k_map)
    views["k_map"] = heat_map(enlarge(comparison.adaptive.k_map, (height, width)), k_range)
    return Pictures({name: _jpeg(view) for name, view in views.items()}, k_range)


def _jpeg(view: np.ndarray) -> bytes:
    file = io.BytesIO()
    PIL.Image.fromarray(view).convert("RGB").save(file, "JPEG", quality=80)
    return file.getvalue()
