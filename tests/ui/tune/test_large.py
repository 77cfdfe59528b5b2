import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from benchmarks.driver import on_screen, open_tune, settle, shown_labels
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.ui.tune import large


@pytest.fixture
def tune(driver, discs, monkeypatch):
    """Sixteen times the discs, which count as too large to hold."""
    monkeypatch.setattr(large, "MOST_HELD", 100_000)
    monkeypatch.setattr(large, "MOST_IN_VIEW", 100_000)
    tifffile.imwrite(discs, np.tile(tifffile.imread(discs), (4, 4)), tile=(256, 256))
    tune = open_tune(driver, discs.parent)
    driver.state.change_settings(working_sizes=(WorkingSize(),), keep=RegionFilter(min_intensity=100))
    settle(driver)
    return tune


def look_at(driver, x, y, zoom=8):
    tune = driver.studio.workspace
    tune.viewport.zoom(zoom / tune.viewport.magnification)
    tune.viewport.move_to(QPointF(x / 1280, y / 960))
    settle(driver)
    return tune.stage.panes.panes[0]


def test_only_what_is_in_view_is_segmented(driver, tune):
    pane = tune.stage.panes.panes[0]
    assert pane.caption == "Overview · zoom in to see regions" and tune.controller.picture is None
    for x, y in (840, 645), (200, 165):  # The middles of two of the largest discs.
        extent, labels = look_at(driver, x, y).place.extent, shown_labels(tune)
        inside = x - extent.x, y - extent.y
        assert labels.size < 1280 * 960 / 2
        assert np.sum(labels == labels[inside[::-1]]) == pytest.approx(np.pi * 30**2, rel=0.05)
        assert (on_screen(pane, *inside) - pane.rect().center()).manhattanLength() < 8
        QTest.mouseMove(pane, on_screen(pane, *inside))
        assert tune.stage.position.text() == f"x {x}, y {y}"
    picture = tune.controller.picture
    look_at(driver, 210, 170)
    assert tune.controller.picture is picture


def test_objects_and_tiles_are_placed_in_the_whole_image(driver, tune):
    look_at(driver, 840, 645)
    driver.press("A")
    settle(driver)
    table = tune.controller.listed.table
    assert np.hypot(table["x_px"] - 840.5, table["y_px"] - 645.5).min() < 0.5
    driver.press("T")
    settle(driver)
    driver.press("2")
    settle(driver)
    tile = driver.state.verdicts.records[0].tile
    assert tile.rect == driver.state.image.grid(WorkingSize(), (160, 120)).rect(tile.row, tile.col)
    assert abs(tile.rect.x + 80 - 840) <= 160 and abs(tile.rect.y + 60 - 645) <= 120


@pytest.mark.parametrize("size", ["native", "640"])
def test_a_correction_in_view_lands_on_the_files_pixels(driver, tune, stroke, size):
    driver.state.change_settings(working_sizes=(WorkingSize.parse(size),))
    settle(driver)
    look_at(driver, 840, 645)
    driver.press("E", "B")
    settle(driver)
    canvas, step = tune.stage.fixing, tune.controller.picture.step
    stroke(canvas, ((840 - canvas.place.extent.x) / step, (645 - canvas.place.extent.y) / step))
    assert driver.state.examples[0].rect == pytest.approx((811, 616, 59, 59), abs=3)
    assert driver.state.examples[0].labels().max() == 0


def test_export_does_all_of_it_with_its_corrections(driver, tune, stroke, export, tmp_path):
    look_at(driver, 840, 645)
    driver.press("E", "B")
    settle(driver)
    canvas = tune.stage.fixing
    stroke(canvas, (840 - canvas.place.extent.x, 645 - canvas.place.extent.y))
    driver.press("Esc", "F")
    settle(driver)
    export("tif", tmp_path / "out")
    labels = tifffile.imread(tmp_path / "out" / "discs.labels.tif")
    assert labels.shape == (960, 1280) and labels[645, 840] == 0 and labels.max() == 16 * 6 - 1
