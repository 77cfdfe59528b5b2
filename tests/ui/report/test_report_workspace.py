import csv
import shutil
import statistics
import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QComboBox

from benchmarks.driver import wait_until
from segstudio.core import adaptive_segment, read_image, scale_quality
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.model.file import starter_model
from segstudio.ui.report import controller
from segstudio.ui.services.files import FileChooser


def visit(driver):
    driver.press("Ctrl+3")
    driver.settle()
    return driver.studio.workspaces["report"]


def column(rows, title):
    titles = [rows.headerData(n, Qt.Orientation.Horizontal) for n in range(rows.columnCount())]
    return [rows.index(line, titles.index(title)).data() for line in range(rows.rowCount())]


def numbers(rows, title):
    return [float(cell.replace(",", "")) for cell in column(rows, title)]


@pytest.fixture
def held(monkeypatch):
    """Reports wait until this event is set."""
    release, real = threading.Event(), controller.report_project

    def report_project(request, progress):
        while not release.wait(0.005):
            progress(0, 1)
        return real(request, progress)

    monkeypatch.setattr(controller, "report_project", report_project)
    return release


def test_the_table_holds_the_scores_of_the_current_model(opened, photos):
    opened.judge_until_fitted()
    report = visit(opened)
    images = [read_image(path) for path in sorted(photos.glob("*.png"))]
    q0 = [
        scale_quality(each, adaptive_segment(each, opened.context.model.current).labels).q0 for each in images
    ]
    assert column(report.table.rows, "Image") == ["astronaut.png", "chelsea.png", "coffee.png"]
    assert numbers(report.table.rows, "Q_0, Adaptive") == pytest.approx(q0, abs=1e-3)
    summaries = [statistics.mean(q0), statistics.median(q0)]
    assert numbers(report.table.summaries, "Q_0, Adaptive") == pytest.approx(summaries, abs=1e-3)
    assert report.model_card.heading.text() == "Learned from 8 verdicts"
    assert "of 3 images" in report.findings.sentences.toPlainText()


def test_the_pictures_follow_the_selection_and_enter_opens_tune(opened):
    report = visit(opened)
    report.table.body.selectRow(0)
    opened.press("Down")
    opened.settle()
    for method, title in (("adaptive", "Adaptive"), ("constant", "Constant k"), ("slic", "SLIC")):
        assert (
            report.pictures.canvases[method].scene.labels.max()
            == numbers(report.table.rows, f"Regions, {title}")[1]
        )
    opened.press("Return")
    assert opened.studio.workspace is opened.studio.workspaces["tune"]
    assert opened.state.image.ref.name == "chelsea.png"


def test_a_heading_sorts_and_the_selection_stays(opened):
    table = visit(opened).table
    chosen, before = table.chosen, numbers(table.rows, "Ratio, Adaptive")
    place = QPoint(table.headings.sectionViewportPosition(10) + 20, table.headings.height() - 6)
    for order in (sorted(before, reverse=True), sorted(before), before):
        QTest.mouseClick(table.headings.viewport(), Qt.MouseButton.LeftButton, pos=place)
        assert numbers(table.rows, "Ratio, Adaptive") == order
        assert table.chosen is chosen


def test_a_report_of_another_model_is_neither_shown_nor_exported(opened, monkeypatch, tmp_path):
    monkeypatch.setattr(controller, "_MOST_PIXELS_UNASKED", 0)
    report = visit(opened)
    assert report.invitation.start.isVisible()
    assert "Starter model" in report.model_card.heading.text()
    opened.press("Ctrl+R")
    opened.settle()
    assert report.table.body.hasFocus()

    def change_model_behind_the_dialog(*_):
        opened.context.model.shift(1)
        return tmp_path / "report.csv"

    monkeypatch.setattr(FileChooser, "save", change_model_behind_the_dialog)
    report.export.click()
    opened.settle()
    assert "not exported" in opened.problem
    assert not (tmp_path / "report.csv").exists()
    assert not (
        report.table.isVisible() or report.export.isEnabled() or report.findings.sentences.toPlainText()
    )
    assert "out of date" in report.invitation.heading.text()
    opened.context.model.shift(0)
    assert report.table.isVisible()


def test_undoing_a_verdict_hides_the_table_until_the_model_has_caught_up(opened):
    opened.judge_until_fitted()
    report = visit(opened)
    opened.press("Ctrl+Z")
    assert not (report.table.isVisible() or report.export.isEnabled())
    opened.settle()
    assert report.controller.result.report.model == opened.context.model.current
    assert report.model_card.heading.text() == "Learned from 7 verdicts"


