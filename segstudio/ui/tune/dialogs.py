"""Tune's export: of a result or the view, or of all of a large raster."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QDoubleSpinBox, QFormLayout, QPushButton, QWidget

from segstudio.core._support.progress import TimeLeft
from segstudio.core._support.words import counted
from segstudio.core.batch import Recipe, Summary
from segstudio.core.io.write.exports import export
from segstudio.core.io.write.formats import FORMATS, OUTLINE_FORMATS, Format
from segstudio.core.model.file import Model
from segstudio.core.pipeline.corrections import corrections_among
from segstudio.ui.services.screen_pictures import rgb_of, write_drawing
from segstudio.ui.state.context import Context
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.layers import RegionLayer
from segstudio.ui.tune.whole_export import export_whole
from segstudio.ui.widgets.parts import STRETCH, add_field, column, row, text

_FORMATS = FORMATS | {"view": Format(".view.png", "The view, as it is on the screen")}
_SIMPLIFY_TIP = "1 px removes the staircases. Neighbours keep their shared border."
_WHOLE = "All of the image is segmented in the background, into a folder. You can go on working meanwhile."
_EARLY = "That export holds what was on the screen. Newer weights are changing it: export again for theirs."


class ExportDialog(QDialog):
    """It keeps its format from one export to the next."""

    def __init__(self, context: Context, controller: TuneController, view: QWidget) -> None:
        super().__init__(view)
        self._context, self._controller, self._view = context, controller, view
        self._results: list[RegionLayer] = []
        self._learner, self._page = context.session.learner, ""
        self._hold = partial(self._learner.hold, "export result")
        self.rejected.connect(lambda: self._hold(False))
        self.setWindowTitle("Export")
        self.setMinimumWidth(420)
        form = QFormLayout(verticalSpacing=8, horizontalSpacing=12, labelAlignment=Qt.AlignmentFlag.AlignLeft)
        self.format = add_field(form, "Write", QComboBox(maxVisibleItems=len(_FORMATS)))
        for name, each in _FORMATS.items():
            self.format.addItem(each.description, name)
        self.format.currentIndexChanged.connect(self._show_fields)
        self.segmentation = add_field(form, "Result", QComboBox())
        self.simplify = QDoubleSpinBox(maximum=20, singleStep=0.5, decimals=1, suffix=" px")
        self.simplify.setSpecialValueText("No: follow the pixels")
        add_field(form, "Simplify borders", self.simplify, _SIMPLIFY_TIP)
        self.note, self.problem = text(role="muted", wrap=True), text(role="warning", wrap=True)
        cancel, self._save = QPushButton("Cancel", autoDefault=False), QPushButton(default=True)
        self._save.setObjectName("primary")
        cancel.clicked.connect(self.reject)
        self._save.clicked.connect(self.accept)
        self.setLayout(column(form, self.note, self.problem, row(STRETCH, cancel, self._save), margin=14))

    @property
    def _is_large(self) -> bool:
        return self._controller.large.overview is not None

    def ask(self) -> None:
        """Open on the result that is showing."""
        controller, results = self._controller, self._controller.results_in_order
        controller.frames.playing = False
        if controller.correcting.is_saving or (
            not self._is_large and (controller.is_renewing or not results)
        ):
            self._context.tell("The result is still being worked out: export it when it shows.")
            return
        self._hold(True)  # What is written is what is on the screen.
        self._results = list(results.values())
        self.segmentation.clear()
        captions = [each.caption for each in self._results]
        self.segmentation.addItems(["Adaptive · the whole image"] if self._is_large else captions)
        if controller.arrangement.keys[0] == "kmap":
            self.format.setCurrentIndex(self.format.findData("kmap"))
        elif controller.arrangement.page == "objects" != self._page:
            self.format.setCurrentIndex(self.format.findData("csv"))
        self._page = controller.arrangement.page
        self.format.setFocus()
        self._show_fields()
        self.open()

    def accept(self) -> None:
        name = self.format.currentData()
        result = None if self._is_large else self._results[self.segmentation.currentIndex()]
        if name == "kmap" and result and result.found.k_map is None:
            self.problem.setText("That result has no k map.")
            self.problem.show()
            return
        super().accept()
        try:
            self._export(name, result)
        finally:
            self._hold(False)

    def _export(self, name: str, result: RegionLayer | None) -> None:
        controller = self._controller
        simplify = self.simplify.value() * (name in OUTLINE_FORMATS)
        if name == "view":
            write = partial(write_drawing, rgb_of(self._view.grab().toImage()))
        elif result:
            is_models = controller.adapted and result.found is controller.adapted.result
            write = partial(_write, name, result, simplify, controller.model if is_models else None)
        else:
            self._export_whole(name, simplify)
            return
        (suffix, description), image = _FORMATS[name], controller.frames.image
        assert image
        frame = f"-{image.ref.frame}" if controller.frames.count > 1 else ""
        kind = f"{description} (*{Path(f'x{suffix}').suffix})"
        if path := self._context.files.save("Export", f"{image.path.stem}{frame}{suffix}", kind):
            loaded = controller.files.paths
            self._context.export(path, lambda inputs: write(path, inputs + loaded))
            if self._learner.has_more_to_come and not self._context.model.loaded:
                self._context.warn(_EARLY)

    def _export_whole(self, name: str, simplify: float) -> None:
        context, controller, image = self._context, self._controller, self._controller.frames.image
        if not (image and (folder := context.files.folder("Write the whole image's result to"))):
            return

        def done(summary: Summary) -> None:
            if summary.warnings:
                context.warn(" ".join(summary.warnings))
            context.tell(f"Exported all of {image.path.name} to {folder}.")

        with context.jobs.attempt():
            recipe = Recipe(
                model=controller.model,
                working_size=controller.size,
                formats=(name,),
                simplify=simplify,
                reading=image.reading,
            )
            frames = {each.image for each in context.state.examples if each.image.digest == image.ref.digest}
            corrections = [each for ref in frames for each in corrections_among(context.state.examples, ref)]
            work = partial(export_whole, image.path, folder, recipe, corrections)
            channel, title, left = (
                f"export {image.path} {name} {folder}",
                f"Exporting {image.path.name}",
                TimeLeft(),
            )

            def tell_time(done: int, total: int) -> None:
                for job in context.jobs.titled():
                    if job.channel == channel:
                        job.title = ", ".join(filter(None, (title, left(done, total))))

            context.jobs.submit(channel, work, done, progressed=tell_time, title=title)

    def _show_fields(self) -> None:
        name = self.format.currentData()
        is_whole = self._is_large and name != "view"
        self.segmentation.setEnabled(name != "view" and not is_whole)
        self.simplify.setEnabled(name in OUTLINE_FORMATS)
        limits = "; ".join(self._context.model.limits.describe()) * (name not in ("view", "kmap"))
        self.note.setText(" ".join(filter(None, (_WHOLE * is_whole, limits and f"Limits: {limits}."))))
        self.note.setVisible(bool(self.note.text()))
        self._save.setText("Choose a folder…" if is_whole else "Save as…")
        self.problem.hide()


def _write(
    name: str, result: RegionLayer, simplify: float, model: Model | None, path: Path, inputs: list[Path]
) -> str:
    kept, image_name = result.shown, result.picture.subject.image.path.name
    arrays = kept.image, kept.normalised, kept.labels, kept.k_map
    export(name, path, *arrays, inputs, simplify=simplify, made_with=model, image_name=image_name)
    return "the k map" if name == "kmap" else counted(kept.count, result.noun)
