"""Segmenting at one k, or along a ladder of them."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import ImageLike
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.learning.ladder import Step, prepare_tile
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter


def segment(
    image: ImageLike | NormalisedImage,
    k: float | np.ndarray,
    segmenter: str | Segmenter = "graph",
    **options: Any,
) -> Labels:
    """Segment an image at the scale k.

    Parameters
    ----------
    image : Image or array shaped (H, W) or (H, W, bands)
    k : float or (H, W) array
        From 1 (fine) to 10,000 (coarse): one value, or one for each pixel.
    segmenter : str or Segmenter
    **options
        The segmenter's settings and parameters, such as ``min_size=50``.

    Returns
    -------
    labels : (H, W) int32 array
        Regions 1..n in raster order of their first pixel, and 0 for invalid pixels.

    Examples
    --------
    >>> segment(np.array([[0, 0, 200, 200]], np.uint8), k=100, sigma=0, min_size=1)
    array([[1, 1, 2, 2]], dtype=int32)
    """
    chosen, parameters = _configured(segmenter, options)
    return chosen.prepare(normalise(image)).labels(k, None, **parameters)


def sweep(
    image: ImageLike | NormalisedImage,
    ks: Iterable[float] = LADDER,
    segmenter: str | Segmenter = "graph",
    **options: Any,
) -> list[Step]:
    """Segment an image at each of `ks`, doing once all the work that does not depend on k.

    Parameters
    ----------
    image, segmenter, **options
        As for `segment`.
    ks : iterable of float
        By default the ladder: 33 values from 1 to 10,000, evenly spaced in log k.

    Returns
    -------
    steps : list of Step
        Each has ``k``, ``labels`` and their weighted uncertainty ``uw``.
    """
    chosen, parameters = _configured(segmenter, options)
    normalised = normalise(image)
    return prepare_tile(chosen, normalised, Rect.whole(normalised.shape)).sweep(ks, **parameters)


def _configured(segmenter: str | Segmenter, options: dict[str, Any]) -> tuple[Segmenter, dict[str, float]]:
    """The segmenter with the settings among `options`, and the rest, which are its parameters."""
    kind = segmenter if isinstance(segmenter, Segmenter) else SEGMENTERS.get(segmenter, Segmenter)
    parameters = {each.name: options.pop(each.name) for each in kind.parameters if each.name in options}
    for name, value in parameters.items():
        if not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise SegstudioError(f"The {name} is a number above 0, not {value!r}.")
    return make_segmenter(segmenter, **options), parameters
