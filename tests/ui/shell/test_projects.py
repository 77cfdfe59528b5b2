import gc
import shutil
import sqlite3
import sys
import threading
import weakref
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image
from PySide6.QtCore import QCoreApplication, QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QHeaderView,
    QMessageBox,
    QSlider,
)

from benchmarks.driver import Driver, wait_until
from segstudio.core import load_model, train_from_file
from segstudio.core.io.read.folders import is_output
from segstudio.core.model.verdicts import Origin, Verdict
from segstudio.core.segmenters.registry import SEGMENTERS
from segstudio.ui.dialogs.batch import BatchDialog
from segstudio.ui.dialogs.settings import SettingsDialog
from segstudio.ui.shell.app import log_path, report_exceptions


def drop(driver, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    event = QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.NoModifier)
    driver.window.dropEvent(event)


def settings_dialog(driver):
    driver.context.actions["settings"].trigger()
    return next(dialog for dialog in driver.window.findChildren(SettingsDialog) if dialog.isVisible())


def test_the_sample_project_asks_a_question_and_becomes_recent(driver):
    driver.window.start_page.sample.click()
    wait_until(lambda: driver.studio and driver.shown)
    driver.press("2")
    path = driver.state.project.path
    assert [record.setup.segmenter.name for record in driver.state.project.records] == ["merge"]
    driver.press("Ctrl+W")
    assert driver.window.start_page.isVisible()
    assert driver.window.preferences.recent == [path]


def test_reopening_returns_to_the_same_place_with_every_verdict(opened, photos):
    opened.judge(6)
    question, records = opened.wait_for_tile().question, opened.state.project.records
    opened.press("Ctrl+W")
    opened.open(photos)
    assert (opened.shown.question, opened.state.project.records) == (question, records)


def test_the_exported_model_is_the_previewed_and_the_trained_one(opened, choose, tmp_path):
    opened.judge_until_fitted()
    opened.judge(1)  # Export comes before the model has caught up.
    choose(tmp_path / "model.json")
    opened.press("Ctrl+E")
    opened.settle()
    assert load_model(tmp_path / "model.json") == opened.context.model.current
    assert load_model(tmp_path / "model.json") == train_from_file(opened.state.project.path)


def test_export_names_the_missing_verdicts_and_never_replaces_the_project(opened, choose):
    opened.press("1")
    opened.settle()
    assert "Well, Under" in opened.studio.header.export.toolTip()
    opened.judge_until_fitted()
    choose(opened.state.project.path)
    opened.press("Ctrl+E")
    opened.settle()
    assert "is an input" in opened.problem


@pytest.mark.parametrize("content", [None, b"not a picture"])
def test_bad_input_gets_a_sentence_and_leaves_the_start_page(driver, tmp_path, content):
    folder = tmp_path / "bad"
    folder.mkdir()
    if content:
        (folder / "broken.jpg").write_bytes(content)
    driver.open(folder)
    assert "bad" in driver.problem
    assert driver.studio is None
    assert not list(folder.glob("*.segstudio"))


def test_a_truncated_image_is_named_and_the_others_are_asked_about(driver, photos):
    (photos / "cut.png").write_bytes((photos / "coffee.png").read_bytes()[:9000])
    driver.open(photos)
    driver.settle()
    assert "cut.png" in driver.problem
    driver.judge(4)
    assert len(driver.state.project.records) == 4


def test_a_second_window_is_told_that_the_project_is_open(opened, photos):
    second = Driver()
    second.open(photos)
    assert "open in another segstudio window" in second.problem
    assert second.studio is None
    second.close()
    opened.activate()
    opened.judge(1)
    assert len(opened.state.project.records) == 1


def test_a_read_only_project_says_so_and_takes_no_verdict(opened):
    opened.judge(2)
    path = opened.state.project.path
    opened.press("Ctrl+W")
    path.chmod(0o444)
    content = path.read_bytes()
    opened.open(path)
    question = opened.wait_for_tile().question
    opened.press("1")
    assert "read-only" in opened.problem
    assert (opened.shown.question, len(opened.state.verdicts.records)) == (question, 2)
    assert path.read_bytes() == content


def test_with_a_full_disk_the_tile_stays_and_nothing_shows_as_accepted(opened):
    opened.state.project._database.connection.execute("PRAGMA max_page_count = 1")
    question = opened.shown.question
    opened.label.controller.judge_range(10, 20)
    assert "the disk is full" in opened.problem
    assert (opened.shown.question, opened.state.verdicts.records) == (question, ())


