"""Peak memory of segmenting with a k map: python -m benchmarks.segment_memory [MEGAPIXELS]

Each contender runs in a process of its own. The image and the k map are not counted.
"""

import multiprocessing
import resource
import sys
from functools import partial

import numpy as np
import psutil
import skimage.data
from skimage.segmentation import felzenszwalb

from benchmarks.common import print_table
from segstudio.core import segment
from segstudio.core.segmenters.registry import SEGMENTERS

PEER = "scikit-image felzenszwalb"


def contender(name, shape):
    if name == PEER:
        return partial(felzenszwalb, scale=300, sigma=0.5, min_size=5)
    k_map = np.tile(np.geomspace(1, 10_000, shape[1], dtype=np.float32), (shape[0], 1))
    return partial(segment, k=k_map if SEGMENTERS[name].takes_k_map else 1, segmenter=name)


def bytes_a_pixel(name, megapixels):
    photo = skimage.data.astronaut()
    contender(name, photo.shape)(photo)
    repeats = max(round((megapixels * 1e6) ** 0.5 / len(photo)), 1)
    image = np.tile(photo, (repeats, repeats, 1))
    run = contender(name, image.shape)
    before = psutil.Process().memory_info().rss
    run(image)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (peak - before) / (image.shape[0] * image.shape[1])


def main():
    megapixels = float(sys.argv[1]) if len(sys.argv) > 1 else 25
    runs = [*((name, megapixels) for name in SEGMENTERS), (PEER, min(megapixels, 4))]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        used = pool.starmap(bytes_a_pixel, runs, chunksize=1)
    print_table(
        ["segmenter", "megapixels", "bytes a pixel", "share of scikit-image's"],
        [[*run, f"{each:.0f}", f"{each / used[-1]:.2f}"] for run, each in zip(runs, used, strict=True)],
    )


if __name__ == "__main__":
    main()
