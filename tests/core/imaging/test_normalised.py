import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from segstudio.core import BandMapping, Image, SegstudioError, segment
from segstudio.core.imaging.enlarging import enlarge_labels
from segstudio.core.imaging.image import as_image
from segstudio.core.imaging.labels import crop_labels, enlarge, renumber
from segstudio.core.imaging.normalised import NormalisedImage, estimate_range, normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.tiles import Rect

PHOTO = skimage.data.astronaut()[:120, :160]
SIDES = st.tuples(st.integers(1, 12), st.integers(1, 12)).map(sorted)


@pytest.mark.parametrize(
    "stored",
    [
        PHOTO.astype("<u2") * 257,
        (PHOTO.astype("u2") * 257).astype(">u2"),
        PHOTO / 255,
        PHOTO / np.float32(255),
    ],
)
def test_a_picture_has_the_same_levels_in_any_type(stored):
    np.testing.assert_allclose(normalise(stored).values, PHOTO, atol=1e-4)
    assert np.array_equal(segment(stored, 300), segment(PHOTO, 300))


def test_8_bit_data_is_never_stretched_and_a_mask_is_black_and_white():
    assert np.array_equal(normalise(PHOTO // 8, BandMapping(range=(0, 10))).values, PHOTO // 8)
    assert normalise(np.array([[True, False]])).values.ravel().tolist() == [255, 0]


def test_other_data_is_stretched_between_percentiles_with_one_gain():
    band = np.linspace(100, 4000, 10_000).reshape(100, 100)
    image = np.dstack([band, np.full_like(band, 2050)]).astype(np.uint16)
    image[0, 0, 0] = 60_000
    values = normalise(image).values
    assert (values.min(), values.max()) == (0, 255)
    assert values[..., 1] == pytest.approx(127.5, abs=0.5)


def test_a_narrow_range_far_from_zero_keeps_its_detail():
    values = normalise(1e9 + np.arange(256.0)[None], BandMapping(range=(1e9, 1e9 + 255))).values
    assert np.array_equal(values.ravel(), np.arange(256))


def test_one_range_serves_several_images_and_ignores_invalid_pixels():
    dark, bright = np.full((9, 9, 1), 10.0), np.full((9, 9, 1), 500.0)
    dark[0] = -9999
    assert estimate_range([Image(dark, dark[..., 0] > 0), as_image(bright)]) == (10, 500)
    assert estimate_range([as_image(PHOTO)]) is None


def test_a_given_range_comes_before_the_stacks():
    frame = Image(np.full((2, 2, 1), 100, np.uint16), np.ones((2, 2), bool), stack_range=(0, 510))
    assert normalise(frame).values.max() == 50
    assert normalise(frame, BandMapping(range=(0, 255))).values.max() == 100


def test_blank_and_nearly_blank_images():
    image = np.full((100, 100), 700, np.int16)
    assert not normalise(image).values.any()
    image[5, 5] = 900
    assert normalise(image).values[5, 5] == pytest.approx(255)


def test_nan_and_infinity_are_invalid():
    normalised = normalise(np.array([[0.5, np.nan, np.inf]]), BandMapping(range=(0, 1)))
    assert normalised.valid.tolist() == [[True, False, False]]
    assert normalised.values.ravel() == pytest.approx([127.5, 0, 0])


def test_bands_are_chosen_and_weighted():
    values = normalise(PHOTO, BandMapping(use=(2, 0), weights=(4, 1))).values
    assert np.array_equal(values, PHOTO[..., [2, 0]] * [1, 0.25])


def test_bad_bands_and_arrays_are_refused():
    with pytest.raises(SegstudioError, match="Band 4"):
        normalise(PHOTO, BandMapping(use=(3,)))
    with pytest.raises(SegstudioError, match="2 weights for 3 bands"):
        normalise(PHOTO, BandMapping(weights=(1, 2)))
    with pytest.raises(ValidationError, match="low to high"):
        BandMapping(range=(5, 5))
    for array in (np.zeros(5), np.zeros((0, 4)), np.zeros((2, 2, 2, 2)), np.array([["a"]])):
        with pytest.raises(SegstudioError, match="An image is an array"):
            normalise(array)


@given(heights=SIDES, widths=SIDES, holes=st.sampled_from([0, 0.6]))
def test_reducing_averages_the_valid_pixels_by_area(heights, widths, holes):
    (height, source_height), (width, source_width) = heights, widths
    rng = np.random.default_rng(0)
    values = rng.integers(0, 256, (source_height, source_width, 2), np.uint8)
    valid = rng.random(values.shape[:2]) >= holes

    def block_sums(array):
        fine = array.repeat(height, 0).repeat(width, 1)
        return fine.reshape(height, source_height, width, source_width, -1).sum(axis=(1, 3))

    reduced, areas = reduce_image(NormalisedImage(values, valid), (height, width)), block_sums(valid)
    assert np.array_equal(reduced.valid, areas[..., 0] > 0)
    expected = block_sums(values * valid[..., None]) / np.maximum(areas, 1)
    np.testing.assert_allclose(reduced.values[reduced.valid], expected[reduced.valid], atol=1e-4)
    labels = renumber(np.arange(height * width).reshape(height, width), reduced.valid)
    labels = enlarge_labels(labels, NormalisedImage(values, valid))
    assert np.array_equal(labels > 0, valid)


@pytest.mark.parametrize(
    "numbers", [(7, 0, 3), (-5, 2**40, 0), (4e9, 1.0, -2.0), np.uint32([2**32 - 1, 0, 9])]
)
def test_any_whole_numbers_are_renumbered_in_raster_order(numbers):
    regions = np.array(numbers)[[[2, 0, 0], [1, 2, 0]]]
    valid = np.array([[False, True, True], [True, True, True]])
    assert renumber(regions, valid).tolist() == [[0, 1, 1], [2, 3, 1]]


def test_fractions_are_no_labels_unless_their_pixels_are_invalid():
    regions = np.array([[1, np.nan, 0.5]])
    assert renumber(regions, regions == 1).tolist() == [[1, 0, 0]]
    with pytest.raises(SegstudioError, match="whole numbers"):
        renumber(regions, regions > 0)


def test_cropping_and_enlarging_labels():
    labels = np.array([[1, 2, 3], [4, 0, 2]], np.int32)
    assert crop_labels(labels, Rect(1, 0, 2, 2)).tolist() == [[1, 2], [0, 1]]
    larger = labels.repeat(2, 0).repeat(3, 1)
    assert np.array_equal(enlarge(labels, larger.shape), larger)
