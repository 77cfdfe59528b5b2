"""Choosing a segmentation for a target scale, given as a length or a number of regions."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core._support.warning import warn
from segstudio.core.imaging.image import ImageLike, Mask, as_image
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.lengths import read_scale, scale_in_pixels
from segstudio.core.imaging.normalised import BandMapping
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.metrics.quality import QualityMeter
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.pipeline.scale_survey import Candidate, ScaleChoice, ScaleSurvey, Trials
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.registry import make_segmenter

TOLERANCE = 1.25
"""A candidate meets a target if its scale is within this factor of it."""

_MOST_ATTEMPTS = 5


@dataclass(frozen=True)
class Suggestion:
    """The candidate for a target scale, whose quality has Q_r for it, and the scales within reach."""

    candidate: Candidate
    target_scale: float
    reachable: tuple[float, float]

    @property
    def meets_target(self) -> bool:
        return self.candidate.offset(self.target_scale) <= TOLERANCE

    @property
    def note(self) -> str:
        """A sentence on why the target is missed, or nothing."""
        if self.meets_target:
            return ""
        low, high = self.reachable
        return (
            f"No segmentation comes near the scale {round(self.target_scale, 1):g}: "
            f"the nearest has {self.candidate.scale:.1f}, and the image allows {low:.1f} to {high:.1f}."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaleSegmentation(Segmentation):
    """A segmentation for a target scale, and the suggestion as measured on it."""

    suggestion: Suggestion


class ScaleCandidates:
    """An image's segmentations over k and min_size, scored once for every target. Threads may share it.

    Parameters
    ----------
    image : PreparedImage
        No candidate has a min_size below its segmenter's.
    progress : may be called from several threads
    largest_scale : float
        Saves the work on scales far above it.

    Attributes
    ----------
    candidates : tuple of Candidate, by rising scale
    reachable : the lowest and the highest scale
    """

    def __init__(
        self, image: PreparedImage, progress: Progress = no_progress, largest_scale: float = math.inf
    ) -> None:
        if not image.source.valid.any():
            raise SegstudioError("The image has no valid pixel, so it has no scale.")
        self.image = image
        self._trials = Trials(image.setup.segmenter, image.normalised, image.prepared)
        self.candidates = tuple(ScaleSurvey(image, self._trials, progress).run(largest_scale))
        self._eligible = [each for each in self.candidates if each.quality.q0 is not None] or self.candidates
        self.reachable = self._eligible[0].scale, self._eligible[-1].scale

    @property
    def nbytes(self) -> int:
        return self._trials.nbytes

    def suggest(self, target_scale: float) -> Suggestion:
        """The highest Q_r among the candidates that meet the target, or else the nearest. Segments nothing.

        Q_0 falls faster than the scale rises, so the highest Q_r of all would ignore the target.
        """
        target_scale = scale_in_pixels(target_scale, None)

        def merit(candidate: Candidate) -> tuple[float, float]:
            offset = candidate.offset(target_scale)
            return (candidate.quality.q0 or 0) / offset if offset <= TOLERANCE else -1, -offset

        best = max(self._eligible, key=merit)
        return Suggestion(replace(best, quality=best.quality.at(target_scale)), target_scale, self.reachable)

    def has_labels(self, candidate: Candidate) -> bool:
        """Whether a candidate can be resolved without segmenting."""
        return not candidate.estimated and self._trials.holds(candidate.setting)

    def labels(self, candidate: Candidate) -> Labels:
        """A candidate's labels on the source grid. Only a large image may need segmenting for them."""
        return self.image.enlarged(self._trials.labels(candidate.setting))

    def resolve(self, target_scale: float, progress: Progress = no_progress) -> ScaleSegmentation:
        """The suggestion with its labels. An estimate is measured and, if it then misses, aimed again."""
        suggestion = self.suggest(target_scale)
        candidate = suggestion.candidate
        if not candidate.estimated:
            return self._result(self.labels(candidate), suggestion)
        meter, setting = QualityMeter(self.image.source), candidate.setting
        measured: dict[ScaleChoice, Candidate] = {}
        stretch, power = 1.0, 2.0  # The mean area grows about as k and min_size do together.
        while setting not in measured and len(measured) < _MOST_ATTEMPTS:
            progress(len(measured), _MOST_ATTEMPTS)
            labels = self.image.enlarged(self._trials.labels(setting))
            found = measured[setting] = Candidate(*setting, meter(labels).at(target_scale))
            if found.offset(target_scale) <= TOLERANCE or not (suggestion.meets_target and found.scale):
                break
            if stretch != 1 and (stretch > 1) == (found.scale > target_scale):
                power /= 2
            stretch = (target_scale / found.scale) ** power
            setting = self._trials.stretched(setting, stretch)
        best = min(measured.values(), key=lambda each: each.offset(target_scale))
        labels = labels if best is found else self.labels(best)
        reachable = min(self.reachable[0], best.scale), max(self.reachable[1], best.scale)
        return self._result(labels, Suggestion(best, target_scale, reachable))

    def _result(self, labels: Labels, suggestion: Suggestion) -> ScaleSegmentation:
        image = self.image
        return ScaleSegmentation(
            image.image, image.source, labels, suggestion.candidate.k, suggestion=suggestion
        )


def scale_for_regions(valid: Mask, n_regions: int) -> float:
    """The scale at which an image, whose valid pixels are given, has `n_regions` regions."""
    if n_regions < 1:
        raise SegstudioError(f"The number of regions is 1 or more, not {n_regions}.")
    return math.sqrt(np.count_nonzero(valid) / n_regions)


def segment_at_scale(
    image: ImageLike | PreparedImage,
    target_scale: float | str,
    segmenter: str | Segmenter = "graph",
    *,
    working_size: WorkingSize | str | int = NATIVE,
    bands: BandMapping | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> ScaleSegmentation:
    """Segment an image so that its mean region is about as large as a square of side `target_scale`.

    Of the settings that come within a factor 1.25, the one with the highest Q_r is taken. With none,
    the nearest is taken, and a warning gives the scales within reach.

    Parameters
    ----------
    image : Image, (H, W) or (H, W, bands) array, or PreparedImage, which brings its own settings
    target_scale : float or str
        In pixels of the image or, where it states its pixel size, a length such as "2.5km" or "12um".
    segmenter, **settings
        As for `segment`. ``min_size`` is the lowest that is tried.

    Returns
    -------
    result : ScaleSegmentation
        Its ``labels``, and in ``suggestion.candidate`` their ``k``, ``min_size`` and ``quality``.
    """
    read_scale(target_scale)  # Refuses a bad one before the slow work.
    if not isinstance(image, PreparedImage):
        if not isinstance(bands, BandMapping | None):
            raise SegstudioError(f"Give the bands as a BandMapping, not as {type(bands).__name__}.")
        setup = Setup(segmenter=make_segmenter(segmenter, **settings), bands=bands or BandMapping())
        image, size = as_image(image), WorkingSize.parse(working_size)
        size.refuse_if_finer(image.pixel_size)
        image = PreparedImage(image, setup, size)
    target_scale = scale_in_pixels(target_scale, image.image.pixel_size)
    candidates = ScaleCandidates(image, progress, largest_scale=min(target_scale, max(image.source.shape)))
    if not candidates.suggest(target_scale).meets_target:
        candidates = ScaleCandidates(image, progress)  # The warning tells the whole range.
    result = candidates.resolve(target_scale, progress)
    if result.suggestion.note:
        warn(result.suggestion.note)
    return result
