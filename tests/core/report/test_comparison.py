from dataclasses import replace

import numpy as np
import pytest
from skimage import data as samples
from skimage.measure import label

from segstudio.core import Image, WorkingSize, score_all, segment, starter_model
from segstudio.core._support.progress import Cancelled
from segstudio.core.pipeline.adaptive import adapt
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.report.comparison import METHODS, compare_methods

MODEL = starter_model("graph")
PHOTO = samples.coffee()[:240, :320]


def varied(image, low, high):
    """An adaptive result whose k rises from left to right, whatever the starter model would choose."""
    result = adapt(image, MODEL)
    k_map = np.tile(np.geomspace(low, high, 320, dtype=np.float32), (240, 1))
    return replace(result, labels=image.prepared.labels(k_map), k_map=k_map, tile_ks=k_map[::120, ::319])


@pytest.mark.parametrize(("low", "high"), [(30, 300), (100, 2000), (2000, 9000)])
def test_the_three_methods_have_the_same_number_of_regions(low, high):
    image = PreparedImage(PHOTO, MODEL.setup)
    adaptive = varied(image, low, high)
    comparison = compare_methods(image, MODEL, adaptive=adaptive)
    wanted = adaptive.labels.max()
    assert abs(comparison.labels["constant"].max() - wanted) <= max(0.02 * wanted, 1)
    assert comparison.labels["slic"].max() == label(comparison.labels["slic"]).max() == wanted
    assert low < comparison.constant_k < high
    np.testing.assert_array_equal(
        comparison.labels["constant"], segment(PHOTO, comparison.constant_k, MODEL.setup.segmenter)
    )


@pytest.mark.parametrize("bands", [[0], [0, 1, 2]])
def test_all_is_delivered_and_scored_on_the_source_grid_without_invalid_pixels(bands):
    valid = np.ones((240, 320), bool)
    valid[50:120, :90] = False
    image, truth = Image(PHOTO[..., bands], valid), segment(PHOTO, 800)
    comparison = compare_methods(PreparedImage(image, MODEL.setup, WorkingSize.parse(160)), MODEL, [truth])
    for method in METHODS:
        np.testing.assert_array_equal(comparison.labels[method] > 0, valid)
        assert comparison.scores[method] == score_all(image, comparison.labels[method], truths=[truth])


def test_a_constant_image_is_one_region_by_every_method():
    comparison = compare_methods(PreparedImage(np.zeros((50, 60), np.uint8), MODEL.setup), MODEL)
    assert [(each["n_regions"], each["ratio"]) for each in comparison.scores.values()] == [(1, None)] * 3


def test_progress_rises_and_can_cancel():
    shares = []

    def progress(done, total):
        shares.append(done / total)
        if done >= total / 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        compare_methods(PreparedImage(PHOTO, MODEL.setup), MODEL, progress=progress)
    assert shares == sorted(shares)
