"""Make the starter models from BSDS500's train split: `python -m scripts.make_starters [SEGMENTER...]`."""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.lessons import lessons, project_setup
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.learning.teaching import choose_detail
from segstudio.core.learning.training import train
from segstudio.core.model.file import Model, save_model
from segstudio.core.model.setups import FitOptions

RESOURCES = Path(__file__).parents[1] / "resources"
RECIPES = {
    # The features that also help under uneven exposure; on even exposure a nearly flat map covers best.
    "graph": (("uw", "texture", "relief"), 0.75),
    # Adapting did not raise its covering of the training images, and k alone needs no search.
    "merge": ((), 0.0),
}
ORIGIN = (
    "Verdicts derived, with detail {:g}, from the human segmentations of the 200 training images of "
    "BSDS500 (Arbeláez, Maire, Fowlkes and Malik, 2011)."
)


def make_starter(segmenter: str, features: tuple[str, ...], shrinkage: float) -> Model:
    taught, setup = lessons("train", segmenter), project_setup(segmenter)
    detail = choose_detail(taught)
    records = [
        replace(record, features={"uw": 0.0} | {name: record.features[name] for name in features})
        for lesson in taught
        for record in lesson.records(setup, detail)
    ]
    model = train(records, setup, FitOptions(starter=False))
    return model.model_copy(
        update={
            "fits": {NATIVE: model.fit_at().model_copy(update={"shrinkage": shrinkage})},
            "provenance": model.provenance.model_copy(update={"starter": ORIGIN.format(detail)}),
        }
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or RECIPES:
        save_model(make_starter(name, *RECIPES[name]), RESOURCES / f"starter-{name}.json")
