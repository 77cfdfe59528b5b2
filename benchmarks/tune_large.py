"""The first picture of a large raster, and the window's stalls while it pans and exports, under Xvfb.

Run `python -m benchmarks.tune_large [MEGAPIXELS] [SECONDS]`; the default is a gigapixel. The export is
watched for SECONDS, by default 30, and then cancelled.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.window_setting import Stalls, virtual_screen

_TILE = 512


def pyramid(scratch: Path, megapixels: float) -> Path:
    """A tiled TIFF with overviews. It repeats one photograph, so each level's tile is compressed once."""
    import zlib

    import skimage.data
    import tifffile
    from PIL import Image

    path, side = scratch / "large.tif", _TILE * math.ceil(math.sqrt(megapixels * 1e6) / _TILE)
    photo = Image.fromarray(skimage.data.immunohistochemistry())
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for level in range(max(math.ceil(math.log2(side / _TILE)), 1)):
            size, repeats = side >> level, 1 << level
            tile = zlib.compress(np.tile(np.array(photo.reduce(repeats)), (repeats, repeats, 1)).tobytes())
            file.write(
                iter([tile] * math.ceil(size / _TILE) ** 2),
                shape=(size, size, 3),
                dtype="uint8",
                tile=(_TILE, _TILE),
                compression="zlib",
                subfiletype=int(level > 0),
                metadata=None,
            )
    return path


def measure(scratch: Path, megapixels: float, seconds: float) -> None:
    from PySide6.QtCore import QPoint, Qt
    from PySide6.QtTest import QTest

    from benchmarks.driver import Driver, pause, settle, wait_until
    from segstudio.core.imaging.working_size import NATIVE
    from segstudio.ui.shell.app import make_application

    path = pyramid(scratch, megapixels)
    make_application()
    driver, left = Driver(), Qt.MouseButton.LeftButton
    driver.window.setGeometry(0, 0, 1280, 720)
    pause(3000)  # The start page loads the rest while a person chooses the file.
    start = time.perf_counter()
    driver.window.open([path])
    wait_until(lambda: driver.studio and driver.studio.isVisible() and driver.state.images)
    driver.press("Ctrl+2")
    tune, jobs = driver.studio.workspace, driver.context.jobs
    pane = tune.stage.panes.panes[0]
    wait_until(lambda: pane.scene)
    pane.repaint()
    waits = {"Opening, until Tune shows the image": time.perf_counter() - start}
    driver.state.change_settings(working_sizes=(NATIVE,))
    settle(driver)
    stalls, rows = Stalls(), []

    def watch(name, act):
        stalls.gaps.clear()
        act()
        gaps = np.percentile(stalls.gaps, [99, 100])
        rows.append([name, *(f"{1000 * gap:.0f}" for gap in gaps)])

    def zoom_to(pixels):
        while pane.seen()[0].width > pixels:
            tune.viewport.zoom(1.1)
            pause(16)

    def pan(strokes=6):
        """With rests, in which the view is read and segmented."""
        for stroke in range(strokes):
            step = QPoint(*((14, 3), (3, 10), (-12, 4))[stroke % 3])
            QTest.mousePress(pane, left, pos=pane.rect().center())
            for turn in range(1, 30):
                QTest.mouseMove(pane, pane.rect().center() + step * turn)
                pause(16)
            QTest.mouseRelease(pane, left)
            pause(600)

    def export():
        driver.context.files.folder = lambda *_: scratch / "out"
        driver.press("Ctrl+Shift+E")
        pause(50)
        tune.export.accept()
        until = time.monotonic() + seconds
        while time.monotonic() < until and any(job.channel.startswith("export") for job in jobs.titled()):
            pan(3)
        assert not driver.problem, driver.problem

    watch("Zooming and panning the pyramid", lambda: (zoom_to(5000), pan()))
    zoom_to(1000)
    start = time.perf_counter()
    wait_until(lambda: "adaptive" in tune.controller.layers)
    waits["Zoomed in, until regions show"] = time.perf_counter() - start
    watch("Panning while the view is segmented", pan)
    watch("Panning while exporting", export)
    start = time.perf_counter()
    driver.close()
    waits["Closing, until the export has stopped"] = time.perf_counter() - start
    print_table([f"{megapixels:,.0f} megapixels", "stalls: 99th percentile, ms", "longest"], rows)
    print_table(["wait", "seconds"], ([name, f"{value:.1f}"] for name, value in waits.items()))


def main() -> None:
    given = [float(each) for each in sys.argv[1:]]
    with virtual_screen() as scratch:
        measure(scratch, *given, *(1000, 30)[len(given) :])


if __name__ == "__main__":
    main()
