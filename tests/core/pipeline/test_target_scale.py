import numpy as np
import pytest
from skimage import data as samples

from segstudio.core import Image, SegstudioError, WorkingSize, scale_quality, segment, segment_at_scale
from segstudio.core._support.errors import SegstudioWarning
from segstudio.core._support.progress import Cancelled
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.pipeline.target_scale import ScaleCandidates, scale_for_regions
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter

PHOTO = samples.astronaut()[::2, ::2]
PLAIN = Setup(segmenter=make_segmenter("graph"))


@pytest.fixture(scope="module")
def candidates():
    return ScaleCandidates(PreparedImage(PHOTO, PLAIN))


@pytest.fixture(scope="module")
def large():
    pixels = np.tile(samples.coffee(), (3, 2, 1))[:1000, :1100]
    return pixels, ScaleCandidates(PreparedImage(pixels, Setup()))


def test_every_target_gets_the_best_candidate_within_a_quarter_of_it(candidates):
    for target in np.geomspace(4, 150, 40):
        suggestion = candidates.suggest(target)
        near = [each for each in candidates.candidates if 0.8 <= each.scale / target <= 1.25]
        assert suggestion.meets_target and not suggestion.note
        assert suggestion.candidate.quality.qr == max(each.quality.at(target).qr for each in near)


@pytest.mark.parametrize("target", [6, 40, 80])
def test_a_suggestion_can_be_repeated_by_its_settings_and_without_the_window(candidates, target):
    result = candidates.resolve(target)
    chosen = result.suggestion.candidate
    np.testing.assert_array_equal(result.labels, segment(PHOTO, chosen.k, min_size=chosen.min_size))
    np.testing.assert_array_equal(result.labels, segment_at_scale(PHOTO, target).labels)
    assert chosen.quality == scale_quality(PHOTO, result.labels, target)


def test_moving_the_target_segments_nothing(candidates, monkeypatch):
    monkeypatch.setattr(type(candidates.image.prepared), "labels", None)
    counts = [candidates.resolve(target).labels.max() for target in (5, 20, 90)]
    assert counts == sorted(set(counts), reverse=True)


def test_a_target_out_of_reach_gives_the_nearest_and_the_range(candidates):
    low, high = candidates.reachable
    with pytest.warns(SegstudioWarning, match=f"allows {low:.1f} to {high:.1f}"):
        assert segment_at_scale(PHOTO, 1).suggestion.candidate.scale == low
    assert candidates.suggest(1e300).candidate.quality.n_regions > 1


@pytest.mark.parametrize("name", SEGMENTERS)
def test_every_segmenter_meets_a_target(name):
    labels = segment_at_scale(PHOTO[:128, :160], 30, name).labels
    assert 0.8 <= scale_quality(PHOTO[:128, :160], labels).scale / 30 <= 1.25


def test_the_smallest_object_is_respected():
    with pytest.warns(SegstudioWarning):
        labels = segment_at_scale(PHOTO, 5, min_size=300).labels
    assert np.bincount(labels.ravel())[1:].min() >= 300


def test_the_scale_is_counted_on_the_source_grid_and_its_valid_pixels():
    valid = np.ones(PHOTO.shape[:2], bool)
    valid[:, :100] = False
    target = scale_for_regions(valid, 50)
    labels = segment_at_scale(Image(PHOTO, valid), target, working_size=128).labels
    np.testing.assert_array_equal(labels > 0, valid)
    assert 50 / 1.25**2 <= labels.max() <= 50 * 1.25**2


@pytest.mark.parametrize("target", [18, 60, 300])
def test_a_large_images_estimates_end_in_measured_labels_that_meet_the_target(large, target):
    pixels, found = large
    result = found.resolve(target)
    assert found.candidates[0].estimated and not result.suggestion.candidate.estimated
    assert result.suggestion.meets_target
    assert result.suggestion.candidate.quality == scale_quality(pixels, result.labels, target)


def test_a_large_image_at_a_working_size_meets_the_target(large):
    found = ScaleCandidates(PreparedImage(large[0], Setup(), WorkingSize.parse(320)))
    result = found.resolve(100)
    assert result.labels.shape == (1000, 1100) and result.suggestion.meets_target


@pytest.mark.parametrize("shape", [(1, 1), (40, 50), (2, 600_000)])
def test_a_constant_image_is_one_region_of_undefined_quality(shape):
    with pytest.warns(SegstudioWarning, match="No segmentation comes near"):
        result = segment_at_scale(np.zeros(shape, np.uint8), 10)
    assert result.labels.max() == 1 and result.suggestion.candidate.quality.qr is None


def test_bad_requests_are_refused(candidates):
    with pytest.raises(SegstudioError, match="no valid pixel"):
        segment_at_scale(np.full((9, 9), np.nan), 3)
    with pytest.raises(SegstudioError, match="finer than the image's own 10m"):
        segment_at_scale(Image(PHOTO, np.ones(PHOTO.shape[:2], bool), 10), 20, working_size="5m")
    with pytest.raises(SegstudioError, match="above 0"):
        candidates.suggest(0)


def test_the_survey_can_be_cancelled():
    calls = []

    def progress(done, total):
        calls.append((done, total))
        if done >= 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        ScaleCandidates(PreparedImage(PHOTO, PLAIN), progress)
    assert len(calls) < calls[0][1]
