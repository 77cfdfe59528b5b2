"""Drives the Tune workspace. Its benchmark uses this too."""

from PySide6.QtCore import QPointF, QTimer

from tests.ui.driver import wait_until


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
    return tune.stage.panes.panes[0].scene.labels


def on_screen(pane, x, y):
    """Where the middle of a picture's pixel lies in a pane."""
    return pane.transform(pane.scene).map(QPointF(x + 0.5, y + 0.5)).toPoint()
