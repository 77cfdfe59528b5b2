import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from segstudio.core.imaging.tiles import LADDER
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.learning.ordinal import _likelihood
from segstudio.core.learning.questions import range_verdicts
from segstudio.core.learning.training import TooFewVerdicts, fit_verdicts, missing_verdicts, train
from segstudio.core.model.file import starter_model
from segstudio.core.model.setups import FitOptions, Setup, project_segmenter
from segstudio.core.model.verdicts import ORDERED, Origin, Verdict, VerdictRecord
from segstudio.core.segmenters.registry import make_segmenter

SETUP = Setup()
OWN = FitOptions(starter=False)
PAPER = FitOptions(fit="paper", starter=False, further_features=False, clamp=False)


def k_on(line, uw=0.4):
    return np.exp((line.c - line.b * uw) / line.a)


def bare(verdict, k, uw):
    return VerdictRecord(Verdict(verdict), {"k": k}, {"uw": uw}, SETUP, NATIVE)


def test_ordinal_fit_recovers_known_lines(simulate):
    fit = fit_verdicts(simulate(4000), SETUP, OWN)
    assert fit.coefficients["log_k"] == pytest.approx(1.5, rel=0.07)
    assert fit.coefficients["uw"] == pytest.approx(-6, rel=0.1)
    assert [k_on(line) for line in fit.lines()] == pytest.approx([100 / np.e, 100, 100 * np.e], rel=0.1)


def test_ordinal_fit_follows_clear_verdicts_far_from_its_prior(simulate):
    records = simulate(200, lambda k, uw, **_: 0.45 * np.log(k / 100) - 15 * (uw - 0.4), noise=0)
    for training in (OWN, FitOptions()):
        line = fit_verdicts(records, SETUP, training).lines().optimal
        assert (-line.a / line.b, (line.c - line.a * np.log(100)) / line.b) == pytest.approx(
            (0.03, 0.4), abs=0.01
        )


def test_the_likelihood_and_its_derivatives_are_the_cumulative_logits():
    rng = np.random.default_rng(0)
    matrix, classes, weights = rng.normal(size=(40, 2)), rng.integers(3, size=40), rng.random(40)

    def loss(at):
        edges, scores = np.array([-np.inf, *at[2:], np.inf]), matrix @ at[:2]
        return -weights @ np.log(expit(edges[classes + 1] - scores) - expit(edges[classes] - scores))

    at, nudges = np.array([0.7, -1.2, -0.4, 0.9]), 1e-5 * np.eye(4)
    value, gradient, hessian = _likelihood(matrix, classes, weights, at)
    assert value == pytest.approx(loss(at))
    assert gradient == pytest.approx([(loss(at + h) - loss(at - h)) / 2e-5 for h in nudges], rel=1e-5)
    nudged = np.array([_likelihood(matrix, classes, weights, at + h)[1] for h in nudges])
    assert hessian == pytest.approx((nudged - gradient) / 1e-5, abs=1e-3)


def test_paper_fit_recovers_two_lines_that_are_not_parallel():
    rng = np.random.default_rng(0)
    records = [
        bare("over" if uw > 0.04 * x + 0.4 else "well" if uw > 0.02 * x + 0.15 else "under", np.exp(x), uw)
        for x, uw in rng.uniform(0, (9.2, 1), (2000, 2))
    ]
    fit = fit_verdicts(records, SETUP, PAPER)
    expected = [(0.04, -1, -0.4), (0.03, -1, -0.275), (0.02, -1, -0.15)]
    assert np.array(fit.lines()) == pytest.approx(np.array(expected), abs=0.005)
    assert all(ORDERED[fit.classes({"k": record.k, "uw": record.uw})] is record.verdict for record in records)
    assert (fit.note, fit.k_range, fit.shrinkage) == ("", (1, 10_000), 0)


def test_paper_fit_takes_the_widest_margin():
    heights = {"over": 0.8, "well": 0.5, "under": 0.1}
    records = [bare(verdict, k, uw) for verdict, uw in heights.items() for k in (1, 10, 100, 10_000)]
    over, _, under = fit_verdicts(records, SETUP, PAPER).lines()
    assert (over.a, over.c, under.a, under.c) == pytest.approx((0, -0.65, 0, -0.3), abs=1e-3)


