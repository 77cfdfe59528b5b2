import io

import numpy as np
import pytest
from skimage.measure import label

from segstudio.core import SegstudioError, segment
from segstudio.core.imaging.normalised import normalise
from segstudio.core.metrics.objects import count_objects
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.learned.segmenter import LearnedSegmenter
from segstudio.core.segmenters.merge.colour import RGB_AXES
from segstudio.core.segmenters.merge.segmenter import shipped_weights

ROWS, COLS = np.indices((120, 160))
WEIGHTS = {**shipped_weights(), "axes": RGB_AXES}


def noisy(shades, deviation=3):
    return (shades + np.random.default_rng(0).normal(0, deviation, ROWS.shape)).clip(0, 255).astype(np.uint8)


def test_touching_discs_are_apart_in_the_ladders_middle_and_one_at_its_top():
    distances = np.stack([np.hypot(ROWS - 60, COLS - x) for x in (66, 94)])
    truth = (distances.min(axis=0) < 15) * (distances.argmin(axis=0) + 1)
    image = noisy(30 + 150 * np.sqrt(1 - np.minimum(distances.min(axis=0) / 15, 1) ** 2))
    hierarchy = LearnedSegmenter(has_background=True).prepare(normalise(image))
    assert count_objects(hierarchy.labels(100), truth) == (2, 2, 2)
    assert hierarchy.labels(10_000).max() == 1
    assert np.array_equal(hierarchy.labels(1) == 0, hierarchy.labels(10_000) == 0)
    assert np.mean((hierarchy.labels(100) > 0) == (truth > 0)) > 0.99


@pytest.mark.parametrize("has_background", [True, False])
@pytest.mark.parametrize(("shade", "deviation"), [(0, 0), (10, 1), (128, 8), (240, 3)])
def test_a_blank_frame_has_no_objects(has_background, shade, deviation):
    frame = noisy(shade, deviation)
    frame[50, 50] = 255
    assert not segment(frame, 100, "learned", has_background=has_background).any()


def test_one_dim_object_is_no_blank_frame():
    truth = label(np.hypot(ROWS - 60, COLS - 70) < 9)
    labels = segment(noisy(10 + 12 * truth, 1), 100, "learned", has_background=True)
    assert count_objects(labels, truth) == (1, 1, 1)


def test_merge_finds_the_same_objects_in_a_dark_copy():
    truth = label(np.hypot(ROWS % 40 - 20, COLS % 40 - 20) < 11)
    for gain in 1, 0.1:
        labels = segment(noisy(gain * (40 + 170 * (truth > 0)), 4 * gain), 340, "merge")
        assert count_objects(labels, truth) == (12, 12, 13)


def test_weights_survive_packing_to_half_precision():
    network = Network.of(WEIGHTS)
    assert Network.from_bytes(network.data) == Network.of(WEIGHTS) == Network(network.digest)
    np.testing.assert_allclose(network.weights["up2.filters"], WEIGHTS["up2.filters"], atol=1e-3)


@pytest.mark.parametrize(
    "damage",
    [
        {"up2.filters": np.zeros((32, 63, 9), np.float16)},
        {"up1.bias": np.full(16, np.nan, np.float16)},
        {"axes": np.zeros((4, 3), np.float16)},
        {"axes": np.array([print], object)},
        {"padding": np.zeros(10**7, np.float16)},
    ],
)
def test_weights_that_do_not_fit_are_refused(damage):
    sound = dict(np.load(io.BytesIO(Network.of(WEIGHTS).data)))
    np.savez_compressed(file := io.BytesIO(), **sound | damage)
    with pytest.raises(SegstudioError, match="damaged"):
        Network.from_bytes(file.getvalue())


def test_other_bands_are_refused_but_gray_is_three_equal_ones():
    segmenter = LearnedSegmenter(network=Network.of(WEIGHTS), has_background=True)
    gray = noisy(40 + 150 * (np.hypot(ROWS - 60, COLS - 70) < 14))
    assert np.array_equal(segment(gray, 100, segmenter), segment(np.dstack([gray] * 3), 100, segmenter))
    with pytest.raises(SegstudioError, match="3 bands"):
        segment(np.dstack([gray] * 4), 100, segmenter)
