import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.stats import entropy
from sklearn.metrics import normalized_mutual_info_score

from segstudio.core import SegstudioError, segment, sweep, weighted_uncertainty
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.tiles import Rect
from segstudio.core.learning.ladder import prepare_tile
from segstudio.core.metrics.uncertainty import Uncertainty
from segstudio.core.segmenters.registry import make_segmenter

PHOTO = skimage.data.chelsea()


def uw_by_scikit_learn(normalised, labels):
    regions, scores, weights = labels[normalised.valid], [], []
    for band in normalised.values[normalised.valid].astype(float).T:
        painted = np.floor(ndimage.mean(band, regions, regions) + 0.5).astype(int)
        scores.append(normalized_mutual_info_score(np.floor(band + 0.5).astype(int), painted))
        weights.append(entropy(np.bincount(painted)))
    return np.average(scores, weights=weights) if sum(weights) else 0


@pytest.mark.parametrize("k", [1, 100, 3000])
def test_uw_is_normalised_mutual_information_on_a_photograph(k):
    labels = segment(PHOTO, k)
    assert weighted_uncertainty(PHOTO, labels) == pytest.approx(
        uw_by_scikit_learn(normalise(PHOTO), labels), abs=1e-6
    )


@given(
    seed=st.integers(0, 10**6),
    bands=st.integers(1, 5),
    dtype=st.sampled_from([np.uint8, np.float32]),
    regions=st.sampled_from([2, 40, 10**6]),
    holes=st.sampled_from([0, 0.4]),
)
def test_uw_is_normalised_mutual_information_on_any_bands_and_labels(seed, bands, dtype, regions, holes):
    rng = np.random.default_rng(seed)
    normalised = NormalisedImage(
        rng.uniform(0, 255, (20, 30, bands)).astype(dtype), rng.random((20, 30)) >= holes
    )
    labels = rng.integers(0, regions, (20, 30))
    expected = pytest.approx(uw_by_scikit_learn(normalised, labels), abs=1e-6)
    assert weighted_uncertainty(normalised, labels - 1) == expected
    assert Uncertainty(normalised)(np.where(normalised.valid, labels + 1, 0).astype(np.int32)) == expected


def test_uw_is_0_for_one_region_or_a_constant_tile_and_1_when_nothing_is_lost():
    every_pixel = np.arange(PHOTO[..., 0].size).reshape(PHOTO.shape[:2])
    assert weighted_uncertainty(PHOTO, 0 * every_pixel) == 0
    assert weighted_uncertainty(np.full_like(PHOTO, 7), every_pixel) == 0
    assert weighted_uncertainty(PHOTO, every_pixel) == pytest.approx(1)


def test_uw_refuses_labels_of_another_size():
    with pytest.raises(SegstudioError, match="label map is 3×2"):
        weighted_uncertainty(PHOTO, np.ones((2, 3), int))
    with pytest.raises(SegstudioError, match="shaped"):
        Uncertainty(normalise(PHOTO))(np.ones((2, 3), np.int32))


def test_a_tiles_uw_is_that_of_its_crop():
    rect = Rect(200, 100, 160, 120)
    step = prepare_tile(make_segmenter("graph"), normalise(PHOTO), rect).step(200)
    assert step.uw == weighted_uncertainty(PHOTO[rect.slices], segment(PHOTO, 200)[rect.slices])


def test_sweep_keeps_the_order_of_its_ks():
    assert [step.k for step in sweep(PHOTO[:40, :40], np.array([300, 3, 30]))] == [300, 3, 30]
    assert sweep(PHOTO[:40, :40], []) == []


def test_sweep_refuses_what_is_no_list_of_numbers():
    for ks in (100, [np.ones((40, 40))]):
        with pytest.raises(SegstudioError, match="sweep"):
            sweep(PHOTO[:40, :40], ks)


def test_keywords_override_a_segmenters_settings():
    segmenter = make_segmenter("graph", sigma=2, min_size=9)
    assert np.array_equal(
        segment(PHOTO, 50, segmenter, min_size=80), segment(PHOTO, 50, sigma=2, min_size=80)
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"segmenter": "graf"}, "choose from graph"),
        ({"min_size": 0}, "min_size"),
        ({"sigma": np.nan}, "sigma"),
        ({"compactness": 20}, "compactness"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(SegstudioError, match=cause):
        segment(PHOTO, 100, **options)
