"""A video's warm-started search against a cold search of the same frames, also across cuts.

`python -m benchmarks.video MODEL` takes a model file in place of the graph starter.
"""

import math
import sys

import numpy as np
from PIL import Image as Pillow

from benchmarks.common import bsds_images, data_folder, print_table
from segstudio.core import load_model, read_frames, read_image, starter_model
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.pipeline.adaptive import adapt
from segstudio.core.pipeline.prepared import PreparedImage

LADDER_STEP = math.log(LADDER[1] / LADDER[0])
COLD_EVERY = 12
CUTS = 10


def compare(prepared, model, warm):
    """Both searches' tile segmentations, and each tile's difference in k after and before shrinkage."""
    cold = adapt(prepared, model)
    used = np.abs(np.log(warm.tile_ks / cold.tile_ks)).ravel() / LADDER_STEP
    found = np.abs(np.log(warm.crossings / cold.crossings)) / LADDER_STEP
    return warm.tile_segmentations, cold.tile_segmentations, used, found[~np.isnan(found)]


def row(title, comparisons):
    warm, cold, *gaps = zip(*comparisons, strict=True)
    steps, unshrunk = map(np.concatenate, gaps)
    share = f"{sum(warm) / sum(cold):.2f}" if sum(cold) else "no search needed"
    return (
        title,
        f"{np.mean(warm):.1f}",
        f"{np.mean(cold):.1f}",
        share,
        f"{np.mean(steps <= 1):.1%}",
        f"{steps.max():.1f}",
        f"{np.mean(unshrunk <= 1):.1%}",
    )


def main():
    path = data_folder() / "formats" / "video_bottles.mp4"
    model = load_model(sys.argv[1]) if sys.argv[1:] else starter_model("graph")

    def prepare(image):
        return PreparedImage(image, model.setup, model.default_size)

    clip, result = [], None
    for number, frame in enumerate(read_frames(path)):
        prepared = prepare(frame)
        result = adapt(prepared, model, result)
        if number % COLD_EVERY == 1:
            clip.append(compare(prepared, model, result))

    cuts = []
    for number, photo in enumerate(bsds_images("val")[:CUTS]):
        other = np.asarray(Pillow.open(photo).resize(frame.shape[::-1]))
        for prepared in (prepare(other), prepare(read_image(path, 100 * number))):
            result = adapt(prepared, model, result)
            cuts.append(compare(prepared, model, result))

    print_table(
        ["frames", "warm", "cold", "warm / cold", "within one step", "largest gap", "before shrinkage"],
        [
            row(f"the clip, every {COLD_EVERY}th", clip),
            row(f"the first after each of {len(cuts)} cuts", cuts),
        ],
    )


if __name__ == "__main__":
    main()
