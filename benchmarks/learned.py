"""`learned` beside a forest and untaught `merge`: python -m benchmarks.learned [PART...]

The parts are quality, forest, curve, early, speed, growth, untaught and photographs. Every method is given
the rectangles of a set's tiles.csv, with outlines shaken as by a hand, and is scored on its val images.
"""

import csv
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from benchmarks import forest
from benchmarks.common import bsds_images, bsds_truth, data_folder, print_table, race
from segstudio.core import Project, adaptive_segment, learn, load_model, read_image, starter_model
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER, TILE_SIZE, Rect
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.metrics.objects import count_objects, pool_counts
from segstudio.core.metrics.supervised import Truths, pool
from segstudio.core.segmenters.learned.basins import MIDDLE_K
from segstudio.core.segmenters.merge.segmenter import MergeSegmenter
from segstudio.core.session.example_training import TrainingPlan, train_examples

SETS = "nuclei", "particles", "fields", "neurites"
SEEDS = 0, 1, 2
UNKNOWN = 65535


@cache
def split(name: str, part: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Pixels and true objects, by the image's name."""
    folder = data_folder() / "objects" / name / part
    return {
        path.stem: (
            read_image(path).pixels,
            read_image(next(folder.glob(f"truth/{path.stem}.*"))).pixels[..., 0],
        )
        for path in sorted((folder / "images").iterdir())
    }


def shaken(truth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Moved by a random field that is smooth over 5 pixels, with a deviation of 1.5."""
    moves = [ndimage.gaussian_filter(random.normal(size=truth.shape), 5) for _ in range(2)]
    places = np.indices(truth.shape) + [1.5 * move / move.std() for move in moves]
    return ndimage.map_coordinates(truth, places, order=0, mode="nearest")


def examples(name: str, count: int, seed: int) -> tuple[list[np.ndarray], list[np.ma.MaskedArray]]:
    """Images, and truths known only in `count` tiles: some of the set's eight, or those and random ones."""
    random, train = np.random.default_rng(seed), split(name, "train")
    with (data_folder() / "objects" / name / "tiles.csv").open(newline="") as file:
        tiles = [
            (row["image"], Rect(*(int(row[key]) for key in Rect._fields))) for row in csv.DictReader(file)
        ]
    tiles = [tiles[i] for i in random.permutation(len(tiles))]
    while len(tiles) < count:
        image = random.choice(list(train))
        corner = random.integers(np.subtract(train[image][1].shape[::-1], TILE_SIZE))
        tiles.append((image, Rect(*corner, *TILE_SIZE)))
    truths = {}
    for image, rect in tiles[:count]:
        if image not in truths:
            truths[image] = np.ma.array(shaken(train[image][1], random), mask=True)
        truths[image].mask[rect.slices] = False
    return [train[image][0] for image in truths], list(truths.values())


def val_f1(name: str, labels_of) -> float:
    pairs = split(name, "val").values()
    return pool_counts(parallel_map(lambda pair: count_objects(labels_of(pair[0]), pair[1]), pairs)).f1


def model_f1(name: str, model) -> float:
    return val_f1(name, lambda pixels: adaptive_segment(pixels, model).labels)


def row(title: str, figures, form: str = ".3f") -> list[str]:
    return [title, *(format(each, form) for each in [*figures, np.mean(figures)])]


def table(rows) -> None:
    print_table(["", *SETS, "mean"], rows)


def command(folder: Path, line: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "segstudio", *line.split()], cwd=folder, check=True, capture_output=True
    )
    return time.perf_counter() - start


def teach(folder: Path, name: str, count: int, seed: int) -> float:
    """Make the project p.segstudio, and return the command's seconds."""
    for part in "images", "truths":
        (folder / part).mkdir()
    for number, (pixels, truth) in enumerate(zip(*examples(name, count, seed), strict=True)):
        tifffile.imwrite(folder / f"images/{number}.tif", pixels.squeeze())
        nodata = [(42113, "s", 0, str(UNKNOWN), True)]
        tifffile.imwrite(
            folder / f"truths/{number}.tif", truth.astype(np.uint16).filled(UNKNOWN), extratags=nodata
        )
    return command(folder, "teach images --truth truths -o p.segstudio --segmenter learned")


def by_commands(name: str, count: int, seed: int):
    """The model of `teach` and `train`, and their seconds together."""
    with tempfile.TemporaryDirectory() as folder:
        seconds = teach(Path(folder), name, count, seed)
        seconds += command(Path(folder), f"train p.segstudio -o model.json --seed {seed}")
        return load_model(Path(folder, "model.json")), seconds


def quality() -> None:
    runs = np.array([[_scored(name, *by_commands(name, 8, seed)) for name in SETS] for seed in SEEDS])
    rows = [row(f"seed {seed}", runs[seed, :, 0]) for seed in SEEDS]
    table(
        [*rows, row("learned", runs[..., 0].mean(axis=0)), row("longest, s", runs[..., 1].max(axis=0), ".1f")]
    )


def _scored(name: str, model, seconds: float) -> tuple[float, float]:
    return model_f1(name, model), seconds


def forest_f1(name: str, seed: int) -> float:
    """At the threshold and smallest seed that suit val best, which favours it."""
    trees, settings = (
        forest.Forest(*examples(name, 8, seed), seed),
        list(product(forest.THRESHOLDS, forest.SMALLEST_SEEDS)),
    )
    counts = []
    for pixels, truth in split(name, "val").values():
        chances = trees.chances(pixels)
        counts.append([count_objects(forest.objects(chances, *each), truth) for each in settings])
    return max(pool_counts(each).f1 for each in zip(*counts, strict=True))


def forests() -> None:
    table([row("forest", [np.mean([forest_f1(name, seed) for seed in SEEDS]) for name in SETS])])


def curve() -> None:
    def rows():
        runs = {count: [] for count in (1, 2, 4, 32)}
        for seed, count in product(SEEDS, runs):
            runs[count].append(
                [model_f1(name, learn(*examples(name, count, seed), seed=seed)) for name in SETS]
            )
            yield row(f"{count} tiles, seed {seed}", runs[count][-1])
        yield from (row(f"{count} tiles", np.mean(each, axis=0)) for count, each in runs.items())

    table(rows())


def _timed_results(project: Path) -> list:
    with Project(project) as opened:
        plan, start = TrainingPlan.of(opened), time.perf_counter()
        return [(time.perf_counter() - start, each.segmenter) for each in train_examples(plan)]


def early() -> None:
    """In a new process, so that loading and compiling JAX count as training."""
    figures = []
    for name in SETS:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as child:
            teach(Path(folder), name, 8, 0)
            results = child.submit(_timed_results, Path(folder, "p.segstudio")).result()
        soon = [segmenter for seconds, segmenter in results if seconds <= 5]
        f1s = [
            val_f1(name, lambda pixels, s=each: s.prepare(normalise(pixels)).labels(MIDDLE_K)) if each else 0
            for each in (soon[-1] if soon else None, results[-1][1])
        ]
        figures.append([results[0][0], *f1s])
    seconds, soon, final = np.transpose(figures)
    table([row("first result, s", seconds, ".1f"), row("F1 after 5 s", soon), row("final F1", final)])


def speed() -> None:
    figures = []
    for name in SETS:
        taught = examples(name, 8, 0)
        model, trees = learn(*taught), forest.Forest(*taught, 0)
        images = [pixels for pixels, _ in split(name, "val").values()][:6]
        mosaic = np.pad(images[0], [(0, 2048 - side) for side in images[0].shape[:2]] + [(0, 0)], "symmetric")
        adaptive_segment(images[0], model)
        ratios = []
        for batch in images, [mosaic[:1536, :1536]]:
            seconds = race(
                {
                    "learned": lambda b=batch, m=model: parallel_map(
                        lambda each: adaptive_segment(each, m), b
                    ),
                    "forest": lambda b=batch, t=trees: [
                        forest.objects(t.chances(each), 0.6, 50) for each in b
                    ],
                },
                rounds=1,
            )
            ratios.append(seconds["forest"] / seconds["learned"])
        tracemalloc.start()  # It sees numba's arrays as well as NumPy's.
        adaptive_segment(mosaic, model)
        figures.append([*ratios, seconds["learned"] / 1.536**2, tracemalloc.get_traced_memory()[1] / 2048**2])
        tracemalloc.stop()
    batch, large, seconds, peak = np.transpose(figures)
    rows = [row("times the forest's speed, six images", batch, ".1f"), row("on 2.4 megapixels", large, ".1f")]
    table([*rows, row("s a megapixel", seconds), row("bytes a pixel, on 4 megapixels", peak, ".0f")])


def growth() -> None:
    rows = [[count, f"{by_commands('neurites', count, 0)[1]:.1f}"] for count in (8, 80)]
    print_table(["tiles", "teach and train, s"], rows)


def untaught() -> None:
    curves = []
    for name in SETS:

        def ladder(pair):
            hierarchy = MergeSegmenter().prepare(normalise(pair[0]))
            return [count_objects(hierarchy.labels(k), pair[1]) for k in LADDER]

        counts = parallel_map(ladder, split(name, "val").values())
        curves.append([pool_counts(each).f1 for each in zip(*counts, strict=True)])
    rows = [
        row(f"{each} starter", [model_f1(name, starter_model(each)) for name in SETS])
        for each in ("merge", "learned")
    ]
    best = [f"{LADDER[step]:.0f}" for step in np.argmax(curves, axis=1)]
    table([*rows, row("merge, best k on val", np.max(curves, axis=1)), ["that k", *best, ""]])


def photographs() -> None:
    """Covering of BSDS500 val. Uneven exposure is a gain of 0.15 to 1, and noise of up to 2 levels."""
    model, ks = starter_model("merge"), LADDER[16:25]

    def scores(path: Path, uneven: bool):
        pixels, random = read_image(path).pixels, np.random.default_rng(int(path.stem))
        if uneven:
            gain = np.exp(random.uniform(np.log(0.15), 0))
            noisy = pixels * gain + random.normal(0, random.uniform(0, 2), pixels.shape)
            pixels = noisy.clip(0, 255).round().astype(np.uint8)
        normalised = normalise(pixels)
        truths = Truths([each.regions for each in read_label_maps(bsds_truth(path))], normalised.valid)
        hierarchy = MergeSegmenter().prepare(normalised)
        return [
            truths.compare(each)
            for each in (adaptive_segment(pixels, model).labels, *map(hierarchy.labels, ks))
        ]

    rows = []
    for title, uneven in ("as they are", False), ("uneven exposure", True):
        every = parallel_map(lambda path, uneven=uneven: scores(path, uneven), bsds_images("val"))
        starter, *constant = (pool(each).covering for each in zip(*every, strict=True))
        rows.append([title, f"{starter:.4f}", f"{max(constant):.4f} (k = {ks[np.argmax(constant)]:.0f})"])
    print_table(["photographs", "merge starter", "best k on val"], rows)


PARTS = {each.__name__: each for each in (quality, curve, early, speed, growth, untaught, photographs)}
PARTS["forest"] = forests

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
