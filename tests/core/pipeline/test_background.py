"""A segmenter may leave valid pixels at 0. Nothing after it makes a region of them."""

from dataclasses import replace

import numpy as np
import pytest

from segstudio.core import Model, Recipe, SegstudioWarning, adaptive_segment, segment_at_scale, sweep
from segstudio.core.batch.recipe import RecipeRunner
from segstudio.core.imaging.image import as_image
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.write.region_table import RegionFilter, region_table
from segstudio.core.learning.teaching import measure_image
from segstudio.core.model.fits import OrdinalFit
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef
from segstudio.core.pipeline import scale_survey
from segstudio.core.pipeline.box import model_for_box
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.report.comparison import compare_methods
from segstudio.core.segmenters.base import ResizableSegmenter
from segstudio.core.segmenters.merge.hierarchy import Hierarchy


class BrightObjects(ResizableSegmenter):
    """Each value above 100 is an object at every k, and the rest is background."""

    name: str = "bright"
    version: int = 1
    min_size: int = 1

    def prepare(self, normalised):
        values = normalised.values[..., 0].round()
        leaves = renumber(values, values > 100)
        areas = np.bincount(leaves.ravel()).astype(float)
        return Hierarchy(leaves, areas, np.empty((0, 2), np.int32), np.empty(0), self.min_size)

    def context(self, tile, shape):
        return Rect.whole(shape)


TRUTH = np.zeros((120, 480), np.int32)
TRUTH[20:60, 20:60], TRUTH[60:100, 100:140], TRUTH[60:100, 200:240] = 1, 2, 3
PIXELS = np.uint8([10, 150, 200, 250])[TRUTH]
BLANK = PIXELS // 4
SETUP = Setup(segmenter=BrightObjects())
FIT = OrdinalFit(coefficients={"log_k": 1, "uw": 1, "log_regions": 0.1, "q0": 0.1}, thresholds=(4, 6))
MODEL = Model(setup=SETUP, fits={"native": FIT, "240": FIT})


@pytest.mark.parametrize("size", ["native", "240"])
def test_every_way_of_choosing_k_keeps_the_background(size):
    at_k = RecipeRunner(Recipe(k=50, segmenter=SETUP.segmenter, working_size=size), False, None)
    for found in (
        adaptive_segment(PIXELS, MODEL, size),
        segment_at_scale(PIXELS, 40, SETUP.segmenter, working_size=size),
        at_k(as_image(PIXELS)),
    ):
        assert np.array_equal(found.labels, TRUTH)
        assert found.measures.areas.tolist() == [0, 1600, 1600, 1600]
        assert region_table(found.image, found.labels)["mean_1"].tolist() == [150, 200, 250]


def test_limits_count_only_objects():
    labels = adaptive_segment(PIXELS, MODEL.keeping(RegionFilter(max_intensity=160))).labels
    assert np.array_equal(labels, TRUTH == 1)


def test_one_object_on_background_is_a_division():
    assert not adaptive_segment(PIXELS[:, :80], MODEL).is_undivided


def test_an_estimated_scale_is_that_of_the_objects(monkeypatch):
    monkeypatch.setattr(scale_survey, "LARGEST_SURVEYED", 100)
    assert segment_at_scale(PIXELS, 40, SETUP.segmenter).suggestion.meets_target
    with pytest.warns(SegstudioWarning, match="No segmentation comes near"):
        assert segment_at_scale(BLANK, 40, SETUP.segmenter).count == 0


def test_scores_leave_the_background_out_but_compare_it_with_a_truth():
    scores = compare_methods(PreparedImage(PIXELS, SETUP), MODEL, [TRUTH]).scores["adaptive"]
    assert (scores["n_regions"], scores["scale"], scores["covering"]) == (3, 40, 1)
    assert scores["uw"] == sweep(PIXELS, [50], SETUP.segmenter)[0].uw == pytest.approx(1)


def test_teaching_sees_a_missed_object():
    missed = TRUTH.copy()
    missed[:40, 260:300] = 4
    first, second = measure_image(normalise(PIXELS), ImageRef("a"), [missed], SETUP).ladders
    assert (first.study.region_counts[0], second.study.region_counts[0]) == (2, 1)
    assert second.study.has_borders and not replace(second.study, has_background=False).has_borders
    assert first.merging.max() == 0 < second.merging.min()


def test_an_image_without_objects_gives_none():
    image = PreparedImage(BLANK, SETUP)
    assert compare_methods(image, MODEL, [TRUTH]).scores["adaptive"]["n_regions"] == 0
    assert adaptive_segment(BLANK, model_for_box(image, MODEL, Rect(20, 20, 40, 40))).count == 0
    assert sweep(BLANK, [50], SETUP.segmenter)[0].uw == 0
    with pytest.warns(SegstudioWarning, match="No segmentation comes near"):
        assert segment_at_scale(BLANK, 40, SETUP.segmenter).count == 0
