"""Apply model to folder."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QGridLayout, QLineEdit, QPushButton

from segstudio.core._support.errors import SegstudioError
from segstudio.core.batch import Recipe, Summary, run_batch
from segstudio.core.imaging.lengths import physical_length, read_scale
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.write.formats import FORMATS, OUTLINE_FORMATS
from segstudio.core.session.project_state import ProjectState
from segstudio.ui.dialogs.task import TaskDialog
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.filter_fields import add_filter_fields, read_filter, show_filter
from segstudio.ui.widgets.parts import (
    STRETCH,
    Choice,
    ElidedText,
    add_field,
    column,
    describe,
    holder,
    row,
    tooltip,
)
from segstudio.ui.widgets.path_field import PathField

_WAY_TIPS = {
    "model": "The model that Tune previews chooses k for each part of each image.",
    "scale": "Regions about as large as a square of this side, as Tune suggests them. It needs no model.",
}
_USUAL_SCALE = 40
_SCALE_TIP = "Pixels (40 px), or a length (2.5 km, 12 µm), which suits images of any resolution."
_MASK_TIP = "Work only inside one mask (an image or outlines), or inside each image's own from a folder."
_OVERWRITE_TIP = "Otherwise such a file is kept, and its image is left out. Images are never overwritten."
_SIMPLIFY_TIP = "How far a border may leave the pixel edges. 1 px removes the staircases."
_SIZE_TIP = "Such as native, 640 or 30m. The outputs always have the size of the image."


class BatchDialog(TaskDialog):
    stopped = "Stopped. The files that were finished are kept, and Apply goes on from there."

    def __init__(self, context: Context) -> None:
        purpose = "Segments every image in a folder and its subfolders. What is already done is skipped."
        super().__init__(context, "Apply model to folder", purpose, "Apply")
        files, form = context.files, self.form
        self.way = Choice("Segment with", {"model": "The model", "scale": "A target scale"}, _WAY_TIPS)
        self.way.chosen.connect(self._show_way)
        self._tuned_words, self._tuned_scale = _tuned_scale(context)
        self.origin, self.scale = ElidedText("muted"), QLineEdit(self._tuned_words)
        self.scale.setMaximumWidth(110)
        describe(self.scale, "Target scale", _SCALE_TIP)
        add_field(
            form, "Segment with", holder(column(row(self.way, self.scale, STRETCH), self.origin, gap=4))
        )
        self.source = PathField("Images", {"Choose…": lambda: files.folder("Segment the images in")})
        self.target = PathField("Outputs", {"Choose…": lambda: files.folder("Write the outputs to")})
        add_field(form, "Images", self.source, "The folder of images, stacks and videos to segment.")
        add_field(form, "Outputs", self.target, "The folder to write to. It is made if it is not there.")
        self.formats = {name: QCheckBox(each.description) for name, each in FORMATS.items()}
        add_field(form, "Write", holder(self._format_grid()))
        self.simplify = QDoubleSpinBox(maximum=100, decimals=1, singleStep=0.5, suffix=" px")
        self.simplify.setSpecialValueText("no")
        add_field(form, "Simplify polygons", self.simplify, _SIMPLIFY_TIP)
        for name in OUTLINE_FORMATS:
            self.formats[name].toggled.connect(self._show_simplify)
        self._show_simplify()
        self.working_size = add_field(form, "Working size", QComboBox(editable=True), _SIZE_TIP)
        choosers = {
            "File…": lambda: files.open_one("Choose a mask", "All files (*)"),
            "Folder…": lambda: files.folder("Choose the folder of masks"),
        }
        self.mask_path = add_field(form, "Mask", PathField("Mask", choosers, "none"), _MASK_TIP)
        self.limits = add_filter_fields(form)
        show_filter(self.limits, context.model.limits)
        self.overwrite = QCheckBox("Outputs that I changed, and other files with their names")
        add_field(form, "Overwrite", self.overwrite, _OVERWRITE_TIP)

        self.source.edit.textChanged.connect(self._suggest_target)
        self.source.set_path(_likely_folder(context.state))
        self.source.setFocus()
        taught = context.model.exportable or context.model.plane.fit
        self.way.set_current("scale" if context.remembered.target_scale and not taught else "model")
        context.model.model_changed.connect(self._show_way)
        self.destroyed.connect(lambda: context.model.model_changed.disconnect(self._show_way))
        self._show_way()

    def begin(self) -> None:
        source, target = self.path_in(self.source), self.path_in(self.target) or self._default_target()
        if source is None or target is None:
            raise SegstudioError("Choose the folder of images.")
        recipe, overwrite = self._recipe(), self.overwrite.isChecked()
        examples = tuple(self.context.state.examples)
        self.context.model.set_limits(recipe.keep)
        self.run(
            "Segmenting",
            lambda progress: run_batch(
                [source], target, recipe, progress, overwrite=overwrite, corrections=examples
            ),
            lambda summary: self._conclude(summary, target),
        )

    def _recipe(self) -> Recipe:
        formats = tuple(name for name, box in self.formats.items() if box.isChecked())
        if not formats:
            raise SegstudioError("Tick at least one kind of file to write.")
        size = WorkingSize.parse(self.working_size.currentText())
        mask, keep = self.path_in(self.mask_path), read_filter(self.limits)
        model = self.context.model.current
        way: dict[str, Any] = {"model": model and model.keeping(keep)}
        if self.way.current == "scale":
            setup = (model or self.context.state.settings).setup
            way = {"target_scale": self._target_scale(), "segmenter": setup.segmenter, "bands": setup.bands}
        return Recipe(
            **way,
            working_size=size,
            formats=formats,
            mask=mask,
            keep=keep,
            simplify=self.simplify.value(),
            reading=self.context.state.settings.reading,
        )

    def _target_scale(self) -> float | str:
        """The field rounds, so an untouched one stands for the exact scale that Tune showed."""
        read_scale(typed := self.scale.text())
        return self._tuned_scale if typed == self._tuned_words else typed

    def _conclude(self, summary: Summary, target: Path) -> None:
        problems = [*summary.failures, *(f"Warning: {each}" for each in summary.warnings)]
        place = ""
        if summary.segmented or summary.skipped:
            place = f" The outputs are in {target}."
            show = QPushButton("Show the folder", autoDefault=False)
            show.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(target)))
            self.buttons.insertWidget(0, show)
        self.finish(f"{summary}{place}", problems)

    def _show_simplify(self) -> None:
        self.form.setRowVisible(
            self.simplify, any(self.formats[name].isChecked() for name in OUTLINE_FORMATS)
        )

    def _show_way(self) -> None:
        if self.is_running:
            return
        live, by_model = self.context.model, self.way.current == "model"
        model = None if live.is_stale else live.current
        words = live.origin if model else f"{live.origin}. {live.what_is_missing}"
        words = "Learning from the latest verdicts…" if live.is_stale else words
        self.origin.setText(words if by_model else "Your verdicts play no part in this.")
        self.origin.setToolTip(tooltip(self.origin.text()))
        self.scale.setVisible(not by_model)
        self.start.setEnabled(model is not None or not by_model)
        if self.start.isEnabled() and not self.working_size.count():
            own = (live.current.default_size, *sorted(live.current.fits)) if live.current else ()
            sizes = *own, *self.context.state.settings.working_sizes, NATIVE
            self.working_size.addItems(list(dict.fromkeys(map(str, sizes))))

    def _default_target(self) -> Path | None:
        source = self.path_in(self.source)
        return source and source.parent / f"{source.name} segmented"

    def _suggest_target(self) -> None:
        self.target.edit.setPlaceholderText(str(self._default_target() or ""))

    def _format_grid(self) -> QGridLayout:
        grid, rows = QGridLayout(), -(-len(self.formats) // 2)
        grid.setContentsMargins(0, 2, 0, 4)
        for place, (name, box) in enumerate(self.formats.items()):
            box.setChecked(name in Recipe.model_fields["formats"].default)
            box.setToolTip(tooltip(f"Written as NAME{FORMATS[name].suffix}"))
            grid.addWidget(box, place % rows, place // rows)
        return grid


def _tuned_scale(context: Context) -> tuple[str, float | str]:
    """Tune's target scale, rounded and exact. It is a real length if the image in view has a pixel size."""
    scale, image = context.remembered.target_scale, context.state.image
    if scale and image and (side := image.ref.pixel_size):
        return physical_length(scale, side), f"{scale * side:.12g}m"
    scale = scale or _USUAL_SCALE
    return f"{scale:.1f} px", scale


def _likely_folder(state: ProjectState) -> Path | None:
    """The project's folder if the image in view lies below it, and otherwise that image's."""
    if state.image is None:
        return None
    own = state.project.path.parent
    return own if state.image.path.is_relative_to(own) else state.image.path.parent
