"""Seeded random use of the window: no exception, no hang, no thread left, and the project as replayed.

python -m benchmarks.random_actions [STEPS [SEED...]]

Even seeds train in the real process. Odd ones have a stand-in, so that new weights arrive far more often.
"""

import faulthandler
import random
import sys
import threading
from pathlib import Path
from unittest.mock import patch

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractSlider, QApplication, QComboBox, QDialog, QMessageBox, QToolButton

from benchmarks.common import print_table
from benchmarks.window_setting import sample_photos, virtual_screen

_KEYS = (
    *("Left", "Right", "Shift+Left", "Shift+Right", "Up", "Down", "PgUp", "PgDown", "Space", "Esc"),
    *("G", "C", "V", "K", "+", "-", "F", "Alt+Left", "Ctrl+1", "Ctrl+1", "Ctrl+1", "Ctrl+2", "Ctrl+3"),
)
_SETTINGS = (
    *({"fit": fit} for fit in ("ordinal", "paper")),
    *({"working_sizes": sizes} for sizes in (["native"], ["200"], ["native", "200"])),
    *({"tile_size": size} for size in ((160, 120), (160, 120), (96, 96))),
    *({"exhaustive": each} for each in (False, False, True)),
    *({"contrast": each} for each in ((0, 255), (20, 200))),
    *({"shift": each} for each in (-1, 0, 0.5)),
)
_HANG = 120


class Replay:
    """The verdicts and examples that a project should hold, kept as a plain history of states."""

    def __init__(self) -> None:
        self.held: dict = {}
        self.past: list[dict] = []
        self.future: list[dict] = []

    def judge(self, entries: dict) -> None:
        """An entry of None is removed."""
        self.past.append(self.held)
        self.held, self.future = {key: value for key, value in (self.held | entries).items() if value}, []

    def check(self, project, when: str) -> None:
        differences = content(project).items() ^ self.held.items()
        assert not differences, f"the project differs from the replay {when}: {differences}"

    def move(self, source: list[dict], target: list[dict]) -> None:
        if source:
            target.append(self.held)
            self.held = source.pop()


def subject(setup, tile, observer, parameters) -> tuple:
    return setup, tile, observer, frozenset((name, f"{value:.6g}") for name, value in parameters.items())


def content(project) -> dict:
    verdicts = {
        subject(each.setup, each.tile, each.observer, each.parameters): each.verdict
        for each in project.given_records
    }
    return verdicts | {each.id: each.digest for each in project.examples}


