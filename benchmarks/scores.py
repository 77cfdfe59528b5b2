"""What the scores and the choice of a scale cost, against one `segment` call on the same image."""

from functools import partial

import numpy as np
import PIL.Image

from benchmarks.common import bsds_images, data_folder, print_table, race
from segstudio.core import read_image, score_all, segment
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.pipeline.target_scale import ScaleCandidates

K = 100


def cost_row(name: str, pixels: np.ndarray, labels: np.ndarray, rounds: int) -> list[object]:
    truth = np.roll(labels, 3, axis=1)
    times = race(
        {
            "segment": partial(segment, pixels, K),
            "scores": partial(score_all, pixels, labels, 40),
            "with truth": partial(score_all, pixels, labels, 40, [truth]),
        },
        rounds,
    )
    costs = (
        f"{1000 * times[key]:.2f} ({times[key] / times['segment']:.2f})" for key in ("scores", "with truth")
    )
    return [name, f"{labels.max():,}", f"{1000 * times['segment']:.2f}", *costs]


def target_row(name: str, pixels: np.ndarray, rounds: int) -> list[object]:
    def survey() -> None:
        found[:] = [ScaleCandidates(PreparedImage(pixels, Setup()))]

    found: list[ScaleCandidates] = []
    times = race(
        {
            "segment": partial(segment, pixels, K),
            "survey": survey,
            "suggest": lambda: found[0].suggest(40),
            "resolve": lambda: found[0].resolve(40),
        },
        rounds,
    )
    surveying = f"{times['survey']:.2f} ({times['survey'] / times['segment']:.1f})"
    return [
        name,
        len(found[0].candidates),
        surveying,
        *(f"{1000 * times[key]:.2f}" for key in ("suggest", "resolve")),
    ]


def main() -> None:
    small = read_image(bsds_images("val")[0]).pixels
    large = max((read_image(path).pixels for path in data_folder().glob("photos/*.jpg")), key=np.size)
    tile = small[100:220, 100:260].copy()
    cost_row("warm-up", tile, segment(tile, K), 1)
    target_row("warm-up", tile, 1)

    cases = [("160×120 tile", tile, 101), ("BSDS500 image", small, 31)]
    cases.append((f"{large.size / 3e6:.1f} megapixels", large, 3))
    rows = [cost_row(name, pixels, segment(pixels, K), rounds) for name, pixels, rounds in cases]
    ys, xs = np.indices(large.shape[:2], np.int32)
    for side in (10, 5, 3):
        squares = ys // side * -(-large.shape[1] // side) + xs // side + 1
        rows.append(cost_row(f"the same in {side}×{side} squares", large, squares, 3))
    header = ["Image", "Regions", "segment, ms", "All scores, ms (ratio)", "With a ground truth, ms (ratio)"]
    print_table(header, rows)

    largest = np.array(PIL.Image.fromarray(large).resize((4240, 2830)))
    rows = [
        target_row(*case) for case in (("BSDS500 image", small, 5), ("enlarged to 12 megapixels", largest, 1))
    ]
    header = ["Image", "Candidates", "Finding them, s (segment calls)", "New target, ms", "Its labels, ms"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
