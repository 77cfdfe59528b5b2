"""Segmenting at one k, or along a ladder of them."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.image import ImageLike
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.metrics.uncertainty import Uncertainty
from segstudio.core.segmenters.base import Prepared, Segmenter
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter


class Step(NamedTuple):
    """A segmentation at one k, with its weighted uncertainty."""

    k: float
    labels: Labels
    uw: float


class PreparedTile:
    """A tile that is segmented in its surroundings. Threads may share it.

    `prepared` and `normalised` are those of the surroundings, and `window` is the tile's place in them.
    """

    def __init__(self, prepared: Prepared, normalised: NormalisedImage, window: Rect) -> None:
        self.prepared = prepared
        self.window = window
        self.uncertainty = Uncertainty(normalised.crop(window))

    @property
    def nbytes(self) -> int:
        return self.prepared.nbytes + self.uncertainty.nbytes

    def step(self, k: float, **parameters: float) -> Step:
        if np.ndim(k):
            raise SegstudioError("Each k of a sweep is one number, not a map.")
        labels = self.prepared.labels(k, self.window, **parameters)
        return Step(float(k), labels, self.uncertainty(labels))

    def sweep(self, ks: Iterable[float] = LADDER, **parameters: float) -> list[Step]:
        if not np.iterable(ks):
            raise SegstudioError(f"A sweep takes a list of values of k, not {ks!r}.")
        return parallel_map(lambda k: self.step(k, **parameters), ks)


def prepare_tile(segmenter: Segmenter, normalised: NormalisedImage, rect: Rect) -> PreparedTile:
    """Prepare the tile `rect` of a whole image, with the surroundings that `segmenter` needs."""
    context = segmenter.context(rect, normalised.shape)
    surroundings = normalised.crop(context)
    return PreparedTile(segmenter.prepare(surroundings), surroundings, rect.relative_to(context))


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
