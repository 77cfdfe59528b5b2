"""From images and their truths to a model, without a project."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core._support.warning import warn
from segstudio.core._support.words import counted
from segstudio.core.imaging.image import Image, ImageLike, as_image
from segstudio.core.imaging.normalised import BandMapping, estimate_range, normalise
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.truth import Truth, as_truth
from segstudio.core.learning.network.samples import samples_of
from segstudio.core.learning.network.training import train_network
from segstudio.core.model.file import Model, starter_model
from segstudio.core.model.learning import ExampleEvidence
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import shared_band_names


def learn(
    images: Iterable[ImageLike],
    truths: Iterable[ArrayLike | Image],
    seed: int = 0,
    progress: Progress = no_progress,
) -> Model:
    """Train the `learned` segmenter to find objects like those of the truths.

    Parameters
    ----------
    images : list of Image, or of (H, W) or (H, W, bands) arrays
    truths : list of (H, W) integer arrays, one for each image
        0 is background, and masked pixels are unknown. In a mask of black and white, each blob is an object.
    seed : int
        The same examples and seed give the same model.

    Returns
    -------
    Model
        For `adaptive_segment` and `save_model`. If held-out examples favour the untaught starter model,
        it is that one, with a warning.
    """
    if any(isinstance(each, Image | str) or not np.iterable(each) for each in (images, truths)) or (
        isinstance(truths, np.ndarray) and truths.ndim < 3
    ):
        raise SegstudioError(
            "Learning takes a list of images and a list of truths, even if each has only one."
        )
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise SegstudioError(f"The seed is a whole number from 0, not {seed!r}.")
    pictures, maps = list(map(as_image, images)), list(map(_as_truth, truths))
    if len(pictures) != len(maps) or not maps:
        given = f"{counted(len(pictures), 'image')} and {counted(len(maps), 'truth')}"
        raise SegstudioError(f"Learning needs images with one truth each, but got {given}.")
    bands = BandMapping(range=estimate_range(pictures))
    samples = [
        sample
        for number, (image, truth) in enumerate(zip(pictures, maps, strict=True))
        for sample in samples_of(normalise(image, bands), Rect.whole(image.shape), truth, number)
    ]
    if not samples:
        raise SegstudioError("The truths leave every pixel unknown, so there is nothing to learn.")
    untaught = starter_model()
    results = train_network(samples, (untaught.setup.segmenter, untaught.fit_at().typical_k), seed, progress)
    trained = deque(results, maxlen=1).pop()
    evidence = ExampleEvidence(
        examples=len(maps),
        images=len(maps),
        steps=trained.steps,
        seed=seed,
        band_counts=tuple(sorted({image.band_count for image in pictures})),
        band_names=shared_band_names(image.band_names for image in pictures),
        held_out=trained.held_out,
        untaught=trained.untaught,
    )
    if not trained.is_better:
        warn(f"Training did not beat the starter model, so this is the starter ({evidence}).")
        return untaught
    setup = Setup(segmenter=trained.segmenter, bands=bands)
    return starter_model("learned").model_copy(update={"setup": setup}).trained_on(evidence)


def _as_truth(truth: ArrayLike | Image) -> Truth:
    if isinstance(truth, Image) and truth.band_count == 1:
        values = truth.pixels[..., 0]
        truth = np.ma.masked_array(values, ~truth.valid & (values != 0))
    given: Truth = np.ma.asarray(truth)
    if given.ndim != 2 or not given.size or given.dtype.kind not in "biu":
        raise SegstudioError(f"A truth is an (H, W) array of integers, not {given.shape} of {given.dtype}.")
    return as_truth(given)
