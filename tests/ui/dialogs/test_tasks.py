"""The dialogs that run a long job: Apply model to folder, and Teach from ground truth."""

import threading

import numpy as np
import pytest
import skimage.segmentation
import tifffile
from PIL import Image

from benchmarks.driver import open_tune, settle, shown_labels, wait_until
from segstudio.core import adaptive_segment, read_image
from segstudio.core.model.file import save_model
from segstudio.core.model.verdicts import Origin
from segstudio.core.project import Project
from segstudio.ui.dialogs.task import TaskDialog


def show(driver, action):
    driver.settle()
    driver.context.actions[action].trigger()
    (dialog,) = (each for each in driver.studio.findChildren(TaskDialog) if each.isVisible())
    return dialog


def carry_out(dialog):
    dialog.start.click()
    wait_until(lambda: not dialog.is_running)


@pytest.fixture
def truth(photos, tmp_path):
    folder = tmp_path / "truth"
    folder.mkdir()
    for name in ("astronaut", "chelsea"):
        pixels = np.array(Image.open(photos / f"{name}.png"))
        np.save(folder / f"{name}.npy", skimage.segmentation.felzenszwalb(pixels, 300, min_size=300))
    return folder


def test_a_batch_writes_the_models_labels_and_names_the_file_that_failed(opened, photos, tmp_path):
    opened.judge_until_fitted()
    (photos / "broken.png").write_bytes(b"not a picture")
    dialog = show(opened, "apply_model")
    dialog.formats["csv"].setChecked(True)
    carry_out(dialog)
    assert dialog.status.text().startswith("Segmented 3 files; 1 failed.")
    assert "broken.png" in dialog.details.toPlainText()
    expected = adaptive_segment(read_image(photos / "coffee.png"), opened.context.model.current).labels
    assert np.array_equal(tifffile.imread(tmp_path / "photos segmented" / "coffee.labels.tif"), expected)
    assert (tmp_path / "photos segmented" / "coffee.regions.csv").exists()
    dialog.dismiss.click()
    assert not dialog.isVisible()


def test_a_batch_overwrites_a_corrected_output_only_when_ticked(opened, tmp_path):
    labels = tmp_path / "photos segmented" / "coffee.labels.tif"
    labels.parent.mkdir()
    labels.write_bytes(b"corrected")
    for ticked in (False, True):
        dialog = show(opened, "apply_model")
        dialog.overwrite.setChecked(ticked)
        carry_out(dialog)
        assert (labels.read_bytes() != b"corrected") == ticked
        assert ("1 failed" in dialog.status.text()) != ticked
        dialog.dismiss.click()


def test_a_batch_takes_the_size_mask_and_filter(opened, choose, run, tmp_path):
    mask = np.zeros((240, 320), np.uint8)
    mask[:, :200] = 255
    Image.fromarray(mask).save(tmp_path / "mask.png")
    dialog = show(opened, "apply_model")
    choose(tmp_path / "mask.png")
    dialog.mask_path.buttons[0].click()
    dialog.target.edit.setText(f' "{tmp_path / "window"}" ')
    dialog.working_size.setCurrentText("200")
    dialog.limits["min_intensity"].setText("60,5")
    dialog.limits["min_area"].setText("150")
    carry_out(dialog)
    save_model(opened.context.model.current, tmp_path / "model.json")
    options = "--model model.json --mask mask.png --working-size 200 --min-intensity 60.5 --min-area 150"
    run("segment", "photos", "-o", "command", *options.split())
    window, command = (tifffile.imread(tmp_path / way / "coffee.labels.tif") for way in ("window", "command"))
    assert np.array_equal(window, command)
    assert window.any() and not window[:, 200:].any()


def test_a_batch_refuses_bad_options_in_a_sentence(opened, tmp_path):
    dialog = show(opened, "apply_model")
    dialog.limits["max_area"].setText("10")
    for edit, typed, cause in (
        (dialog.source.edit, "", "Choose the folder"),
        (dialog.source.edit, str(tmp_path / "nowhere"), "nowhere"),
        (dialog.mask_path.edit, "absent.png", "absent.png does not exist"),
        (dialog.working_size.lineEdit(), "big", "not a working size"),
        (dialog.limits["min_area"], "many", "Minimum area: 'many' is not a number."),
        (dialog.limits["min_area"], "20", "must not exceed"),
        (dialog.limits["min_area"], "-2", "Minimum area is a whole number"),
    ):
        before = edit.text()
        edit.setText(typed)
        carry_out(dialog)
        assert cause in dialog.problem.text()
        assert dialog.problem.isVisible() and dialog.start.isEnabled()
        edit.setText(before)
    assert not (tmp_path / "photos segmented").exists()


def test_a_batch_needs_a_model(opened):
    opened.state.change_settings(starter=False)
    dialog = show(opened, "apply_model")
    assert not dialog.start.isEnabled()
    assert "Over, Well, Under" in dialog.origin.text()


def test_teaching_is_one_undo_step(opened, truth, choose):
    opened.judge(1)
    dialog = show(opened, "teach")
    choose(truth)
    dialog.truth.buttons[0].click()
    carry_out(dialog)
    own, *derived = opened.state.verdicts.records
    assert len(derived) > 100 and {each.origin for each in derived} == {Origin.DERIVED}
    assert dialog.status.text().startswith(f"Derived {len(derived)} verdicts")
    assert "coffee.png has no ground truth" in dialog.details.toPlainText()
    dialog.dismiss.click()
    opened.settle()
    assert opened.context.model.learned
    opened.state.undo()
    assert opened.state.verdicts.records == (own,)
    opened.state.redo()
    with Project(opened.state.project.path, read_only=True) as stored:
        assert len(stored.records) == 1 + len(derived)


def test_stopping_or_a_folder_without_truths_adds_nothing(opened, truth, tmp_path):
    dialog = show(opened, "teach")
    dialog.truth.set_path(truth)
    dialog.start.click()
    dialog.reject()
    opened.settle()
    assert dialog.isVisible() and dialog.problem.text() == "Stopped. Nothing was added."
    (tmp_path / "empty").mkdir()
    dialog.truth.set_path(tmp_path / "empty")
    carry_out(dialog)
    assert "no ground truth" in dialog.problem.text()
    assert not (opened.state.project.records or opened.state.undoable)


def test_verdicts_are_saved_off_the_gui_thread_and_that_cannot_be_stopped(opened, truth, monkeypatch):
    saving, release, record = threading.Event(), threading.Event(), Project.record

    def slowly(project, records):
        saving.set()
        assert release.wait(60)
        return record(project, records)

    monkeypatch.setattr(Project, "record", slowly)
    dialog = show(opened, "teach")
    dialog.use.setCurrentIndex(1)
    dialog.truth.set_path(truth)
    dialog.start.click()
    wait_until(saving.is_set)
    dialog.close()
    release.set()
    wait_until(lambda: not dialog.is_running)
    assert dialog.isVisible() and len(opened.state.undoable) == 1


def test_a_batch_at_the_target_scale_writes_what_tune_shows(opened, tmp_path):
    tune = open_tune(opened)
    tune.controller.target.set_scale(23.456)
    opened.press("J")
    settle(opened)
    dialog = show(opened, "apply_model")
    assert dialog.way.current == "scale" and dialog.scale.text() == "23.5 px"
    carry_out(dialog)
    written = tmp_path / "photos segmented" / f"{opened.state.image.path.stem}.labels.tif"
    assert np.array_equal(tifffile.imread(written), shown_labels(tune))
