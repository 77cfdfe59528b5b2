import numpy as np
import pytest

from segstudio.core.imaging.tiles import Rect
from segstudio.core.model.examples import UNKNOWN, Example, ExampleKind
from segstudio.core.model.verdicts import ImageRef
from segstudio.core.pipeline.corrections import corrected, correction_map, corrections_among, lay_corrections

IMAGE = ImageRef(digest="a" * 64, frame=0, name="a.png", band_count=1)
VALID = np.ones((60, 80), bool)


def correction(x, y, labels, time=0, image=IMAGE, kind=ExampleKind.CORRECTION):
    return Example.of(image, Rect(x, y, *labels.shape[::-1]), labels, kind=kind, time=time)


def square(side, label=1):
    return np.full((side, side), label)


def test_stated_pixels_change_and_no_others():
    halves = np.repeat([[1, 2]], 40, axis=1).repeat(60, axis=0).astype(np.int32)
    stated = np.hstack([square(10, 7), square(10, UNKNOWN), square(10, 0)])
    labels, fixed = lay_corrections(halves, [correction(25, 20, stated)], VALID)
    expected = halves.copy()
    expected[20:30, 25:35], expected[20:30, 45:55] = 3, 0
    assert np.array_equal(labels, expected) and fixed.tolist() == [False, False, False, True]


@pytest.mark.parametrize("around", [0, 1])
def test_the_rim_of_a_corrected_object_is_no_object(around):
    found = np.full(VALID.shape, around, np.int32)
    found[18:42, 18:42] = around + 1
    labels, fixed = lay_corrections(found, [correction(20, 20, square(20))], VALID)
    expected = np.full(VALID.shape, around)
    expected[20:40, 20:40] = around + 1
    assert np.array_equal(labels, expected) and fixed.sum() == 1


def test_a_neighbour_and_a_fibre_that_a_correction_touches_stay():
    found = np.zeros(VALID.shape, np.int32)
    found[10:20, 10:35], found[40:42, 10:75] = 1, 2
    labels, _ = lay_corrections(
        found, [correction(10, 10, square(10)), correction(10, 35, square(10))], VALID
    )
    assert labels.max() == 4 and labels[10:20, 20:35].all() and labels[40:42, 20:75].all()


def test_later_corrections_of_that_image_lie_on_top():
    other = IMAGE.at_frame(1)
    examples = [
        correction(5, 5, square(10, 0), time=2),
        correction(0, 0, square(10), time=1),
        correction(0, 0, square(30), time=3, image=other),
        correction(0, 0, square(30), time=3, kind=ExampleKind.TILE),
    ]
    laid = correction_map(corrections_among(examples, IMAGE), Rect(0, 0, 20, 20))
    assert (laid[2, 2], laid[7, 7], laid[18, 18]) == (1, 0, UNKNOWN)


def test_strips_and_samples_agree_with_the_whole():
    corrections = [correction(5, 5, square(12, 2)), correction(30, 24, square(20), time=1)]
    found, whole = np.ones(VALID.shape, np.int32), Rect.whole(VALID.shape)
    strips = [corrected(found[:20], corrections, Rect(0, y, 80, 20), 100) for y in (0, 20, 40)]
    assert np.array_equal(np.vstack(strips), corrected(found, corrections, whole, 100))
    sample = correction_map(corrections, whole, (30, 40))
    assert np.array_equal(sample, correction_map(corrections, whole)[1::2, 1::2])


def test_no_data_stays_no_data():
    valid = VALID.copy()
    valid[:, :10] = False
    labels, _ = lay_corrections(valid.astype(np.int32), [correction(0, 0, square(20))], valid)
    assert np.array_equal(labels > 0, valid) and labels.max() == 2
