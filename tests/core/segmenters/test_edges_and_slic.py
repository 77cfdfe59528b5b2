import numpy as np
import pytest
import skimage.data
from scipy import ndimage
from skimage.color import rgb2yuv
from skimage.segmentation import slic

from segstudio.core import SegstudioError, segment
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.regions import region_statistics
from segstudio.core.imaging.tiles import Rect
from segstudio.core.learning.ladder import prepare_tile
from segstudio.core.segmenters.registry import make_segmenter

PHOTO = skimage.data.chelsea()


@pytest.mark.parametrize("k", [10, 300])
def test_what_edges_enclose_is_one_region_each(k):
    smooth = ndimage.gaussian_filter(rgb2yuv(PHOTO) * 255, (1, 1, 0))
    slopes = [ndimage.correlate1d(smooth, [-0.5, 0, 0.5], axis, mode="nearest") for axis in (0, 1)]
    gradient = np.sqrt(np.square(slopes).sum(axis=(0, 3)))
    labels, threshold = segment(PHOTO, k, "edges", min_size=1), 0.5 * k**0.45

    def pairs(threshold):
        enclosed, count = ndimage.label(gradient <= threshold)
        return np.unique([enclosed[enclosed > 0], labels[enclosed > 0]], axis=1), count

    found, count = pairs(threshold - 0.01)
    assert count > 100 and found.shape[1] == count, "an enclosed area is split"
    found, _ = pairs(threshold + 0.01)
    assert found.shape[1] == np.unique(found[1]).size, "a region crosses an edge"


def test_edge_pixels_join_their_own_side():
    y, x = np.indices((80, 80))
    disc = np.hypot(y - 40, x - 40) < 20
    labels = segment(np.where(disc, 200, 50).astype(np.uint8), 100, "edges")
    assert labels.max() == 2 and np.mean((labels == 2) == disc) > 0.995


def test_edges_see_colour_at_equal_brightness():
    image = np.empty((40, 40, 3), np.uint8)
    image[:, :20], image[:, 20:] = (200, 49, 100), (0, 151, 100)
    assert segment(image, 1000, "edges").max() == 2


@pytest.mark.parametrize(("k", "side"), [(1, 3), (100, 19), (10_000, 120)])
def test_k_sets_the_side_of_a_superpixel(k, side):
    labels = segment(np.full((480, 480), 90, np.uint8), k, "slic")
    assert (labels.size / labels.max()) ** 0.5 == pytest.approx(side, rel=0.05)


def colour_error(labels):
    return region_statistics(normalise(PHOTO), renumber(labels, labels >= 0)).squared_errors.sum()


def test_compactness_trades_colour_for_shape():
    loose, tight = (segment(PHOTO, 100, "slic", compactness=value) for value in (5, 80))
    assert colour_error(loose) < 0.9 * colour_error(tight)
    assert np.count_nonzero(np.diff(loose)) > 1.2 * np.count_nonzero(np.diff(tight))


@pytest.mark.parametrize("k", [30, 1000])
def test_superpixels_fit_the_colours_as_well_as_scikit_images(k):
    ours = segment(PHOTO, k, "slic")
    theirs = slic(PHOTO, ours.max(), compactness=20, sigma=1)
    assert colour_error(ours) < 1.05 * colour_error(theirs)


def test_a_tile_far_from_the_origin_shares_the_whole_images_grid():
    normalised, rect = normalise(np.tile(PHOTO, (1, 5, 1))), Rect(1700, 90, 160, 120)
    segmenter = make_segmenter("slic")
    assert segmenter.context(rect, normalised.shape).x > 0
    tile = prepare_tile(segmenter, normalised, rect).step(200, compactness=40).labels
    crop = segment(normalised, 200, "slic", compactness=40)[rect.slices]
    assert np.mean((np.diff(tile) != 0) == (np.diff(crop) != 0)) > 0.99


def test_slic_refuses_a_k_map():
    with pytest.raises(SegstudioError, match="not a map"):
        segment(PHOTO, PHOTO[..., 0], "slic")


@pytest.mark.parametrize("compactness", [0, -1, np.nan, "20"])
def test_a_bad_compactness_is_refused(compactness):
    with pytest.raises(SegstudioError, match="compactness is a number above 0"):
        segment(PHOTO, 100, "slic", compactness=compactness)
