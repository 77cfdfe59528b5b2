"""How Tune answers on a 12-megapixel photograph at its native size, in the real window under Xvfb.

Run `python -m benchmarks.tune [SCREEN]`, where SCREEN is such as 3840x2160.
"""

import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.window_setting import large_photo, virtual_screen

_FRAMES = 120


def frame_times(move: Callable[[int], None]) -> list[str]:
    """Milliseconds from each input to the end of the painting that it causes."""
    from PySide6.QtCore import QCoreApplication, QEvent

    from benchmarks.driver import pause

    times = []
    for frame in range(_FRAMES):
        start = time.perf_counter()
        move(frame)
        pause(0)
        QCoreApplication.sendPostedEvents(None, QEvent.Type.UpdateRequest)
        times.append(1000 * (time.perf_counter() - start))
    return [f"{value:.1f}" for value in np.percentile(times, [50, 95])]


def measure(scratch: Path, screen: tuple[int, ...]) -> None:
    from PySide6.QtCore import QPoint, Qt
    from PySide6.QtTest import QTest

    from benchmarks.driver import Driver, pause, settle, wait_until
    from segstudio.core.imaging.working_size import NATIVE
    from segstudio.ui.shell.app import make_application

    make_application()
    driver = Driver()
    driver.window.setGeometry(0, 0, *screen)
    driver.open(large_photo(scratch, 12))
    driver.state.change_settings(working_sizes=(NATIVE,))
    driver.wait_for_tile()
    start = time.perf_counter()
    driver.press("Ctrl+2")
    tune, jobs = driver.studio.workspace, driver.context.jobs
    controller, pane, left = tune.controller, tune.stage.panes.panes[0], Qt.MouseButton.LeftButton
    waits = {}
    for stage, condition in (
        ("adaptive result and k map", lambda: "adaptive" in controller.layers),
        ("its scores", lambda: "adaptive" in controller.scores),
        ("every candidate scale", lambda: controller.target.candidates),
    ):
        wait_until(condition)
        waits[f"Opening, until {stage}"] = time.perf_counter() - start

    def zoom(frame: int) -> None:
        tune.viewport.zoom(1.06 if frame < _FRAMES / 2 else 1 / 1.06)

    def circle(frame: int) -> None:
        offset = QPoint(round(90 * math.sin(frame / 9)), round(90 * math.cos(frame / 9)))
        QTest.mouseMove(pane, pane.rect().center() + offset)

    def pan() -> list[str]:
        tune.viewport.zoom(3)
        pause(200)
        QTest.mousePress(pane, left, pos=pane.rect().center() + QPoint(40, 0))
        times = frame_times(circle)
        QTest.mouseRelease(pane, left)
        tune.viewport.fit()
        return times

    rows = [["Zoom", *frame_times(zoom)], ["Pan", *pan()], ["Hover", *frame_times(circle)]]
    rows.append(
        ["Move the target scale", *frame_times(lambda frame: controller.target.set_scale(20 + frame))]
    )
    controller.arrangement.show_second("original")
    for layout in ("split", "wipe"):
        controller.arrangement.set_layout(layout)
        settle(driver)
        rows.append([f"Pan, {layout}", *pan()])
    controller.arrangement.set_layout("single")
    driver.context.model.shift(-0.5)
    wait_until(lambda: jobs.is_busy("tune adaptive"))
    rows.append(["Pan while segmenting", *pan()])

    driver.context.model.shift(0.5)
    pause(10)
    wait_until(lambda: any(job.progress[1] for job in jobs.titled() if job.channel == "tune adaptive"))
    start = time.perf_counter()
    jobs.cancel("tune adaptive")
    wait_until(lambda: jobs.is_idle)
    waits["Cancelling, until the work has stopped"] = time.perf_counter() - start
    driver.close()
    print_table([f"12 megapixels at {screen[0]}x{screen[1]}", "median, ms a frame", "95th percentile"], rows)
    print_table(["wait", "seconds"], ([name, f"{seconds:.1f}"] for name, seconds in waits.items()))


def main() -> None:
    screen = sys.argv[1] if len(sys.argv) > 1 else "1280x720"
    with virtual_screen(screen) as scratch:
        measure(scratch, tuple(map(int, screen.split("x"))))


if __name__ == "__main__":
    main()
