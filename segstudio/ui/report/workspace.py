"""The Report workspace: findings and model above, the table in the middle, one image's pictures below."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QPushButton, QStackedWidget, QToolButton

from segstudio.core._support.words import counted
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.project import ProjectImage
from segstudio.core.report.text import TABLE_NOTE, size_title
from segstudio.ui.report.cards import Card, Invitation, model_sentences, truth_caveats
from segstudio.ui.report.controller import ReportController, Result, Sheet
from segstudio.ui.report.pictures import PictureStrip
from segstudio.ui.report.table import ScoreTable
from segstudio.ui.services.theme import icon
from segstudio.ui.state.context import Context, Workspace
from segstudio.ui.widgets.menu import Menu, StyleMenu
from segstudio.ui.widgets.parts import (
    GAP,
    ElidedText,
    column,
    describe,
    follow_action,
    holder,
    panel,
    row,
    splitter,
    tooltip,
)

_PURPOSE = (
    "Each image is segmented three ways into about the same number of regions: "
    "with the model's adaptive k, with one constant k, and by SLIC."
)
_TRUTH_TIP = (
    "A folder of label maps named as the images. The table then also shows how well they are covered."
)


class ReportWorkspace(Workspace):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.controller = ReportController(context, self)
        self._result: Result | None = None
        self._sheet: Sheet | None = None
        self._chosen: ProjectImage | None = None
        self._chosen_size: WorkingSize | None = None
        self.findings, self.model_card, self.problems = Card("Findings"), Card("Model"), Card("Problems")
        self.table, self.invitation = ScoreTable(), Invitation()
        self.pictures = PictureStrip(context, self.viewport)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.invitation)
        self._pages.addWidget(self.table)
        cards = holder(row((self.findings, 1), (self.model_card, 1), (self.problems, 1)))
        scores = panel(column(self._table_tools(), (self._pages, 1), margin=GAP, gap=6))
        self._picture_panel = panel(column(self._picture_tools(), (self.pictures, 1), margin=GAP, gap=6))
        self.setLayout(
            splitter(
                Qt.Orientation.Vertical, (cards, 105, 0), (scores, 305, 3), (self._picture_panel, 200, 2)
            )
        )

        controller = self.controller
        controller.changed.connect(self._refresh)
        controller.progressed.connect(self.invitation.show_progress)
        context.state.current_changed.connect(self._refresh)
        context.actions.bind(self, make_report=controller.start, export_report=controller.export)
        follow_action(self.invitation.start, context.actions["make_report"])
        self.invitation.cancel.clicked.connect(controller.cancel)
        self.table.row_chosen.connect(self._show_pictures)
        self.table.row_activated.connect(self.open_in_tune)

    def open_in_tune(self) -> None:
        if self._result and self._sheet and (line := self.table.chosen):
            size, default = self._sheet.table.working_size, self._result.report.model.default_size
            self.context.remembered.preview_size = "" if size == default else str(size)
            self.context.state.look_at(self._result.images[line.image].ref, size)
            self.context.actions["show_tune"].trigger()

    def go_back(self) -> None:
        self.controller.cancel()
        super().go_back()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self._chosen = self.context.state.image
            self.controller.set_visible(True)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self.controller.set_visible(False)
            self._show_sheet(None, None)

    def _table_tools(self) -> QBoxLayout:
        self.sizes = Menu("Working size", "Each of the project's working sizes has its own table.")
        self.sizes.chosen.connect(self._choose_size)
        self._note = ElidedText("muted")
        self._note.setToolTip(tooltip(TABLE_NOTE))
        self.truth, self.no_truth = QPushButton(icon("folder-outline"), ""), QToolButton()
        self.no_truth.setIcon(icon("close"))
        describe(self.truth, "Ground truth")
        describe(self.no_truth, "No ground truth", "Report without ground truth.")
        self.truth.clicked.connect(self._choose_truth)
        self.no_truth.clicked.connect(lambda: self.controller.set_truth_folder(None))
        self.export = follow_action(QPushButton("Export report…"), self.context.actions["export_report"])
        describe(self.export, "Export report", "As one HTML page with pictures, or as CSV (Ctrl+Shift+R).")
        self.problems_shown = QToolButton()
        self.problems_shown.setIcon(icon("alert-outline"))
        self.problems_shown.setCheckable(True)
        self.problems_shown.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        describe(self.problems_shown, "Show the problems", "Images that were left out, and results in doubt.")
        self.problems_shown.clicked.connect(self._refresh)
        truth = row(self.truth, self.no_truth, gap=0)
        return row(self.sizes, (self._note, 1), self.problems_shown, truth, self.export)

    def _picture_tools(self) -> QBoxLayout:
        self._image_name = ElidedText("heading")
        self.tune = QPushButton("Open in Tune")
        describe(self.tune, "Open in Tune", "Look at this image closely (Enter, in the table).")
        self.tune.clicked.connect(self.open_in_tune)
        return row((self._image_name, 1), StyleMenu(self.context.style), self.tune)

    def _choose_size(self, size: WorkingSize) -> None:
        self._chosen_size = size
        self._refresh()

    @property
    def _size(self) -> WorkingSize:
        """The default one at first, and not that of whichever question Label happened to ask last."""
        sizes = self.context.state.settings.working_sizes
        return self._chosen_size if self._chosen_size and self._chosen_size in sizes else sizes[0]

    def _choose_truth(self) -> None:
        if folder := self.context.files.folder("Choose the folder of ground truths"):
            self.controller.set_truth_folder(folder)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        controller, state, actions = self.controller, self.context.state, self.context.actions
        focus = self.window().focusWidget() or self
        result, sizes = controller.result, state.settings.working_sizes
        sheet = result.sheets[self._size] if result else None
        self._show_sheet(result, sheet)
        self._show_words(result, sheet)
        self.sizes.offer({size: size_title(size) for size in sizes}, self._size)
        folder = self.context.remembered.truth_folder
        name = self.fontMetrics().elidedText(folder.name if folder else "", Qt.TextElideMode.ElideMiddle, 150)
        self.truth.setText(f"Ground truth: {name.replace('&', '&&')}" if folder else "Ground truth…")
        self.truth.setToolTip(tooltip(str(folder) if folder else _TRUTH_TIP))
        self.no_truth.setVisible(folder is not None)
        actions.allow("make_report", controller.request is not None and not controller.is_running)
        actions.allow("export_report", bool(result and any(table.rows for table in result.report.tables)))
        self._show_page(bool(sheet and sheet.table.rows))
        if focus is self or self._pages.isAncestorOf(focus):  # Qt hands it on from whatever was hidden.
            self.setFocus()

    def _show_page(self, has_rows: bool) -> None:
        self._invite()
        self._pages.setCurrentWidget(self.table if has_rows else self.invitation)
        self._picture_panel.setVisible(has_rows)
        self._note.setText(TABLE_NOTE.partition(". ")[0] + "." if has_rows else "")
        self.setFocusProxy(self.table if has_rows else self.invitation)

    def _invite(self) -> None:
        controller, model, say = self.controller, self.context.model, self.invitation.say
        images = counted(len(self.context.state.images), "image")
        if controller.is_running:
            say("Making the report", _PURPOSE, running=True)
        elif not self.context.state.images:
            say("There are no images yet", "Drop some on the window, or press Ctrl+I.")
        elif model.is_stale:
            say("The model is learning from the latest verdicts", "The report can be made in a moment.")
        elif controller.request is None:
            say("There is no model to report on", f"{model.what_is_missing} Give them in Label (Ctrl+1).")
        elif controller.result:
            say("No image could be compared", "The reasons are listed under Problems.", can_start=True)
        elif controller.is_outdated:
            advice = "The model, the images or the ground truths have changed since it was made."
            say("The last report is out of date", advice, can_start=True)
        else:
            say(f"Does the model beat one constant k on your {images}?", _PURPOSE, can_start=True)

    def _show_words(self, result: Result | None, sheet: Sheet | None) -> None:
        live = self.context.model
        model = None if live.is_stale else live.current
        self.model_card.heading.setText("Model" if live.is_stale else live.origin)
        self.model_card.sentences.say(model_sentences(model, self._size) if model else [])
        self.findings.sentences.setPlaceholderText(
            "No score is defined for all three methods." if sheet else "They appear with the table."
        )
        caveats = truth_caveats(result.report.model, sheet.table) if result and sheet else []
        self.findings.say_in_full(sheet.findings + caveats if sheet else [])
        problems = sorted(result.report.problems if result else (), key=lambda each: not each.left_out)
        left_out = len({each.name for each in problems if each.left_out})
        self.problems_shown.setText(
            f"{left_out:,} left out" if left_out else counted(len(problems), "warning")
        )
        self.problems_shown.setVisible(bool(problems and sheet and sheet.table.rows))
        self.problems.sentences.say("Left out: " * each.left_out + each.message for each in problems)
        wanted = self.problems_shown.isChecked() or self.problems_shown.isHidden()
        self.problems.setVisible(bool(problems) and wanted)

    def _show_sheet(self, result: Result | None, sheet: Sheet | None) -> None:
        if sheet is self._sheet:
            return
        self._result, self._sheet = result, sheet
        self.pictures.clear()
        chosen = None
        if result and sheet and self._chosen:
            ref = self._chosen.ref
            chosen = next((each for each in sheet.table.rows if result.images[each.image].ref == ref), None)
        self.table.show_sheet(sheet, chosen)

    def _show_pictures(self) -> None:
        if self._result and self._sheet and (line := self.table.chosen):
            image, size = self._result.images[line.image], self._sheet.table.working_size
            self._chosen = image
            self._image_name.setText(line.image.name)
            self.pictures.show_image(image, self._result.report.model, size)
