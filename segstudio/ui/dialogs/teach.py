"""Teach from ground truth."""

from functools import partial

from PySide6.QtWidgets import QComboBox, QDoubleSpinBox

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.zero import Zero
from segstudio.core.project import Change
from segstudio.core.session.history import VerdictEdit
from segstudio.core.session.teaching import (
    ExampleTeaching,
    Teaching,
    learns_from_examples,
    teach_examples,
    teach_project,
)
from segstudio.ui.dialogs.task import TaskDialog
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import add_field
from segstudio.ui.widgets.path_field import PathField

_PURPOSE = (
    "If you have label maps of these images, they can teach for you: as examples of what an object is, "
    "or as verdicts that choose the scale. One Undo takes it all back."
)
_USES = ("Examples, from which objects are learned", "Verdicts, which choose k")
_DETAIL_TIP = (
    "How many times worse it is to merge true regions than to split them: higher gives finer regions. "
    "Automatic takes the value that covers the ground truths best."
)
_ZEROS = {
    Zero.BACKGROUND: "Background",
    Zero.REGION: "A region like the others",
    Zero.UNKNOWN: "Pixels that nobody has labelled",
}


class TeachDialog(TaskDialog):
    stopped = "Stopped. Nothing was added."

    def __init__(self, context: Context) -> None:
        super().__init__(context, "Teach from ground truth", _PURPOSE, "Teach")
        choosers = {"Choose…": lambda: context.files.folder("Choose the folder of ground truths")}
        self.truth = PathField("Ground truths", choosers, "a folder of label maps named as the images")
        add_field(self.form, "Ground truths", self.truth, "Image files, polygons, NPY or BSDS .mat files.")
        self.zero = QComboBox()
        for meaning, title in _ZEROS.items():
            self.zero.addItem(title, meaning.value)
        add_field(self.form, "0 stands for", self.zero, "What the pixels that are 0, or in no polygon, are.")
        self.use = QComboBox()
        self.use.addItems(_USES)
        add_field(self.form, "Keep them as", self.use, "Examples suit images on which no k is right.")
        self.detail = QDoubleSpinBox(maximum=100, decimals=1, singleStep=0.5)
        self.detail.setSpecialValueText("Automatic")
        add_field(self.form, "Detail", self.detail, _DETAIL_TIP)
        project = context.state.project
        self.use.setCurrentIndex(bool(project.records) and not learns_from_examples(project))
        self.use.currentIndexChanged.connect(self._show_detail)
        self._show_detail()
        self.truth.set_path(context.remembered.truth_folder)
        self.truth.setFocus()

    def _show_detail(self) -> None:
        self.form.setRowVisible(self.detail, bool(self.use.currentIndex()))

    def begin(self) -> None:
        state, truth, detail = self.context.state, self.path_in(self.truth), self.detail.value() or None
        images, settings, zero = list(state.images), state.settings, Zero(self.zero.currentData())
        if state.project.read_only:
            raise SegstudioError(f"{state.project.path} is read-only, so nothing can be added.")
        if not images:
            raise SegstudioError("Add images to the project first.")
        if truth is None:
            raise SegstudioError("Choose the folder of ground truths.")
        if self.use.currentIndex():
            judge = partial(teach_project, images, settings, truth, detail, zero=zero)
            self.run("Judging images", judge, self._store)
        else:
            self.run("Reading ground truths", partial(teach_examples, images, truth, zero=zero), self._store)

    def _store(self, teaching: Teaching | ExampleTeaching) -> None:
        state = self.context.state

        def done(change: Change) -> None:
            self.context.remembered.truth_folder = self.path_in(self.truth)
            state.note_undoable(VerdictEdit("teaching", change))
            self.finish(str(teaching), [f"Left out: {problem}" for problem in teaching.problems])

        self.save("Saving", partial(teaching.store, state.project), done)
