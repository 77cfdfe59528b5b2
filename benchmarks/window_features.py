"""Every feature of the window at the usual size and at ten times it: the wait, and the longest stall.

Run `python -m benchmarks.window_features [PART [SIZE...]]`. PART is label, verdicts or report (SIZE images,
with five verdicts each), image (SIZE megapixels) or video (SIZE rows).
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np
import skimage.data
from PIL import Image
from PySide6.QtCore import Qt

from benchmarks.common import print_table
from benchmarks.driver import Driver, pause, settle, wait_until
from benchmarks.window import add_verdicts
from benchmarks.window_setting import Stalls, large_photo, virtual_screen
from segstudio.core.imaging.working_size import NATIVE
from segstudio.ui.dialogs.task import TaskDialog
from segstudio.ui.services.files import FileChooser
from segstudio.ui.shell.app import make_application


class Sweep(Driver):
    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.scratch, self.figures = scratch, {}
        wait_until(lambda: self.window.jobs.is_idle)

    def time(self, title: str, act: Callable[[], object] | str, ended=lambda: True) -> None:
        """`act` may name an action. Stalls count until all the work that it sets off has ended."""
        stalls, start = Stalls(), time.perf_counter()
        self.window.commands[act].trigger() if isinstance(act, str) else act()
        pause(0)
        wait_until(ended, 600)
        seconds = time.perf_counter() - start
        self.settle()
        stalls.timer.stop()
        assert not self.problem, self.problem
        self.figures[title] = f"{seconds:.2f} s", f"{max(stalls.gaps) * 1e3:.0f} ms"

    def time_with(self, title: str, act: Callable[[], object] | str, name: str, ended=None) -> None:
        """File dialogs answer with the file `name`. By default the wait ends when that exists."""
        path = self.scratch / name
        answers = {"open_one": path, "open_many": [path], "save": path}
        with patch.multiple(FileChooser, **{key: lambda *_, it=it: it for key, it in answers.items()}):
            self.time(title, act, ended or path.exists)

    def time_task(self, title: str, action: str, fill: Callable[[TaskDialog], object]) -> None:
        self.time(f"{title}: open the dialog", action)
        dialog = next(each for each in self.studio.findChildren(TaskDialog) if each.isVisible())
        fill(dialog)
        self.time(title, dialog.start.click, dialog.start.isHidden)
        dialog.close()
        self.activate()

    def time_opening(self, title: str, path: Path) -> None:
        """Until the first question. Browsing then stops the guide, which would study tiles for a minute."""

        def has_asked() -> bool:
            if asked := bool(self.studio and self.shown):
                self.label.controller.set_guided(False)
            return asked

        self.time(title, lambda: self.window.open([path]), has_asked)

    def is_idle(self) -> bool:
        return self.context.jobs.is_idle

    def holds(self, count: int) -> Callable[[], bool]:
        return lambda: len(self.state.verdicts.records) == count


def crops(scratch: Path, count: int) -> Path:
    """Small ones, since stalls depend on the number of rows and verdicts. A truth gives 33 verdicts."""
    photo, random = skimage.data.astronaut(), np.random.default_rng(0)
    for name in ("photos", "truth"):
        (scratch / name).mkdir()
    for number, place in enumerate(random.choice(400 * 400, count, replace=False)):
        y, x = divmod(place, 400)
        crop = photo[y : y + 60, x : x + 80]
        Image.fromarray(crop).save(scratch / "photos" / f"{number}.png")
        if number < 5 * count / 33:
            np.save(scratch / "truth" / f"{number}.npy", crop[..., 0] // 86 + 1)
    return scratch / "photos"


def judged_project(sweep: Sweep, images: float) -> Path:
    folder = crops(sweep.scratch, int(images))
    sweep.time_opening("Open a new folder", folder)
    sweep.press("G")
    sweep.judge(20)
    sweep.press("G")
    add_verdicts(sweep, 5 * int(images))
    sweep.settle()
    return folder


def label(sweep: Sweep, images: float) -> None:
    folder = judged_project(sweep, images)
    sweep.window.close_project()
    sweep.time_opening("Reopen the project", folder)
    page, state, live = sweep.label, sweep.state, sweep.context.model
    sweep.time("Scroll the images", page.images.list.scrollToBottom)
    sweep.time("Next image", "next_image", lambda: sweep.shown)
    sweep.time("Judge, until refitted", "well", lambda: not live.is_stale)
    sweep.time("Judge a range", lambda: page.controller.judge_range(14, 20))
    sweep.time("Undo that", "undo")
    sweep.time("Contact sheet", "contact_sheet")
    sweep.time("This image's points", lambda: _pick(page.model_panel.images, 1))
    sweep.time("All points", lambda: _pick(page.model_panel.images, 0))
    sweep.time("One observer's fit", lambda: _pick(page.model_panel.observers, 1), lambda: not live.is_stale)
    sweep.time("Everyone's fit", lambda: _pick(page.model_panel.observers, 0), lambda: not live.is_stale)
    sweep.time_with("Save the scatter", "save_scatter", "scatter.png")
    sweep.time_with("Export the model", "export_model", "model.json")
    sweep.time("Open Settings", "settings")
    sweep.press("Esc")
    sweep.activate()
    segmenters = sweep.studio.header.segmenters.buttons
    sweep.time("Change the contrast", lambda: state.change_settings(contrast=(9, 200)), lambda: sweep.shown)
    sweep.time("Switch to graph", segmenters["graph"].click, lambda: sweep.shown)
    sweep.time("Switch back", segmenters["merge"].click, lambda: sweep.shown and live.plane.fit)


def verdicts(sweep: Sweep, images: float) -> None:
    judged_project(sweep, images)
    page, state, live, count = (
        sweep.label,
        sweep.state,
        sweep.context.model,
        len(sweep.state.verdicts.records),
    )
    sweep.figures.clear()
    sweep.time_with("Export the verdicts", "export_verdicts", "verdicts.csv")
    sweep.time("Remove all images", "remove_folder", sweep.holds(0))
    sweep.time("Undo the removal", "undo", sweep.holds(count))
    sweep.time("Open Review", "review", lambda: page.review.rows.rows)
    table = page.review.table
    sweep.time("Sort Review", lambda: table.sortByColumn(2, Qt.SortOrder.AscendingOrder), sweep.is_idle)
    sweep.time("Select all verdicts", table.selectAll)
    sweep.time("Delete them", page.review.buttons[None].click, sweep.holds(0))
    sweep.press("L")
    sweep.time_with("Merge them from CSV", "merge_verdicts", "verdicts.csv", lambda: live.plane.fit)
    sweep.time("Undo the merge", "undo", sweep.holds(0))
    sweep.time("Redo the merge", "redo", lambda: state.verdicts.records)


def report(sweep: Sweep, images: float) -> None:
    sweep.open(crops(sweep.scratch, int(images)))
    sweep.settle()
    sweep.time_task(
        "Teach",
        "teach",
        lambda dialog: (dialog.truth.set_path(sweep.scratch / "truth"), dialog.use.setCurrentIndex(1)),
    )
    sweep.time("Undo the teaching", "undo", sweep.holds(0))
    with patch("segstudio.ui.report.controller._MOST_PIXELS_UNASKED", 0):
        sweep.time("Show Report", "show_report", lambda: "report" in sweep.studio.workspaces)
    page = sweep.studio.workspace
    page.controller.set_truth_folder(None)
    sweep.time("Make the report", "make_report", page.table.isVisible)
    sweep.time("Sort it", lambda: page.table.headings.setSortIndicator(10, Qt.SortOrder.AscendingOrder))
    sweep.time("Another row's pictures", lambda: sweep.press("Down"), sweep.is_idle)
    for kind in ("html", "csv"):
        sweep.time_with(f"Export it as {kind.upper()}", "export_report", f"report.{kind}")
    sweep.time_task("Batch", "apply_model", lambda dialog: None)


def image(sweep: Sweep, megapixels: float) -> None:
    sweep.time_opening("Open", large_photo(sweep.scratch, megapixels))
    sweep.time(
        "Native size", lambda: sweep.state.change_settings(working_sizes=(NATIVE,)), lambda: sweep.shown
    )
    studio = sweep.studio
    sweep.time("Preview", "show_tune", lambda: "adaptive" in studio.workspaces["tune"].controller.layers)
    tune, controller = studio.workspace, studio.workspace.controller
    settle(sweep)
    sweep.time("Region colours", lambda: sweep.context.style.choose("colours"))
    sweep.time("Inspect a tile", "page_tile", lambda: controller.inspection.shown)
    sweep.time("Compare and score", "page_scores", lambda: {"constant", "slic"} <= set(controller.scores))
    sweep.time("Four methods", lambda: controller.arrangement.set_layout("methods"))
    np.save(sweep.scratch / "other.npy", controller.results["slic"].labels)
    sweep.time_with("Score a label map", "load_labels", "other.npy", lambda: len(controller.scores) > 3)
    sweep.time("Target scale", "jump", lambda: "target" in controller.layers)
    for name in ("tif", "csv", "geojson", "view"):
        sweep.time("Export: open the dialog", "export_result")
        tune.export.format.setCurrentIndex(tune.export.format.findData(name))
        sweep.time_with(f"Export {name}", tune.export.accept, f"result.{name.replace('view', 'png')}")


def video(sweep: Sweep, rows: float) -> None:
    import av

    height, path, count = int(rows), sweep.scratch / "clip.mp4", 60
    width, scene = height * 16 // 9, np.tile(skimage.data.coffee(), (3, 4, 1))
    with av.open(path, "w") as clip:
        stream = clip.add_stream("h264", rate=25, width=width, height=height)
        for at in range(count):
            clip.mux(
                stream.encode(av.VideoFrame.from_ndarray(scene[:height, at : at + width].copy(), "rgb24"))
            )
        clip.mux(stream.encode())
    sweep.time_opening("Open", path)
    sweep.press("Ctrl+2")
    settle(sweep)
    controller = sweep.studio.workspace.controller

    def shows(frame: int) -> Callable[[], object]:
        return lambda: controller.adapted and controller.adapted.picture.subject.image.ref.frame == frame

    for title, frame in (("Scrub ahead", 50), ("Step a frame", 51), ("Scrub back", 1)):
        sweep.time(title, lambda frame=frame: controller.frames.go_to(frame), shows(frame))
    sweep.time(f"Play {count - 2} frames", "play", shows(count - 1))


def _pick(menu, index: int) -> None:
    menu.setCurrentIndex(index)
    menu.activated.emit(index)


PARTS = {label: (200, 2000), verdicts: (200, 2000), report: (200, 2000), image: (1.2, 12), video: (360, 1080)}


def main() -> None:
    name, *chosen = sys.argv[1:] or [""]
    with virtual_screen() as scratch:
        make_application()
        for part in (part for part in PARTS if name in ("", part.__name__)):
            columns = {}
            for size in list(map(float, chosen)) or PARTS[part]:
                (folder := scratch / f"{part.__name__} {size}").mkdir()
                sweep = Sweep(folder)
                part(sweep, size)
                sweep.close()
                columns[f"{size:,g}"] = sweep.figures
            header = [part.__name__, *(title for size in columns for title in (size, "stall"))]
            cells = (
                [title, *(x for each in columns.values() for x in each[title])] for title in sweep.figures
            )
            print_table(header, cells)


if __name__ == "__main__":
    main()