def test_a_running_report_can_be_cancelled_and_follows_the_model(opened, held):
    opened.settle()
    opened.press("Ctrl+3")
    report = opened.studio.workspaces["report"]
    report.invitation.cancel.click()
    opened.settle()
    assert report.invitation.start.isVisible() and report.controller.result is None
    report.invitation.start.click()
    loaded = starter_model("graph").shifted(-1)
    opened.context.model.load(loaded, "other.json")
    held.set()
    wait_until(report.table.isVisible)
    assert report.controller.result.report.model == loaded
    assert report.model_card.heading.text() == "Loaded from other.json"


def test_each_working_size_has_its_table(opened):
    small = WorkingSize.parse(160)
    opened.state.change_settings(working_sizes=(NATIVE, small))
    opened.state.look_at(opened.state.image.ref, small)
    report = visit(opened)
    assert report.sizes.current == NATIVE  # The default, whichever size Label was at.
    native = numbers(report.table.rows, "Regions, Adaptive")
    report.sizes.setFocus()
    opened.press("Down")
    assert report.sizes.current == small
    assert sum(numbers(report.table.rows, "Regions, Adaptive")) < sum(native)


def test_ground_truths_add_covering_and_files_in_trouble_are_named(opened, photos, choose, tmp_path):
    opened.settle()
    (tmp_path / "truth").mkdir()
    labels = adaptive_segment(read_image(photos / "astronaut.png"), opened.context.model.current).labels
    np.save(tmp_path / "truth" / "astronaut.npy", labels)
    Image.new("RGB", (320, 240)).save(photos / "coffee.png")
    report = visit(opened)
    choose(tmp_path / "truth")
    report.truth.click()
    opened.settle()
    assert column(report.table.rows, "Covering, Adaptive") == ["1.000", "–"]
    assert report.problems_shown.text() == "1 left out"
    report.problems_shown.click()
    assert report.problems.isVisible()
    left_out, warning = report.problems.sentences.toPlainText().splitlines()
    assert left_out.startswith("Left out: coffee.png has changed")
    assert warning == "chelsea.png has no ground truth."
    report.no_truth.click()
    opened.settle()
    assert "covering" not in report.table.rows.keys


def test_exports_keep_file_and_observer_names_as_text(driver, photos, choose, tmp_path):
    (photos / "coffee.png").rename(photos / "=1+1 &lt;b&gt;.png")
    driver.open(photos)
    driver.state.set_observer("<i>Ann</i>")
    driver.judge_until_fitted()
    report = visit(driver)
    assert "=1+1 &lt;b&gt;.png" in column(report.table.rows, "Image")
    for name in ("report.html", "report.csv"):
        choose(tmp_path / name)
        driver.press("Ctrl+Shift+R")
        driver.settle()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;Ann" in page and "&amp;lt;b" in page and "<i>Ann" not in page
    lines = list(csv.DictReader((tmp_path / "report.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [line["row"] for line in lines] == ["image"] * 3 + ["mean", "median", "model"]
    assert not any(line["image"].startswith("=") for line in lines)


def test_frames_and_namesakes_get_rows_of_their_own(driver, photos, tmp_path):
    for folder, name in (("a", "chelsea"), ("b", "coffee")):
        (tmp_path / "set" / folder).mkdir(parents=True)
        shutil.copy(photos / f"{name}.png", tmp_path / "set" / folder / "same.png")
    first, second = (Image.open(photos / "astronaut.png").rotate(angle) for angle in (0, 180))
    first.save(tmp_path / "set" / "stack.tif", save_all=True, append_images=[second])
    driver.open(tmp_path / "set")
    names = column(visit(driver).table.rows, "Image")
    assert names == ["a/same.png", "b/same.png", "stack.tif, frame 0", "stack.tif, frame 1"]


def test_without_a_model_it_says_which_verdicts_are_missing(opened):
    opened.state.change_settings(starter=False)
    report = visit(opened)
    assert "Over, Well, Under" in report.invitation.advice.text()
    assert not opened.context.actions["make_report"].isEnabled()


def test_every_control_has_a_name(opened):
    report = visit(opened)
    controls = [
        each
        for kind in (QAbstractButton, QComboBox, QAbstractItemView)
        for each in report.findChildren(kind)
        if each.isVisible() and each.focusPolicy() & Qt.FocusPolicy.TabFocus
    ]
    assert len(controls) >= 7
    assert all(each.accessibleName() for each in controls)
