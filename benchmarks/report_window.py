"""The window's longest stall while it reports on 2,000 images, and while it is taught from ground truth."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image
from PySide6.QtCore import Qt

from benchmarks.common import print_table
from benchmarks.window import Stalls
from benchmarks.window_setting import virtual_screen

_IMAGES, _TAUGHT = 2000, 300


def make_images(scratch: Path) -> None:
    """Small crops, since the stalls depend on the number of rows and verdicts, not on their pixels."""
    photo, random = skimage.data.astronaut(), np.random.default_rng(0)
    for name in ("photos", "truth"):
        (scratch / name).mkdir()
    for number, place in enumerate(random.choice(400 * 400, _IMAGES, replace=False)):
        y, x = divmod(place, 400)
        crop = photo[y : y + 60, x : x + 80]
        Image.fromarray(crop).save(scratch / "photos" / f"{number}.png")
        if number < _TAUGHT:
            np.save(scratch / "truth" / f"{number}.npy", crop[..., 0] // 86 + 1)


def main() -> None:
    with virtual_screen() as scratch:
        from segstudio.ui.app import make_application
        from segstudio.ui.dialogs.teach import TeachDialog
        from tests.ui.driver import Driver, pause, wait_until

        make_images(scratch)
        _app, driver, rows = make_application(), Driver(), []
        driver.open(scratch / "photos")

        def measure(
            title: str, action: Callable[[], object], ended: Callable[[], object] = lambda: True
        ) -> None:
            driver.settle()
            stalls, start = Stalls(), time.perf_counter()
            action()
            wait_until(ended, 600)
            seconds = time.perf_counter() - start
            pause(300)
            stalls.timer.stop()
            rows.append([title, f"{seconds:.2f} s", f"{max(stalls.gaps) * 1e3:.0f} ms"])

        measure("show Report", lambda: driver.press("Ctrl+3"))
        report = driver.studio.workspaces["report"]
        measure(f"report on {_IMAGES:,} images", report.controller.start, report.table.isVisible)
        measure(
            "sort by a score", lambda: report.table.headings.setSortIndicator(10, Qt.SortOrder.AscendingOrder)
        )
        measure("next page of rows", lambda: driver.press("PgDown"))
        dialog = TeachDialog(driver.context)
        dialog.truth.set_path(scratch / "truth")
        dialog.open()
        measure("teach", dialog.start.click, lambda: not dialog.is_running)
        rows[-1][0] += f": {len(driver.state.verdicts.records):,} verdicts"
        dialog.close()
        measure("undo that", driver.state.undo)
        driver.close()
    print_table(["", "takes", "longest stall"], rows)


if __name__ == "__main__":
    main()
