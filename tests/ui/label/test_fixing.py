from contextlib import closing

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from benchmarks.driver import pause, wait_until
from benchmarks.stand_in import StandInTrainer
from segstudio.core.project import Project
from segstudio.ui.dialogs.shortcuts import ShortcutSheet
from segstudio.ui.label import fix_view
from segstudio.ui.label.fix_view import Answer
from segstudio.ui.services.actions import COMMANDS


@pytest.fixture
def answers(monkeypatch):
    """What the user will say about unconfirmed work. Each is taken when asked for."""
    given = []
    monkeypatch.setattr(fix_view, "ask_about_work", lambda _: given.pop(0) if given else Answer.Discard)
    return given


@pytest.fixture
def fixing(answers, opened):
    opened.start_fixing()
    return opened


def draw_disc(driver, x=80, y=60, radius=15, **options):
    """At a place counted from the tile's corner."""
    focus, angles = driver.label.fixing.editor.focus, np.linspace(0, 6, 40)
    xs, ys = focus.x + x + radius * np.cos(angles), focus.y + y + radius * np.sin(angles)
    driver.stroke(zip(xs, ys, strict=True), **options)


def confirm(driver):
    view, tile = driver.label.fixing, driver.label.fixing.shown.tile
    driver.press("Return")
    wait_until(lambda: view.shown and view.shown.tile != tile)


def test_fixing_starts_from_the_regions_shown_and_escape_returns(opened):
    shown = opened.shown
    editor = opened.start_fixing()
    pairs = np.stack([editor.labels[editor.focus.slices].ravel(), shown.scene.labels.ravel()])
    assert np.unique(pairs, axis=1).shape[1] == editor.count == shown.scene.labels.max()
    opened.press("B", "U", "2")
    assert opened.label.fixing.tools.tool == "unknown" and not opened.state.project.records
    opened.press("Esc")
    opened.judge(1)
    assert len(opened.state.project.records) == 1


def test_both_wrong_offers_to_fix_that_tile(opened):
    tile, offer = opened.shown.question.tile, opened.label.stage.offer
    assert not offer.isVisible()
    opened.press("4")
    QTest.mouseClick(offer, Qt.MouseButton.LeftButton)
    wait_until(lambda: opened.label.fixing.shown)
    assert opened.label.fixing.shown.tile == tile


