import threading

import numpy as np
import pytest
import skimage.data
from PIL import Image
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from benchmarks.driver import KEYS, by_scale, pause, wait_until
from segstudio.core.imaging.tiles import LADDER, ladder_step
from segstudio.core.learning.training import train
from segstudio.core.model.verdicts import Origin, Verdict
from segstudio.core.project import Project
from segstudio.ui.label.standing import Standing


class Screen(QObject):
    """Notes which scene a canvas last painted."""

    def __init__(self, canvas):
        super().__init__(canvas)
        self.scene = canvas.scene
        canvas.installEventFilter(self)

    def eventFilter(self, canvas, event):
        if event.type() == QEvent.Type.Paint:
            self.scene = canvas.scene
        return False


def stored(driver):
    with Project(driver.state.project.path, read_only=True) as project:
        return project.records


@pytest.mark.parametrize(
    ("key", "verdict"),
    [
        *zip("1234", Verdict, strict=True),
        *zip("OWUB", Verdict, strict=True),
        *zip("&é\"'", Verdict, strict=True),
        ("Num+2", Verdict.WELL),
        ("Num+Down", Verdict.WELL),
    ],
)
def test_a_key_stores_its_verdict_on_the_tile_shown(opened, key, verdict):
    shown = opened.shown
    if key == "é":  # QTest knows no text for this key.
        QTest.sendKeyEvent(QTest.KeyAction.Click, opened.label.stage, Qt.Key.Key_Eacute, "é", Qt.NoModifier)
    else:
        opened.press(key)
    (record,) = stored(opened)
    assert (record.verdict, record.tile, record.k) == (verdict, shown.question.tile, shown.question.k)
    assert record.uw == shown.values["uw"]


def test_fifty_rapid_keys_each_land_on_the_tile_that_was_painted(opened):
    opened.settle()
    screen, expected = Screen(opened.label.stage.segmented), []
    for _ in range(50):  # The event loop never gets a turn, so nothing can be planned in between.
        shown = opened.shown
        assert screen.scene is shown.scene
        expected.append((shown.question.tile, shown.question.k, by_scale(shown)))
        opened.press(KEYS[by_scale(shown)])
    assert [(record.tile, record.k, record.verdict) for record in stored(opened)] == expected


def test_a_key_does_nothing_while_the_tile_is_on_its_way(opened):
    opened.press("Shift+Right")
    assert opened.shown is None
    opened.press("2")
    assert not stored(opened)


def test_a_held_key_judges_once(opened):
    opened.settle()
    opened.press("1")
    for _ in range(10):
        repeat = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_1, Qt.KeyboardModifier.NoModifier, "1", True)
        QApplication.sendEvent(opened.window.windowHandle(), repeat)
        pause(5)
    assert len(stored(opened)) == 1
    assert not any(opened.context.actions[verdict].autoRepeat() for verdict in Verdict)


def test_the_lines_move_with_each_verdict(opened):
    lines = opened.label.model_panel.scatter.lines
    assert all(line.path().isEmpty() for line in lines)
    assert not opened.studio.header.export.isEnabled()
    opened.judge_until_fitted()
    assert opened.studio.header.export.isEnabled()
    seen = [opened.context.model.plane.fit.lines()]
    for _ in range(3):
        opened.judge(1)
        opened.settle()
        seen.append(opened.context.model.plane.fit.lines())
    assert len(set(seen)) == 4
    assert not any(line.path().isEmpty() for line in lines)


def test_the_lines_drawn_are_those_of_a_fresh_fit(opened):
    opened.judge_until_fitted()
    for act in (lambda: opened.judge(2), lambda: opened.press("R", "R"), lambda: opened.press("Ctrl+Z")):
        opened.wait_for_tile()
        act()
        opened.settle()
        plane, records, settings = opened.context.model.plane, stored(opened), opened.state.settings
        fresh = train(records, settings.setup, settings.training).fit_at()
        assert np.allclose(plane.fit.lines(), fresh.lines(), atol=0.01)
        assert sorted(plane.uw) == sorted(record.uw for record in records)


def test_after_an_undo_the_model_equals_a_fresh_fit(opened):
    opened.judge_until_fitted()
    before, last = opened.context.model.learned, opened.shown.question
    opened.judge(1)
    opened.settle()
    after = opened.context.model.learned
    assert after != before

    opened.press("Ctrl+Z")
    opened.settle()
    settings = opened.state.settings
    assert opened.context.model.learned == before == train(stored(opened), settings.setup, settings.training)
    assert opened.wait_for_tile().question == last

    opened.press("Ctrl+Shift+Z")
    opened.settle()
    assert opened.context.model.learned == after


def test_judging_again_replaces_and_undo_brings_the_old_verdict_back(opened):
    opened.press("1")
    opened.label.controller.open_verdict(stored(opened)[0])
    opened.wait_for_tile()
    opened.press("3")
    assert [record.verdict for record in stored(opened)] == [Verdict.UNDER]
    opened.press("Ctrl+Z")
    assert [record.verdict for record in stored(opened)] == [Verdict.OVER]


def test_dragging_a_range_judges_the_ladder_in_one_undo_step(opened):
    strip, tile = opened.label.stage.filmstrip, opened.shown.question.tile
    cells = [rect.center() for _, rect in strip.cells()]
    QTest.mousePress(strip, Qt.MouseButton.LeftButton, pos=cells[19])
    QTest.mouseMove(strip, cells[14])
    QTest.mouseRelease(strip, Qt.MouseButton.LeftButton, pos=cells[14])
    records = stored(opened)
    assert {(record.tile, record.origin) for record in records} == {(tile, Origin.RANGE)}
    assert [record.verdict for record in records] == ["over"] * 14 + ["well"] * 6 + ["under"] * 13
    opened.press("Ctrl+Z")
    assert not stored(opened)