def test_dropping_adds_images_and_removal_can_be_undone(opened, tmp_path):
    Image.fromarray(skimage.data.camera()).resize((200, 200)).save(tmp_path / "<b>new.png")
    drop(opened, tmp_path / "<b>new.png")
    wait_until(lambda: len(opened.state.images) == 4)
    opened.judge(1)
    opened.label.controller.open_verdict(opened.state.project.records[0])
    opened.press("Ctrl+Del")
    assert (len(opened.state.images), len(opened.state.verdicts.records)) == (3, 0)
    opened.press("Ctrl+Z")
    assert (len(opened.state.images), len(opened.state.verdicts.records)) == (4, 1)


def test_a_missing_image_is_flagged_then_found_elsewhere(opened, photos, choose, tmp_path):
    opened.judge(8)
    path = opened.state.project.path
    opened.press("Ctrl+W")
    (tmp_path / "far" / "away").mkdir(parents=True)
    shutil.move(photos / "coffee.png", tmp_path / "far" / "away" / "other.png")
    opened.open(path)
    assert "coffee.png is missing" in opened.problem
    assert len(opened.state.verdicts.records) == 8
    choose(tmp_path / "far")
    opened.context.actions["find_images"].trigger()
    wait_until(lambda: all(image.state == "present" for image in opened.state.images))


def test_a_colleagues_table_is_merged_compared_and_fitted_alone(opened, choose, tmp_path):
    opened.judge_until_fitted()
    count, table = len(opened.state.project.records), tmp_path / "verdicts.csv"
    choose(table)
    opened.context.actions["export_verdicts"].trigger()
    opened.settle()
    text = table.read_text(encoding="utf-8").replace(f",{opened.state.observer},", ",colleague,")
    table.write_text(text, encoding="utf-8")
    drop(opened, table)
    opened.settle()
    panel = opened.label.model_panel
    assert len(opened.context.model.plane.records) == 2 * count
    assert "α = 1.00" in panel.standing.observers.text()

    panel.observers.setCurrentText("colleague")
    panel.observers.activated.emit(panel.observers.currentIndex())
    opened.settle()
    assert {record.observer for record in opened.context.model.plane.records} == {"colleague"}
    opened.press("Ctrl+Z")
    assert len(opened.state.project.records) == count


def test_a_bare_table_takes_a_new_project_to_graph(opened, tmp_path):
    (tmp_path / "bare.csv").write_text("image,k,uw,verdict\nx,9,.4,over\nx,99,.3,well\ny,999,.1,under")
    drop(opened, tmp_path / "bare.csv")
    opened.settle()
    assert opened.studio.header.segmenters.buttons["graph"].isChecked()
    opened.press("L")
    opened.settle()
    opened.label.review.table.selectRow(0)
    opened.settle()
    assert len(opened.label.review.rows.rows) == 3


def test_the_smallest_object_keeps_verdicts_apart(opened):
    opened.judge_until_fitted()
    model, box = opened.context.model.learned, opened.label.stage.bar.smallest
    for value, expected in ((400, None), (16, model)):
        box.setCurrentText(f"{value} px")
        box.activated.emit(box.currentIndex())
        opened.settle()
        assert opened.context.model.learned == expected
        assert opened.wait_for_tile().ladder.request.setup.segmenter.min_size == value


@pytest.mark.parametrize("name", [name for name in SEGMENTERS if name not in ("merge", "learned")])
def test_every_segmenter_is_one_click_away(opened, name):
    opened.judge(2)
    assert opened.studio.header.segmenters.buttons[name].isVisible()
    opened.studio.header.segmenters.buttons[name].click()
    opened.judge_until_fitted()
    assert opened.context.model.learned.setup.segmenter.name == name
    for parameter in SEGMENTERS[name].parameters:
        opened.label.stage.bar.sliders[parameter].slider.setValue(0)
        opened.label.stage.bar.sliders[parameter].slider.setValue(8)
        assert opened.wait_for_tile().values[parameter.name] == parameter.high
    opened.studio.header.segmenters.buttons["merge"].click()
    assert len(opened.state.verdicts.records) == 2


def test_the_paper_preset_is_one_choice(opened):
    dialog = settings_dialog(opened)
    dialog.paper.click()
    dialog.accept()
    opened.activate()
    opened.judge(12)
    records = opened.state.project.records
    assert not opened.label.model_panel.isVisible()
    assert {(each.setup.segmenter.min_size, each.setup.segmenter.margin) for each in records} == {(5, 0)}
    assert {str(each.working_size) for each in records} == {"320", "640"}
    assert {each.origin for each in records} == {Origin.RANDOM}
    assert len(records) == 12


