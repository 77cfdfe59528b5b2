"""What every segmenter promises."""

from functools import cache

import numpy as np
import pytest
import skimage.data
from skimage.measure import label
from sklearn.metrics import adjusted_rand_score

from segstudio.core import Image, SegstudioError, segment, sweep, weighted_uncertainty
from segstudio.core._support import parallel
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER, Rect, tile_grid
from segstudio.core.learning.ladder import prepare_tile
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter

PHOTO = skimage.data.astronaut()[30:230, 100:380].copy()
RAMP = np.tile(np.geomspace(3, 3000, PHOTO.shape[1]), (PHOTO.shape[0], 1))

every = pytest.mark.parametrize("name", SEGMENTERS)
with_maps = pytest.mark.parametrize("name", [name for name, kind in SEGMENTERS.items() if kind.takes_k_map])
SIZED = [name for name, kind in SEGMENTERS.items() if "min_size" in kind.model_fields]


def assert_well_formed(labels, valid):
    assert labels.dtype == np.int32
    assert np.array_equal(labels > 0, valid)
    assert np.array_equal(labels, renumber(labels, valid)), "not numbered in raster order"
    assert label(labels, connectivity=2).max() == labels.max(), "a region is in pieces"


@every
def test_the_ladder_runs_from_fine_to_coarse(name):
    steps = sweep(PHOTO, segmenter=name)
    counts = np.array([step.labels.max() for step in steps])
    assert [step.k for step in steps] == list(LADDER)
    assert (np.diff(counts[::8]) <= 0).all()
    assert counts[0] > 10 * counts[-1] and counts[-1] < 30
    assert len(set(counts)) > (16 if name == "learned" else 20)  # Its upper half only joins whole objects.
    assert steps[0].uw > steps[16].uw > steps[-1].uw
    for step in steps[::8]:
        assert_well_formed(step.labels, np.ones(PHOTO.shape[:2], bool))
        assert np.array_equal(step.labels, segment(PHOTO, step.k, name))
        assert step.uw == weighted_uncertainty(PHOTO, step.labels)


@every
@pytest.mark.parametrize("bands", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_an_edge_in_the_last_band_alone_is_found(name, bands, dtype):
    image = np.full((60, 80, bands), 20, dtype)
    image[:, 37:, -1] = 240
    labels = segment(image, 100, name)
    assert not np.intersect1d(labels[:, :36], labels[:, 38:]).size


@every
def test_gray_equals_three_equal_bands(name):
    gray = PHOTO[..., 1]
    for k in (3, 300):
        assert np.array_equal(segment(gray, k, name), segment(np.dstack([gray] * 3), k, name))


@every
def test_invalid_pixels_get_0_and_take_no_part(name):
    valid = np.random.default_rng(0).random(PHOTO.shape[:2]) > 0.02
    valid[40:110, 60:150] = valid[:, 200] = False
    valid[70, 100] = True
    labels = segment(Image(PHOTO, valid), 200, name)
    assert_well_formed(labels, valid)
    assert np.array_equal(labels, segment(Image(np.where(valid[..., None], PHOTO, ~PHOTO), valid), 200, name))


@every
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (5, 7)])
def test_tiny_images(name, shape):
    for step in sweep(PHOTO[: shape[0], : shape[1]], [1, 100, 10_000], name):
        assert_well_formed(step.labels, np.ones(shape, bool))


@every
def test_an_image_without_valid_pixels_has_no_regions(name):
    (step,) = sweep(np.full((30, 40), np.nan), [100], name)
    assert not step.labels.any() and step.uw == 0


@every
def test_a_window_is_that_crop_renumbered(name):
    prepared, window = make_segmenter(name).prepare(normalise(PHOTO)), Rect(70, 40, 160, 120)
    crop = prepared.labels(1000)[window.slices]
    assert np.array_equal(prepared.labels(1000, window), renumber(crop, crop > 0))
    assert prepared.nbytes > 0


@every
def test_labels_depend_on_neither_the_cores_nor_the_arrays_layout(name, monkeypatch):
    image = skimage.data.coffee()
    with parallel.serial():
        expected = segment(image, 100, name)
    monkeypatch.setattr(parallel, "core_count", lambda: 3)
    image = np.asfortranarray(image)
    image.flags.writeable = False
    assert np.array_equal(segment(image, 100, name), expected)


@with_maps
def test_a_constant_map_gives_the_scalar_result(name):
    assert np.array_equal(segment(PHOTO, np.full(PHOTO.shape[:2], 123.4), name), segment(PHOTO, 123.4, name))


@with_maps
def test_a_map_is_fine_where_k_is_small(name):
    ramp = RAMP / 3 if SEGMENTERS[name].calibrated else RAMP  # Theirs join a whole photograph by k = 3,000.
    rising, falling = segment(PHOTO, ramp, name), segment(PHOTO, ramp[:, ::-1], name)
    assert_well_formed(rising, rising > 0)
    assert np.unique(rising[:, :90]).size > 2 * np.unique(falling[:, :90]).size
    assert np.unique(falling[:, -90:]).size > 2 * np.unique(rising[:, -90:]).size


@pytest.mark.parametrize("name", SIZED)
@pytest.mark.parametrize("min_size", [5, 50, 700])
def test_no_region_is_below_min_size(name, min_size):
    for k in (1, 300, RAMP):
        assert np.bincount(segment(PHOTO, k, name, min_size=min_size).ravel())[1:].min() >= min_size


@every
@pytest.mark.parametrize(
    ("k", "cause"),
    [
        (np.nan, "finite"),
        (np.inf, "finite"),
        (-1, "not negative"),
        (np.where(RAMP > 2000, np.nan, RAMP), "finite"),
        (RAMP.T, "shaped like its image"),
        ([1, 2], "shaped like its image"),
        ("100", "a number"),
        (None, "a number"),
    ],
)
def test_a_bad_k_is_refused(name, k, cause):
    with pytest.raises(SegstudioError, match=cause):
        segment(PHOTO, k, name)


@cache
def large_image():
    """Two megapixels, five times the graph segmenter's context."""
    return normalise(skimage.data.retina())


@pytest.mark.parametrize(
    "segmenter",
    [*map(make_segmenter, SEGMENTERS), make_segmenter("graph", min_size=50)],
    ids=[*SEGMENTERS, "graph-50"],
)
def test_a_judged_tile_matches_the_whole_of_a_large_image(segmenter):
    normalised, ks = large_image(), (100, 316, 1000)
    prepared = segmenter.prepare(normalised)
    wholes, scores = {k: prepared.labels(k) for k in ks}, []
    for rect in tile_grid(normalised.shape).rects()[::7]:
        if segmenter.context(rect, normalised.shape) == Rect.whole(normalised.shape):
            crops = [prepared.labels(k, rect) for k in ks]
        else:
            crops = [step.labels for step in prepare_tile(segmenter, normalised, rect).sweep(ks)]
        pairs = zip(crops, wholes.values(), strict=True)
        scores.append(
            [adjusted_rand_score(crop.ravel(), whole[rect.slices].ravel()) for crop, whole in pairs]
        )
    assert np.median(scores, axis=0).min() >= 0.9
