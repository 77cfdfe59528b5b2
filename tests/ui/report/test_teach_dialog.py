"""Teach from ground truth, where the truths are kept as examples."""

import numpy as np

from benchmarks.driver import wait_until
from segstudio.ui.dialogs.teach import TeachDialog


def test_a_project_without_verdicts_keeps_truths_as_examples_in_one_undo_step(opened, tmp_path):
    state = opened.state
    image = state.images[0]
    truth = np.zeros(image.shape, np.uint8)
    truth[20:50, 30:60] = 1
    (tmp_path / "truth").mkdir()
    np.save(tmp_path / "truth" / f"{image.path.stem}.npy", truth)
    dialog = TeachDialog(opened.context)
    dialog.show()
    assert not dialog.detail.isVisible()
    dialog.truth.set_path(tmp_path / "truth")
    dialog.start.click()
    wait_until(lambda: not dialog.is_running)
    assert dialog.status.text() == "Kept 1 example from ground truth, with 1 object."
    (example,) = state.examples
    assert np.array_equal(example.labels(), truth) and not state.project.records
    dialog.close()
    state.undo()
    assert not state.project.examples