class RandomUser:
    def __init__(self, folder: Path, project: Path, seed: int) -> None:
        from benchmarks.driver import Driver

        self.rng, self.replay, self.driver = random.Random(seed), Replay(), Driver()
        self.place = folder, project
        self.driver.open(folder, project=project)
        self.weights = {
            self.judge: 30,
            self.press: 30,
            self.wait: 14,
            self.undo_or_redo: 8,
            self.work_a_control: 7,
            self.judge_range: 2,
            self.change_settings: 3,
            self.switch_segmenter: 1.5,
            self.cancel: 2,
            self.rename: 1,
            self.reopen: 0.5,
            self.start_or_stop_fixing: 4,
            self.gesture: 14,
            self.confirm: 6,
            self.reopen_or_delete_example: 1.5,
        }

    def step(self) -> None:
        action = self.rng.choices(list(self.weights), list(self.weights.values()))[0]
        action()
        if action in (self.change_settings, self.switch_segmenter, self.work_a_control, self.gesture):
            self._note_side_steps()
        assert len(self.driver.state.undoable) == len(self.replay.past), "an undo step came unasked"
        self.replay.check(self.driver.state.project, f"after {action.__name__}")

    def start_or_stop_fixing(self) -> None:
        self.driver.studio.workspace.setFocus()
        self.driver.press("Esc" if self.driver.context.session.fixing.active else "E")

    def gesture(self) -> None:
        """With any tool, on a tile or on a whole image."""
        from segstudio.ui.widgets.fix_canvas import FixCanvas

        canvases = self.driver.studio.workspace.findChildren(FixCanvas)
        if canvas := next((each for each in canvases if each.isVisible() and each.editor), None):
            canvas.setFocus()
            self.driver.press(self.rng.choice("DDDJCGSBUA"))
            height, width = canvas.scene.shape
            points = [(self.rng.uniform(0, width), self.rng.uniform(0, height)) for _ in range(5)]
            window = canvas.transform(canvas.scene)
            seen = [each for each in points if canvas.rect().contains(window.map(QPointF(*each)).toPoint())]
            if seen:
                self.driver.stroke(seen[: self.rng.choice((1, 2, 5))], canvas)

    def confirm(self) -> None:
        label = self.driver.label
        if (
            label.isVisible()
            and self.driver.context.session.fixing.active
            and (editor := label.fixing.editor)
        ):
            example = label.fixing.shown.as_example(editor.labels, self.driver.state.observer, 0)
            self.replay.judge({example.id: example.digest})
            label.setFocus()
            self.driver.press("Return")

    def reopen_or_delete_example(self) -> None:
        panel, examples = self.driver.label.model_panel.examples, self.driver.state.examples
        if examples:
            panel.list.setCurrentIndex(panel.list.model().index(self.rng.randrange(len(examples))))
            if self.rng.random() < 0.5:
                self.replay.judge({panel.list.selected.id: None})
                panel.delete.click()
            else:
                panel.reopen.click()

    def judge(self) -> None:
        from benchmarks.driver import KEYS, by_scale

        if shown := self._in_label():
            verdict = by_scale(shown) if self.rng.random() < 0.8 else self.rng.choice(list(KEYS))
            self.replay.judge({self._subject(shown, shown.question.k): verdict})
            self.driver.press(KEYS[verdict])

    def judge_range(self) -> None:
        from segstudio.core.imaging.tiles import LADDER

        if shown := self._in_label():
            first, last = sorted(self.rng.sample(range(len(LADDER)), 2))
            verdicts = ["over"] * first + ["well"] * (last - first + 1) + ["under"] * (len(LADDER) - last - 1)
            self.replay.judge(
                {self._subject(shown, k): each for k, each in zip(LADDER, verdicts, strict=True)}
            )
            self.driver.label.controller.judge_range(first, last)

    def press(self) -> None:
        self.driver.studio.workspace.setFocus()
        key = self.rng.choice(_KEYS)
        if (
            key != "Space" or self.driver.label.isVisible()
        ):  # Elsewhere it presses whichever button has the focus.
            self.driver.press(key)

    def wait(self) -> None:
        from benchmarks.driver import pause

        pause(self.rng.choice((0, 5, 40, 250)))

    def undo_or_redo(self) -> None:
        replay, undo = self.replay, self.rng.random() < 0.6
        replay.move(*((replay.past, replay.future) if undo else (replay.future, replay.past)))
        self.driver.state.undo() if undo else self.driver.state.redo()

    def work_a_control(self) -> None:
        """Any slider, list of options or picture in view. None of them gives a verdict or opens a dialog."""
        from segstudio.ui.widgets.canvas import Canvas

        kinds = QAbstractSlider, QComboBox, QToolButton, Canvas
        found = [each for kind in kinds for each in self.driver.studio.workspace.findChildren(kind)]
        usable = [each for each in found if each.isVisible() and each.isEnabled()]
        control = self.rng.choice(usable) if usable else None
        if isinstance(control, QAbstractSlider):
            control.setValue(self.rng.randint(control.minimum(), control.maximum()))
        elif isinstance(control, QComboBox) and control.count():
            plain = [index for index in range(control.count()) if not control.itemText(index).endswith("…")]
            control.setCurrentIndex(self.rng.choice(plain))
            control.activated.emit(control.currentIndex())
        elif isinstance(control, QToolButton) and control.isCheckable():
            control.click()
        elif isinstance(control, Canvas):
            place = QPoint(self.rng.randrange(control.width()), self.rng.randrange(control.height()))
            QTest.mouseClick(control, Qt.MouseButton.LeftButton, pos=place)
        self.driver.context.actions["review"].setChecked(False)  # There the digits would revise, not judge.

    def change_settings(self) -> None:
        self.driver.state.change_settings(**self.rng.choice(_SETTINGS))

    def switch_segmenter(self) -> None:
        buttons = self.driver.studio.header.segmenters.buttons.values()
        self.rng.choice([each for each in buttons if each.isVisible()]).click()

    def cancel(self) -> None:
        for job in self.driver.context.jobs.titled():
            self.driver.context.jobs.cancel(job.channel)

    def rename(self) -> None:
        self.driver.state.set_observer(self.rng.choice(("first", "second")))

    def reopen(self) -> None:
        """Close in the middle of whatever is running."""
        self.driver.context.actions["close_project"].trigger()
        self.driver.open(self.place[0], project=self.place[1])
        self.replay.past, self.replay.future = [], []

    def _note_side_steps(self) -> None:
        """Changes of settings and corrections are undo steps too."""
        from benchmarks.driver import wait_until

        wait_until(lambda: not self.driver.context.jobs.is_busy("save a correction"))
        for edit in self.driver.state.undoable[len(self.replay.past) :]:
            change = getattr(edit, "change", None)
            added, removed = (change.added_examples, change.removed_examples) if change else ((), ())
            assert all(each.kind == "correction" for each in (*added, *removed))
            self.replay.judge({each.id: None for each in removed} | {each.id: each.digest for each in added})

    def _in_label(self):
        self.driver.label.setFocus()
        return self.driver.shown if self.driver.label.stage.isVisible() else None

    def _subject(self, shown, k: float) -> tuple:
        state, parameters = self.driver.state, {"k": k, **shown.ladder.study.parameters}
        return subject(state.settings.setup, shown.question.tile, state.observer, parameters)


