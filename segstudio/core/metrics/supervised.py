"""Scores against ground truths, as Berkeley's benchmark defines them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import dimensions
from segstudio.core.imaging.image import Mask, plain
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.regions import known_pixels
from segstudio.core.imaging.tally import tally_overlaps
from segstudio.core.imaging.truth import Truth, as_truth
from segstudio.core.metrics.objects import ObjectCounts, count_objects, pool_counts


@dataclass(frozen=True)
class TruthScores:
    """Agreement with ground truths, averaged over them.

    Attributes
    ----------
    covering : each true region's best intersection over union, weighted by its area
    rand_index : the share of pixel pairs that both maps join, or both part
    variation : variation of information in bits, the sum of the next two
    splitting, merging : H(labels | truth) and H(truth | labels)
    object_covering : covering without the background; None unless a truth has both 0 and objects
    weight : the pixels compared, summed over the truths
    objects : the matched, true and found objects, summed likewise; 0 is no object in either map
    """

    covering: float
    rand_index: float
    variation: float
    splitting: float
    merging: float
    object_covering: float | None
    weight: int
    objects: ObjectCounts = field(default_factory=ObjectCounts)

    @property
    def f1(self) -> float | None:
        return self.objects.f1

    @property
    def precision(self) -> float | None:
        return self.objects.precision

    @property
    def recall(self) -> float | None:
        return self.objects.recall

    @property
    def count_error(self) -> float | None:
        return self.objects.count_error


class _Overlaps:
    """The contingency table of two label maps, as its cells that are not 0, and its margins."""

    def __init__(self, labels: Labels, count: int, truth: Labels, true_count: int) -> None:
        self.regions, self.true_regions, self.cells = tally_overlaps(labels, truth, count, true_count)
        self.areas = np.bincount(self.regions, self.cells)
        self.true_areas = np.bincount(self.true_regions, self.cells, true_count + 1)
        self.total = int(self.cells.sum())

    def entropies(self) -> tuple[float, float]:
        shares = self.cells / self.total
        splitting = shares * np.log2(self.true_areas[self.true_regions] / self.cells)
        merging = shares * np.log2(self.areas[self.regions] / self.cells)
        return float(splitting.sum()), float(merging.sum())

    def covered_areas(self) -> np.ndarray:
        unions = self.areas[self.regions] + self.true_areas[self.true_regions] - self.cells
        best = np.zeros(len(self.true_areas))
        np.maximum.at(best, self.true_regions, self.cells / unions)
        return best * self.true_areas

    def rand_index(self) -> float:
        areas, true_areas, cells = (
            np.square(counts, dtype=float).sum() for counts in (self.areas, self.true_areas, self.cells)
        )
        return float(1 - (areas + true_areas - 2 * cells) / max(self.total * (self.total - 1), 1))


class Truths:
    """The ground truths of one image or tile, numbered once to be compared with many label maps.

    Parameters
    ----------
    truths : (H, W) arrays of any integers, or one such array
        0 is background, and masked pixels are unknown. In a mask of booleans, or bytes of 0 and 255, each
        blob is an object.
    valid : (H, W) bool array
    """

    def __init__(self, truths: Iterable[ArrayLike], valid: Mask) -> None:
        self._maps: list[tuple[Labels, int, int]] = []
        for truth in [truths] if isinstance(truths, np.ndarray) and truths.ndim == 2 else truths:
            values = np.asarray(truth)
            if values.shape != valid.shape:
                size, wanted = dimensions(values.shape), dimensions(valid.shape)
                raise SegstudioError(f"The ground truth is {size} pixels, but the image is {wanted}.")
            if _is_black_and_white(values):
                truth = as_truth(truth)
                values = np.asarray(truth)
            known = known_pixels(truth, valid)
            numbered = renumber(values, known)
            zeros = known & (values == 0)
            background = int(numbered.flat[zeros.argmax()]) if zeros.any() else 0
            self._maps.append((numbered, int(numbered.max()), background))

    @property
    def nbytes(self) -> int:
        return sum(truth.nbytes for truth, _, _ in self._maps)

    @property
    def region_counts(self) -> list[int]:
        return [count for _, count, _ in self._maps]

    def entropies(self, labels: Labels) -> tuple[float, float]:
        """Splitting and merging in bits of labels 1..n, as means over the truths; 0 if none overlaps."""
        found = [overlaps.entropies() for overlaps, _ in self._overlaps(labels)] or [(0.0, 0.0)]
        splitting, merging = (sum(values) / len(found) for values in zip(*found, strict=True))
        return splitting, merging

    def compare(self, labels: Labels) -> TruthScores | None:
        """All the scores of labels 1..n, or None if no pixel has both a label and a truth."""
        scores = []
        for overlaps, background in self._overlaps(labels):
            covered, areas = overlaps.covered_areas(), overlaps.true_areas
            objects = None
            if background and areas[background] < overlaps.total:
                objects = float(np.delete(covered, background).sum() / np.delete(areas, background).sum())
            splitting, merging = overlaps.entropies()
            covering, variation = float(covered.sum()) / overlaps.total, splitting + merging
            rand_index = overlaps.rand_index()
            scores.append(
                TruthScores(covering, rand_index, variation, splitting, merging, objects, overlaps.total)
            )
        return pool(scores) if scores else None

    def compare_objects(self, values: np.ndarray, counted: Mask) -> TruthScores | None:
        """`compare` for any integers on the pixels `counted`, with their objects counted too."""
        scores = self.compare(renumber(values, counted))
        blobs = np.asarray(as_truth(values)) if _is_black_and_white(values) else values
        found = renumber(blobs, counted & (blobs != 0))
        counts = []
        for truth, _, background in self._maps:
            known = counted & (truth > 0)
            counts.append(count_objects(found, Truth(np.where(truth == background, 0, truth), ~known)))
        return scores and replace(scores, objects=pool_counts(counts))

    def _overlaps(self, labels: Labels) -> list[tuple[_Overlaps, int]]:
        labels, count = plain(labels, np.int32), int(labels.max())
        tables = []
        for truth, true_count, background in self._maps:
            if labels.shape != truth.shape:
                raise SegstudioError("The label map and the ground truth differ in size.")
            tables.append((_Overlaps(labels, count, truth, true_count), background))
        return [table for table in tables if table[0].total]


def _is_black_and_white(values: np.ndarray) -> bool:
    return values.dtype == bool or (values.dtype == np.uint8 and np.isin(values, (0, 255)).all().item())


def counted_pixels(labels: ArrayLike, valid: Mask) -> Mask:
    """A masked 0 still counts, or a map whose background is its nodata would never miss an object."""
    known = known_pixels(labels, valid)
    return known if known is valid else known | (valid & (np.asarray(labels) == 0))


def compare_with_truth(
    labels: ArrayLike, truths: Iterable[ArrayLike], valid: Mask | None = None
) -> TruthScores:
    """Compare a segmentation with one or more ground truths.

    Parameters
    ----------
    labels : (H, W) array of any integers
    truths : (H, W) arrays of any integers, or one such array
    valid : (H, W) bool array, optional
        The pixels that count; by default all.
    """
    valid = np.ones(np.shape(labels), bool) if valid is None else valid
    scores = Truths(truths, valid).compare_objects(np.asarray(labels), counted_pixels(labels, valid))
    if scores is None:
        raise SegstudioError("No pixel has both a label and a ground truth.")
    return scores


def pool(scores: Sequence[TruthScores]) -> TruthScores:
    """Join images' scores: covering by pixels, objects by count, the rest as means."""

    def mean(name: str) -> float:
        return sum(getattr(score, name) for score in scores) / len(scores)

    weight = sum(score.weight for score in scores)
    objects = [score.object_covering for score in scores if score.object_covering is not None]
    return TruthScores(
        covering=sum(score.covering * score.weight for score in scores) / weight,
        rand_index=mean("rand_index"),
        variation=mean("variation"),
        splitting=mean("splitting"),
        merging=mean("merging"),
        object_covering=sum(objects) / len(objects) if objects else None,
        weight=weight,
        objects=pool_counts(score.objects for score in scores),
    )
