"""The object table against scikit-image's regionprops_table, and enlarged labels against known outlines.

python -m benchmarks.measures [OBJECTS]
python -m benchmarks.measures edges [SPLIT]
"""

import io
import sys
from itertools import product

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter
from skimage.measure import regionprops_table

from benchmarks.common import data_folder, print_table, race
from segstudio.core import read_image
from segstudio.core.imaging.enlarging import enlarge_labels
from segstudio.core.imaging.image import as_image
from segstudio.core.imaging.labels import enlarge, renumber
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.io.tables import write_columns
from segstudio.core.io.write.region_table import RegionFilter, region_table
from segstudio.core.pipeline.segmentation import segment

PEERS = {
    "label": "label",
    "area_px": "area",
    "perimeter_px": "perimeter_crofton",
    "equivalent_diameter_px": "equivalent_diameter_area",
    "feret_max_px": "feret_diameter_max",
    "major_axis_px": "axis_major_length",
    "minor_axis_px": "axis_minor_length",
    "eccentricity": "eccentricity",
    "solidity": "solidity",
}
FURTHER = ("centroid", "bbox", "intensity_mean", "intensity_std", "intensity_min", "intensity_max")


def mosaic(count, side, noise, seed=0):
    """Cells round random points, each of its own colour, slightly blurred."""
    random, width = np.random.default_rng(seed), round(side * count**0.5)
    points = np.zeros((width, width), np.int32)
    points.flat[random.choice(points.size, count, replace=False)] = np.arange(1, count + 1)
    labels = points[tuple(distance_transform_edt(points == 0, return_distances=False, return_indices=True))]
    pixels = gaussian_filter(
        random.uniform(30, 225, (count + 1, 3)).astype(np.float32)[labels], (0.7, 0.7, 0)
    )
    pixels += noise * random.standard_normal(pixels.shape, np.float32)
    return as_image(pixels.clip(0, 255).astype(np.uint8)), labels


def speed(count):
    image, labels = mosaic(count, 10, 5)
    table, theirs = region_table(image, labels), {}
    keep = RegionFilter(min_area=30, min_intensity=80, drop_border=True).with_limit("solidity", 0.9, None)
    ours = {
        "region_table": lambda: region_table(image, labels),
        "writing it as CSV": lambda: write_columns(io.StringIO(), table),
        "applying four limits to it": lambda: keep.mask(table),
    }
    properties = (*PEERS.values(), *FURTHER)
    peer = {"regionprops_table": lambda: theirs.update(regionprops_table(labels, image.pixels, properties))}
    times = race(ours, 3) | race(peer, 1)
    print_table([f"{count:,} objects", "seconds"], [(name, f"{each:.4f}") for name, each in times.items()])
    gap = max(np.abs(table[name] - theirs[other]).max() for name, other in PEERS.items())
    ratio = times["regionprops_table"] / times["region_table"]
    print(f"{ratio:.0f} times as fast (target 5). The largest difference in a shape column is {gap:.1g}.")


def misplaced(labels, truth):
    """The share of pixels outside the true object, or the background, that most of their region is in."""
    pairs, counts = np.unique(labels.astype(np.int64) << 32 | truth, return_counts=True)
    best = np.zeros(labels.max() + 1, np.int64)
    np.maximum.at(best, pairs >> 32, counts)
    return 1 - best.sum() / labels.size


def scenes(split):
    for noise in (5, 40):
        yield f"drawn cells, noise {noise}", [mosaic(100, 60, noise, seed) for seed in range(3)]
    for name in ("nuclei", "particles", "fields", "neurites"):
        folder = data_folder() / "objects" / name / split
        truths = {path.name.split(".")[0]: path for path in (folder / "truth").iterdir()}
        yield (
            name,
            [
                (
                    read_image(path),
                    read_image(truths[path.name.split(".")[0]]).pixels[..., 0].astype(np.int32),
                )
                for path in sorted((folder / "images").iterdir())[:8]
            ],
        )


def edges(split):
    """Means over working sizes of a half, a quarter and an eighth."""
    rows = []
    for name, pairs in scenes(split):
        errors = []
        for (image, truth), factor in product(pairs, (2, 4, 8)):
            source = normalise(image)
            reduced = reduce_image(source, tuple(side // factor for side in source.shape))
            smalls = enlarge(truth, reduced.shape), segment(reduced, 30 / factor, "merge")
            ways = [(enlarge(small, source.shape), enlarge_labels(small, source)) for small in smalls]
            errors.append([misplaced(each, truth) for pair in ways for each in pair])
        rows.append([name, *(f"{each:.1%}" for each in np.mean(errors, axis=0))])
    print_table(["misplaced pixels", "truth: blocks", "truth: edges", "merge: blocks", "merge: edges"], rows)
    image, labels = mosaic(2000, 60, 5)
    source, small = normalise(image), enlarge(labels, (640, 640))
    ways = {
        "blocks": lambda: renumber(enlarge(small, source.shape), source.valid),
        "following edges": lambda: enlarge_labels(small, source),
    }
    print_table(
        ["from 640 to 7 megapixels", "seconds"], [(way, f"{t:.3f}") for way, t in race(ways, 3).items()]
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["edges", *split]:
            edges(*split or ["val"])
        case count:
            speed(int(*count or [100_000]))
