"""Redraw the manual's pictures from the sample project, in the real window under Xvfb.

A rule on the number of regions stands in for the observer.
"""

import random
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.fixer import Fixer
from benchmarks.window_setting import virtual_screen
from segstudio.core.session.sample_images import cell_picture

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"
FEWEST_REGIONS, MOST_REGIONS = 4, 14


def fix_cells(driver, count: int = 4) -> None:
    """Fix tiles of the sample's cells, the last of them only in part."""
    from benchmarks.driver import wait_until

    driver.studio.show_workspace("label")
    session, tile_size = driver.context.session, driver.state.settings.setup.tile_size
    cells = [image for image in driver.state.images if image.path.stem.startswith("cells")]
    for number, image in enumerate(cells[:count], 1):
        session.fixing.open(image.tile(driver.state.size, tile_size, 0))
        wait_until(lambda number=number: number % 2 or not session.learner.is_training, 600)
        driver.settle()
        view = driver.label.fixing
        fixer = Fixer(view.editor, cell_picture(number)[1][view.shown.area.slices], np.random.default_rng(0))
        for key, stroke in islice(fixer.gestures(), 3 if number == count else None):
            driver.press(key)
            if stroke is not None:
                driver.stroke(stroke)
        if number < count:
            driver.press("Return")
    driver.press("D")


def main() -> None:
    from benchmarks.driver import Driver, pause, wait_until
    from segstudio.core.model.verdicts import ORDERED
    from segstudio.ui.services.theme import apply_theme
    from segstudio.ui.shell.app import make_application

    rng = random.Random(1)

    def observer(shown):
        regions = shown.source.study.region_counts[shown.step] * rng.lognormvariate(0, 0.2)
        return ORDERED[(regions < MOST_REGIONS) + (regions < FEWEST_REGIONS)]

    def shoot(name: str) -> None:
        driver.settle()
        driver.window.statusBar().clearMessage()
        pause(300)
        driver.window.grab().save(str(FOLDER / f"{name}.png"))

    FOLDER.mkdir(exist_ok=True)
    with virtual_screen():
        make_application()
        driver = Driver()
        driver.window.preferences.set("observer", "demo")
        driver.window.start_page.sample.click()
        wait_until(lambda: driver.studio and driver.shown)
        for _ in range(50):
            driver.settle()
            driver.judge(1, observer)
        astronaut, settings = driver.state.images[0], driver.state.settings
        controller = driver.label.controller
        controller.open_tile(astronaut.tile(driver.state.size, settings.setup.tile_size, 1))
        counts = driver.wait_for_tile().ladder.study.region_counts
        well = [step for step, count in enumerate(counts) if FEWEST_REGIONS <= count < MOST_REGIONS]
        controller.judge_range(well[0], well[-1])
        controller.open_tile(astronaut.tile(driver.state.size, settings.setup.tile_size, 1))
        controller.set_k(10 ** (well[len(well) // 2] / 8))
        shoot("label")
        apply_theme("dark")
        driver.state.look_at(driver.state.images[3].ref)
        driver.studio.show_workspace("tune")
        shoot("tune")
        apply_theme("light")
        fix_cells(driver)
        shoot("fix")
        driver.close()


if __name__ == "__main__":
    main()