def test_paper_fit_minimises_equation_5(simulate):
    records = simulate(300, lambda k, uw, **_: 0.5 * np.log(k / 100) - 12 * (uw - 0.4))
    pair = [record for record in records if record.verdict is not Verdict.OVER]
    x, uw, under = np.array([(np.log(r.k), r.uw, r.verdict is Verdict.UNDER) for r in pair]).T

    def cost(line):
        height = line[0] * x - uw + line[1]
        return np.abs(height)[(height > 0) != under].sum() / np.hypot(line[0], 1)

    line = fit_verdicts(records, SETUP, PAPER).lines().under
    starts = np.random.default_rng(0).normal(0, 0.3, (10, 2))
    assert cost((line.a, -line.c)) <= min(minimize(cost, s, method="Powell").fun for s in starts) + 1e-5


def test_paper_fit_says_when_its_lines_cross():
    points = [(x, uw) for x in np.linspace(0, 9, 10) for uw in np.linspace(0.02, 0.98, 20)]
    records = [bare("over", np.exp(x), uw) for x, uw in points if uw > 0.9 - 0.08 * x]
    records += [bare("under", np.exp(x), uw) for x, uw in points if uw < 0.1 + 0.08 * x]
    records += [bare("well", np.exp(x), uw) for x, uw in points if 0.1 + 0.08 * x < uw < 0.9 - 0.08 * x]
    assert "cross" in fit_verdicts(records, SETUP, PAPER).note


@pytest.mark.parametrize("training", [FitOptions(), PAPER])
def test_a_model_depends_on_neither_order_nor_time(simulate, training):
    records = simulate(120) + simulate(30, images=0, seed=1)
    shuffled = [replace(record, time=-record.time) for record in random.Random(0).sample(records, 150)]
    assert (
        train(shuffled, SETUP, training).model_dump_json()
        == train(records, SETUP, training).model_dump_json()
    )


@pytest.mark.parametrize("training", [FitOptions(), PAPER])
def test_no_line_is_invented_while_a_verdict_is_missing(simulate, training):
    records = [record for record in simulate(60) if record.verdict is not Verdict.UNDER]
    records.append(bare("both", 5000, 0.1))
    assert missing_verdicts(records) == (Verdict.UNDER,)
    for attempt in (fit_verdicts, train):
        with pytest.raises(TooFewVerdicts, match="one 'under' must"):
            attempt(records, SETUP, training)
        with pytest.raises(TooFewVerdicts, match=r"'over'.*'well'.*'under'"):
            attempt([], SETUP, training)


@pytest.mark.parametrize("training", [FitOptions(), OWN, PAPER])
def test_three_verdicts_give_a_first_guess_and_no_figures(training):
    records = [bare("over", 10, 0.6), bare("well", 200, 0.3), bare("under", 4000, 0.05)]
    model = train(records, SETUP, training)
    assert "first guess" in model.fit_at().note
    assert model.provenance.evidence[NATIVE].held_out is None
    assert [model.fit_at().classes({"k": r.k, "uw": r.uw}) for r in records] == [0, 1, 2]


def test_swapped_verdicts_are_pointed_out(simulate):
    assert "swapped" in fit_verdicts(simulate(60, lambda k, **_: -2 * np.log(k / 100)), SETUP, OWN).note


def test_the_k_map_is_shrunk_only_where_images_matter_more_than_their_tiles(simulate):
    by_tile = simulate(600, lambda k, contrast, **_: 1.5 * np.log(k / contrast / 10), images=30)
    assert fit_verdicts(by_tile, SETUP, OWN).shrinkage == 0
    rng, by_image = np.random.default_rng(0), []
    for record in by_tile:
        usual = 2 ** (1 + int(record.tile.image.digest.split()[1]) / 6)
        verdict = ORDERED[np.searchsorted([-1.5, 1.5], 1.5 * np.log(record.k / usual / 10) + rng.logistic())]
        features = {"uw": record.uw, "contrast": usual * rng.lognormal(0, 0.7)}
        by_image.append(replace(record, verdict=verdict, features=features))
    assert fit_verdicts(by_image, SETUP, OWN).shrinkage >= 0.5


def test_a_further_feature_is_used_only_where_it_helps(simulate):
    dependent = simulate(400, lambda k, contrast, **_: 1.5 * np.log(k / contrast / 10))
    fit = fit_verdicts(dependent, SETUP, OWN)
    assert fit.terms == ("log_k", "uw", "log_contrast")
    assert k_on(fit.lines({"contrast": 40}).optimal) == pytest.approx(400, rel=0.25)
    assert fit_verdicts(simulate(400), SETUP, OWN).terms == ("log_k", "uw")
    plain = FitOptions(starter=False, further_features=False)
    assert fit_verdicts(dependent, SETUP, plain).terms == ("log_k", "uw")


