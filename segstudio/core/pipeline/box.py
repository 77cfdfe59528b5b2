"""Setting a model's k from a box round a typical object."""

import math

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.tiles import LADDER, MOST_SHIFT, Rect
from segstudio.core.model.file import Model
from segstudio.core.model.fits import OrdinalFit
from segstudio.core.pipeline.adaptive import adapt
from segstudio.core.pipeline.prepared import PreparedImage

_MOST_AIMS = 4
_NEAR = 0.1
"""In log k: about a third of a ladder step."""


def model_for_box(
    image: PreparedImage, model: Model | None, box: Rect, progress: Progress = no_progress
) -> Model:
    """The model, shifted until one region best fills a box on the source image; without a model, that one k.

    The box sets k and not a number of regions, so other images get as many objects as they hold.
    """
    parameters = model.fit_at(image.working_size).parameters if model else {}
    log_k = math.log(k := _k_for_box(image, _at_working_size(image, box), parameters, progress))
    if model is None:
        fit = OrdinalFit(coefficients={"log_k": 1}, thresholds=(log_k - 1, log_k + 1), typical_k=k)
        return Model(setup=image.setup, default_size=image.working_size, fits={image.working_size: fit})
    inside = box.grown(0, image.source.shape).slices
    for _ in range(_MOST_AIMS):
        miss = log_k - float(np.log(adapt(image, model, progress=progress).k_map[inside]).mean())
        if abs(miss) < _NEAR:
            break
        model = model.shifted(min(max(model.fit_at().shift + miss, -MOST_SHIFT), MOST_SHIFT))
    return model


def _k_for_box(image: PreparedImage, box: Rect, parameters: dict[str, float], progress: Progress) -> float:
    segmenter, shape = image.setup.segmenter, image.normalised.shape
    window = box.grown(max(box.width, box.height) // 2 + 16, shape)
    context = segmenter.context(window, shape)
    prepared = (
        image.prepared if context == Rect.whole(shape) else segmenter.prepare(image.normalised.crop(context))
    )
    overlaps = []
    for done, k in enumerate(LADDER):
        progress(done, len(LADDER))
        labels = prepared.labels(k, window.relative_to(context), **parameters)
        inside = np.bincount(labels[box.relative_to(window).slices].ravel())[1:]
        unions = np.bincount(labels.ravel())[1 : len(inside) + 1] + box.width * box.height - inside
        overlaps.append((inside / unions).max(initial=0))
    # A distinct object stays one region over many steps: the middle one suits its fellows best.
    best = np.flatnonzero(np.array(overlaps) >= 0.97 * max(overlaps))
    return LADDER[best[len(best) // 2]]


def _at_working_size(image: PreparedImage, box: Rect) -> Rect:
    (height, width), source = image.normalised.shape, image.source.shape
    down, across = height / source[0], width / source[1]
    left, right = max(int(box.x * across), 0), min(math.ceil((box.x + box.width) * across), width)
    top, bottom = max(int(box.y * down), 0), min(math.ceil((box.y + box.height) * down), height)
    window = Rect(left, top, right - left, bottom - top)
    if min(window.width, window.height) < 1 or not image.normalised.valid[window.slices].any():
        raise SegstudioError("The box holds no valid pixel of the image.")
    return window