def test_settings_are_checked_and_untouched_ones_stay_exact(driver, tmp_path):
    pixels = np.stack([skimage.data.camera()[:120, :160] * np.float32(gain) for gain in (1.234567, 2, 3, 4)])
    tifffile.imwrite(tmp_path / "bands.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    driver.open(tmp_path / "bands.tif")
    before, dialog = driver.state.settings, settings_dialog(driver)
    dialog.accept()
    assert driver.state.settings == before

    dialog = settings_dialog(driver)
    dialog.images.bands.setText("4, 5")
    dialog.accept()
    assert "from 1 to 4" in dialog.problem.text()
    dialog.images.bands.setText("4, 3 2")
    dialog.accept()
    assert driver.state.settings.setup.bands.use == (3, 2, 1)
    assert driver.wait_for_tile().ladder.request.setup == driver.state.settings.setup


def test_review_puts_contradictions_first_and_changes_or_deletes(opened):
    opened.judge_until_fitted()
    tile = opened.wait_for_tile().question.tile
    for k, verdict in ((1, Verdict.UNDER), (10_000, Verdict.OVER)):
        opened.label.controller.open_tile(tile)
        opened.label.controller.set_k(k)
        opened.wait_for_tile()
        opened.label.controller.judge(verdict)
    opened.press("L")
    opened.settle()
    review, count = opened.label.review, len(opened.state.project.records)
    assert {record.k for record, _ in review.rows.rows[:2]} == {1, 10_000}

    review.table.selectRow(0)
    opened.settle()
    (chosen,) = review.selected()
    assert (opened.wait_for_tile().question.tile, opened.shown.question.k) == (tile, chosen.k)
    opened.press("2")
    opened.settle()
    assert {
        each.verdict for each in opened.state.verdicts.given_by(chosen.observer, tile) if each.k == chosen.k
    } == {"well"}
    assert review.table.currentIndex().row() == 0
    for theme in ("dark", "light"):
        opened.press("Ctrl+D")
        assert opened.window.preferences.get("theme") == theme
    opened.press("Del")
    assert len(opened.state.project.records) == count - 1


def test_in_review_no_key_changes_a_verdict_that_is_not_showing(opened):
    opened.judge_until_fitted()
    opened.press("L")
    opened.settle()
    opened.label.review.table.selectRow(0)
    opened.settle()
    before = opened.state.project.records
    opened.press("G", "G")
    question = opened.wait_for_tile().question
    opened.press("4")
    *kept, added = opened.state.project.records
    assert (tuple(kept), added.tile, added.verdict) == (before, question.tile, Verdict.BOTH)


def test_undo_takes_back_a_change_of_settings_and_no_hidden_verdict(opened):
    opened.judge(3)
    before = opened.state.settings
    opened.state.change_settings(**dict(before.with_paper_preset()))
    assert not opened.state.verdicts.records
    opened.press("Ctrl+Z")
    assert (opened.state.settings, len(opened.state.verdicts.records)) == (before, 3)
    opened.press("Ctrl+Y")
    assert opened.state.settings == before.with_paper_preset()

    dialog = settings_dialog(opened)
    dialog.defaults.click()
    dialog.accept()
    assert opened.state.settings == before


def test_a_control_that_has_the_focus_keeps_its_keys(opened):
    opened.judge(1)
    bar = opened.label.stage.bar
    bar.smallest.setFocus()
    opened.press("Down")
    assert opened.state.settings.setup.segmenter.min_size == 20
    opened.press("Esc")
    k = opened.wait_for_tile().question.k
    opened.press("Left")
    assert opened.wait_for_tile().question.k < k


def test_a_point_shows_its_tile_and_leads_to_it(opened):
    opened.judge_until_fitted()
    panel, plane = opened.label.model_panel, opened.context.model.plane
    in_scene = panel.scatter.getViewBox().mapViewToScene(QPointF(plane.log_k[0], plane.uw[0]))
    place = panel.scatter.mapFromScene(in_scene)
    QTest.mouseMove(panel.scatter.viewport(), place)
    wait_until(panel.preview.picture.isVisible)
    QTest.mouseClick(panel.scatter.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert opened.wait_for_tile().question[:2] == (plane.records[0].tile, plane.records[0].k)


def test_the_scatter_saves_as_png_and_svg(opened, choose, tmp_path):
    opened.judge_until_fitted()
    for name in ("scatter.png", "scatter.svg"):
        choose(tmp_path / name)
        opened.context.actions["save_scatter"].trigger()
    opened.settle()
    assert len(np.unique(np.asarray(Image.open(tmp_path / "scatter.png")))) > 50
    assert is_output(tmp_path / "scatter.png")
    drawing = ElementTree.parse(tmp_path / "scatter.svg")
    assert len(drawing.findall(".//{*}path")) > len(opened.state.project.records)
    assert not drawing.findall(".//{*}image")


def test_every_control_has_a_name_and_the_window_fits_a_small_screen(opened):
    for name in opened.studio.header.workspaces.buttons:
        opened.studio.show_workspace(name)
    for kind in (QAbstractButton, QComboBox, QAbstractSpinBox, QSlider, QAbstractItemView):
        for control in opened.studio.findChildren(kind):
            internal = control.window() is not opened.window or isinstance(control, QHeaderView)
            named = control.accessibleName() or (kind is QAbstractButton and control.text())
            assert named or internal or control.focusPolicy() == Qt.FocusPolicy.NoFocus, control
    smallest = opened.window.minimumSizeHint()
    assert smallest.width() <= 1280
    assert smallest.height() <= 680


def test_an_unexpected_error_is_shown_and_logged(opened, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    report_exceptions(opened.window)
    opened.judge(1)
    opened.context.jobs.submit("faulty", lambda _: 1 / 0)
    wait_until(lambda: opened.window.findChild(QMessageBox))
    assert "ZeroDivisionError" in log_path().read_text()
    opened.window.findChild(QMessageBox).accept()
    opened.activate()
    opened.judge(1)
    assert len(opened.state.project.records) == 2


def test_an_image_outside_the_intensity_range_is_flagged_and_explained(driver, tmp_path):
    (folder := tmp_path / "mixed").mkdir()
    for name, gain in (("bright", 250), ("dim", 2)):
        tifffile.imwrite(folder / f"{name}.tif", skimage.data.camera()[:240, :320].astype(np.uint16) * gain)
    driver.open(folder)
    images = driver.label.images.list
    rows = [images.model().index(row) for row in range(2)]
    wait_until(lambda: rows[1].data(Qt.ItemDataRole.AccessibleDescriptionRole) == "Too dark")
    assert rows[0].data(Qt.ItemDataRole.AccessibleDescriptionRole) == "Not judged"
    assert images.model().thumbnails.get(driver.state.images[1])[..., 0].max() > 200
    images.setCurrentIndex(rows[1])
    assert "dim.tif is too dark for this project's intensity range" in driver.problem


def test_a_first_start_says_that_it_is_preparing(qtbot, monkeypatch):
    compiled = threading.Event()

    def compile_ahead(progress):
        while not compiled.wait(0.01):
            progress(1, 6)

    monkeypatch.setattr("segstudio.core.session.warm_up.compile_ahead", compile_ahead)
    driver = Driver()
    wait_until(driver.window.start_page.preparing.isVisible)
    compiled.set()
    wait_until(driver.window.start_page.preparing.isHidden)
    driver.close()


def test_verdicts_of_another_version_of_a_segmenter_are_named_and_never_offered(on_graph, photos):
    on_graph.judge(2)
    on_graph.window.close_project()
    with closing(sqlite3.connect(photos / "photos.segstudio")) as connection, connection:
        connection.execute("UPDATE setups SET setup = json_set(setup, '$.segmenter.version', 99)")
    on_graph.open(photos)
    assert "2 verdicts" in on_graph.problem and "version 99" in on_graph.problem
    on_graph.judge(1)
    assert (len(on_graph.state.verdicts.records), len(on_graph.state.project.records)) == (1, 3)
    dialog = settings_dialog(on_graph)
    earlier = next(box for box in dialog.findChildren(QComboBox) if box.placeholderText())
    assert earlier.count() == 1
    dialog.reject()


def test_a_closed_dialog_stops_listening_and_a_closed_project_is_freed(opened):
    opened.context.actions["apply_model"].trigger()
    opened.window.findChild(BatchDialog).reject()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    opened.context.model.load(None)
    cache = weakref.ref(opened.state.cache)
    opened.window.close_project()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.unfreeze()
    gc.collect()
    assert cache() is None