@pytest.mark.parametrize("training", [OWN, PAPER])
def test_a_quick_refit_comes_close_to_the_full_fit(simulate, training):
    records = simulate(500, lambda k, uw, **_: 0.5 * np.log(k / 100) - 12 * (uw - 0.4))
    quick = fit_verdicts(records, SETUP, training, like=fit_verdicts(records[:-1], SETUP, training))
    assert np.array(quick.lines()) == pytest.approx(
        np.array(fit_verdicts(records, SETUP, training).lines()), abs=0.01
    )


def test_a_dragged_ladder_does_not_outweigh_single_verdicts(simulate):
    singles = simulate(30, lambda k, **_: 1.5 * np.log(k / 100))

    def optimal_k(origin):
        ladder = [
            replace(singles[0], verdict=verdict, parameters={"k": k}, origin=origin)
            for verdict, k in zip(range_verdicts(28, 30), LADDER, strict=True)
        ]
        return k_on(fit_verdicts(singles + ladder, SETUP, OWN).lines().optimal)

    before = k_on(fit_verdicts(singles, SETUP, OWN).lines().optimal)
    assert before < optimal_k(Origin.RANGE) < 1.6 * before < optimal_k(Origin.BROWSED)


def test_training_keeps_to_the_setup_and_the_observer(simulate):
    mine = simulate(60)
    other_setup = simulate(60, seed=1, setup=Setup(segmenter=make_segmenter("graph", min_size=9)))
    other_observer = [replace(record, observer="b") for record in simulate(60, seed=2)]
    assert train(mine + other_setup + other_observer, SETUP, FitOptions(observer="a")) == train(mine, SETUP)


def test_a_working_size_that_lacks_a_verdict_gets_no_fit(simulate):
    small = WorkingSize.parse(320)
    model = train(simulate(60) + simulate(1, size=small), SETUP, default_size=small)
    assert (list(model.fits), model.default_size) == ([NATIVE], NATIVE)


def test_the_lines_uncertainty_narrows_with_more_verdicts(simulate):
    def spread(count):
        lines = fit_verdicts(simulate(count), SETUP, OWN).sample_lines(40)
        return np.std([np.log(k_on(each.optimal)) for each in lines])

    assert 0 < spread(1000) < spread(30) / 3


@pytest.mark.parametrize("training", [OWN, PAPER])
def test_a_second_parameter_makes_the_fit_a_plane(simulate, training):
    setup = Setup(segmenter=make_segmenter("slic"))
    score = lambda k, uw, compactness, **_: np.log(k / 100 * compactness / 20) - 10 * (uw - 0.4)  # noqa: E731
    fit = fit_verdicts(simulate(1500, score, noise=0.3, setup=setup), setup, training)
    ks = [k_on(fit.lines({"compactness": value}).optimal) for value in (10, 40)]
    assert ks == pytest.approx([200, 50], rel=0.2)
    assert set(fit.parameters) == {"compactness"}


def test_no_over_is_needed_where_the_finest_step_is_well():
    records = [bare("well" if k < 50 else "under", k, 0.3) for k in (1, 3, 10, 30, 100, 300, 1000)]
    fit = train(records * 4, SETUP, OWN).fit_at()
    assert [fit.classes({"k": k, "uw": 0.3}) for k in (10, 300)] == [1, 2]
    assert fit.k_range == (1, 30)
    assert missing_verdicts(records[1:]) == missing_verdicts(records, "paper") == (Verdict.OVER,)


def chosen_k(fit):
    line = fit.lines().optimal
    return np.exp((line.c - 0.4 * line.b) / line.a)


@pytest.mark.parametrize(("well", "expected"), [((5, 9000), "the starter's"), ((20, 100), "its own")])
def test_merge_leaves_the_starters_k_only_for_a_reason(simulate, well, expected):
    setup, (low, high) = Setup(segmenter=project_segmenter("merge")), np.log(well)
    records = simulate(200, lambda k, **_: 3 * (np.log(k) - low) / (high - low) - 1.5, 0.03, setup=setup)
    k, starters = chosen_k(train(records, setup).fit_at()), chosen_k(starter_model("merge").fit_at())
    assert k == pytest.approx(starters, rel=0.05) if expected == "the starter's" else 35 < k < 75


def test_merge_takes_no_further_features(simulate):
    def used(name):
        setup = Setup(segmenter=project_segmenter(name))
        records = simulate(200, lambda k, contrast, **_: 2 * np.log(k / contrast / 8), setup=setup)
        return set(train(records, setup, OWN).fit_at().terms) - {"log_k", "uw"}

    assert (used("graph"), used("merge")) == ({"log_contrast"}, set())
