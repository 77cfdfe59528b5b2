import math

import numpy as np
import pytest
import tifffile
from PySide6.QtTest import QTest

from benchmarks.driver import on_screen, open_tune, settle, shown_labels, wait_until
from benchmarks.stand_in import StandInTrainer, trained_on
from segstudio.core.batch import Recipe, run_batch
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.examples import ExampleKind
from segstudio.core.session.example_training import TrainingPlan


@pytest.fixture
def canvas(driver, tune):
    driver.context.model.set_limits(RegionFilter(min_intensity=100))
    driver.press("E")
    settle(driver)
    return tune.stage.fixing


def loop(x, y, radius):
    return [(x + radius * math.cos(turn / 4), y + radius * math.sin(turn / 4)) for turn in range(26)]


def test_corrections_outlast_any_k_and_are_in_every_export(
    driver, tune, canvas, stroke, export, discs, tmp_path
):
    stroke(canvas, *loop(30, 200, 15))  # Dark, so the limits would drop it.
    driver.press("C")
    stroke(canvas, (200, 125), (200, 165), (200, 205))
    driver.press("B")
    stroke(canvas, (60, 50))
    assert canvas.caption == "Fixing · 7 objects"
    assert {each.kind for each in driver.state.examples} == {ExampleKind.CORRECTION}
    driver.press("Return")
    for shift in (-4, 6, 0):
        driver.context.model.shift(shift)
        settle(driver)
        labels = shown_labels(tune)
        assert labels[50, 60] == 0 and 0 < labels[165, 185] != labels[165, 215] > 0
        assert np.sum(labels == labels[200, 30]) == pytest.approx(math.pi * 15**2, rel=0.1)
    assert "7 objects" in tune.stage.panes.panes[0].caption

    export("tif", tmp_path / "labels.tif")
    assert np.array_equal(tifffile.imread(tmp_path / "labels.tif"), labels)
    recipe = Recipe(model=driver.context.model.current)
    run_batch(discs, tmp_path / "out", recipe, corrections=driver.state.examples)
    assert np.array_equal(tifffile.imread(tmp_path / "out" / "discs.labels.tif"), labels)
    driver.press("Ctrl+W")
    driver.open(discs.parent)
    assert np.array_equal(shown_labels(open_tune(driver)), labels)


def test_each_gesture_is_one_undo_step_and_unknown_takes_it_back(driver, canvas, stroke):
    def state():
        settle(driver)
        return canvas.editor.count, len(driver.state.examples)

    driver.press("C")
    stroke(canvas, (200, 125), (200, 165), (200, 205))
    assert state() == (7, 1)
    driver.press("J")
    stroke(canvas, (182, 165), (200, 165), (218, 165))
    assert state() == (6, 1)
    driver.press("Ctrl+Z")
    assert state() == (7, 1)
    driver.press("Ctrl+Shift+Z", "U")
    assert state() == (6, 1)
    stroke(canvas, (200, 165))
    assert state() == (6, 0)


def test_growing_follows_the_hierarchy(driver, canvas, stroke):
    driver.press("G")
    stroke(canvas, (60, 50))
    grown = driver.state.examples[0].labels()
    assert np.sum(grown > 0) > 1.1 * math.pi * 14**2


def test_a_gesture_is_saved_though_the_project_closes_at_once(driver, canvas, discs):
    canvas.editor.apply("background", [(60, 50)])
    driver.press("Ctrl+W")
    assert driver.studio is None
    driver.open(discs.parent)
    tune = open_tune(driver)
    assert shown_labels(tune).max() == 5
    driver.context.actions["clear_corrections"].trigger()
    settle(driver)
    assert shown_labels(tune).max() == 6 and not driver.state.examples


def test_coordinates_follow_the_zoom_while_fixing(driver, tune, canvas):
    QTest.mouseMove(canvas, on_screen(canvas, 100, 120))
    assert tune.stage.position.text().startswith("x 100, y 120")
    tune.viewport.zoom(2)
    assert tune.stage.position.text().startswith("x 130, y 120")


def test_the_picture_stays_in_place_when_fixing_begins(driver, tune):
    def corners(view):
        return [view.mapToGlobal(on_screen(view, *point)) for point in ((0, 0), (319, 239))]

    before = corners(tune.stage.panes.panes[0])
    driver.press("E")
    settle(driver)
    assert corners(tune.stage.fixing) == before


@pytest.fixture
def learner(driver, canvas, stroke, monkeypatch):
    """Training on one correction, with no result yet."""
    monkeypatch.setattr(StandInTrainer, "seconds", 3600)
    stroke(canvas, *loop(30, 200, 15))
    driver.press("Return")
    settle(driver)
    return driver.context.session.learner


@pytest.mark.parametrize("ending", ["accept", "reject"])
def test_new_weights_wait_for_an_export(driver, tune, learner, choose, tmp_path, ending):
    driver.press("A")
    settle(driver)
    assert tune.stage.model.training.isVisible()
    shown, trainer = shown_labels(tune), learner.trainer
    choose(path := tmp_path / "table.csv")
    driver.press("Ctrl+Shift+E")
    trainer.listener.result(trained_on(trainer.plans[-1]))
    trainer.listener.ended("")
    settle(driver)
    assert not driver.state.settings.setup.network and np.array_equal(shown_labels(tune), shown)
    getattr(tune.export, ending)()
    wait_until(lambda: driver.state.settings.setup.network and driver.context.jobs.is_idle)
    assert not tune.stage.model.training.isVisible()
    if ending == "accept":
        assert len(path.read_text().splitlines()) == shown.max() + 1


def test_weights_are_final_only_once_training_has_ended(driver, learner):
    trainer, news = learner.trainer, []
    learner.told.connect(news.append)
    trainer.listener.result(trained_on(trainer.plans[-1]))
    wait_until(lambda: driver.state.settings.setup.network)
    assert not TrainingPlan.of(driver.state.project).is_up_to_date
    trainer.listener.ended("")
    wait_until(lambda: TrainingPlan.of(driver.state.project).is_up_to_date)
    assert len(news) == 1 and news[0].endswith("Learned from 1 example.")