def test_a_range_by_keyboard(opened):
    opened.label.controller.set_k(LADDER[10])
    opened.press("R", "Right", "Right", "R")
    assert [ladder_step(record.k) for record in stored(opened) if record.verdict == "well"] == [10, 11, 12]


def test_a_k_between_the_steps_can_be_judged(opened):
    opened.label.controller.set_k(100)
    opened.press("Shift+Right")
    opened.wait_for_tile()
    opened.press("2")
    (record,) = stored(opened)
    assert record.k == pytest.approx(100 * 10 ** (1 / 32))
    assert record.origin is Origin.BROWSED


def test_browsing_narrows_down_to_the_right_k_then_moves_on(opened):
    opened.press("G")
    opened.label.controller.set_k(1)
    tile = opened.shown.question.tile
    while opened.wait_for_tile().question.tile == tile:
        opened.judge(1)
    verdicts = [record.verdict for record in stored(opened)]
    assert verdicts[-1] is Verdict.WELL
    assert len(verdicts) <= 6


def test_down_walks_every_tile_of_every_image(opened):
    opened.press("G")
    tiles = set()
    for _ in range(12):
        tiles.add(opened.wait_for_tile().question.tile)
        opened.press("Down")
    assert len(tiles) == 12


def test_skipping_every_tile_says_what_to_do(opened):
    cursor = opened.label.controller.cursor
    for _ in range(12):
        opened.wait_for_tile()
        opened.press("Space")
    wait_until(lambda: cursor.problem)
    assert "press G" in opened.label.stage.segmented.placeholder
    assert not stored(opened)


def test_a_planned_question_is_dropped_once_a_verdict_answers_it(opened):
    opened.settle()
    controller = opened.label.controller
    planned = controller.guide._queue[0]
    controller.set_guided(False)
    controller.open_tile(planned.tile)
    wait_until(lambda: opened.shown and opened.shown.question.tile == planned.tile)
    opened.press("4")
    controller.set_guided(True)
    wait_until(lambda: opened.shown and opened.shown.question.origin is not Origin.BROWSED)
    assert opened.shown.question.tile != planned.tile


def test_a_tile_is_named_by_the_numbers_of_the_verdict_table(opened):
    tile = opened.shown.question.tile
    titles = [label.text() for label in opened.label.stage.findChildren(QLabel)]
    assert any(f"row {tile.row}, column {tile.col}" in title for title in titles)


def test_blind_mode_hides_k_and_the_model(opened):
    stage = opened.label.stage
    assert stage.segmented.caption.startswith("k ")
    opened.press("K")
    assert stage.segmented.caption == "Segmented"
    assert not stage.filmstrip.isVisible()
    assert not opened.label.model_panel.isVisible()
    opened.press("2")
    assert len(stored(opened)) == 1


def test_holding_h_shows_the_original(opened):
    stage = opened.label.stage
    segmented = stage.segmented.grab().toImage()
    QTest.keyPress(stage, Qt.Key.Key_H)
    assert stage.segmented.grab().toImage() != segmented
    QTest.keyRelease(stage, Qt.Key.Key_H)
    assert stage.segmented.grab().toImage() == segmented


def test_the_contact_sheet_folds_steps_that_look_alike(opened):
    opened.press("C")
    sheet = opened.label.stage.sheet
    runs = [run for run, _ in sheet.cells()]
    assert sheet.isVisible()
    assert 1 < len(runs) < len(LADDER)
    assert [step for run in runs for step in run] == list(range(len(LADDER)))


def test_the_first_question_is_not_about_a_faint_tile(driver, tmp_path):
    for seed in range(3):
        pixels = np.tile(np.linspace(100, 125, 160).astype(np.uint8), (120, 3)) + seed
        pixels[:, 160 * seed :][:, :160] = skimage.data.camera()[100:220, 180:340]
        (folder := tmp_path / str(seed)).mkdir()
        Image.fromarray(pixels).save(folder / "strip.png")
        driver.window.close_project()
        driver.open(folder)
        assert driver.shown.question.tile.col == seed


def test_a_large_undo_runs_on_a_worker_and_what_follows_keeps_its_order(opened, monkeypatch):
    opened.judge(1)
    opened.wait_for_tile()
    opened.label.controller.judge_range(10, 20)
    opened.wait_for_tile()
    release, apply = threading.Event(), Project.apply

    def held(project, change):
        assert threading.current_thread() is threading.main_thread() or release.wait(60)
        return apply(project, change)

    monkeypatch.setattr(Project, "apply", held)
    monkeypatch.setattr("segstudio.core.session.project_state._MOST_ROWS_AT_ONCE", 10)
    opened.press("Ctrl+Z", "2", "Ctrl+Z")
    for job in opened.context.jobs.titled():
        opened.context.jobs.cancel(job.channel)
    assert len(stored(opened)) > 30
    release.set()
    opened.settle()
    assert (len(stored(opened)), len(opened.state.undoable), len(opened.state.redoable)) == (0, 0, 2)
    opened.press("Ctrl+Y", "Ctrl+Y")
    opened.settle()
    assert len(stored(opened)) > 30 and opened.state.verdicts.records == stored(opened)


def test_another_fit_never_stands_over_the_first_one_s_figures(opened):
    opened.judge_until_fitted()
    opened.settle()
    (standing,) = opened.studio.findChildren(Standing)
    opened.state.change_settings(fit="paper")
    assert standing.headline.text() == "Testing the model…"
    opened.settle()
    assert standing.headline.text() == "Still learning: keep going"
