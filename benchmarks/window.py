"""How quickly the window starts, answers a key, redraws its lines, and how long it ever stalls."""

import random
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QEvent, QObject, QTimer

from benchmarks.common import bsds_images, print_table
from benchmarks.window_setting import Stalls, virtual_screen

# Both programs end when their window is first painted.
_UNTIL_PAINTED = """
import os
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QMainWindow
class Watch(QObject):
    def eventFilter(self, widget, event):
        if event.type() == QEvent.Type.Paint:
            QTimer.singleShot(0, lambda: os._exit(0))
        return False
show = QMainWindow.show
QMainWindow.show = lambda self: (QApplication.instance().installEventFilter(Watch(self)), show(self))
"""
_BARE = """
import pyqtgraph
app, window = pyqtgraph.mkQApp(), QMainWindow()
window.setCentralWidget(pyqtgraph.PlotWidget())
window.resize(1280, 720)
window.show()
app.exec()
"""
_OURS = "from segstudio.cli.app import main; main()"


class Paints(QObject):
    """When the window last finished painting, with `widget` among the things painted."""

    def __init__(self, widget) -> None:
        super().__init__(widget)
        self.finished = 0.0
        widget.installEventFilter(self)

    def eventFilter(self, widget, event) -> bool:
        if event.type() == QEvent.Type.Paint:
            QTimer.singleShot(0, self, self._note)
        return False

    def _note(self) -> None:
        self.finished = time.perf_counter()


def start_up() -> list:
    seconds = {_BARE: [], _OURS: []}
    for _ in range(7):
        for program, times in seconds.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", _UNTIL_PAINTED + program], check=True, timeout=60)
            times.append(time.perf_counter() - start)
    bare, ours = map(statistics.median, seconds.values())
    return ["window up", f"{ours:.2f} s, {ours / bare:.2f}x a bare PySide6 and pyqtgraph window", "1.5x"]


def give_verdicts(driver, count: int, gap: int) -> tuple[list[float], list[float]]:
    """Seconds from each key to the next tile painted, and to the new lines painted."""
    from benchmarks.driver import KEYS, by_scale, pause, wait_until

    model, to_tile, to_lines = driver.context.model, [], []
    paints, refitted = Paints(driver.label.model_panel.scatter.viewport()), []
    model.planes_changed.connect(note := lambda: refitted.append(time.perf_counter()))
    for _ in range(count):
        key = KEYS[by_scale(driver.wait_for_tile())]
        refitted.clear()
        start = time.perf_counter()
        driver.press(key)
        driver.wait_for_tile()  # A tile is painted before it counts as shown.
        to_tile.append(time.perf_counter() - start)
        wait_until(lambda: refitted and paints.finished > refitted[0])
        to_lines.append(paints.finished - start)
        pause(gap)
    model.planes_changed.disconnect(note)
    return to_tile, to_lines


def add_verdicts(driver, total: int) -> None:
    """Noisy verdicts on steps of real tiles, by several stand-in observers."""
    from segstudio.core.model.verdicts import ORDERED
    from segstudio.core.project import Change

    rng, seeds = random.Random(0), driver.state.verdicts.records
    records = []
    for index in range(total - len(seeds)):
        seed, log_k = rng.choice(seeds), rng.uniform(0, 9.2)
        verdict = ORDERED[int(np.searchsorted([4, 6], log_k + rng.gauss(0, 0.7)))]
        features = {**seed.features, "uw": max(0.5 - log_k / 20 + rng.gauss(0, 0.06), 0)}
        changes = {
            "parameters": {"k": float(np.exp(log_k))},
            "features": features,
            "observer": f"observer {index % 3}",
        }
        records.append(replace(seed, verdict=verdict, **changes))
    driver.state.commit("import", Change(tuple(records)))


def many_images(scratch: Path, count: int) -> Path:
    folder = scratch / "many"
    folder.mkdir()
    sources = [Image.open(path) for path in bsds_images("train")]
    for index in range(count):
        sources[index % len(sources)].save(folder / f"photo {index}.jpg", quality=95 - index // len(sources))
    return folder


def milliseconds(seconds: list[float]) -> str:
    median, high = np.percentile(seconds, [50, 95]) * 1e3
    return f"median {median:.1f} ms, 95th percentile {high:.1f} ms"


def main() -> None:
    with virtual_screen() as scratch:
        rows = [start_up()]
        from benchmarks.driver import Driver, pause, wait_until
        from segstudio.ui.shell.app import make_application

        make_application()
        folder, driver = many_images(scratch, 2000), Driver()
        wait_until(lambda: driver.window.jobs.is_idle)
        stalls, start = Stalls(), time.perf_counter()
        driver.window.open([folder])
        wait_until(lambda: driver.studio and driver.shown)
        first = time.perf_counter() - start
        wait_until(lambda: len(driver.state.images) == 2000)
        loaded = time.perf_counter() - start
        pause(300)
        stalls.timer.stop()
        rows.append(["2,000 images: first tile, all listed", f"{first:.2f} s, {loaded:.2f} s", ""])
        rows.append(["longest stall meanwhile", f"{max(stalls.gaps) * 1e3:.0f} ms", "50 ms"])

        to_tile, to_lines = give_verdicts(driver, 100, gap=200)
        rows.append(["key to next tile painted", milliseconds(to_tile), "16 ms"])
        rows.append(["key to new lines painted", milliseconds(to_lines), ""])
        add_verdicts(driver, 10_000)
        driver.settle()
        to_tile, to_lines = give_verdicts(driver, 40, gap=400)
        rows.append(["10,000 verdicts: key to next tile painted", milliseconds(to_tile), "16 ms"])
        rows.append(["10,000 verdicts: key to new lines painted", milliseconds(to_lines), "50 ms"])
        rows.append(["held in caches", f"{driver.state.cache.nbytes / 2**20:.0f} MB", "1,024 MB"])
        driver.close()
    print_table(["", "measured", "target"], rows)


if __name__ == "__main__":
    main()