@pytest.mark.parametrize("size, scale", [("native", 1), ("240", 4 / 3)])
def test_an_object_past_the_edge_is_stored_in_the_files_pixels(opened, size, scale):
    opened.state.change_settings(working_sizes=[size])
    image = opened.state.images[0]
    opened.label.controller.open_tile(image.tile(opened.state.size, (160, 120), 0))
    opened.wait_for_tile()
    opened.start_fixing()
    draw_disc(opened, x=158, y=50)
    opened.press("A")
    confirm(opened)
    with closing(Project(opened.state.project.path, read_only=True)) as stored:
        (example,) = stored.examples
        labels = example.labels()
    rows, cols = np.nonzero(labels > 0)
    assert example.rect[:2] == (0, 0) and len(np.unique(labels)) == 3
    assert (cols.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((158 * scale, 50 * scale), abs=1)
    assert len(rows) == pytest.approx(np.pi * (15 * scale) ** 2, rel=0.05)
    assert labels[0, 0] == 0 and labels[0, -1] == -1


def test_what_is_painted_in_patches_is_what_a_fresh_view_shows(fixing):
    canvas = fixing.label.fixing.canvas
    first = canvas.grab().toImage()
    draw_disc(fixing)
    fixing.press("U")
    draw_disc(fixing, x=30)
    patched = canvas.grab().toImage()
    canvas.edit(canvas.editor, canvas.scene, canvas.caption)
    assert first != patched == canvas.grab().toImage()
    fixing.press("Ctrl+Z", "Ctrl+Z")
    assert canvas.grab().toImage() == first


@pytest.mark.parametrize("key", ["Esc", "Space", "PgDown", "Ctrl+W", "Ctrl+Q"])
def test_unconfirmed_work_is_asked_about(fixing, answers, key):
    draw_disc(fixing)
    editor, path = fixing.label.fixing.editor, fixing.state.project.path
    answers += Answer.Cancel, Answer.Save
    fixing.press(key)
    assert answers == [Answer.Save] and fixing.label.fixing.editor is editor
    assert fixing.label.fixing.isVisible()
    fixing.press(key)
    with closing(Project(path, read_only=True)) as stored:
        assert len(stored.examples) == 1 and not answers


def test_work_waits_while_another_workspace_shows(fixing):
    draw_disc(fixing)
    editor = fixing.label.fixing.editor
    fixing.press("Ctrl+3")
    assert not fixing.context.actions["confirm"].isEnabled()
    fixing.press("Ctrl+1")
    assert fixing.label.fixing.editor is editor
    confirm(fixing)
    assert len(fixing.state.examples) == 1


def test_work_outlasts_a_change_of_settings_and_keeps_its_image(fixing):
    draw_disc(fixing)
    editor = fixing.label.fixing.editor
    fixing.state.change_settings(tile_size=(100, 100))
    fixing.press("Ctrl+Del")
    fixing.settle()
    assert fixing.label.fixing.editor is editor
    confirm(fixing)
    assert len(fixing.state.project.examples) == 1


def test_the_shortcut_sheet_fits_a_small_screen(driver):
    assert ShortcutSheet(driver.window).sizeHint().width() <= 1280


def test_undo_brings_a_confirmed_tile_back_with_its_gestures(fixing):
    view = fixing.label.fixing
    draw_disc(fixing)
    labels = view.editor.labels.copy()
    confirm(fixing)
    fixing.press("Ctrl+Z")
    wait_until(lambda: view.has_work)
    fixing.settle()
    assert not fixing.state.examples and np.array_equal(view.editor.labels, labels)


def test_new_weights_wait_for_a_gesture_and_escape_drops_only_the_stroke(fixing, monkeypatch):
    monkeypatch.setattr(StandInTrainer, "seconds", 1000)
    view, learner = fixing.label.fixing, fixing.context.session.learner
    draw_disc(fixing)
    confirm(fixing)
    editor = view.editor
    draw_disc(fixing, release=False)
    learner.trainer._answer(learner.trainer.plans[-1])
    fixing.settle()
    assert view.editor is editor and learner.coming != fixing.state.settings
    fixing.press("Esc")
    fixing.release()
    wait_until(lambda: view.editor is not editor)
    assert view.isVisible() and not editor.can_undo


def test_arrows_change_only_what_is_untouched(fixing):
    editor = fixing.label.fixing.editor
    draw_disc(fixing)
    count, drawn = editor.count, editor.labels == editor.labels[editor.focus.y + 60, editor.focus.x + 80]
    fixing.press(*["Left"] * 8)
    assert editor.count > count and len(np.unique(editor.labels[drawn])) == 1 and editor.gestures == 1


def test_the_right_button_pans_and_a_vain_stroke_says_why(fixing):
    view = fixing.label.fixing
    QTest.mousePress(view.canvas, Qt.MouseButton.RightButton, pos=QPoint(300, 300))
    QTest.mouseMove(view.canvas, QPoint(200, 300))
    QTest.mouseRelease(view.canvas, Qt.MouseButton.RightButton, pos=QPoint(200, 300))
    assert fixing.label.viewport.centre.x() > 0.5
    fixing.stroke([(100, 100), (120, 100)])
    pause(1)
    assert not view.has_work and view.tools.hint.text().startswith("Nothing changed")


@pytest.mark.parametrize("scope", ["label", "tune", "report", "fix"])
def test_no_key_has_two_meanings_at_once(scope):
    active = [each for each in COMMANDS.values() if {scope, "app", "project"} & set(each.scope.split())]
    keys = [key for each in active for key in (*each.keys, *each.other_keys)]
    assert len(keys) == len(set(keys))
