from dataclasses import replace

import numpy as np
import pytest

from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.learning.ladder import TileStudy
from segstudio.core.learning.questions import (
    next_questions,
    range_verdicts,
    shuffled_questions,
    unanswered_steps,
)
from segstudio.core.learning.teaching import MeasuredLadder, measure_image
from segstudio.core.learning.training import fit_verdicts, missing_verdicts
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.model.verdicts import ImageRef, Origin, Tile, Verdict, VerdictRecord


def study(index):
    tile = Tile(ImageRef(f"image {index // 4}"), NATIVE, Rect(160 * (index % 4), 0, 160, 120), 0, index % 4)
    features = [{"uw": (0.5 + index % 7 / 20) * (1 - step / 33)} for step in range(33)]
    return TileStudy(tile, LADDER, features, range(33, 0, -1), blank=False)


POOL = [study(index) for index in range(40)]


def answer(question, first, last):
    step = LADDER.index(question.k)
    features = next(each for each in POOL if each.tile == question.tile).features[step]
    verdict = range_verdicts(first, last)[step]
    return VerdictRecord(
        verdict, {"k": question.k}, features, Setup(), NATIVE, question.tile, "", question.origin
    )


@pytest.mark.parametrize("kind", ["ordinal", "paper"])
@pytest.mark.parametrize("well", [(3, 7), (14, 20), (26, 30), (11, 12)])
def test_guided_questions_find_the_observers_range_wherever_it_lies(well, kind):
    records, fit = [], None
    for _ in range(25):
        records.append(answer(next_questions(POOL, records, fit)[0], *well))
        if not missing_verdicts(records):
            fit = fit_verdicts(records, Setup(), FitOptions(fit=kind))
    assert well[0] <= np.median([fit.chosen_steps(each.columns) for each in POOL]) <= well[1]
    assert sum(record.origin is Origin.RANDOM for record in records) == 5
    assert len({record.tile.image for record in records}) == 10


def test_questions_pass_over_blank_skipped_and_answered():
    pool = [replace(POOL[0], blank=True), *POOL[1:4]]
    answered = [answer(question, 5, 9) for question in shuffled_questions([POOL[2].tile], [])]
    questions = next_questions(pool, answered, None, count=9, skipped=[POOL[1].tile])
    assert [question.tile for question in questions] == [POOL[3].tile]
    assert next_questions([], [], None) == []


def test_faint_tiles_are_asked_about_only_when_no_others_are_left():
    pool = [
        replace(each, features=[step | {"contrast": contrast} for step in each.features])
        for each, contrast in zip(POOL, (1.2, 30, 2, 10, 1), strict=False)
    ]
    rich = {pool[1].tile, pool[3].tile}
    assert {question.tile for question in next_questions(pool, [], None, count=5)} == rich
    assert len(next_questions(pool, [], None, count=5, skipped=rich)) == 3


def test_questions_ahead_lie_on_distinct_tiles_and_repeat_with_the_seed():
    questions = next_questions(POOL, [], None, count=12, seed=1)
    assert len({question.tile for question in questions}) == 12
    assert (
        questions == next_questions(POOL, [], None, count=12, seed=1) != next_questions(POOL, [], None, 12, 2)
    )


def test_the_shuffled_order_covers_every_step_and_survives_answers():
    tiles = [each.tile for each in POOL[:3]]
    questions = shuffled_questions(tiles, [])
    assert {(question.tile, question.k) for question in questions} == {(t, k) for t in tiles for k in LADDER}
    assert (
        shuffled_questions(tiles, [answer(each, 5, 9) for each in questions[:7]], count=4) == questions[7:11]
    )


def test_derived_well_runs_from_the_first_to_the_last_cheap_step():
    splitting, merging = np.full(33, 3.0), np.zeros(33)
    splitting[[10, 14]], splitting[20], merging[20] = (1.4, 1.0), 0.0, 0.6
    ladder = MeasuredLadder(POOL[0], splitting, merging)
    assert ladder.verdicts(detail=3) == [Verdict.OVER] * 10 + [Verdict.WELL] * 5 + [Verdict.UNDER] * 18
    assert ladder.well_steps(detail=1) == (14, 20)


def test_tiles_whose_truth_is_one_region_give_no_verdicts():
    truth = np.zeros((120, 320), int)
    truth[:, 200:] = 1
    pixels = (
        np.random.default_rng(0).normal(60 + 60 * truth + np.arange(120)[:, None] / 3, 2).astype(np.uint8)
    )
    records = measure_image(normalise(pixels), ImageRef("a"), [truth], Setup()).records(Setup())
    assert [(record.tile.col, record.k) for record in records] == [(1, k) for k in LADDER]
    assert (records[0].verdict, records[-1].verdict) == (Verdict.OVER, Verdict.WELL)


def said(study, step, verdict):
    return VerdictRecord(verdict, {"k": LADDER[step]}, study.features[step], Setup(), NATIVE, study.tile)


def every_question(study, records):
    """The steps that guided mode could ask about, whatever its luck."""
    questions = (next_questions([study], records, None, seed=seed) for seed in range(150))
    return {LADDER.index(question.k) for each in questions for question in each}


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ({8: "under"}, range(8)),
        ({20: "over"}, range(21, 32)),
        ({4: "over", 7: "well", 12: "well", 14: "under"}, [5, 6, 13]),
        ({16: "both"}, []),
    ],
)
def test_what_a_verdict_implies_is_not_asked(given, left):
    records = [said(POOL[0], step, Verdict(verdict)) for step, verdict in given.items()]
    others = [said(POOL[1], 3, Verdict.OVER)] * (4 - len(records))  # So that the next one is drawn at random.
    assert every_question(POOL[0], records + others) == set(left)


def test_steps_that_show_the_same_regions_are_asked_about_once():
    counts = [9] * 10 + [5] * 10 + [2] * 13
    stepped = replace(POOL[0], region_counts=counts, features=[{"uw": count / 10} for count in counts])
    records = [said(stepped, 2, Verdict.OVER), said(stepped, 25, Verdict.WELL)]
    assert np.flatnonzero(unanswered_steps(stepped, records)).tolist() == list(range(10, 20))


def test_one_region_is_asked_about_only_when_no_under_can_be_had_otherwise():
    clean = replace(POOL[0], region_counts=[*range(21, 1, -1), *[1] * 13])
    assert max(every_question(clean, [said(POOL[1], 3, Verdict.OVER)] * 4)) == 19
    assert next_questions([replace(clean, region_counts=[1] * 33)], [], None) == []
    records = [said(clean, step, Verdict(each)) for step, each in ((4, "over"), (5, "well"), (19, "well"))]
    assert every_question(clean, records) == {20}
    assert every_question(clean, [*records, said(POOL[1], 30, Verdict.UNDER)]) == set()
