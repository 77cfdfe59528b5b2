"""Writing a result, or the view, to a file."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QPushButton, QWidget

from segstudio.core.errors import SegstudioError
from segstudio.core.io.exports import export
from segstudio.core.io.formats import FORMATS, Format
from segstudio.core.io.region_table import RegionFilter
from segstudio.core.words import counted
from segstudio.ui.screen_pictures import rgb_of, write_drawing
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.layers import Regions
from segstudio.ui.widgets.filter_fields import add_filter_fields, read_filter, show_filter
from segstudio.ui.widgets.parts import STRETCH, add_field, column, row, text
from segstudio.ui.workspace import Context

_FORMATS = FORMATS | {"view": Format(".view.png", "The view, as it is on the screen")}
_UNFILTERED = ("view", "kmap")
_FILTER_NOTE = "Limits drop the background, so that objects can be counted."


class ExportDialog(QDialog):
    """It keeps its format from one export to the next, and shares its limits with batches."""

    def __init__(self, context: Context, controller: TuneController, view: QWidget) -> None:
        super().__init__(view)
        self._context, self._controller, self._view = context, controller, view
        self._results: list[Regions] = []
        self.setWindowTitle("Export")
        self.setMinimumWidth(420)
        form = QFormLayout(verticalSpacing=8, horizontalSpacing=12, labelAlignment=Qt.AlignmentFlag.AlignLeft)
        self.format = add_field(form, "Write", QComboBox(maxVisibleItems=len(_FORMATS)))
        for name, each in _FORMATS.items():
            self.format.addItem(each.description, name)
        self.segmentation = add_field(form, "Result", QComboBox())
        self.limits = add_filter_fields(form)
        self.count = text(role="muted")
        self.problem = text(role="warning", wrap=True)
        cancel, save = QPushButton("Cancel", autoDefault=False), QPushButton("Save as…", default=True)
        save.setObjectName("primary")
        cancel.clicked.connect(self.reject)
        save.clicked.connect(self.accept)
        layout = column(form, self.count, self.problem, row(STRETCH, cancel, save), margin=14)
        self.setLayout(layout)
        self.format.currentIndexChanged.connect(self._enable_fields)
        self.segmentation.activated.connect(self._show_count)
        for edit in self.limits.values():
            edit.textChanged.connect(self._show_count)

    def ask(self) -> None:
        """Open on the result that is showing."""
        controller = self._controller
        controller.frames.playing = False
        keys = [
            key for key in (*controller.arrangement.keys, *controller.results) if key in controller.results
        ]
        results = {key: controller.results[key] for key in keys}
        if controller.is_renewing or not results:
            self._context.tell("The result is still being worked out: export it when it shows.")
            return
        self._results = list(results.values())
        self.segmentation.clear()
        self.segmentation.addItems([controller.layers[key].caption for key in results])
        if controller.arrangement.keys[0] == "kmap":
            self.format.setCurrentIndex(self.format.findData("kmap"))
        show_filter(self.limits, self._context.remembered.region_filter)
        self._show_count()
        self.problem.hide()
        self.format.setFocus()
        self.open()

    def accept(self) -> None:
        name, regions = self.format.currentData(), self._results[self.segmentation.currentIndex()]
        try:
            keep = RegionFilter() if name in _UNFILTERED else read_filter(self.limits)
            if name == "kmap" and regions.k_map is None:
                raise SegstudioError("That result has no k map.")
        except SegstudioError as error:
            self.problem.setText(str(error))
            self.problem.show()
            return
        super().accept()
        if name not in _UNFILTERED:
            self._context.remembered.region_filter = keep
        shot = rgb_of(self._view.grab().toImage()) if name == "view" else None
        (suffix, description), picture = _FORMATS[name], regions.picture
        image = picture.subject.image
        frame = f"-{image.ref.frame + 1}" if picture.info.frame_count > 1 else ""
        kind = f"{description} (*{Path(f'x{suffix}').suffix})"
        if path := self._context.files.save("Export", f"{image.path.stem}{frame}{suffix}", kind):
            write = partial(_write, name, regions, keep) if shot is None else partial(write_drawing, shot)
            loaded = self._controller.files.paths
            self._context.export(path, lambda inputs: write(path, inputs + loaded))

    def _enable_fields(self) -> None:
        self.segmentation.setEnabled(self.format.currentData() != "view")
        for edit in self.limits.values():
            edit.setEnabled(self.format.currentData() not in _UNFILTERED)
        self._show_count()

    def _show_count(self) -> None:
        self.count.setText(_FILTER_NOTE)
        with suppress(SegstudioError):  # It may be half typed.
            keep = read_filter(self.limits)
            if keep != RegionFilter() and self.format.currentData() not in _UNFILTERED:
                regions = self._results[self.segmentation.currentIndex()]
                bands = regions.picture.prepared.setup.bands.use
                intensities = regions.means[:, list(bands) if bands else slice(None)].mean(axis=1)
                kept = np.count_nonzero(keep.keeps(intensities, regions.areas)[1:])
                self.count.setText(f"These limits keep {kept:,} of {counted(regions.count, 'region')}.")


def _write(name: str, regions: Regions, keep: RegionFilter, path: Path, inputs: list[Path]) -> str:
    prepared = regions.picture.prepared
    labels = keep.apply(prepared.image, regions.labels, prepared.setup.bands.use)
    export(name, path, prepared.image, prepared.source, labels, regions.k_map, inputs)
    return "the k map" if name == "kmap" else counted(int(labels.max()), "region")
