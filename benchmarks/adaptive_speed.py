"""The time of adaptive segmentation beside scikit-image's felzenszwalb, of a refit and of a question.

With --memory, instead the peak memory of adapting a 100-megapixel image.
"""

import resource
import sys
from dataclasses import replace

import numpy as np
from PIL import Image

from benchmarks.common import bsds_images, data_folder, print_table, race
from benchmarks.lessons import lesson, project_setup
from segstudio.core.learning.questions import next_questions
from segstudio.core.learning.training import fit_verdicts, train
from segstudio.core.model.file import starter_model
from segstudio.core.model.setups import FitOptions
from segstudio.core.model.terms import REFERENCE
from segstudio.core.model.verdicts import Origin
from segstudio.core.pipeline.adaptive import adapt, adaptive_segment
from segstudio.core.pipeline.prepared import PreparedImage


def photograph(size: tuple[int, int]) -> np.ndarray:
    return np.array(Image.open(data_folder() / "photos" / "flower.jpg").convert("RGB").resize(size))


def segmenting() -> None:
    from skimage.segmentation import felzenszwalb

    setup, rows = project_setup("graph"), []
    lessons = [lesson(path, "graph") for path in bsds_images("train")[:10]]
    taught = train([record for each in lessons for record in each.records(setup)], setup)
    assert set(REFERENCE) <= set(taught.fit_at().terms)
    for pixels in (photograph((640, 480)), np.array(Image.open(bsds_images("val")[0]))):
        graph, merge = starter_model("graph"), starter_model("merge")
        prepared = PreparedImage(pixels, graph.setup)
        seconds = race(
            {
                "scikit-image felzenszwalb": lambda p=pixels: felzenszwalb(p, 750, sigma=0.5, min_size=50),
                "adaptive graph": lambda p=pixels, model=graph: adaptive_segment(p, model),
                "the same, already prepared": lambda p=prepared, model=graph: adapt(p, model),
                "taught graph, with the reference": lambda p=pixels: adaptive_segment(p, taught),
                "adaptive merge": lambda p=pixels, model=merge: adaptive_segment(p, model),
            },
            rounds=7,
        )
        size, peer = f"{pixels.shape[1]}×{pixels.shape[0]}", seconds["scikit-image felzenszwalb"]
        rows += [[size, name, f"{time * 1e3:.0f}", f"{time / peer:.2f}"] for name, time in seconds.items()]
    print_table(["image", "", "ms", "of felzenszwalb's time"], rows)


def learning() -> None:
    setup, rng = project_setup("graph"), np.random.default_rng(0)
    ladders = [ladder for path in bsds_images("val")[:5] for ladder in lesson(path, "graph").ladders]
    studies = [
        replace(
            ladder.study, tile=replace(ladder.study.tile, image=replace(ladder.study.tile.image, frame=n))
        )
        for n in range(8)
        for ladder in ladders
    ][:300]
    derived = [record for ladder in ladders for record in ladder.records(setup)]
    records = [
        replace(derived[index], features=dict(derived[index].features), origin=Origin.GUIDED)
        for index in rng.integers(len(derived), size=10_000)
    ]
    paper = FitOptions(fit="paper")
    fit, paper_fit = (fit_verdicts(records[:-1], setup, training) for training in (FitOptions(), paper))
    seconds = race(
        {
            "ordinal refit, 10,000 verdicts": lambda: fit_verdicts(records, setup, FitOptions(), fit),
            "paper refit, 10,000 verdicts": lambda: fit_verdicts(records, setup, paper, paper_fit),
            "full fit, 100 verdicts": lambda: fit_verdicts(records[:100], setup, FitOptions()),
            "4 questions from 300 tiles, 100 verdicts": lambda: next_questions(
                studies, records[:100], fit, 4
            ),
            "the same, 10,000 verdicts": lambda: next_questions(studies, records, fit, 4),
        },
        rounds=15,
    )
    print_table(["", "ms"], [[name, f"{time * 1e3:.1f}"] for name, time in seconds.items()])


def memory() -> None:
    pixels = np.tile(photograph((2000, 1250)), (8, 5, 1))
    result = adaptive_segment(pixels, starter_model("graph"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory of the whole process: {peak / result.labels.size:.0f} bytes a pixel.")


if __name__ == "__main__":
    if "--memory" in sys.argv:
        memory()
    else:
        segmenting()
        learning()
