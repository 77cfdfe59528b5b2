"""What a project keeps of Tune and Report, and what they hand to each other."""

import numpy as np
import pytest

from benchmarks.driver import open_tune, settle, shown_labels
from segstudio.core import adaptive_segment, read_image
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from tests.ui.dialogs.test_tasks import carry_out, show
from tests.ui.report.test_report_workspace import visit


@pytest.fixture
def truth(photos):
    folder = photos / "truth"
    folder.mkdir()
    np.save(folder / "astronaut.npy", np.arange(320)[None].repeat(240, 0) // 80)
    return folder


def test_the_target_scale_is_kept_until_it_is_cleared(opened, photos):
    open_tune(opened).scale.scale.setValue(25)
    opened.window.close_project()
    tune = open_tune(opened, photos)
    assert tune.scale.scale.value() == 25
    tune.scale.clear.click()
    opened.window.close_project()
    assert open_tune(opened, photos).controller.target.chosen is None


@pytest.mark.parametrize("stored", ["nan", "inf", "-3", "many"])
def test_a_damaged_target_scale_counts_as_not_set(opened, stored):
    opened.state.project.remember("target_scale", stored)
    assert opened.context.remembered.target_scale is None


def test_the_ground_truths_taught_from_move_with_the_project_and_reach_report(opened, photos, truth):
    dialog = show(opened, "teach")
    dialog.truth.set_path(truth)
    carry_out(dialog)
    dialog.dismiss.click()
    opened.window.close_project()
    moved = photos.rename(photos.with_name("moved"))
    opened.activate()
    opened.open(moved)
    opened.settle()
    assert "covering" in visit(opened).table.rows.keys
    dialog = show(opened, "teach")
    assert dialog.truth.edit.text() == str(moved / "truth")
    dialog.reject()


def test_tune_opens_at_the_working_size_of_the_report(opened, truth):
    small = WorkingSize.parse(160)
    opened.state.change_settings(working_sizes=(NATIVE, small))
    dialog = show(opened, "teach")
    dialog.truth.set_path(truth)
    dialog.use.setCurrentIndex(1)
    carry_out(dialog)
    dialog.dismiss.click()
    opened.activate()
    opened.settle()
    report = visit(opened)
    report.sizes.activated.emit(1)
    assert "Native" not in report.model_card.sentences.toPlainText()
    report.tune.click()
    settle(opened)
    tune, model = opened.studio.workspace, opened.context.model.current
    image = read_image(opened.state.image.path)
    assert tune.stage.model.sizes.currentText() == "Size 160"
    assert np.array_equal(shown_labels(tune), adaptive_segment(image, model, small).labels)
    tune.stage.model.sizes.activated.emit(0)
    settle(opened)
    assert np.array_equal(shown_labels(tune), adaptive_segment(image, model).labels)
