"""How Tune's Objects page answers with many objects, in the real window under Xvfb.

Run `python -m benchmarks.tune_objects [OBJECTS]`; the default is 100,000.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.window_setting import Stalls, virtual_screen

_CELL, _TURNS = 8, 40


def mosaic(scratch: Path, count: int) -> Path:
    """Squares, each unlike its neighbours."""
    import tifffile

    side = math.ceil(math.sqrt(count))
    cells = np.random.default_rng(0).integers(0, 90, (side, side, 3), np.uint8)
    cells[::2, :, 0] += 160
    cells[:, ::2, 1] += 160
    tifffile.imwrite(path := scratch / "mosaic.tif", cells.repeat(_CELL, 0).repeat(_CELL, 1))
    return path


def measure(scratch: Path, count: int) -> None:
    from PySide6.QtCore import QCoreApplication, QEvent, QPoint, Qt
    from PySide6.QtTest import QTest

    from benchmarks.driver import Driver, pause, settle, wait_until
    from segstudio.core.imaging.working_size import NATIVE
    from segstudio.ui.shell.app import make_application

    make_application()
    driver, left = Driver(), Qt.MouseButton.LeftButton
    driver.window.setGeometry(0, 0, 1280, 720)
    driver.open(mosaic(scratch, count))
    driver.state.change_settings(working_sizes=(NATIVE,), starter_shift=-10)
    driver.press("Ctrl+2", "A")
    tune = driver.studio.workspace
    stalls = Stalls()
    wait_until(lambda: tune.controller.listed)
    start, stalls.gaps = time.perf_counter(), []
    wait_until(lambda: tune.controller.listed.table)
    pause(0)
    waited, longest = time.perf_counter() - start, max(stalls.gaps)
    stalls.timer.stop()
    settle(driver)
    page, pane, rows = tune.objects, tune.stage.panes.panes[0], []
    table, histogram, total = page.table, page.histogram, tune.controller.listed.count

    def time_of(name, act):
        """From the input until the table, the histogram and the picture are painted."""
        wall, cpu = [], []
        for turn in range(_TURNS):
            start, used = time.perf_counter(), time.thread_time()
            act(turn)
            pause(0)
            pause(0)
            QCoreApplication.sendPostedEvents(None, QEvent.Type.UpdateRequest)
            wall.append(1000 * (time.perf_counter() - start))
            cpu.append(1000 * (time.thread_time() - used))
        rows.append([name, *(f"{value:.0f}" for value in (*np.percentile(wall, [50, 95]), np.median(cpu)))])

    header, names = table.horizontalHeader(), ("intensity", "x_px", "area_px")
    time_of(
        "Sort", lambda turn: header.sectionClicked.emit(2 if turn % 2 else len(table.model().columns) - 1)
    )
    time_of("Choose a measure", lambda turn: page.columns.chosen.emit(names[turn % 3]))
    time_of("Scroll", lambda turn: table.verticalScrollBar().setValue(turn * total // _TURNS))
    time_of("Click an object", lambda turn: QTest.mouseClick(pane, left, pos=QPoint(150 + 9 * turn, 200)))
    page.columns.chosen.emit("intensity")
    QTest.mousePress(histogram, left, pos=QPoint(10, 30))
    time_of("Drag a limit", lambda turn: QTest.mouseMove(histogram, QPoint(14 + 3 * turn, 30)))
    QTest.mouseRelease(histogram, left)
    assert 0 < tune.controller.listed.count < total
    time_of("Drop those at the border", lambda _: page.border.click())
    time_of("Choose a row", lambda turn: table.selectRow(turn * table.model().rowCount() // _TURNS))
    driver.close()
    print_table([f"{total:,} objects", "median, ms", "95th percentile", "median CPU time"], rows)
    print(
        f"The table came {waited:.1f} s after the regions, with a longest stall of {1000 * longest:.0f} ms."
    )


def main() -> None:
    with virtual_screen() as scratch:
        measure(scratch, int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)


if __name__ == "__main__":
    main()
