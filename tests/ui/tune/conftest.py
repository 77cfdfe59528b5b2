import numpy as np
import pytest
import tifffile
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from skimage.draw import disk

from benchmarks.driver import on_screen, open_tune, settle

DISCS = {(60, 50): 14, (140, 50): 18, (220, 60): 22, (90, 160): 26, (200, 165): 30, (312, 120): 20}
"""Radii by x and y. The last is cut by the border."""


@pytest.fixture
def discs(tmp_path):
    """Bright discs on a dark ground, at 0.5 µm a pixel."""
    image = np.random.default_rng(0).integers(20, 24, (240, 320), np.uint8)
    for (x, y), radius in DISCS.items():
        image[disk((y, x), radius, shape=image.shape)] += 180
    path = tmp_path / "discs" / "discs.tif"
    path.parent.mkdir()
    tifffile.imwrite(path, image, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    return path


@pytest.fixture
def tune(driver, discs):
    return open_tune(driver, discs.parent)


@pytest.fixture
def stroke(driver):
    """stroke(canvas, *points) drags through pixels of the canvas's scene."""

    def drag(canvas, *points):
        places = [on_screen(canvas, *point) for point in points]
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=places[0])
        for place in places[1:]:
            QTest.mouseMove(canvas, place)
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=places[-1])
        settle(driver)

    return drag


@pytest.fixture
def export(driver, choose):
    """export(format, path) goes through Tune's dialog."""

    def write(name, path):
        dialog = driver.studio.workspace.export
        choose(path)
        driver.press("Ctrl+Shift+E")
        dialog.format.setCurrentIndex(dialog.format.findData(name))
        dialog.accept()
        if not dialog.isVisible():
            driver.activate()
        settle(driver)
        return dialog

    return write
