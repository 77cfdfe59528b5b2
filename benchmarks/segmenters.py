"""Every segmenter against BSDS500's human segmentations: python -m benchmarks.segmenters [NAME...]

Scales are chosen and models taught on the train split, and scored on val. A NAME picks a segmenter,
"peers", or "growth", which is merge's time on large photographs.
"""

import statistics
import sys
import time
from bisect import bisect_left
from functools import cache, partial

import cv2
from skimage.segmentation import felzenszwalb, slic

from benchmarks.common import bsds_images, bsds_truth, large_photograph, print_table, race
from segstudio.core import adaptive_segment, read_image, starter_model
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.learning.teaching import choose_detail, measure_image
from segstudio.core.learning.training import train
from segstudio.core.metrics.supervised import Truths, pool
from segstudio.core.model.file import starter_names
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter

SIGMA, MIN_SIZE = 0.8, 50
PEERS = {
    "scikit-image felzenszwalb": (
        lambda rgb: partial(felzenszwalb, rgb, sigma=SIGMA, min_size=MIN_SIZE),
        (200, 300, 450, 700, 1000),
    ),
    "scikit-image slic": (lambda rgb: partial(slic, rgb), (2, 4, 6, 9, 14)),
    "OpenCV graph": (
        lambda rgb: (
            lambda k: cv2.ximgproc.segmentation.createGraphSegmentation(SIGMA, k, MIN_SIZE).processImage(rgb)
        ),
        (300, 450, 700, 1000, 1500),
    ),
}
"""For each, what turns an image into a function of its scale, and the scales to choose from."""


class Picture:
    def __init__(self, path):
        self.name, self.normalised = path.name, normalise(read_image(path))
        self.rgb = self.normalised.values
        self.maps = [each.regions for each in read_label_maps(bsds_truth(path))]
        self.truths = Truths(self.maps, self.normalised.valid)

    def scores(self, regions):
        return self.truths.compare(renumber(regions, self.normalised.valid))


@cache
def pictures(split):
    return [Picture(path) for path in bsds_images(split)[:: 4 if split == "train" else 1]]


def row(name, scale, run):
    run(pictures("val")[0].rgb)
    scores, seconds = [], []
    for picture in pictures("val"):
        start = time.perf_counter()
        regions = run(picture.rgb)
        seconds.append(time.perf_counter() - start)
        scores.append(picture.scores(regions))
    pooled = pool(scores)
    figures = f"{pooled.covering:.3f}", f"{pooled.rand_index:.3f}", f"{pooled.variation:.2f}"
    return [name, scale, *figures, f"{1000 * statistics.median(seconds):.0f}"]


def constant_row(name, prepare, scales):
    """At the scale where covering of the train images peaks, which is found by bisecting its slope."""
    prepared = [(picture, prepare(picture.rgb)) for picture in pictures("train")]

    @cache
    def covering(index):
        return pool([picture.scores(labels(scales[index])) for picture, labels in prepared]).covering

    peak = bisect_left(range(len(scales) - 1), True, key=lambda index: covering(index) >= covering(index + 1))
    return row(name, f"constant, {scales[peak]:.0f}", lambda rgb: prepare(rgb)(scales[peak]))


def taught_model(name):
    setup = Setup(segmenter=make_segmenter(name))
    lessons = [
        measure_image(each.normalised, ImageRef(each.name), each.maps, setup)
        for each in pictures("train")[::2]
    ]
    detail = choose_detail(lessons)
    return train([record for lesson in lessons for record in lesson.records(setup, detail)], setup)


def segmenter_rows(name):
    model = starter_model(name) if name in starter_names() else taught_model(name)
    origin = "starter" if model.is_starter else "taught"
    return [
        constant_row(name, lambda rgb: model.setup.segmenter.prepare(normalise(rgb)).labels, LADDER),
        row(name, f"adaptive, {origin}", lambda rgb: adaptive_segment(rgb, model).labels),
    ]


def growth():
    model, rows = starter_model("merge"), []
    adaptive_segment(large_photograph(321, 481), model)
    for height, width in (321, 481), (750, 1000), (1500, 2000), (3000, 4000):
        crop, megapixels = large_photograph(height, width), height * width / 1e6
        contenders = {"merge": partial(adaptive_segment, crop, model)}
        if megapixels < 4:
            contenders["peer"] = partial(felzenszwalb, crop, 300, SIGMA, MIN_SIZE)
        seconds = race(contenders, rounds=5 if megapixels < 1 else 1)
        share = f"{seconds['merge'] / seconds['peer']:.2f}" if "peer" in seconds else ""
        rows.append(
            [f"{megapixels:.2f}", f"{seconds['merge']:.2f}", f"{seconds['merge'] / megapixels:.2f}", share]
        )
    print_table(["megapixels", "adaptive merge, s", "s a megapixel", "share of felzenszwalb's time"], rows)


def main():
    chosen = sys.argv[1:] or [*SEGMENTERS, "peers", "growth"]
    rows = [each for name in SEGMENTERS if name in chosen for each in segmenter_rows(name)]
    if "peers" in chosen:
        rows += [constant_row(name, *peer) for name, peer in PEERS.items()]
    if rows:
        print_table(["segmenter", "scale", "covering", "Rand index", "variation, bits", "ms an image"], rows)
    if "growth" in chosen:
        growth()


if __name__ == "__main__":
    main()
