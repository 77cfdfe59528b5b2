"""Adaptive k against the best constant k, on BSDS500's val split. Models learn from the train split alone.

The constant is the ladder's best on the val images themselves, which favours it.
Name a segmenter to run that one alone.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import bsds_images, print_table
from benchmarks.lessons import lessons, project_setup, scene
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.learning.teaching import choose_detail
from segstudio.core.learning.training import train
from segstudio.core.metrics.supervised import Truths, TruthScores, pool
from segstudio.core.model.file import Model, starter_model
from segstudio.core.pipeline.adaptive import adapt
from segstudio.core.pipeline.prepared import PreparedImage

CONSTANTS = LADDER[17:27]


def taught_model(segmenter: str) -> Model:
    """What `segstudio teach` and `segstudio train` make of the train split."""
    taught, setup = lessons("train", segmenter), project_setup(segmenter)
    detail = choose_detail(taught)
    return train([record for lesson in taught for record in lesson.records(setup, detail)], setup)


def model_scores(path: Path, models: Sequence[Model]) -> tuple[list[TruthScores], list[TruthScores]]:
    """One image's scores under models that share a setup, and under each constant k."""
    pixels, maps = scene(path)
    image = PreparedImage(pixels, models[0].setup)
    truths = Truths(maps, image.normalised.valid)
    return (
        [truths.compare(adapt(image, model).labels) for model in models],
        [truths.compare(image.prepared.labels(k)) for k in CONSTANTS],
    )


def rows(segmenter: str) -> list[list[str]]:
    models = {"starter": starter_model(segmenter), "taught": taught_model(segmenter)}
    adaptive, constant = zip(
        *parallel_map(lambda path: model_scores(path, [*models.values()]), bsds_images("val")),
        strict=True,
    )
    k, best = max(
        zip(CONSTANTS, zip(*constant, strict=True), strict=True), key=lambda each: pool(each[1]).covering
    )
    table = []
    for name, scores in zip(models, zip(*adaptive, strict=True), strict=True):
        gains = [ours.covering - theirs.covering for ours, theirs in zip(scores, best, strict=True)]
        covering, baseline = pool(scores).covering, pool(best).covering
        gain = f"{covering - baseline:+.3f} ± {np.std(gains) / len(gains) ** 0.5:.3f}"
        table.append([segmenter, name, f"{covering:.3f}", f"{baseline:.3f} (k = {k:.0f})", gain])
    return table


if __name__ == "__main__":
    header = ["segmenter", "model", "covering", "best constant k", "gain ± standard error"]
    print_table(header, [row for name in sys.argv[1:] or ("merge", "graph") for row in rows(name)])
