import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import variation_of_information
from sklearn.metrics import rand_score

from segstudio.core import SegstudioError, compare_with_truth, score_all
from segstudio.core.imaging.labels import renumber
from segstudio.core.metrics.supervised import Truths, pool


def covering(labels, truth, of):
    best = [
        max(np.sum((truth == t) & (labels == r)) / np.sum((truth == t) | (labels == r)) for r in set(labels))
        for t in of
    ]
    return np.average(best, weights=[np.sum(truth == t) for t in of])


@given(seed=st.integers(0, 10**6), regions=st.integers(1, 12), holes=st.sampled_from([0, 0.4]))
def test_scores_agree_with_other_libraries(seed, regions, holes):
    rng = np.random.default_rng(seed)
    labels, *truths = rng.integers(0, regions, (3, 9, 6)).repeat(3, axis=2)
    valid = rng.random(labels.shape) >= holes
    scores = compare_with_truth(labels, truths, valid)
    pairs = [(labels[valid], truth[valid]) for truth in truths]
    splitting, merging = np.mean([variation_of_information(truth, ours) for ours, truth in pairs], axis=0)
    assert (scores.splitting, scores.merging) == pytest.approx((splitting, merging))
    assert scores.variation == pytest.approx(splitting + merging)
    assert scores.rand_index == pytest.approx(np.mean([rand_score(*pair) for pair in pairs]))
    assert scores.covering == pytest.approx(np.mean([covering(*pair, set(pair[1])) for pair in pairs]))
    assert Truths(truths, valid).entropies(renumber(labels, valid)) == pytest.approx((splitting, merging))


def test_cutting_a_region_in_two_is_one_bit_of_splitting():
    scores = compare_with_truth([[0, 0, 1, 1]], np.array([[3, 3, 3, 3]]))
    assert (scores.splitting, scores.merging) == (1, 0)


def test_an_instance_masks_objects_are_covered_apart_from_its_background():
    mask = np.zeros((20, 20), int)
    mask[:2, :2], mask[10:12, 10:13] = 1, 2
    scores = compare_with_truth(mask == 1, [mask])
    assert scores.covering > 0.95
    assert scores.object_covering == pytest.approx(covering((mask == 1).ravel(), mask.ravel(), [1, 2]))
    assert compare_with_truth(mask, [mask + 1]).object_covering is None
    crowded = np.array([[0, 1, 1, 2, 2]])
    assert compare_with_truth(crowded > 0, [crowded]).object_covering == 0.5


def test_each_blob_of_a_black_and_white_truth_is_an_object():
    blobs = np.array([[1, 0, 2, 2, 0, 3]])
    for truth in (blobs > 0, (blobs > 0) * np.uint8(255)):
        assert compare_with_truth(blobs, [truth]).object_covering == 1


def test_a_truths_nodata_is_left_out_for_that_truth_alone():
    labels = np.array([[1, 1, 2, 2]])
    partial = np.ma.masked_equal([[5, 9, 6, 6]], 9)
    assert compare_with_truth(labels, [partial]).covering == 1
    assert compare_with_truth(labels, [partial, labels]).weight == 7


def test_truths_that_do_not_fit_are_refused():
    with pytest.raises(SegstudioError, match="ground truth is 2×3 pixels, but the image is 3×2"):
        compare_with_truth(np.zeros((2, 3), int), [np.zeros((3, 2), int)])
    with pytest.raises(SegstudioError, match="No pixel"):
        compare_with_truth(np.zeros((2, 3), int), [np.ma.masked_all((2, 3), int)])


def test_objects_are_counted_without_0_and_pooled_by_their_counts():
    truth = np.array([[1, 1, 1, 0, 2, 2, 2, 2, 0, 3, 3, 0, 0]])
    labels = np.array([[7, 7, 0, 0, 4, 4, 5, 5, 0, 0, 0, 0, 9]])
    scores = compare_with_truth(labels, [truth])
    assert (scores.f1, scores.precision, scores.recall) == (2 / 7, 1 / 4, 1 / 3)
    assert scores.count_error == pytest.approx(1 / 3)
    assert compare_with_truth(truth > 0, [truth]).f1 == 1
    nothing = score_all(truth.astype(np.uint8), np.ma.masked_equal(truth * 0, 0), truths=[truth])
    assert (nothing["f1"], nothing["precision"], nothing["count_error"]) == (0, None, -1)
    assert pool([scores, nothing.truth]).f1 == 2 / 10
