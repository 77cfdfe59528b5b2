"""Fit the merge segmenter's weights to BSDS500's train split: `python -m scripts.fit_merge`.

It takes about 12 minutes on one core. Every draw is seeded. New weights give other labels, so raise
MergeSegmenter.version and make the starter models again. They also change what the `reference_` features of
stored verdicts and models mean.
"""

from pathlib import Path

import numpy as np
from rich.progress import track

from benchmarks.common import bsds_images, bsds_truth
from scripts.merge_fitting.cost import fit_cost, ladder_heights, make_case
from scripts.merge_fitting.filters import FilterFitting, zoomed, zoomed_examples
from scripts.merge_fitting.scenes import blob_scene
from segstudio.core.io.read.images import read_image
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.segmenters.merge.segmenter import WEIGHTS_FILE

STEPS, SCENES = 6000, 14

Picture = tuple[np.ndarray, np.ndarray]
"""(H, W, 3) pixels and (truths, H, W) regions."""


def fit_filters(photos: list[Picture]) -> dict[str, np.ndarray]:
    pictures = photos + [blob_scene(seed) for seed in range(SCENES)]
    examples = [example for picture in pictures for example in zoomed_examples(*picture)]
    fitting = FilterFitting(STEPS)
    for _ in track(range(STEPS), "Fitting the filters"):
        fitting.step(examples)
    return fitting.weights


def fit_merging(photos: list[Picture], filters: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The cost and the scale of k. Further views and scenes give cues that the filters have not met."""
    views = [zoomed(rgb[:, ::-1], truths[..., ::-1], 0.85) for rgb, truths in photos]
    scenes = [blob_scene(SCENES + seed) for seed in range(SCENES)]
    cases = [make_case(*picture, filters) for picture in photos + views + scenes]
    cost = fit_cost(cases)
    return {**cost, "ladder_heights": ladder_heights(cases[: len(photos)], cost)}


def main() -> None:
    photos = [
        (read_image(path).pixels, np.uint16([truth.regions for truth in read_label_maps(bsds_truth(path))]))
        for path in bsds_images("train")
    ]
    filters = fit_filters(photos)
    target = Path(__file__).parents[1] / "resources" / WEIGHTS_FILE
    np.savez_compressed(target, **filters, **fit_merging(photos, filters))
    print(f"Wrote {target}.")


if __name__ == "__main__":
    main()
