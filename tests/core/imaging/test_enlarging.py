import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from skimage.measure import label as components

from segstudio.core.imaging.enlarging import Enlargement, enlarge_labels
from segstudio.core.imaging.labels import enlarge
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect

QUICK = settings(max_examples=150, deadline=None, derandomize=True)


@st.composite
def scenes(draw, holes=(0,)):
    """Labels and pixels that have nothing to do with each other, at any ratio of sizes."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    working = random.integers(1, 20, 2)
    shape = tuple((working * random.uniform(1, 6, 2)).astype(int).tolist())
    valid = random.random(shape) >= draw(st.sampled_from(holes))
    values = random.integers(0, 256, (*shape, 1), np.uint8)
    return random.integers(0, 4, working, np.int32), NormalisedImage(values, valid), random


def enlarged(labels, source, window=None):
    part = Enlargement(window or Rect.whole(source.shape), source.shape, labels.shape)
    return part(labels[part.cells.slices], source.crop(part.pixels))


@QUICK
@given(scenes(), st.sampled_from([1, 2]))
def test_regions_stay_connected(scene, connectivity):
    labels, source, _ = scene
    labels = components(labels, background=-1, connectivity=connectivity)
    found = enlarged(labels, source)
    assert_array_equal(np.unique(found), np.unique(labels))
    assert components(found, connectivity=connectivity).max() == labels.max()


@QUICK
@given(scenes(holes=(0, 0.01, 0.3)))
def test_a_window_is_as_in_the_whole_and_no_data_stays_0(scene):
    labels, source, random = scene
    whole = enlarged(labels + 1, source)
    assert_array_equal(whole > 0, source.valid)
    y, x = random.integers(0, source.shape)
    window = Rect(int(x), int(y), *random.integers(1, 20, 2).tolist()).grown(0, source.shape)
    assert_array_equal(enlarged(labels + 1, source, window), whole[window.slices])


def test_an_object_gets_its_full_size_outline_on_a_background_of_0():
    y, x = np.indices((96, 96))
    disc = np.hypot(y - 45.3, x - 50.1) < 30
    source = NormalisedImage(np.where(disc, 200, 20).astype(np.uint8)[..., None], np.ones(disc.shape, bool))
    small = (disc.reshape(16, 6, 16, 6).mean(axis=(1, 3)) > 0.5).astype(np.int32)
    assert np.count_nonzero(enlarge(small, disc.shape) != disc) > 200
    assert np.count_nonzero(enlarge_labels(small, source) != disc) < 15
