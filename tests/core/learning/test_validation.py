from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from segstudio.core.learning.review import krippendorff_alpha, ordinal_alpha, review
from segstudio.core.learning.training import fit_verdicts
from segstudio.core.learning.validation import has_settled, held_out, learning_curve
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.model.verdicts import ORDERED, Origin, Verdict

SETUP, OWN = Setup(), FitOptions(starter=False)


def test_agreement_stands_beside_the_baseline_of_k_alone(simulate):
    records = simulate(300, lambda k, uw, **_: np.log(k / 100) - 15 * (uw - 0.4), noise=0.2)
    figures = held_out(records, SETUP, OWN)
    assert figures.agreement > 0.9 > 0.65 > figures.baseline
    assert (figures.count, figures.counted) == (300, "all")
    interval = binomtest(round(figures.agreement * 300), 300).proportion_ci(method="wilson")
    assert figures.interval == pytest.approx(interval, abs=1e-3)


def test_verdicts_given_at_random_score_no_better_than_chance(simulate):
    figures = held_out(simulate(200, lambda **_: 0, noise=2.2), SETUP, OWN)
    assert figures.interval[0] < 1 / 3


@pytest.mark.parametrize(("images", "split"), [(5, "images"), (2, "blocks of tiles"), (0, "verdicts")])
def test_what_is_held_out_depends_on_the_number_of_files(simulate, images, split):
    assert held_out(simulate(60, images=images), SETUP, OWN).split == split


def test_one_tile_cannot_be_validated(simulate):
    records = simulate(40)
    assert held_out([replace(record, tile=records[0].tile) for record in records], SETUP, OWN) is None


def test_two_kinds_of_verdict_get_no_figures(simulate):
    records = [record for record in simulate(90) if record.verdict is not Verdict.WELL]
    assert held_out(records, SETUP, OWN) is None
    assert learning_curve(records, SETUP, OWN) == learning_curve([], SETUP, OWN) == []
    assert not has_settled(records, SETUP, OWN)


def test_guided_verdicts_are_fitted_but_not_counted(simulate):
    figures = held_out(simulate(40, origin=Origin.GUIDED) + simulate(10, seed=1), SETUP, OWN)
    assert (figures.count, figures.counted) == (10, "unguided")


def test_the_learning_curve_ends_at_the_present_figures(simulate):
    records = simulate(80)
    curve = learning_curve(records[::-1], SETUP, OWN, points=4)
    assert curve == [(count, held_out(records[:count], SETUP, OWN)) for count in (20, 40, 60, 80)]


def test_a_model_settles_unless_verdicts_are_few_or_the_observer_drifts(simulate):
    records = simulate(200)
    drifted = simulate(100, lambda k, **_: 1.5 * np.log(k / 2000), seed=1)
    assert has_settled(records, SETUP, OWN)
    assert not has_settled(records[:15], SETUP, OWN)
    assert not has_settled(records + [replace(record, time=1e6) for record in drifted], SETUP, OWN)


def test_review_finds_contradictions_and_surprises(simulate):
    records = simulate(200, noise=0.1)
    said = [("over", 1), ("under", 2), ("well", 100), ("both", 200), ("under", 9000)]
    ladder = [
        replace(records[0], verdict=Verdict(verdict), parameters={"k": k}, features={"uw": 0.4})
        for verdict, k in said
    ]
    ladder.append(replace(ladder[0], parameters={"k": 150}, observer="b"))
    reviews = review(ladder, fit_verdicts(records, SETUP, OWN))
    assert [each.contradicted for each in reviews] == [False, True, True, False, False, False]
    assert [each.disagreement for each in reviews] == pytest.approx([0, 4.9, 0, 0, 0, 1.4], abs=0.3)
    assert not any(each.disagreement for each in review(ladder, None))


def test_alpha_matches_krippendorffs_worked_example():
    # "Computing Krippendorff's Alpha-Reliability" (2011): four observers, twelve units, ordinal 0.815.
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[int(value) - 1 for value in unit if value != "."] for unit in zip(*observers, strict=True)]
    assert krippendorff_alpha([unit for unit in units if len(unit) > 1]) == pytest.approx(0.815, abs=5e-4)


def test_alpha_pairs_the_observers_verdicts_by_step(simulate):
    mine = simulate(30)
    same = [replace(record, observer="b") for record in mine[:20]]
    opposite = [replace(record, verdict=ORDERED[2 - ORDERED.index(record.verdict)]) for record in same]
    assert ordinal_alpha(mine + same) == (1, 20)
    assert ordinal_alpha(mine + opposite).alpha < -0.8
    assert ordinal_alpha(mine) is None
    assert ordinal_alpha([replace(record, verdict=Verdict.WELL) for record in mine + same]) is None


@pytest.mark.parametrize("shares", [(1 / 3, 1 / 3, 1 / 3), (0.1, 0.8, 0.1)])
def test_random_verdicts_do_not_settle(simulate, shares):
    steps, random = simulate(60), np.random.default_rng(0)
    for _ in range(25):
        records = [replace(record, verdict=ORDERED[random.choice(3, p=shares)]) for record in steps]
        assert not has_settled(records, SETUP, FitOptions(further_features=False))


@pytest.mark.parametrize("seed", range(4))
def test_a_consistent_observers_model_stays_settled(simulate, seed):
    records = simulate(120, seed=seed)
    said = [has_settled(records[:count], SETUP, OWN) for count in range(30, 121, 6)]
    assert said == sorted(said)
    assert said[-1]
