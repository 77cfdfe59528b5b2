"""Make the starter models from BSDS500's train split: `python -m scripts.make_starters [SEGMENTER...]`."""

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.lessons import lessons, project_setup
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.learning.teaching import choose_detail
from segstudio.core.learning.training import train
from segstudio.core.model.file import Model, Provenance, save_model
from segstudio.core.model.fits import OrdinalFit
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.segmenters.learned.basins import MIDDLE_K
from segstudio.core.segmenters.learned.segmenter import LearnedSegmenter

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
    fit = model.fit_at().model_copy(update={"shrinkage": shrinkage})
    if not features:
        fit = centred(fit, sum(lesson.covered for lesson in taught))
    return model.model_copy(
        update={
            "fits": {NATIVE: fit},
            "provenance": model.provenance.model_copy(update={"starter": ORIGIN.format(detail)}),
        }
    )


def centred(fit: OrdinalFit, covered: np.ndarray) -> OrdinalFit:
    """A fit of k alone, moved to the peak of what each step of the ladder covers."""
    near = slice(covered.argmax() - 1, covered.argmax() + 2)
    curve, slope, _ = np.polyfit(np.log(LADDER)[near], covered[near], 2)
    peak = float(-slope / curve / 2)
    move = fit.slope * peak - sum(fit.thresholds) / 2
    thresholds = tuple(round(each + move, 6) for each in fit.thresholds)
    return fit.model_copy(update={"thresholds": thresholds, "typical_k": round(math.exp(peak), 3)})


def learned_starter() -> Model:
    """Training puts the right scale at the ladder's middle. A factor of three either way still looks well."""
    middle = math.log(MIDDLE_K)
    fit = OrdinalFit(
        coefficients={"log_k": 2, "uw": 0},
        thresholds=(2 * (middle - 1.1), 2 * (middle + 1.1)),
        slope=2,
        typical_k=MIDDLE_K,
        shrinkage=0,
    )
    return Model(
        setup=Setup(segmenter=LearnedSegmenter(has_background=True)),
        fits={NATIVE: fit},
        provenance=Provenance(starter="The middle of the ladder, where the network parts objects."),
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or [*RECIPES, "learned"]:
        model = make_starter(name, *RECIPES[name]) if name in RECIPES else learned_starter()
        save_model(model, RESOURCES / f"starter-{name}.json")