@patch("segstudio.ui.label.fix_view.ask_about_work", lambda _: QMessageBox.StandardButton.Discard)
def random_run(folder: Path, project: Path, seed: int, steps: int) -> int:
    """Raises on any fault. Returns the number of verdicts and examples at the end."""
    from segstudio.core.project import Project

    errors, hook = [], sys.excepthook
    sys.excepthook = lambda kind, error, traceback: errors.append(error)
    user = RandomUser(folder, project, seed)
    try:
        for _ in range(steps):
            faulthandler.dump_traceback_later(_HANG, exit=True, file=sys.__stderr__)
            user.step()
            if errors:
                raise errors[0]
            assert not any(
                isinstance(each, QDialog) and each.isVisible() for each in QApplication.topLevelWidgets()
            )
    finally:
        user.driver.close()
        faulthandler.cancel_dump_traceback_later()
        sys.excepthook = hook
    assert not [each for each in threading.enumerate() if each.name.startswith("segstudio-job")]
    with Project(project) as stored:
        user.replay.check(stored, "on the disk")
    return len(user.replay.held)


def main(steps: int = 1000, *seeds: int) -> None:
    from benchmarks.stand_in import StandInTrainer
    from segstudio.core.session.session import Session
    from segstudio.ui.shell.app import make_application

    rows = []
    with virtual_screen() as scratch:
        make_application()
        folder = sample_photos(scratch, (320, 240))
        for seed in seeds or range(10):
            with patch.object(Session, "trainer", StandInTrainer if seed % 2 else Session.trainer):
                rows.append([seed, steps, random_run(folder, scratch / f"{seed}.segstudio", seed, steps)])
    print_table(["seed", "steps without a fault", "verdicts and examples, as replayed"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
