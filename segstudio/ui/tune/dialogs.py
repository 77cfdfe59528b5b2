"""Tune's dialogs: the limits that tell objects from background, and the export that builds on them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QPushButton, QWidget

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.io.write.exports import export
from segstudio.core.io.write.formats import FORMATS, Format
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.ui.services.screen_pictures import rgb_of, write_drawing
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.layers import RegionLayer
from segstudio.ui.widgets.filter_fields import add_filter_fields, read_filter, show_filter
from segstudio.ui.widgets.parts import STRETCH, add_field, column, row, text

_NOTE = "Limits drop the background, so that objects can be counted."
_FORMATS = FORMATS | {"view": Format(".view.png", "The view, as it is on the screen")}
_UNFILTERED = ("view", "kmap")


class LimitsDialog(QDialog):
    """Accepting it makes the limits the model's."""

    def __init__(
        self,
        context: Context,
        controller: TuneController,
        parent: QWidget,
        action: str = "Apply",
        first_fields: Mapping[str, QWidget] | None = None,
    ) -> None:
        super().__init__(parent)
        self._context, self._controller = context, controller
        self._result: RegionLayer | None = None
        self.setWindowTitle("Object limits")
        self.setMinimumWidth(420)
        form = QFormLayout(verticalSpacing=8, horizontalSpacing=12, labelAlignment=Qt.AlignmentFlag.AlignLeft)
        for title, field in (first_fields or {}).items():
            add_field(form, title, field)
        self.limits = add_filter_fields(form)
        self.count = text(role="muted")
        self.problem = text(role="warning", wrap=True)
        cancel, apply = QPushButton("Cancel", autoDefault=False), QPushButton(action, default=True)
        apply.setObjectName("primary")
        cancel.clicked.connect(self.reject)
        apply.clicked.connect(self.accept)
        self.setLayout(column(form, self.count, self.problem, row(STRETCH, cancel, apply), margin=14))
        for edit in self.limits.values():
            edit.textChanged.connect(self._show_count)

    def ask(self) -> None:
        self._controller.frames.playing = False
        self._result = next(iter(self._controller.results_in_order.values()), None)
        show_filter(self.limits, self._context.model.limits)
        self._show_count()
        self.problem.hide()
        self.open()

    def accept(self) -> None:
        if keep := self._close_with(lambda: read_filter(self.limits)):
            self._context.model.set_limits(keep)

    def _close_with(self, read: Callable[[], RegionFilter]) -> RegionFilter | None:
        """Close, unless `read` objects."""
        try:
            keep = read()
        except SegstudioError as error:
            self.problem.setText(str(error))
            self.problem.show()
            return None
        super().accept()
        return keep

    def _show_count(self) -> None:
        self.count.setText(_NOTE)
        with suppress(SegstudioError):  # It may be half typed.
            keep, result = read_filter(self.limits), self._result
            if result and keep != RegionFilter() and self.limits["min_area"].isEnabled():
                kept, count = result.count_kept(keep), result.found.count
                self.count.setText(f"These limits keep {kept:,} of {counted(count, 'region')}.")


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
