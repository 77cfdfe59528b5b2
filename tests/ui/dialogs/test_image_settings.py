import numpy as np
import tifffile
from numpy.testing import assert_array_equal
from skimage.data import astronaut

from benchmarks.driver import wait_until
from segstudio.ui.dialogs.settings import SettingsDialog

PLANES = np.moveaxis(astronaut()[:120, :160], 2, 0)


def settings_dialog(driver):
    driver.context.actions["settings"].trigger()
    return next(dialog for dialog in driver.window.findChildren(SettingsDialog) if dialog.isVisible())


def shown_picture(driver):
    return driver.shown.ladder.original.pyramid[0] if driver.shown else None


def test_a_stack_as_bands_with_a_pixel_size_and_another_band_on_display(driver, tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", PLANES, photometric="minisblack")
    driver.open(tmp_path / "stack.tif")
    assert len(driver.state.images) == 3

    dialog = settings_dialog(driver)
    dialog.images.stack.setCurrentText("Bands of one image")
    dialog.images.pixel_size.setText("0.5")
    dialog.accept()
    assert "unit" in dialog.problem.text()
    dialog.images.pixel_size.setText("0.5 um")
    dialog.accept()
    wait_until(lambda: np.array_equal(shown_picture(driver), np.moveaxis(PLANES, 0, 2)), 30)
    assert [(image.ref.band_count, image.ref.pixel_size) for image in driver.state.images] == [(3, 5e-7)]

    setup, dialog = driver.state.settings.setup, settings_dialog(driver)
    dialog.display.source.setCurrentIndex(1)
    for box, band in zip(dialog.display.bands, (3, 0, 0), strict=True):
        box.setCurrentIndex(band)
    dialog.display.levels[0].setText("0 255")
    dialog.accept()
    wait_until(lambda: driver.shown and not np.ptp(shown_picture(driver), axis=2).any(), 30)
    assert_array_equal(shown_picture(driver)[..., 0], PLANES[2])
    assert driver.state.settings.setup == setup
