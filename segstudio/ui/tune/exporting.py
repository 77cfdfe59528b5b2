"""Writing a result, or the view, to a file."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QWidget

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.io.write.exports import export
from segstudio.core.io.write.formats import FORMATS, Format
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.ui.services.screen_pictures import rgb_of, write_drawing
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.layers import RegionLayer
from segstudio.ui.tune.limits import LimitsDialog
from segstudio.ui.widgets.filter_fields import read_filter

_FORMATS = FORMATS | {"view": Format(".view.png", "The view, as it is on the screen")}
_UNFILTERED = ("view", "kmap")


class ExportDialog(LimitsDialog):
    """It keeps its format from one export to the next."""

    def __init__(self, context: Context, controller: TuneController, view: QWidget) -> None:
        choices = {"Write": QComboBox(maxVisibleItems=len(_FORMATS)), "Result": QComboBox()}
        super().__init__(context, controller, view, "Save as…", choices)
        self.format, self.segmentation = choices.values()
        self._view = view
        self._results: list[RegionLayer] = []
        self.setWindowTitle("Export")
        for name, each in _FORMATS.items():
            self.format.addItem(each.description, name)
        self.format.currentIndexChanged.connect(self._enable_fields)
        self.segmentation.currentIndexChanged.connect(self._choose_result)

    def ask(self) -> None:
        """Open on the result that is showing."""
        controller, results = self._controller, self._controller.results_in_order
        if controller.is_renewing or not results:
            controller.frames.playing = False
            self._context.tell("The result is still being worked out: export it when it shows.")
            return
        self._results = list(results.values())
        self.segmentation.clear()
        self.segmentation.addItems([each.caption for each in self._results])
        if controller.arrangement.keys[0] == "kmap":
            self.format.setCurrentIndex(self.format.findData("kmap"))
        self.format.setFocus()
        super().ask()

    def accept(self) -> None:
        name, result = self.format.currentData(), self._results[self.segmentation.currentIndex()]

        def read() -> RegionFilter:
            if name == "kmap" and result.found.k_map is None:
                raise SegstudioError("That result has no k map.")
            return RegionFilter() if name in _UNFILTERED else read_filter(self.limits)

        if not (keep := self._close_with(read)):
            return
        shot = rgb_of(self._view.grab().toImage()) if name == "view" else None
        if name not in _UNFILTERED:
            self._context.model.set_limits(keep)
        (suffix, description), picture = _FORMATS[name], result.picture
        image = picture.subject.image
        frame = f"-{image.ref.frame}" if picture.info.frame_count > 1 else ""
        kind = f"{description} (*{Path(f'x{suffix}').suffix})"
        if path := self._context.files.save("Export", f"{image.path.stem}{frame}{suffix}", kind):
            write = partial(_write, name, result, keep) if shot is None else partial(write_drawing, shot)
            loaded = self._controller.files.paths
            self._context.export(path, lambda inputs: write(path, inputs + loaded))

    def _enable_fields(self) -> None:
        self.segmentation.setEnabled(self.format.currentData() != "view")
        for edit in self.limits.values():
            edit.setEnabled(self.format.currentData() not in _UNFILTERED)
        self._show_count()

    def _choose_result(self, index: int) -> None:
        self._result = self._results[index]
        self._show_count()


def _write(name: str, result: RegionLayer, keep: RegionFilter, path: Path, inputs: list[Path]) -> str:
    kept = result.picture.prepared.keep_objects(result.found, keep)
    export(name, path, kept.image, kept.normalised, kept.labels, kept.k_map, inputs)
    return "the k map" if name == "kmap" else counted(kept.count, "region")
