"""The graph segmenter beside OpenCV's and scikit-image's: python -m benchmarks.segment_speed"""

import cv2
import numpy as np
from PIL import Image
from skimage.segmentation import felzenszwalb

from benchmarks.common import bsds_images, data_folder, print_table, race
from segstudio.core import segment, sweep
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.segmenters.registry import make_segmenter

K, SIGMA, MIN_SIZE = 300, 0.5, 5


def opencv(image, k):
    return cv2.ximgproc.segmentation.createGraphSegmentation(SIGMA, k, MIN_SIZE).processImage(image)


def one_call(name, images, rounds, slowest_rounds):
    """scikit-image takes most of a minute on the large photograph, so it may run less often."""
    seconds = race(
        {
            "segstudio": lambda: [segment(image, K) for image in images],
            "OpenCV": lambda: [opencv(image, K) for image in images],
        },
        rounds,
    )
    seconds |= race(
        {"": lambda: [felzenszwalb(image, K, SIGMA, MIN_SIZE) for image in images]}, slowest_rounds
    )
    ours, *peers = (1000 * each / len(images) for each in seconds.values())
    return [name, f"{ours:.2f}", *(f"{peer:.1f} ({peer / ours:.1f}x)" for peer in peers)]


def ladder(tiles):
    seconds = race(
        {
            "segstudio": lambda: [sweep(tile) for tile in tiles],
            "OpenCV": lambda: [opencv(tile, k) for tile in tiles for k in LADDER],
        },
        rounds=3,
    )
    ours, peer = (1000 * each / len(tiles) for each in seconds.values())
    return ["33-step sweep of a tile, with U_w", f"{ours:.2f}", f"{peer:.1f} ({peer / ours:.1f}x)", ""]


def further_k(name, image, rounds):
    prepared = make_segmenter("graph").prepare(normalise(image))
    k_map = np.tile(np.geomspace(K / 3, K * 3, image.shape[1], dtype=np.float32), (image.shape[0], 1))
    seconds = race({"k": lambda: prepared.labels(K), "map": lambda: prepared.labels(k_map)}, rounds)
    return [name, *(f"{1000 * each:.2f}" for each in seconds.values())]


def main():
    photos = [np.array(Image.open(path)) for path in bsds_images("val")[::12]]
    tiles = [photo[100:220, 100:260].copy() for photo in photos]
    large = np.array(Image.open(data_folder() / "photos" / "ashim_dsilva.jpg").convert("RGB"))
    large_name = f"{large.shape[0] * large.shape[1] / 1e6:.1f}-megapixel photograph"
    sweep(tiles[0])
    print_table(
        [f"k = {K}", "segstudio, ms", "OpenCV, ms", "scikit-image, ms"],
        [
            one_call("160×120 tile", tiles, 9, 9),
            one_call("BSDS500 image", photos, 3, 3),
            one_call(large_name, [large], 3, 1),
            ladder(tiles[:4]),
        ],
    )
    print_table(
        ["once prepared", "one k, ms", "k map, ms"],
        [further_k("BSDS500 image", photos[0], rounds=9), further_k(large_name, large, rounds=3)],
    )


if __name__ == "__main__":
    main()
