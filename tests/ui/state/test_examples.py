"""The window's side of learning from examples. The trainer is a stand-in."""

import pytest

from benchmarks.driver import pause, wait_until
from segstudio.core.model.file import load_model


def confirm_a_tile(driver):
    fixing = driver.context.session.fixing
    wait_until(lambda: driver.label.fixing.editor) if fixing.active else driver.start_fixing()
    driver.press("Return")
    wait_until(lambda: not driver.context.session.learner.is_training and driver.state.settings.setup.network)


@pytest.fixture
def taught(opened):
    confirm_a_tile(opened)
    confirm_a_tile(opened)
    wait_until(lambda: opened.label.model_panel.examples.count.text() == "2 examples")
    return opened


def test_a_newcomer_is_led_to_fixing_only_by_verdicts(opened):
    panel, header = opened.label.model_panel, opened.studio.header
    for part in panel.standing.offer, panel.examples, header.segmenters.buttons["learned"]:
        assert not part.isVisible()
    for _ in range(2):
        opened.wait_for_tile()
        opened.press("4")
    wait_until(panel.standing.offer.isVisible)
    panel.standing.fix.click()
    assert opened.context.session.fixing.active


def test_the_header_goes_back_and_forth_and_export_writes_the_weights_in_view(taught, choose, tmp_path):
    buttons, learned = taught.studio.header.segmenters.buttons, taught.state.settings.setup
    assert buttons["learned"].isChecked()
    for name in "graph", "learned", "merge", "learned":
        buttons[name].click()
        setup = taught.state.settings.setup
        assert (setup.segmenter.name, setup == learned) == (name, name == "learned")
    choose(path := tmp_path / "model.json")
    taught.press("Ctrl+E")
    wait_until(path.exists)
    assert load_model(path).setup.network.data == learned.network.data
    assert not taught.state.project.records


def test_the_list_reopens_and_deletes_examples(taught):
    panel, fixing, (first, second) = (
        taught.label.model_panel.examples,
        taught.context.session.fixing,
        taught.state.examples,
    )
    assert "last tile" in panel.figures.text()
    panel.list.setCurrentIndex(panel.list.model().index(1))
    panel.reopen.click()
    wait_until(lambda: fixing.shown)
    assert fixing.shown.example == first
    panel.delete.click()
    assert taught.state.examples == (second,)
    wait_until(lambda: taught.state.settings.learning.evidence.examples == 1)


def test_new_weights_leave_tune_on_its_image(taught):
    taught.press("Esc")
    taught.wait_for_tile()
    taught.press("Ctrl+2", "PgDown")
    image, before = taught.state.image, taught.state.settings.setup
    taught.state.delete_examples(taught.state.examples[:1])
    wait_until(lambda: taught.state.settings.setup != before)
    pause(20)
    assert taught.state.image == image
