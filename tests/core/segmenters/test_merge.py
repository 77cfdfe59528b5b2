import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label

from segstudio.core import SegstudioError, adaptive_segment, read_image, segment, starter_model
from segstudio.core._support.parallel import serial
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.tiles import K_MAX, LADDER, Rect
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.learning.ladder import prepare_tile
from segstudio.core.metrics.objects import count_objects
from segstudio.core.metrics.supervised import compare_with_truth, pool
from segstudio.core.segmenters.merge.blocks.segmenter import CONTEXT_GRID as BLOCK
from segstudio.core.segmenters.registry import make_segmenter

MERGE = make_segmenter("merge")
USUAL_K = 500


@pytest.fixture(scope="module")
def photo():
    return normalise(skimage.data.astronaut()[:301, 50:451])


@pytest.fixture(scope="module")
def prepared(photo):
    return MERGE.prepare(photo)


def assert_well_formed(labels, valid):
    """Every region is connected, numbered in raster order, and 0 is exactly the invalid pixels."""
    assert np.array_equal(labels > 0, valid)
    assert np.array_equal(labels, label(labels, connectivity=1))


def is_nested(fine, coarse):
    return len(np.unique(fine.astype(np.int64) << 32 | coarse)) == len(np.unique(fine))


def test_the_ladder_runs_from_many_regions_to_one_by_merging_alone(prepared, photo):
    maps = [prepared.labels(k) for k in LADDER]
    assert all(map(is_nested, maps, maps[1:]))
    assert maps[0].max() > 300 and maps[-1].max() == 1
    for labels in maps[::4]:
        assert_well_formed(labels, photo.valid)


def test_a_tile_changes_at_most_steps_of_the_ladder(prepared):
    ks = LADDER[:25]  # The steps above k = 1,000 are for crowds of clear objects.
    assert len({prepared.labels(k, Rect(100, 60, 160, 120)).max() for k in ks}) >= 0.6 * len(ks)


@pytest.mark.parametrize("k", [1, 30, USUAL_K, K_MAX])
def test_a_constant_map_equals_its_number(prepared, photo, k):
    assert np.array_equal(prepared.labels(np.full(photo.shape, k)), prepared.labels(k))


def test_a_map_is_fine_where_it_is_low_and_coarse_where_it_is_high(prepared, photo):
    k_map = np.full(photo.shape, 2.0)
    k_map[:, 200:] = 100
    labels, fine, coarse = prepared.labels(k_map), prepared.labels(2), prepared.labels(100)
    assert is_nested(fine, labels) and is_nested(labels, coarse)
    assert len(np.unique(labels[:, :100])) > 0.8 * len(np.unique(fine[:, :100]))
    assert len(np.unique(labels[:, 300:])) < 1.2 * len(np.unique(coarse[:, 300:]))
    assert_well_formed(labels, photo.valid)


def test_a_bad_k_is_refused(prepared):
    with pytest.raises(SegstudioError, match="shaped like its image"):
        prepared.labels(np.ones((3, 3)))


def test_a_tile_is_a_crop_of_the_whole_result(prepared, photo):
    rect = Rect(120, 90, 160, 120)
    crop = renumber(prepared.labels(30)[rect.slices], photo.valid[rect.slices])
    assert np.array_equal(prepare_tile(MERGE, photo, rect).step(30).labels, crop)


def test_a_tile_of_a_huge_image_needs_only_whole_blocks_round_it():
    tile = Rect(5000, 9880, 160, 120)
    context = MERGE.context(tile, (10_000, 10_000))
    assert context.x % BLOCK == context.y % BLOCK == 0
    assert context.x <= tile.x - BLOCK // 2 and context.x + context.width >= 5160 + BLOCK // 2
    assert context.y + context.height == 10_000
    assert max(context.width, context.height) <= 3 * BLOCK


@pytest.mark.parametrize("min_size", [40, 700, 20_000])
def test_no_region_is_under_the_smallest_object(prepared, photo, min_size):
    labels = segment(photo, 3, "merge", min_size=min_size)
    assert np.bincount(labels.ravel())[1:].min() >= min_size
    assert labels.max() > 1
    assert_well_formed(labels, photo.valid)
    assert np.array_equal(prepared.labels_above(min_size, 3, None), labels)


@pytest.mark.parametrize("bands", [2, 3, 7])
def test_gray_equals_any_number_of_equal_bands(bands):
    gray = skimage.data.coins()[:150]
    assert np.array_equal(segment(np.dstack([gray] * bands), 5, "merge"), segment(gray, 5, "merge"))


@pytest.mark.parametrize("bands", [1, 2, 3, 9])
def test_a_shape_in_the_last_band_alone_is_found_to_the_pixel(bands):
    rows, cols = np.indices((120, 160))
    disc = np.hypot(rows - 55, cols - 71) < 35
    image = np.random.default_rng(0).normal(70, 2, (120, 160, bands)).astype(np.uint8)
    image[disc, -1] += 120
    assert np.array_equal(segment(image, USUAL_K, "merge"), disc + 1)


