import csv
import math

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from benchmarks.driver import on_screen, settle, shown_labels
from segstudio.core import load_model
from segstudio.core.io.read.images import ImageInfo
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.ui.tune.placing import scale_bar

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def page(driver, tune):
    driver.press("A")
    settle(driver)
    return tune.objects


def listed(page, name):
    model = page.table.model()
    place = [each.name for each in model.columns].index(name)
    return [float(model.index(row, place).data().replace(",", "")) for row in range(model.rowCount())]


def type_limit(driver, edit, words):
    edit.selectAll()
    QTest.keyClicks(edit, words)
    QTest.keyClick(edit, Qt.Key.Key_Return)
    settle(driver)


def test_a_dragged_limit_dims_at_once_and_becomes_the_models(
    driver, tune, page, choose, run, tmp_path, discs
):
    pane, histogram, found = tune.stage.panes.panes[0], page.histogram, tune.controller.adapted
    page.columns.chosen.emit("intensity")
    ground, before = on_screen(pane, 20, 200), pane.grab().toImage()
    QTest.mousePress(histogram, LEFT, pos=QPoint(10, 30))
    QTest.mouseMove(histogram, QPoint(round(histogram.x_of(110)), 30))
    settle(driver)
    assert page.count.text() == "6 objects" and "6 objects, 1 dropped" in pane.caption
    assert pane.grab().toImage().pixel(ground) != before.pixel(ground)
    assert driver.context.model.limits == RegionFilter()
    QTest.mouseRelease(histogram, LEFT)
    page.border.click()
    settle(driver)
    assert page.count.text() == "5 objects" and tune.controller.adapted is found

    choose(tmp_path / "model.json")
    driver.press("Ctrl+E")
    settle(driver)
    keep = load_model(tmp_path / "model.json").keep
    assert keep.drop_border and keep.min_intensity == pytest.approx(110, abs=1)
    run("segment", discs, "-o", "out", "--model", "model.json")
    assert np.array_equal(tifffile.imread(tmp_path / "out" / "discs.labels.tif"), shown_labels(tune))


def test_the_table_is_the_exported_one_and_sorts(driver, page, export, tmp_path):
    page.columns.chosen.emit("equivalent_diameter_um")
    type_limit(driver, page.high, "28")
    export("csv", tmp_path / "objects.csv")
    rows = list(csv.DictReader((tmp_path / "objects.csv").read_text("utf-8-sig").splitlines()))
    assert listed(page, "label") == [float(row["label"]) for row in rows] == [1, 2, 3, 4, 5]
    assert listed(page, "area_um2") == pytest.approx([float(row["area_um2"]) for row in rows], rel=1e-3)
    header = page.table.horizontalHeader()
    for _ in range(2):
        QTest.mouseClick(header.viewport(), LEFT, pos=QPoint(header.sectionPosition(1) + 20, 8))
    areas = listed(page, "area_um2")
    assert areas == sorted(areas, reverse=True) and areas[0] == pytest.approx(math.pi * 13**2, rel=0.05)


def test_the_table_and_the_picture_select_each_other(driver, tune, page, stroke):
    pane, table = tune.stage.panes.panes[0], page.table
    stroke(pane, (90, 160))
    assert listed(page, "x_px")[table.currentIndex().row()] == pytest.approx(90.5, abs=0.5)
    tune.viewport.zoom(4)
    table.selectRow(int(np.argmin(listed(page, "area_px")[:4])))
    settle(driver)
    assert pane.layer.label_of(tune.controller.objects.selected) == pane.scene.label_at(60, 50)
    assert pane.rect().contains(on_screen(pane, 60, 50))


@pytest.mark.parametrize(("words", "said"), [("many", "'many' is not a number"), ("900", "must not exceed")])
def test_a_limit_that_cannot_be_is_refused(driver, page, words, said):
    type_limit(driver, page.high, "400")
    before = driver.context.model.limits
    type_limit(driver, page.low, words)
    assert said in driver.problem and driver.context.model.limits == before and page.low.text() == ""


def test_a_limit_in_real_units_is_named_on_an_image_without_any(opened):
    opened.context.model.set_limits(RegionFilter().with_limit("area_um2", 10, None))
    opened.press("Ctrl+2")
    settle(opened)
    tune = opened.studio.workspace
    assert "states its pixel size" in tune.stage.notice.message.text() and shown_labels(tune).all()


def test_the_pointer_has_coordinates(tune):
    pane = tune.stage.panes.panes[0]
    QTest.mouseMove(pane, on_screen(pane, 100, 41))
    assert tune.stage.position.text() == "x 100, y 41 · 50.2, 20.8 µm"


@pytest.mark.parametrize(
    ("side", "zoom", "bar"),
    [
        (None, 2, (100, "50 px")),
        (0.5e-6, 2, (80, "20 µm")),
        (10, 0.1, (100, "10 km")),
        (2e-9, 1, (100, "200 nm")),
    ],
)
def test_the_scale_bar_is_a_round_length(side, zoom, bar):
    length, words = scale_bar(ImageInfo((10, 10), 1, "uint8", pixel_size=side), zoom)
    assert (round(length), words) == bar
