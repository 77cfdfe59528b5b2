"""How many verdicts a dependable model takes, in guided and in random order.

The observer is simulated from BSDS500's train split. A fit's score is the share of the val split's
tiles whose chosen k that observer judges well.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.common import print_table
from benchmarks.lessons import lessons
from segstudio.core.learning.fits import Fit
from segstudio.core.learning.questions import Question, next_questions, shuffled_questions
from segstudio.core.learning.teaching import Lesson, MeasuredLadder
from segstudio.core.learning.training import fit_verdicts, missing_verdicts
from segstudio.core.setups import Setup, Training
from segstudio.core.tiles import LADDER
from segstudio.core.verdicts import VerdictRecord

SEEDS = 10
GUIDED_COUNTS = (10, 15, 20, 30, 40, 50, 75)
RANDOM_COUNTS = (*GUIDED_COUNTS, 100, 150, 200, 400)
FIRST_POOL, POOL_GROWTH, LARGEST_POOL = 6, 4, 300
SETUP = Setup()


class Observer:
    """Answers from ground truth, about tiles that are studied one image after another in turn."""

    def __init__(self, taught: Sequence[Lesson], seed: int) -> None:
        random = np.random.default_rng(seed)
        images = [taught[index].ladders for index in random.permutation(len(taught))]
        turns = itertools.zip_longest(*([each[i] for i in random.permutation(len(each))] for each in images))
        self.ladders = {ladder.study.tile: ladder for turn in turns for ladder in turn if ladder}
        self.studies = [ladder.study for ladder in self.ladders.values()]
        self.seed = seed

    def answer(self, question: Question) -> VerdictRecord:
        ladder, step = self.ladders[question.tile], LADDER.index(question.k)
        fields = {"k": question.k}, ladder.study.features[step], SETUP, question.tile.working_size
        return VerdictRecord(ladder.verdicts()[step], *fields, question.tile, origin=question.origin)

    def guided(self, training: Training) -> Iterator[Fit | None]:
        """As in the window, each question is chosen while the one before it is still on screen."""
        records: list[VerdictRecord] = []
        fit = None
        on_screen = next_questions(self.studies[:FIRST_POOL], records, fit, seed=self.seed)[0]
        for count in range(1, GUIDED_COUNTS[-1] + 1):
            pool = self.studies[: min(FIRST_POOL + POOL_GROWTH * count, LARGEST_POOL)]
            following = next_questions(pool, records, fit, 1, self.seed, [on_screen.tile])[0]
            records.append(self.answer(on_screen))
            on_screen, fit = following, fit_or_none(records, training)
            if count in GUIDED_COUNTS:
                yield fit

    def at_random(self, training: Training) -> Iterator[Fit | None]:
        questions = shuffled_questions(list(self.ladders), [], self.seed, RANDOM_COUNTS[-1])
        records = [self.answer(question) for question in questions]
        return (fit_or_none(records[:count], training) for count in RANDOM_COUNTS)


def fit_or_none(records: Sequence[VerdictRecord], training: Training) -> Fit | None:
    return None if missing_verdicts(records) else fit_verdicts(records, SETUP, training)


class Judge:
    """Scores fits on tiles that no fit has seen. No fit at all scores 0."""

    def __init__(self, ladders: Sequence[MeasuredLadder]) -> None:
        names = ladders[0].study.columns
        self.values = {name: np.array([ladder.study.columns[name] for ladder in ladders]) for name in names}
        self.first, self.last = np.array([ladder.well_steps() for ladder in ladders]).T

    def share(self, steps: np.ndarray | int) -> float:
        return float(np.mean((self.first <= steps) & (steps <= self.last)))

    def __call__(self, fit: Fit | None) -> float:
        return self.share(fit.chosen_steps(self.values)) if fit else 0.0


def study(taught: Sequence[Lesson], unseen: Sequence[Lesson], seeds: int = SEEDS) -> None:
    judge = Judge([ladder for lesson in unseen for ladder in lesson.ladders])
    observers = [Observer(taught, seed) for seed in range(seeds)]
    own, with_starter = Training(starter=False), Training()
    everything = [record for lesson in taught for record in lesson.records(SETUP)]
    full = judge(fit_verdicts(everything, SETUP, own))
    print(f"Fit on all {len(everything):,} verdicts: {full:.3f}.", end=" ")
    print(f"Best constant k for the unseen tiles: {max(map(judge.share, range(len(LADDER)))):.3f}.\n")

    rows = []
    for title, order, training in (
        ("guided", Observer.guided, own),
        ("random", Observer.at_random, own),
        ("guided, with the starter", Observer.guided, with_starter),
    ):
        shares = np.mean([[judge(fit) for fit in order(each, training)] for each in observers], axis=0)
        enough = (count for count, share in zip(RANDOM_COUNTS, shares, strict=False) if share >= full - 0.02)
        cells = [f"{share:.3f}" for share in shares] + [""] * (len(RANDOM_COUNTS) - len(shares))
        rows.append([title, *cells, next(enough, "not reached")])
    print_table(["verdicts", *map(str, RANDOM_COUNTS), "within 0.02 after"], rows)


if __name__ == "__main__":
    study(lessons("train", "graph"), lessons("val", "graph"))
