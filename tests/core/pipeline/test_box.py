import numpy as np
import pytest
from skimage.draw import disk

from segstudio.core import SegstudioError, WorkingSize, adaptive_segment, starter_model
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.box import model_for_box
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.segmenters.registry import make_segmenter

FIRST_CELL = Rect(10, 10, 21, 21)
BRIGHT = RegionFilter(min_intensity=55)


def cells(count):
    pixels = np.random.default_rng(count).normal(40, 3, (200, 240))
    for row, column in list(np.ndindex(5, 6))[:count]:
        pixels[disk((20 + 40 * row, 20 + 40 * column), 10)] += 30
    return pixels.astype(np.uint8)


@pytest.mark.parametrize(("name", "size"), [("merge", "native"), ("merge", 180), ("graph", "native")])
def test_a_box_on_one_frame_counts_what_the_others_hold(name, size):
    lost = starter_model(name).shifted(10 if name == "merge" else -10).keeping(BRIGHT)
    assert adaptive_segment(cells(7), lost, size).labels.max() != 7
    model = model_for_box(PreparedImage(cells(12), lost.setup, WorkingSize.parse(size)), lost, FIRST_CELL)
    assert [adaptive_segment(cells(count), model, size).labels.max() for count in (3, 12, 30)] == [3, 12, 30]


def test_without_a_model_a_box_makes_one():
    image = PreparedImage(cells(12), Setup(segmenter=make_segmenter("edges")))
    model = model_for_box(image, None, FIRST_CELL).keeping(BRIGHT)
    assert adaptive_segment(cells(25), model).labels.max() == 25


def test_a_box_outside_the_image_is_refused():
    with pytest.raises(SegstudioError, match="box holds no valid pixel"):
        model_for_box(PreparedImage(cells(1), Setup()), None, Rect(-50, 0, 20, 20))
