import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from segstudio.core import SegstudioError, WorkingSize
from segstudio.core.imaging.tiles import LADDER, Rect, ladder_step, tile_grid


@pytest.mark.parametrize(
    ("shape", "xs", "ys"),
    [
        ((480, 640), (0, 160, 320, 480), (0, 120, 240, 360)),
        ((321, 481), (0, 161, 321), (0, 101, 201)),
        ((180, 239), (39,), (0, 60)),
        ((50, 70), (0,), (0,)),
    ],
)
def test_tiles_spread_from_edge_to_edge_and_a_single_one_is_centred(shape, xs, ys):
    assert tile_grid(shape) == (xs, ys, min(160, shape[1]), min(120, shape[0]))


@given(st.tuples(st.integers(1, 1500), st.integers(1, 1500)))
def test_tiles_lie_inside_and_are_nearest_to_their_own_centres(shape):
    grid = tile_grid(shape)
    for place, rect in zip(np.ndindex(grid.shape), grid.rects(), strict=True):
        assert rect == grid.rect(*place) == rect.grown(0, shape)
        assert grid.nearest(rect.x + rect.width / 2, rect.y + rect.height / 2) == place


def test_a_margin_stops_at_the_border():
    tile = Rect(10, 50, 30, 20)
    context = tile.grown(25, (80, 200))
    assert context == Rect(0, 25, 65, 55)
    image = np.arange(80 * 200).reshape(80, 200)
    assert np.array_equal(image[context.slices][tile.relative_to(context).slices], image[tile.slices])


def test_the_ladder():
    np.testing.assert_allclose(LADDER, np.geomspace(1, 10_000, 33))
    assert [ladder_step(k * 1.1) for k in LADDER] == list(range(33))
    assert (ladder_step(0.01), ladder_step(1e9)) == (0, 32)


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        (" Native", "native"),
        (640, "640"),
        ("640 px", "640"),
        ("0.03km", "30m"),
        ("0.5 µm", "0.5um"),
        ("250nm", "0.25um"),
    ],
)
def test_working_sizes_as_people_type_them(typed, written):
    size, field = WorkingSize.parse(typed), TypeAdapter(WorkingSize)
    assert str(size) == written
    assert field.validate_json(field.dump_json(size)) == size


@pytest.mark.parametrize("typed", ["", "0", "-5", "1.5", "0m", "3 cubits", "1e999", "1e999m", "nan"])
def test_what_is_no_working_size(typed):
    with pytest.raises(SegstudioError, match="not a working size"):
        WorkingSize.parse(typed)


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ("native", (1000, 3000)),
        ("640", (213, 640)),
        ("9000", (1000, 3000)),
        ("30m", (333, 1000)),
        ("1", (1, 1)),
    ],
)
def test_an_image_is_reduced_and_never_enlarged(size, shape):
    assert WorkingSize.parse(size).shape_for((1000, 3000), pixel_size=10) == shape


def test_metres_need_a_pixel_size():
    with pytest.raises(SegstudioError, match="pixel size"):
        WorkingSize.parse("30m").shape_for((100, 100))
