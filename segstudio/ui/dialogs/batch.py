"""Apply model to folder."""

from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QPushButton

from segstudio.core.batch import Recipe, Summary, run_batch
from segstudio.core.errors import SegstudioError
from segstudio.core.io.formats import FORMATS
from segstudio.core.working_size import WorkingSize
from segstudio.ui.dialogs.task import TaskDialog
from segstudio.ui.project_state import ProjectState
from segstudio.ui.widgets.filter_fields import add_filter_fields, read_filter, show_filter
from segstudio.ui.widgets.parts import add_field, holder, text, tooltip
from segstudio.ui.widgets.path_field import PathField
from segstudio.ui.workspace import Context

_MASK_TIP = "Work only inside one mask (an image or GeoJSON), or inside each image's own from a folder."
_SIZE_TIP = "Such as native, 640 or 30m. The outputs always have the size of the image."


class BatchDialog(TaskDialog):
    stopped = "Stopped. The files that were finished are kept, and Apply goes on from there."

    def __init__(self, context: Context) -> None:
        purpose = "Segments every image in a folder and its subfolders. What is already done is skipped."
        super().__init__(context, "Apply model to folder", purpose, "Apply")
        files, form = context.files, self.form
        self.origin = add_field(form, "Model", text())
        self.source = PathField("Images", {"Choose…": lambda: files.folder("Segment the images in")})
        self.target = PathField("Outputs", {"Choose…": lambda: files.folder("Write the outputs to")})
        add_field(form, "Images", self.source, "The folder of images, stacks and videos to segment.")
        add_field(form, "Outputs", self.target, "The folder to write to. It is made if it is not there.")
        self.formats = {name: QCheckBox(each.description) for name, each in FORMATS.items()}
        add_field(form, "Write", holder(self._format_grid()))
        self.working_size = add_field(form, "Working size", QComboBox(editable=True), _SIZE_TIP)
        choosers = {
            "File…": lambda: files.open_one("Choose a mask", "All files (*)"),
            "Folder…": lambda: files.folder("Choose the folder of masks"),
        }
        self.mask_path = add_field(form, "Mask", PathField("Mask", choosers, "none"), _MASK_TIP)
        self.limits = add_filter_fields(form)
        show_filter(self.limits, context.remembered.region_filter)

        self.source.edit.textChanged.connect(self._suggest_target)
        self.source.set_path(_likely_folder(context.state))
        self.source.setFocus()
        self.origin.setText("Learning from the latest verdicts…")
        self.start.setEnabled(False)
        context.model.model_changed.connect(self._show_model)
        self._show_model()

    def begin(self) -> None:
        source, target = self.path_in(self.source), self.path_in(self.target) or self._default_target()
        if source is None or target is None:
            raise SegstudioError("Choose the folder of images.")
        recipe = self._recipe()
        self.context.remembered.region_filter = recipe.keep
        self.run(
            "Segmenting",
            lambda progress: run_batch([source], target, recipe, progress),
            lambda summary: self._conclude(summary, target),
        )

    def _recipe(self) -> Recipe:
        formats = tuple(name for name, box in self.formats.items() if box.isChecked())
        if not formats:
            raise SegstudioError("Tick at least one kind of file to write.")
        size = WorkingSize.parse(self.working_size.currentText())
        mask, keep = self.path_in(self.mask_path), read_filter(self.limits)
        return Recipe(
            model=self.context.model.current, working_size=size, formats=formats, mask=mask, keep=keep
        )

    def _conclude(self, summary: Summary, target: Path) -> None:
        problems = [*summary.failures, *(f"Warning: {each}" for each in summary.warnings)]
        place = ""
        if summary.segmented or summary.skipped:
            place = f" The outputs are in {target}."
            show = QPushButton("Show the folder", autoDefault=False)
            show.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(target)))
            self.buttons.insertWidget(0, show)
        self.finish(f"{summary}{place}", problems)

    def _show_model(self) -> None:
        live = self.context.model
        if live.is_stale or self.is_running:
            return
        model = live.current
        self.origin.setText(live.origin if model else f"{live.origin}. {live.what_is_missing}")
        self.start.setEnabled(model is not None)
        if model and not self.working_size.count():
            sizes = (
                model.default_size,
                *sorted(model.fits),
                *self.context.state.settings.working_sizes,
                "native",
            )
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


def _likely_folder(state: ProjectState) -> Path | None:
    """The project's folder if the image in view lies below it, and otherwise that image's."""
    if state.image is None:
        return None
    own = state.project.path.parent
    return own if state.image.path.is_relative_to(own) else state.image.path.parent
