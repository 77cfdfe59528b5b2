import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import label

from segstudio.core import SegstudioError
from segstudio.core._support.progress import Cancelled
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import Rect
from segstudio.core.learning.network import training
from segstudio.core.learning.network.samples import first_segmenter, samples_of
from segstudio.core.learning.network.views import UNKNOWN, Variation, outlined, random_batch
from segstudio.core.metrics.objects import ObjectCounts, count_objects
from segstudio.core.segmenters.learned.basins import MIDDLE_K
from segstudio.core.segmenters.merge.network import DEPTH, FOREGROUND, run_network
from segstudio.core.segmenters.merge.segmenter import MergeSegmenter, shipped_weights

UNTAUGHT = MergeSegmenter(), 340


def discs(width, count=4):
    rows, cols = np.indices((2 * width * count,) * 2) % (2 * width) - width + 0.5
    return label(np.hypot(rows, cols) < width / 2).astype(np.int32)


def picture(shades, seed=0):
    noise = np.random.default_rng(seed).normal(0, 4, shades.shape)
    return normalise((shades + noise).clip(0, 255).astype(np.uint8))


def whole(normalised, truth, source=0):
    return samples_of(normalised, Rect.whole(truth.shape), np.ma.array(truth), source)


def f1(segmenter, normalised, truth):
    return count_objects(segmenter.prepare(normalised).labels(MIDDLE_K), truth).f1


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(training, "CHECKS", (2, 4))


def test_training_and_applying_run_the_same_network():
    from segstudio.core.learning.network.descent import Descent, network_outputs, output_loss

    weights = {
        name: value for name, value in shipped_weights().items() if name.endswith((".filters", ".bias"))
    }
    del weights["cost.bias"]
    inputs = np.random.default_rng(0).normal(size=(8, 32, 48)).astype(np.float32)
    descent = Descent(weights, output_loss)
    assert all(np.array_equal(descent.weights[name], weights[name]) for name in weights)
    trained = network_outputs(descent.parameters, inputs.transpose(1, 2, 0)[None])
    for ours, theirs in zip(run_network(inputs, weights), trained, strict=True):
        np.testing.assert_allclose(ours, np.transpose(theirs[0], (2, 0, 1)), atol=2e-3, rtol=1e-3)


@given(st.integers(0, 1000))
def test_targets_follow_a_views_pixels_and_leave_the_unknown_out(seed):
    truth = discs(16, 3)
    colour = np.stack([60 + 120 * (truth > 0), 0 * truth, 0 * truth])
    colour[1, :, 64:], truth[:, 64:] = 200, UNKNOWN
    view = Variation(gain=0, colour=0, shift=0, noise=0)
    batch = random_batch([(outlined(colour, truth[None]), view)], 64, np.random.default_rng(seed))
    light, red = batch.inputs[0, ..., 0], batch.inputs[0, ..., 1]
    targets, sure = batch.targets[0], batch.known[0, ..., FOREGROUND] == 1
    assert not batch.known[0][red > 8.3][:, [FOREGROUND, DEPTH]].any()
    assert np.corrcoef(light[sure], targets[sure, FOREGROUND])[0, 1] > 0.97
    rim = sure & (targets[..., FOREGROUND] == 0.5)
    assert targets[rim, DEPTH].max(initial=0) < 0.3 < 0.75 < targets[sure & (light > 1), DEPTH].max()


@pytest.mark.parametrize(("width", "count", "zoom"), [(5, 12, 2), (24, 3, 1), (300, 2, 1 / 4)])
def test_the_zoom_and_smallest_object_follow_the_objects(width, count, zoom):
    truth = discs(width, count)
    image = picture(ndimage.gaussian_filter(40.0 + 120 * (truth > 0), 0.6))
    segmenter = first_segmenter(whole(image, truth))
    assert (segmenter.zoom, segmenter.has_background) == (zoom, True)
    assert width**2 / 200 < segmenter.min_size < width**2 / 2
    assert f1(segmenter, image, truth) == 1


def test_it_learns_which_objects_are_meant_from_a_faint_band(monkeypatch):
    """All discs look alike in five bands. Those that are wanted are a little brighter in the sixth."""
    monkeypatch.setattr(training, "CHECKS", (120,))

    def scene(seed):
        every = discs(14, 5)
        wanted = every * (np.random.default_rng(seed).random(every.max() + 1) < 0.5)[every]
        shades = 40 + (every > 0)[..., None] * np.array([100, 60, 140, 90, 30, 50.0])
        shades[..., 5] += 14 * (wanted > 0)
        return picture(shades, seed), wanted

    samples = [sample for seed in range(4) for sample in whole(*scene(seed), seed)]
    *_, result = training.train_network(samples, UNTAUGHT)
    assert f1(first_segmenter(samples), *scene(9)) < 0.8 < 0.95 < f1(result.segmenter, *scene(9))
    assert result.is_better
    assert result.held_out.f1 > result.untaught.f1


def test_a_seed_repeats_its_weights_and_another_does_not(brief):
    truth = discs(16)
    samples = whole(picture(40 + 120 * (truth > 0)), truth)
    first, again, other = ([*training.train_network(samples, UNTAUGHT, seed)][-1] for seed in (1, 1, 2))
    assert first == again
    assert first.segmenter.network != other.segmenter.network
    assert first.held_out.true == truth.max(), "a single example is halved, and each half is held out"


def test_one_object_with_its_rim_is_enough(brief):
    truth = discs(16)
    image = picture(40 + 120 * (truth > 0))
    known = ndimage.binary_dilation(truth == 6, iterations=3)
    *_, result = training.train_network(whole(image, np.ma.array(truth, mask=~known)), UNTAUGHT)
    assert result.held_out is None
    assert f1(result.segmenter, image, truth) == 1


def test_progress_counts_up_and_cancels(brief):
    truth, seen = discs(16), []

    def progress(done, total):
        seen.append((done, total))
        if done == 5:
            raise Cancelled

    with pytest.raises(Cancelled):
        list(training.train_network(whole(picture(40 + 120 * (truth > 0)), truth), UNTAUGHT, 0, progress))
    assert seen[:5] == [(done, 12) for done in range(1, 6)]


def test_a_result_below_the_untaught_one_is_not_better():
    good, bad = ObjectCounts(9, 10, 10), ObjectCounts(5, 10, 10)
    assert training.Trained(None, 1, held_out=good, untaught=bad).is_better
    assert not training.Trained(None, 1, held_out=bad, untaught=good).is_better


def test_examples_that_cannot_teach_are_refused():
    image = picture(np.full((40, 50), 80))
    with pytest.raises(SegstudioError, match="no object"):
        first_segmenter(whole(image, np.zeros((40, 50), int)))
    with pytest.raises(SegstudioError, match="but its image is"):
        whole(image, np.ones((40, 60), int))


def test_a_correction_teaches_its_objects_outline_though_it_states_nothing_round_it():
    truth = discs(16)
    image, alone = picture(40 + 120 * (truth > 0)), np.ma.masked_not_equal(truth, 6)
    (sample,) = samples_of(image, Rect.whole(truth.shape), alone, 0, whole_objects=True)
    segmenter = first_segmenter([sample])
    regions = sample.outlined(segmenter, segmenter.weights["axes"]).regions[..., 0]
    around = ndimage.binary_dilation(truth == 6, iterations=2) & (truth != 6)
    assert not segmenter.has_background
    assert set(regions[truth == 6]) == {1}
    assert set(regions[around]) == {2}
    assert set(regions[truth == 11]) == {UNKNOWN}
