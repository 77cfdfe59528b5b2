"""Fit the shipped weights to BSDS500's train split and generated scenes: `python -m scripts.fit_merge`.

It takes about half an hour on one core. Every draw is seeded. New weights give other labels, so they belong
to a new version of `merge`, with a starter model of its own; the earlier versions' files stay.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from rich.progress import track

from benchmarks.common import bsds_images, bsds_truth
from scripts.merge_fitting.cost import fit_cost, ladder_heights, make_case
from scripts.merge_fitting.drawings import drawing
from scripts.merge_fitting.network import as_outlined, finish_network, fit_network
from scripts.merge_fitting.scenes import scene
from segstudio.core.io.read.images import read_image
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.segmenters.merge.network import Weights
from segstudio.core.segmenters.merge.segmenter import NEWEST

SCENES, COST_SCENES, DRAWINGS, COST_DRAWINGS = 1800, 200, 400, 80

Picture = tuple[np.ndarray, np.ndarray]
"""(H, W, 3) pixels and (people, H, W) regions."""


def generated(seeds: range, make: Callable = scene) -> list[Picture]:
    return [(rgb, regions[None]) for rgb, regions in map(make, track(seeds, "Generating scenes"))]


def mirrored_and_smaller(rgb: np.ndarray, truths: np.ndarray) -> Picture:
    size = [round(side * 0.85) for side in rgb.shape[1::-1]]
    pixels = Image.fromarray(rgb[:, ::-1]).resize(size, Image.Resampling.LANCZOS)
    regions = [Image.fromarray(each[:, ::-1]).resize(size, Image.Resampling.NEAREST) for each in truths]
    return np.array(pixels), np.stack(regions)


def fit_merging(photos: list[Picture], half_way: Weights, final: Weights) -> Weights:
    """Add the cost and the scale of k.

    The final network knows these photographs too well. The one from half-way errs as it would on new ones.
    """
    half_way, final = ({**weights, "corrects_exposure": np.array(True)} for weights in (half_way, final))
    cases = [
        make_case(*picture, final) for picture in photos + generated(range(SCENES, SCENES + COST_SCENES))
    ]
    drawings = generated(range(DRAWINGS, DRAWINGS + COST_DRAWINGS), drawing)
    cases += [make_case(*picture, final) for picture in drawings]
    cases += [make_case(*mirrored_and_smaller(*photo), half_way) for photo in photos]
    cost = fit_cost(cases)
    return {**final, **cost, "ladder_heights": ladder_heights(cases[: len(photos)], cost)}


def main() -> None:
    photos = [
        (read_image(path).pixels, np.uint16([truth.regions for truth in read_label_maps(bsds_truth(path))]))
        for path in bsds_images("train")
    ]
    outlines = [as_outlined(*photo, has_objects=False) for photo in photos]
    scenes = [as_outlined(*each, has_objects=True) for each in generated(range(SCENES))]
    drawings = [as_outlined(*each, has_objects=True) for each in generated(range(DRAWINGS), drawing)]
    half_way, final = fit_network(outlines, scenes)
    networks = half_way, finish_network(final, outlines, scenes, drawings)
    target = Path(__file__).parents[1] / "resources" / f"merge-weights-{NEWEST}.npz"
    np.savez_compressed(target, **fit_merging(photos, *networks))
    print(f"Wrote {target}.")


if __name__ == "__main__":
    main()
