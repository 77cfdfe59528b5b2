"""Frosio and Ratner's comparison and its pictures: adaptive k, one k and SLIC, with as many regions each."""

import io
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.labels import Labels, enlarge, renumber
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.segmentation import masked_background
from segstudio.core.imaging.tally import tally_borders
from segstudio.core.imaging.tiles import K_MAX, K_MIN
from segstudio.core.metrics.scores import Scorer, Scores
from segstudio.core.model.file import Model
from segstudio.core.pipeline.adaptive import AdaptiveSegmentation, adapt
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.rendering.pictures import Scene, display_rgb, heat_map, heat_range
from segstudio.core.segmenters.slic.segmenter import SlicSegmenter

METHODS = {"adaptive": "Adaptive", "constant": "Constant k", "slic": "SLIC"}
"""The methods' keys and titles, in the order of every table."""
SLIC_COMPACTNESS = 20.0

_MOST_KS, _MOST_SLIC_RUNS = 14, 5
_COUNT_TOLERANCE = 0.002
_SLIC_SURPLUS = 1.25
_LONG_SIDE = 480


@dataclass(frozen=True, eq=False)
class Comparison:
    """One image by the three methods. `labels`, on the source grid, and `scores` have the keys of METHODS."""

    adaptive: AdaptiveSegmentation
    constant_k: float
    labels: dict[str, Labels]
    scores: dict[str, Scores]

    @property
    def nbytes(self) -> int:
        held = self.adaptive.image.pixels, self.adaptive.k_map, *self.labels.values()
        return sum(array.nbytes for array in held)


def compare_methods(
    image: PreparedImage,
    model: Model,
    truths: Iterable[ArrayLike] = (),
    adaptive: AdaptiveSegmentation | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """Segment an image adaptively, then with one k and with SLIC into as many regions, and score all three.

    Parameters
    ----------
    image : PreparedImage
        Prepared with the model's setup. All three methods work at its working size.
    truths : label maps on the source grid
    adaptive : AdaptiveSegmentation, optional
        The model's result for this image, if it is at hand.
    """

    def stage(number: int) -> Progress:
        return lambda done, total: progress(100 * number + 100 * done // total, 400)

    if not image.source.valid.any():
        raise SegstudioError("The image has no valid pixel, so there is nothing to compare.")
    scorer = Scorer(image.source, truths)
    adaptive = adaptive or adapt(image, model, progress=stage(0))
    constant_k, constant = constant_like(image, adaptive, stage(1))
    labels = {"adaptive": adaptive.labels, "constant": constant, "slic": slic_like(image, adaptive, stage(2))}
    scores = {}
    for done, method in enumerate(METHODS):
        stage(3)(done, len(METHODS))
        scores[method] = scorer(masked_background(labels[method]))
    return Comparison(adaptive, constant_k, labels, scores)


def constant_like(
    image: PreparedImage, adaptive: AdaptiveSegmentation, progress: Progress = no_progress
) -> tuple[float, Labels]:
    """The one k whose number of regions comes nearest to an adaptive result's, and its labels."""
    if np.ptp(adaptive.tile_ks) == 0:
        return float(adaptive.tile_ks.flat[0]), adaptive.labels
    wanted = max(adaptive.count, 1)
    log_k, step, detours = float(np.log(adaptive.tile_ks).mean()), 0.15, 0
    best: tuple[int, float, Labels] | None = None
    sides: dict[bool, tuple[float, float]] = {}  # By "too many": the latest log k and its miss in log count.
    for done in range(_MOST_KS):
        progress(done, _MOST_KS)
        k = min(max(math.exp(log_k), K_MIN), K_MAX)
        labels = image.prepared.labels(k, None, **adaptive.parameters)
        count = int(labels.max())
        if best is None or abs(count - wanted) < best[0]:
            best = abs(count - wanted), k, labels
        if best[0] <= _COUNT_TOLERANCE * wanted:
            break
        if not detours:
            sides[count > wanted] = math.log(k), math.log(max(count, 0.5) / wanted)
        if len(sides) == 1:
            if k == (K_MAX if count > wanted else K_MIN):
                break
            log_k += step if count > wanted else -step
            step *= 2
            continue
        (fine, surplus), (coarse, lack) = sides[True], sides[False]
        if abs(coarse - fine) > 0.01:
            log_k = fine + (coarse - fine) * min(max(surplus / (surplus - lack), 0.2), 0.8)
        else:  # The count jumps here. It is ragged along k, so it may come nearer a little way off.
            detours += 1
            log_k = fine + 0.03 * detours * (-1) ** detours
    assert best is not None
    return best[1], image.enlarged(best[2])


def slic_like(
    image: PreparedImage, adaptive: AdaptiveSegmentation, progress: Progress = no_progress
) -> Labels:
    """SLIC's superpixels, as many as an adaptive result has regions.

    SLIC's grid allows only certain counts. So a few too many are made, and the smallest join a neighbour,
    as SLIC's own last pass does with fragments.
    """
    wanted = max(adaptive.count, 1)
    prepared = SlicSegmenter(sigma=0).prepare(image.normalised)
    area, runs = np.count_nonzero(image.normalised.valid) / (1.1 * wanted), []
    for done in range(_MOST_SLIC_RUNS):
        progress(done, _MOST_SLIC_RUNS)
        k = (math.sqrt(area) / 3) ** 2.5  # Superpixels are about 3 k^0.4 pixels across.
        runs.append(prepared.labels(k, None, compactness=SLIC_COMPACTNESS))
        count = int(runs[-1].max())
        if wanted <= count <= _SLIC_SURPLUS * wanted + 3:
            break
        area *= count / (1.1 * wanted + 1)
    labels = min(runs, key=lambda run: (run.max() < wanted, abs(int(run.max()) - wanted)))
    return image.enlarged(_absorb_smallest(labels, wanted))


def _absorb_smallest(labels: Labels, wanted: int) -> Labels:
    """Join the smallest regions to the neighbour with the longest border, until `wanted` are left."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    while (count := int(labels.max())) > wanted:
        first, second, lengths = tally_borders(labels, count)
        if not len(first):
            break
        regions, others = np.concatenate([first, second]), np.concatenate([second, first])
        order = np.lexsort((-np.tile(lengths, 2), regions, np.bincount(labels.ravel())[regions]))
        joins = order[np.diff(regions[order], prepend=0) != 0][: count - wanted]
        graph = coo_array(
            (np.ones(len(joins)), (regions[joins], others[joins])), shape=(count + 1, count + 1)
        )
        labels = renumber(connected_components(graph, directed=False)[1][labels], labels > 0)
    return labels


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
