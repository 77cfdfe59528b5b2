from dataclasses import replace

import numpy as np
import pytest
from skimage.data import astronaut, coffee
from skimage.metrics import adapted_rand_error, variation_of_information

from segstudio.core import Model, adaptive_segment, segment
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import ladder_step
from segstudio.core.learning.features import reference_regions
from segstudio.core.learning.teaching import measure_image
from segstudio.core.learning.training import fit_verdicts, train
from segstudio.core.model.fits import OrdinalFit
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.model.terms import REFERENCE
from segstudio.core.model.verdicts import ORDERED, ImageRef

PHOTO = astronaut()[:360, :480]
SETUP = Setup()
FIT = OrdinalFit(
    coefficients={"log_k": 0.5, "uw": 1, "reference_splitting": -1.2, "reference_merging": 3},
    thresholds=(0, 3),
    covariance=tuple(map(tuple, 1e-12 * np.eye(6))),
)


@pytest.fixture(scope="module")
def lessons():
    """Of five pictures, whose truth is much like their reference."""
    pictures = [PHOTO, *(coffee()[y : y + 240, x : x + 320] for y in (0, 160) for x in (0, 280))]
    return [
        measure_image(normalise(each), ImageRef(str(number)), [segment(each, 500, "merge")], SETUP)
        for number, each in enumerate(pictures)
    ]


def test_the_features_are_the_entropies_between_a_step_and_the_reference(lessons):
    study, reference = lessons[0].ladders[4].study, reference_regions(normalise(PHOTO))
    labels = segment(PHOTO, study.ks[20], min_size=50)
    expected = variation_of_information(reference[study.tile.rect.slices], labels[study.tile.rect.slices])
    assert [study.features[20][name] for name in REFERENCE] == pytest.approx(expected)
    assert min(expected) > 0


def test_exposure_hardly_changes_the_reference():
    bright, dark = (reference_regions(normalise(PHOTO // dimming)) for dimming in (1, 5))
    assert adapted_rand_error(bright, dark)[0] < 0.15
    assert not reference_regions(normalise(np.full((20, 20), np.nan))).any()


def test_a_fit_takes_the_reference_from_an_observer_who_follows_it(lessons):
    records = [record for lesson in lessons for record in lesson.records(SETUP)]
    model = train(records, SETUP)
    assert set(REFERENCE) <= set(model.fit_at().terms)
    assert model.provenance.leans_on is None


def test_an_observer_who_goes_by_k_alone_gets_about_one_k(lessons):
    records, taken = [record for lesson in lessons for record in lesson.records(SETUP)], 0
    for seed in range(6):
        noise = np.random.default_rng(seed).logistic(size=len(records))
        classes = np.searchsorted([-1.25, 1.25], 1.5 * np.log([record.k / 100 for record in records]) + noise)
        by_k = [replace(record, verdict=ORDERED[each]) for record, each in zip(records, classes, strict=True)]
        fit = fit_verdicts(by_k, SETUP, FitOptions())
        steps = [fit.chosen_steps(ladder.study.columns) for lesson in lessons for ladder in lesson.ladders]
        assert np.mean(np.abs(np.subtract(steps, ladder_step(100)))) < 1.5
        taken += REFERENCE[0] in fit.terms
    assert taken < 3


def test_the_search_ends_where_each_tiles_ladder_meets_the_line(lessons):
    result = adaptive_segment(PHOTO, Model(setup=SETUP, fits={"native": FIT}))
    misses = [
        np.log(result.crossings[study.tile.row, study.tile.col] / study.ks[FIT.chosen_steps(study.columns)])
        for study in (ladder.study for ladder in lessons[0].ladders)
    ]
    assert np.median(np.abs(misses)) < 0.3 < np.ptp(np.log(result.crossings))


def test_the_lines_part_a_tiles_curve_as_the_fit_does(lessons):
    for ladder in lessons[0].ladders:
        columns = ladder.study.columns
        lines = FIT.lines(columns)
        for line, boundary in zip(lines[::2], FIT.boundaries(), strict=True):
            drawn = line.a * np.log(columns["k"]) + line.b * columns["uw"] > line.c
            assert drawn.argmax() == pytest.approx((FIT.score(columns, boundary) > 0).argmax(), abs=1)
        assert np.array(FIT.sample_lines(2, columns)[0]) == pytest.approx(np.array(lines), abs=1e-3)
