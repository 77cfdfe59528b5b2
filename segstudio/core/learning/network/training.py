"""From examples to a `learned` segmenter, which trains only as long as held-out examples speak for it.

Three networks train side by side: one on all the examples, which is the result, and two that each leave half
of them out. What those two make of the examples that they have not seen decides everything else.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import methodcaller
from threading import Lock
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

from segstudio.core._support.parallel import parallel_map
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.tiles import TILE_SIZE
from segstudio.core.imaging.truth import Truth
from segstudio.core.learning.network.samples import Sample, first_segmenter, halves
from segstudio.core.learning.network.views import Outlined, Variation, random_batch
from segstudio.core.metrics.objects import ObjectCounts, count_objects, pool_counts
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.learned.basins import MIDDLE_K, USUAL_DIP, Basins
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.learned.segmenter import LearnedSegmenter

CHECKS = (60, 180, 450, 1000, 2200)
"""The steps after which held-out examples are scored. The last two need many examples."""

SIDE, VIEWS, RATE, AVERAGING = 96, 4, 0.003, 0.03
VARIATION = Variation()
_DIPS, _CONFIDENCES = (0.6, 0.7, USUAL_DIP, 0.9, 1.0), (0.6, 0.7, 0.8, 0.85, 0.9)
_SHARES = 0.4, 0.7, 1.0
"""Training on a few tiles forgets things that they do not show. Stopping short of its weights keeps them."""

_MOST_SCORED_PIXELS, _MOST_TRAINED_PIXELS = 1_500_000, 80_000_000


class Trained(NamedTuple):
    """A result so far, with the objects that it and the untaught segmenter found in held-out examples.

    With too few objects to hold any out, there are no counts. Unless it `is_better`, keep the untaught one.
    """

    segmenter: LearnedSegmenter
    steps: int
    held_out: ObjectCounts | None = None
    untaught: ObjectCounts | None = None

    @property
    def is_better(self) -> bool:
        return not (self.held_out and self.untaught) or _f1(self.held_out) >= _f1(self.untaught)


def train_network(
    samples: Sequence[Sample],
    untaught: tuple[Segmenter, float],
    seed: int = 0,
    progress: Progress = no_progress,
) -> Iterator[Trained]:
    """Ever better results, the first within seconds. `untaught` is the segmenter and k to beat."""
    first = first_segmenter(samples)
    parts = halves(samples[0]) if len(samples) == 1 and samples[0].truth.max() >= 4 else samples
    parts = _some(parts, _MOST_TRAINED_PIXELS)
    folds = _folds(parts)
    checks = _checks(samples) if folds else CHECKS[:2]
    shares = _SHARES if len(samples) < 3 else _SHARES[1:]
    counter = _Counter(checks[-1] * (1 + len(folds)), progress)
    axes = first.weights["axes"]
    outlines = parallel_map(lambda sample: sample.outlined(first, axes), parts)
    whole = _Run(first, outlines, (seed, 0), counter)
    if not folds:
        for steps in checks:
            whole.advance(steps)
            yield Trained(whole.segmenter(shares[0]), steps)
        return

    trials = [
        _Run(first, [each for i, each in enumerate(outlines) if i not in fold], (seed, number), counter)
        for number, fold in enumerate(folds, 1)
    ]
    scored = [
        [
            _HeldOut(each, first.min_size)
            for each in _some([parts[i] for i in sorted(fold)], _MOST_SCORED_PIXELS)
        ]
        for fold in folds
    ]
    segmenter, k = untaught
    baseline = pool_counts(
        parallel_map(lambda each: each.count(segmenter.prepare(each.normalised).labels(k)), chain(*scored))
    )
    best = -1.0
    for steps in checks:
        parallel_map(methodcaller("advance", steps), [whole, *trials])
        results: list[tuple[float, dict, ObjectCounts]] = []
        for share in shares:
            pairs = [(run.segmenter(share), fold) for run, fold in zip(trials, scored, strict=True)]
            seen = [(segmenter, each) for segmenter, fold in pairs for each in fold]
            found = _calibrated(first, parallel_map(lambda pair: pair[1].seen_by(pair[0]), seen))
            if not results or _clearly_above(found[1], _f1(results[-1][2])):
                results.append((share, *found))
        share, settings, counts = results[-1]
        result = whole.segmenter(share)
        # Longer training usually helps, so it must be seen to harm: by more than two objects' worth.
        if _f1(counts) >= best - 2 / max(counts.true, 1):
            best = max(best, _f1(counts))
            yield Trained(result.model_copy(update=settings), steps, counts, baseline)
        elif steps >= CHECKS[min(2, len(CHECKS) - 1)]:
            return


class _HeldOut:
    """A sample to score on. Slivers that its edge cuts off, true or found, say nothing and do not count."""

    def __init__(self, sample: Sample, min_size: int) -> None:
        self.normalised, self._exposure, self._sliver = sample.normalised, sample.exposure, min_size
        regions, unknown = sample.truth.filled(0), ~sample.known
        self._rim = binary_dilation(unknown, iterations=2)
        self._truth = Truth(regions, unknown | self._slivers(regions, min_size))

    def seen_by(self, segmenter: LearnedSegmenter) -> tuple[Basins, "_HeldOut"]:
        return segmenter.basins(self.normalised, self._exposure), self

    def count(self, labels: Labels) -> ObjectCounts:
        labels = np.where(self._truth.mask, 0, labels)
        return count_objects(np.where(self._slivers(labels, self._sliver / 2), 0, labels), self._truth)

    def _slivers(self, labels: Labels, area: float) -> np.ndarray:
        areas = np.bincount(labels.ravel())
        cut = np.bincount(labels[self._rim], minlength=len(areas)) > 0
        cut[0] = False
        return (cut & (areas < area))[labels]


def _f1(counts: ObjectCounts) -> float:
    return 1.0 if counts.f1 is None else counts.f1


def _clearly_above(counts: ObjectCounts, f1: float) -> bool:
    return _f1(counts) > f1 + 2 / max(counts.true, 1)


def _folds(samples: Sequence[Sample]) -> list[set[int]]:
    """Two halves with as many objects each, and whole images in either where there are several."""
    sources = [each.source for each in samples]
    for keys in sources, range(len(samples)):
        groups: dict[object, list[int]] = {}
        for index, key in enumerate(keys):
            groups.setdefault(key, []).append(index)
        folds: list[set[int]] = [set(), set()]
        objects = [0, 0]
        sizes = [
            (sum(int(samples[i].truth.filled(0).max()) for i in group), group) for group in groups.values()
        ]
        for size, group in sorted(sizes, reverse=True):
            side = int((objects[1], len(folds[1])) < (objects[0], len(folds[0])))
            folds[side].update(group)
            objects[side] += size
        if min(objects) >= max(2, sum(objects) / 4):
            return folds
    return []


def _checks(samples: Sequence[Sample]) -> tuple[int, ...]:
    tiles = sum(int(sample.known.sum()) for sample in samples) / (TILE_SIZE[0] * TILE_SIZE[1])
    return CHECKS[: 3 + (tiles > 16) + (tiles > 100)]


def _some(samples: Sequence[Sample], most_pixels: int) -> Sequence[Sample]:
    """An even choice of about `most_pixels` at most."""
    return samples[:: sum(sample.truth.size for sample in samples) // most_pixels + 1]


def _calibrated(
    segmenter: LearnedSegmenter, found: list[tuple[Basins, _HeldOut]]
) -> tuple[dict, ObjectCounts]:
    """The dip and confidence that suit held-out examples. Each step from the middle must win an object."""

    def counts(settings: dict) -> ObjectCounts:
        tried = segmenter.model_copy(update=settings)
        return pool_counts(each.count(tried.objects(basins).labels(MIDDLE_K)) for basins, each in found)

    settings: dict[str, float] = {}
    for name, values in ("confidence", _CONFIDENCES), ("dip", _DIPS):
        if name == "dip" or segmenter.has_background:
            tried = parallel_map(counts, [settings | {name: value} for value in values])
            merits = [_f1(each) - abs(i - 2) / max(each.true, 1) for i, each in enumerate(tried)]
            chosen = int(np.argmax(merits))
            settings[name] = values[chosen]
    return settings, tried[chosen]


class _Counter:
    """The steps of all the runs together."""

    def __init__(self, total: int, progress: Progress) -> None:
        self._done, self._total, self._progress, self._lock = 0, total, progress, Lock()

    def count(self) -> None:
        with self._lock:
            self._done += 1
            self._progress(self._done, self._total)


class _Run:
    """One network in training."""

    def __init__(
        self, first: LearnedSegmenter, images: list[Outlined], seed: tuple[int, int], counter: _Counter
    ) -> None:
        from segstudio.core.learning.network.descent import Descent, output_loss

        self._first, self._images, self._counter = first, images, counter
        self._descent = Descent(
            {name: value for name, value in first.weights.items() if name != "axes"}, output_loss
        )
        self._random, self._steps = np.random.default_rng(seed), 0
        # Between every example and every pixel counting alike.
        chances = np.sqrt([len(image.centres) for image in images]) + 1e-9
        self._chances = chances / chances.sum()

    def advance(self, steps: int) -> None:
        while self._steps < steps:
            self._steps += 1
            chosen = self._random.choice(len(self._images), VIEWS, p=self._chances)
            batch = random_batch([(self._images[i], VARIATION) for i in chosen], SIDE, self._random)
            self._descent.step(batch, RATE * min(self._steps / 5, 1), max(AVERAGING, min(4 / self._steps, 1)))
            self._counter.count()

    def segmenter(self, share: float) -> LearnedSegmenter:
        """With weights that lie `share` of the way from the first to the trained ones."""
        first = self._first.weights
        mixed = {
            name: first[name] + share * (value - first[name]) for name, value in self._descent.weights.items()
        }
        return self._first.model_copy(update={"network": Network.of({**first, **mixed})})
