"""Whole processes against OTB's LargeScaleMeanShift (Debian's otb-bin), with each one's F1 on `fields`.

`python -m benchmarks.mean_shift [SIDE]` segments a mosaic of the validation scenes into a label GeoTIFF.
segstudio's k is the best on the training scenes. OTB runs with its defaults, and with the best range radius
and smallest size of a search on the training scenes, which `python -m benchmarks.mean_shift search` repeats.
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.common import print_table
from benchmarks.large_image import TILE, field_tiles, measure, segment, write_mosaic
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.metrics.objects import count_objects, pool_counts
from segstudio.core.segmenters.registry import make_segmenter

OTB = "otbcli_LargeScaleMeanShift"
SETTINGS = {"defaults": (15, 50), "best on training scenes": (15, 800)}


def truths(split):
    return [pixels[..., 0].astype(np.int32) for pixels in field_tiles(split, "truth")]


def f1_of(path, known):
    """Each scene of the mosaic against its own truth."""
    labels = tifffile.imread(path).astype(np.int32)
    starts = itertools.product(range(0, len(labels), TILE), repeat=2)
    scenes = (labels[y : y + TILE, x : x + TILE] for y, x in starts)
    return pool_counts(map(count_objects, scenes, itertools.cycle(known))).f1


def mean_shift(scene, radius, smallest, known):
    out = scene.with_name("otb.tif")
    options = "-ranger", radius, "-minsize", smallest, "-mode", "raster", "-mode.raster.out", out, "uint32"
    return *measure([OTB, "-in", scene, *options], scene.parent)[:2], f1_of(out, known)


def best_k():
    prepared, known = (
        [make_segmenter("merge").prepare(normalise(each)) for each in field_tiles()],
        truths("train"),
    )
    return max(
        LADDER, key=lambda k: pool_counts(map(count_objects, (each.labels(k) for each in prepared), known)).f1
    )


def search(folder):
    scene, known = write_mosaic(folder / "scene.tif", 2 * TILE, field_tiles()[::6]), truths("train")[::6]
    tried = itertools.product((7, 15), (200, 800, 2500))
    print_table(
        ["range radius", "smallest size", "F1"],
        ((*each, f"{mean_shift(scene, *each, known)[2]:.3f}") for each in tried),
    )


def compare(folder, side):
    scene, known, k = write_mosaic(folder / "scene.tif", side, field_tiles("val")), truths("val"), best_k()
    runs = [segment(scene, str(run), "--segmenter", "merge", "--k", k) for run in range(4)]
    own, busy, _ = np.median(runs[1:], axis=0)  # The first may compile.
    rows = [(f"segstudio, k = {k:.3g}", own, busy, f1_of(folder / "0" / "scene.labels.tif", known))]
    rows += [(f"OTB, {name}", *mean_shift(scene, *each, known)) for name, each in SETTINGS.items()]
    print_table(
        [f"{side**2 / 1e6:.1f} megapixels", "seconds", "processor seconds", "x segstudio (aim: 30)", "F1"],
        (
            (name, f"{seconds:.2f}", f"{busy:.2f}", f"{seconds / own:.1f}", f"{f1:.3f}")
            for name, seconds, busy, f1 in rows
        ),
    )


def main(side="2048"):
    if not shutil.which(OTB):
        sys.exit("This needs the Orfeo ToolBox: apt-get install otb-bin.")
    with tempfile.TemporaryDirectory() as folder:
        search(Path(folder)) if side == "search" else compare(Path(folder), -(-int(side) // TILE) * TILE)


if __name__ == "__main__":
    main(*sys.argv[1:])
