import numpy as np
import pytest

from benchmarks.observer import Observer, look, object_counts
from segstudio.core.model.verdicts import Verdict


def blocks(side):
    y, x = np.indices((96, 96)) // side
    return 1 + y * 96 + x


@pytest.mark.parametrize(("side", "verdict"), [(8, "over"), (24, "well"), (48, "under")])
def test_the_simulated_observer_tells_pieces_from_merges(side, verdict):
    assert look(blocks(side), blocks(24)) == verdict


def test_the_simulated_observer_slips_as_often_as_told():
    observer, truth = Observer(0.1, seed=0), blocks(24)[:48, :48]
    assert 15 <= sum(observer.answer(truth, [truth]) is not Verdict.WELL for _ in range(300)) <= 45


def test_an_object_matches_above_half_its_union_and_0_is_no_object():
    truth = np.array([[0, 0, 1, 1, 1, 2, 2, 0, 0]])
    labels = np.array([[0, 0, 0, 1, 1, 2, 2, 2, 2]])
    assert object_counts(labels, truth) == (2, 4)
