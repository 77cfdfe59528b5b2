"""Make the starter models from BSDS500's train split: `python -m scripts.make_starters [SEGMENTER...]`."""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.common import bsds_images
from benchmarks.lessons import lessons, model_scores, project_setup
from segstudio.core.learning.teaching import choose_detail
from segstudio.core.learning.training import train
from segstudio.core.metrics.supervised import pool
from segstudio.core.model import Model, save_model
from segstudio.core.parallel import parallel_map
from segstudio.core.setups import Training
from segstudio.core.working_size import NATIVE

RESOURCES = Path(__file__).parents[1] / "resources"
FEATURES = ("uw", "texture", "relief")
"""Those that also help under uneven exposure, so that a starter carries over to other images."""
SHRINKAGES = (0.25, 0.5, 0.75)
WORTH_A_SEARCH = 0.002
ORIGIN = (
    "Verdicts derived, with detail {:g}, from the human segmentations of the 200 training images of "
    "BSDS500 (Arbeláez, Maire, Fowlkes and Malik, 2011)."
)


def candidates(segmenter: str) -> list[Model]:
    """A model of k alone, which needs no search, and then adaptive ones."""
    taught, setup = lessons("train", segmenter), project_setup(segmenter)
    detail = choose_detail(taught)
    records = [record for lesson in taught for record in lesson.records(setup, detail)]
    flat = [replace(record, features={"uw": 0.0}) for record in records]
    rich = [
        replace(record, features={name: record.features[name] for name in FEATURES}) for record in records
    ]
    constant, adaptive = (train(each, setup, Training(starter=False)) for each in (flat, rich))
    return [
        model.model_copy(
            update={
                "fits": {NATIVE: model.fit_at().model_copy(update={"shrinkage": shrinkage})},
                "provenance": model.provenance.model_copy(update={"starter": ORIGIN.format(detail)}),
            }
        )
        for model, shrinkage in [(constant, 0.0), *((adaptive, each) for each in SHRINKAGES)]
    ]


def make_starter(segmenter: str) -> None:
    """Save the candidate that covers the training images best."""
    models = candidates(segmenter)
    scores = parallel_map(lambda path: model_scores(path, models)[0], bsds_images("train"))
    coverings = [pool(column).covering for column in zip(*scores, strict=True)]
    print(
        f"{segmenter}: covering with k alone, then with shrinkage {SHRINKAGES}:",
        *(f"{c:.4f}" for c in coverings),
    )
    best = max(range(len(models)), key=lambda index: coverings[index] - WORTH_A_SEARCH * (index > 0))
    save_model(models[best], RESOURCES / f"starter-{segmenter}.json")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("graph", "merge"):
        make_starter(name)
