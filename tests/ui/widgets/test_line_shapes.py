import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segstudio.core.model.fits import Line, Lines
from segstudio.ui.widgets.line_shapes import segment, zones

BOX = 0, 0, 9, 1
lines = st.builds(Line, st.floats(0.01, 3), st.floats(-9, 9), st.floats(-9, 30))


def area(polygon):
    x, y = polygon.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


@given(lines, lines)
def test_the_zones_fill_the_box_even_where_the_lines_cross(over, under):
    assert sum(map(area, zones(Lines(over, over, under), BOX))) == pytest.approx(9)


def test_a_vertical_line_is_drawn():
    assert sorted(segment(Line(2, 0, 8), BOX).tolist()) == [[4, 0], [4, 1]]
