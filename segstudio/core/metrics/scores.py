"""All the scores of a label map together, and ranking by them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.image import ImageLike
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.regions import RegionStatistics, known_pixels, region_statistics
from segstudio.core.metrics import classic
from segstudio.core.metrics.quality import QualityMeter, ScaleQuality
from segstudio.core.metrics.score_info import SCORE_INFO, TRUTH_SCORES, UNSUPERVISED_SCORES
from segstudio.core.metrics.supervised import Truths, TruthScores, counted_pixels
from segstudio.core.metrics.uncertainty import Uncertainty

_PIXELS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class Scores(Mapping[str, float | None]):
    """A label map's scores, also by the keys of `SCORE_INFO`. An undefined one is None, never NaN.

    The keys of the scores against a ground truth are there only if one was given.
    """

    quality: ScaleQuality
    uw: float | None = None
    f: float | None = None
    q: float | None = None
    f_rc: float | None = None
    e: float | None = None
    inter_class: float | None = None
    intra_class: float | None = None
    truth: TruthScores | None = None

    @property
    def ratio(self) -> float | None:
        if self.inter_class is None or not self.intra_class:
            return None
        return 1000 * self.inter_class / self.intra_class

    def at(self, target_scale: float | None) -> "Scores":
        """The same scores with Q_r for another target. Nothing is measured again."""
        return replace(self, quality=self.quality.at(target_scale))

    def __getitem__(self, key: str) -> float | None:
        if key not in self._keys:
            raise KeyError(key)
        return getattr(
            self.truth if key in TRUTH_SCORES else self if hasattr(self, key) else self.quality, key
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def _keys(self) -> Mapping[str, object]:
        return SCORE_INFO if self.truth else UNSUPERVISED_SCORES


class Scorer:
    """Scores many label maps of one image, doing once what they share. Threads may share it."""

    def __init__(self, image: ImageLike | NormalisedImage, truths: Iterable[ArrayLike] = ()) -> None:
        self.normalised = normalise(image)
        self._truths = Truths(truths, self.normalised.valid)
        self._meter = QualityMeter(self.normalised)
        self._uncertainty = Uncertainty(self.normalised)

    @property
    def nbytes(self) -> int:
        return self._meter.nbytes + self._uncertainty.nbytes + self._truths.nbytes

    def __call__(self, labels: ArrayLike, target_scale: float | None = None) -> Scores:
        """Score any integers. Masked pixels are left out, but a truth still counts those that are 0."""
        valid, values = known_pixels(labels, self.normalised.valid), np.asarray(labels)
        if valid is not self.normalised.valid:  # They must stay out of the blur too.
            scores = Scorer(NormalisedImage(self.normalised.values, valid))(values)
        else:
            regions = region_statistics(self.normalised, renumber(labels, valid))
            scores = (
                self._of_regions(regions) if regions.n_regions else Scores(self._meter.of_regions(regions))
            )
        if self._truths.region_counts:
            counted = counted_pixels(labels, self.normalised.valid)
            scores = replace(scores, truth=self._truths.compare_objects(values, counted))
        return scores.at(target_scale)

    def _of_regions(self, regions: RegionStatistics) -> Scores:
        normalised, labels = self.normalised, regions.labels
        jobs: list[Callable[[], Any]] = [
            lambda: (self._meter.of_regions(regions), classic.f_rc_and_contrast(normalised, regions)),
            lambda: classic.entropy_measure(normalised, regions),
            lambda: self._uncertainty(labels),
        ]
        spread = parallel_map if labels.size > _PIXELS_WORTH_THREADS else map
        (quality, (f_rc, inter_class)), e, uw = spread(lambda job: job(), jobs)
        f, q = classic.f_and_q(regions)
        return Scores(quality, uw, f, q, f_rc, e, inter_class, classic.intra_class_uniformity(regions))


def score_all(
    image: ImageLike | NormalisedImage,
    labels: ArrayLike,
    target_scale: float | None = None,
    truths: Iterable[ArrayLike] = (),
) -> Scores:
    """Every score of a segmentation, from one measurement of its regions.

    Parameters
    ----------
    image : Image, or (H, W) or (H, W, bands) array
    labels : (H, W) array of any integers
    target_scale : float, optional
        The scale in pixels that Q_r is taken for.
    truths : (H, W) arrays of any integers, or one such array

    Examples
    --------
    >>> scores = score_all(np.array([[0, 2, 90, 92]], np.uint8), [[0, 0, 1, 1]], truths=[[[5, 5, 7, 7]]])
    >>> scores["n_regions"], scores["covering"], scores["qr"]
    (2, 1.0, None)
    """
    return Scorer(image, truths)(labels, target_scale)


def rank(scores: Sequence[Mapping[str, float | None]], key: str) -> list[int | None]:
    """Each label map's place by one score, from 1. Ties share a place, and an undefined score has none.

    A map of one region has no place by a score that needs no truth: some of them are at their best there.
    """
    if key not in SCORE_INFO or SCORE_INFO[key].higher_is_better is None:
        choices = ", ".join(name for name, info in SCORE_INFO.items() if info.higher_is_better is not None)
        raise SegstudioError(f"There is no ranking by '{key}': choose from {choices}.")
    sign = 1 if SCORE_INFO[key].higher_is_better else -1
    values = [each.get(key) if key in TRUTH_SCORES or each["n_regions"] != 1 else None for each in scores]
    merits = [sign * value for value in values if value is not None]
    return [None if value is None else 1 + sum(merit > sign * value for merit in merits) for value in values]


def ranking_key(scores: Sequence[Scores]) -> str:
    """The score to rank by unless the user names one: covering with a truth, Q_r with a target, else Q_0."""
    if any(each.truth for each in scores):
        return (
            "object_covering"
            if any(each.get("object_covering") is not None for each in scores)
            else "covering"
        )
    return "qr" if any(each.quality.target_scale for each in scores) else "q0"
