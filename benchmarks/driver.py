"""Drives the real window as a user would, for the benchmarks, the tests and the manual's pictures."""

import time
from unittest.mock import patch

from PySide6.QtCore import QCoreApplication, QEvent, QEventLoop, QPointF, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

from segstudio.core.model.verdicts import Verdict
from segstudio.ui.shell.main_window import MainWindow

KEYS = {Verdict.OVER: "1", Verdict.WELL: "2", Verdict.UNDER: "3"}


def by_scale(shown):
    """A stand-in observer, for whom k from 60 to 400 is right."""
    k = shown.question.k
    return Verdict.OVER if k < 60 else Verdict.WELL if k <= 400 else Verdict.UNDER


def pause(milliseconds):
    """Run the event loop. Unlike QTest.qWait, this lets the workers have the GIL."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the window never got there"
        pause(2)


class Driver:
    def __init__(self):
        self.window = MainWindow()
        self.window.show()
        self.window.warm_up()
        self.activate()

    def activate(self):
        self.window.activateWindow()
        wait_until(self.window.isActiveWindow)

    def close(self):
        with patch(
            "segstudio.ui.label.fix_view.ask_about_work", return_value=QMessageBox.StandardButton.Discard
        ):
            self.window.close()
        self.window.deleteLater()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    @property
    def studio(self):
        return self.window.studio

    @property
    def context(self):
        return self.studio.context

    @property
    def state(self):
        return self.context.state

    @property
    def label(self):
        return self.studio.workspaces["label"]

    @property
    def shown(self):
        return self.label.controller.cursor.shown if self.studio.isVisible() else None

    @property
    def problem(self):
        """What the banner says."""
        return self.window.banner.message.text() if self.window.banner.isVisible() else ""

    def open(self, *paths, project=None):
        """Open, and wait for the first tile or a problem."""
        self.window.banner.hide()
        self.window.open(list(paths), project)
        wait_until(lambda: not self.window.jobs.is_busy("open"))
        if self.studio:
            wait_until(self.studio.isVisible)
            wait_until(
                lambda: (
                    not self.context.jobs.is_busy("add images")
                    and (self.shown or self.problem or self.label.controller.cursor.problem)
                )
            )

    def press(self, *keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(key))

    def wait_for_tile(self):
        wait_until(lambda: self.shown)
        return self.shown

    def judge(self, count, observer=by_scale):
        """Answer questions by keyboard."""
        for _ in range(count):
            self.press(KEYS[observer(self.wait_for_tile())])

    def judge_until_fitted(self):
        """Give one verdict of each kind, and some more."""
        for k, key in ((10, "1"), (100, "2"), (3000, "3")):
            self.wait_for_tile()
            self.label.controller.set_k(k)
            self.wait_for_tile()
            self.press(key)
        self.judge(5)
        self.settle()

    def start_fixing(self):
        """Press E in Label, and wait for the tile's editor."""
        self.press("E")
        wait_until(lambda: self.label.fixing.editor)
        return self.label.fixing.editor

    def stroke(self, points, canvas=None, release=True):
        """Drag the pointer through points x, y of the picture, by default that of the tile being fixed."""
        canvas = canvas or self.label.fixing.canvas
        window, transform = self.window.windowHandle(), canvas.transform(canvas.scene)
        path = [canvas.mapTo(self.window, transform.map(QPointF(*point))).toPoint() for point in points]
        QTest.mousePress(window, Qt.MouseButton.LeftButton, pos=path[0])
        for point in path[1:]:
            QTest.mouseMove(window, point)
        self._pointer = path[-1]
        if release:
            self.release()

    def release(self):
        QTest.mouseRelease(self.window.windowHandle(), Qt.MouseButton.LeftButton, pos=self._pointer)

    def settle(self):
        """Wait until the model is up to date and no job is left."""
        calm = 0
        while calm < 3:
            wait_until(lambda: self.context.jobs.is_idle and not self.context.model.is_stale)
            pause(10)
            calm = calm + 1 if self.context.jobs.is_idle else 0


def settle(driver):
    """Wait until Tune has nothing left to do, including what it has put off."""
    timers = [each for each in driver.studio.workspace.findChildren(QTimer) if each.isSingleShot()]

    def is_quiet():
        return driver.context.jobs.is_idle and not any(timer.isActive() for timer in timers)

    wait_until(lambda: is_quiet() and not driver.context.model.is_stale)


def open_tune(driver, path=None):
    """With a path, open that first. It need have no tile worth judging."""
    if path:
        driver.window.open([path])
        wait_until(lambda: driver.studio and driver.studio.isVisible() and driver.state.images)
    driver.press("Ctrl+2")
    settle(driver)
    return driver.studio.workspace


def shown_labels(tune):
    return tune.stage.panes.panes[0].layer.shown.labels


def on_screen(pane, x, y):
    """Where the middle of a picture's pixel lies in a pane."""
    return pane.transform(pane.scene).map(QPointF(x + 0.5, y + 0.5)).toPoint()
