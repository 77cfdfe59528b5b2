"""How well a judged tile matches the whole image's result: python -m benchmarks.tile_match [SEGMENTER...]"""

import sys
import time

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.common import bsds_images, data_folder, print_table
from segstudio.core import read_image
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import tile_grid
from segstudio.core.learning.ladder import prepare_tile
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter

KS = (100, 316, 1000)


def measure(segmenter, images, tiles_each):
    """Medians: the adjusted Rand index at each of KS, the difference in U_w, and the CPU time of a ladder."""
    agreements, uw_errors, seconds = [], [], []
    for seed, normalised in enumerate(images):
        prepared = segmenter.prepare(normalised)
        wholes = [prepared.labels(k) for k in KS]
        rects = tile_grid(normalised.shape).rects()
        rects = [rects[index] for index in np.random.default_rng(seed).permutation(len(rects))[:tiles_each]]
        for rect in rects:
            tile = prepare_tile(segmenter, normalised, rect)
            for step, whole in zip(tile.sweep(KS), wholes, strict=True):
                crop = whole[rect.slices]
                agreements.append(adjusted_rand_score(step.labels.ravel(), crop.ravel()))
                uw_errors.append(abs(step.uw - tile.uncertainty(crop)))
        start = time.process_time()
        prepare_tile(segmenter, normalised, rects[0]).sweep()
        seconds.append(time.process_time() - start)
    medians = np.median(np.reshape(agreements, (-1, len(KS))), axis=0)
    return [
        *(f"{each:.2f}" for each in medians),
        f"{np.median(uw_errors):.4f}",
        f"{1000 * np.median(seconds):.0f}",
    ]


def main():
    small = [normalise(read_image(path)) for path in bsds_images("val")[::10]]
    large = [normalise(read_image(path)) for path in sorted((data_folder() / "photos").glob("*.jpg"))]
    rows = []
    for name in sys.argv[1:] or SEGMENTERS:
        segmenter = make_segmenter(name)
        rows.append([name, "BSDS500", *measure(segmenter, small, 4)])
        rows.append([name, "3 to 6 megapixels", *measure(segmenter, large, 40)])
    print_table(["segmenter", "images", *(f"k = {k}" for k in KS), "U_w differs by", "ladder, CPU ms"], rows)


if __name__ == "__main__":
    main()