def test_textures_of_one_mean_colour_are_told_apart():
    image = np.full((200, 300), 128.0)
    image[:, 150:] += np.random.default_rng(0).normal(0, 35, (200, 150))
    labels = segment(image.clip(0, 255).astype(np.uint8), USUAL_K, "merge")
    assert compare_with_truth(labels, np.indices(image.shape)[1] // 150).covering > 0.95


def test_the_coins_are_found():
    areas = np.bincount(segment(skimage.data.coins(), USUAL_K, "merge").ravel())[1:]
    assert np.sum((areas > 900) & (areas < 4000)) == 24
    assert len(areas) <= 27


@pytest.mark.parametrize("noise", [0, 3])
def test_a_blank_image_is_one_region(noise):
    image = np.random.default_rng(0).normal(20, noise, (200, 260)).round().astype(np.uint8)
    assert segment(image, 30, "merge").max() == 1


def test_values_under_invalid_pixels_change_nothing(photo):
    valid = np.ones(photo.shape, bool)
    valid[:, 180:190] = valid[:70, :90] = False
    spoiled = np.where(valid[..., None], photo.values, np.uint8(255))
    first, second = (MERGE.prepare(NormalisedImage(values, valid)) for values in (photo.values, spoiled))
    assert np.array_equal(first.labels(10), second.labels(10))
    assert_well_formed(first.labels(10), valid)
    assert first.labels(K_MAX).max() == 2


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 5), st.floats(0, 1), st.sampled_from(LADDER))
def test_any_small_image_and_mask_gives_well_formed_labels(height, width, bands, share, k):
    random = np.random.default_rng(0)
    values = random.integers(256, size=(height, width, bands), dtype=np.uint8)
    valid = random.random((height, width)) < share
    assert_well_formed(MERGE.prepare(NormalisedImage(values, valid)).labels(k), valid)


def test_blocks_leave_no_seam_and_threads_change_nothing():
    rows, cols = np.indices((BLOCK + 200, BLOCK + 250))
    disc = np.hypot(rows - BLOCK, cols - BLOCK + 20) < 90
    image = np.where(disc, 200, 60).astype(np.uint8) + np.random.default_rng(0).integers(
        4, size=disc.shape, dtype=np.uint8
    )
    prepared = MERGE.prepare(normalise(image))
    assert np.array_equal(prepared.labels(USUAL_K), disc + 1)
    with serial():
        assert np.array_equal(segment(image, 0, "merge"), prepared.labels(0))


def test_it_covers_human_segmentations_better_than_the_graph_segmenter(data):
    scores = {"merge": [], "graph": []}
    for path in sorted((data / "bsds500/images/val").glob("*.jpg"))[::8]:
        image = read_image(path)
        truths = [each.regions for each in read_label_maps(data / f"bsds500/groundTruth/val/{path.stem}.mat")]
        scores["merge"].append(compare_with_truth(segment(image, USUAL_K, "merge"), truths))
        scores["graph"].append(compare_with_truth(segment(image, 1000, min_size=50), truths))
    assert pool(scores["merge"]).covering > pool(scores["graph"]).covering + 0.08


def test_nuclei_are_found_at_the_k_that_suits_photographs(data):
    labels = segment(read_image(data / "formats/tif_nuclei.tif"), USUAL_K, "merge")
    truth = read_label_maps(data / "formats/tif_nuclei_labels.tif")[0].regions
    assert compare_with_truth(labels, truth).object_covering > 0.6


def test_a_mostly_blank_frame_does_not_shatter(data):
    assert 1 < segment(read_image(data / "formats/tif_12in16_microscopy.tif"), USUAL_K, "merge").max() < 30


def test_objects_under_16_pixels_are_found_if_asked_for_but_not_by_a_stored_version_1():
    pixels = np.random.default_rng(0).integers(18, 23, (64, 64), np.uint8)
    pixels[np.ix_(*[np.arange(64) % 16 // 3 == 2] * 2)] = 220  # Sixteen dots of 3 by 3.
    labels = segment(pixels, 10, make_segmenter("merge"), min_size=4)
    dots = labels[7::16, 7::16].ravel()
    assert len(set(dots)) == 16 and np.bincount(labels.ravel())[dots].max() < 16
    stored = make_segmenter("merge", version=1, min_size=4)
    assert np.array_equal(
        segment(pixels, 10, stored), segment(pixels, 10, make_segmenter("merge", version=1))
    )
    assert make_segmenter(make_segmenter("merge", min_size=4), min_size=16) == make_segmenter("merge")


_Y, _X = np.mgrid[:180, :256]
CRISP = {
    "squares": (abs(_Y % 60 - 30) < 14) & (abs(_X % 64 - 30) < 14),
    "bar": (abs(_Y - 100) < 8) & (abs(_X - 130) < 60),
    "large box": (abs(_Y - 90) < 50) & (abs(_X - 130) < 60),
    "dots": np.hypot(_Y % 30 - 15, _X % 32 - 15) < 3.5,
}


@pytest.mark.parametrize("shape", CRISP)
@pytest.mark.parametrize(("ground", "ink", "noise"), [(0, 255, 0), (60, 180, 0), (200, 80, 3)])
def test_the_starter_finds_flat_shapes_with_crisp_edges(shape, ground, ink, noise):
    pixels = np.where(CRISP[shape], ink, ground) + np.random.default_rng(0).normal(0, noise, _Y.shape)
    labels = adaptive_segment(pixels.clip(0, 255).astype(np.uint8), starter_model("merge")).labels
    assert count_objects(labels, label(CRISP[shape])).recall == 1
