"""Views that keep their pixels must show what drawing afresh would."""

import random

import numpy as np
import pytest
import skimage.data
from PySide6.QtCore import QPointF

from benchmarks.driver import pause, wait_until
from segstudio.core import segment
from segstudio.core.rendering.pictures import Scene
from segstudio.core.session.assessment import Plane
from segstudio.ui.services.viewing import Viewport, ViewStyle
from segstudio.ui.widgets import canvas
from segstudio.ui.widgets.scatter import Scatter


def pixels(widget):
    image = widget.grab().toImage()
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)


@pytest.fixture
def make_canvas(qtbot):
    photo, viewport, style = skimage.data.coffee(), Viewport(), ViewStyle()
    scene = Scene.of(photo).with_regions(segment(photo, 200))

    def make():
        qtbot.addWidget(made := canvas.Canvas("Picture", viewport, style))
        made.resize(317, 243)
        made.show_scene(scene)
        return made

    return make


def test_panning_and_hovering_leave_no_stale_pixel(make_canvas, monkeypatch):
    kept, chance, drawn, render = make_canvas(), random.Random(0), [], Scene.render
    kept.viewport.zoom(3.3)
    kept.viewport.move_to(QPointF(0.4, 0.6))
    for _ in range(40):
        kept.viewport.pan(chance.uniform(-0.4, 0.4), chance.uniform(-0.4, 0.4))
        place = kept.to_picture(QPointF(chance.randrange(317), chance.randrange(243))).toPoint().toTuple()
        fresh = make_canvas()
        for each in (kept, fresh):
            each.highlight_at(*place)
        assert np.array_equal(pixels(kept), pixels(fresh))
    monkeypatch.setattr(
        Scene, "render", lambda it, size, *rest: drawn.append(size) or render(it, size, *rest)
    )
    kept.viewport.move_to(kept.viewport.centre * 0.99 + QPointF(0.005, 0.005))
    pixels(kept)
    assert 0 < sum(width * height for width, height in drawn) < 317 * 243 / 10


def test_a_large_window_zooms_coarsely_and_is_sharp_at_rest(make_canvas, monkeypatch):
    monkeypatch.setattr(canvas, "_PIXELS_WHILE_ZOOMING", 10_000)
    zoomed = make_canvas()
    zoomed.viewport.zoom(2)
    sharp = pixels(make_canvas())
    assert 0 < np.abs(pixels(zoomed).astype(int) - sharp).mean() < 25
    wait_until(lambda: np.array_equal(pixels(zoomed), sharp))


def test_thousands_of_points_look_the_same_however_they_came(qtbot):
    chance = np.random.default_rng(0)
    columns = chance.uniform(0, 9, 9000), chance.uniform(0, 0.45, 9000), chance.integers(0, 4, 9000)
    pictures = []
    for counts in ([8990], [100, 5000, 9000, 8980, 8990], [8000]):
        qtbot.addWidget(scatter := Scatter())
        scatter.resize(500, 400)
        scatter.show()
        for count in counts:
            scatter.show_points(Plane((), *(each[:count] for each in columns)))
            pause(30)
        pictures.append([pixels(scatter) for _ in range(4)][-1])
    assert np.array_equal(pictures[0], pictures[1])
    assert not np.array_equal(pictures[0], pictures[2])
