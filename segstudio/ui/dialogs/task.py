"""A dialog that asks for options, runs a long job, and says how it went."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFormLayout, QProgressBar, QPushButton

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, TimeLeft
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import STRETCH, column, panel, row, text
from segstudio.ui.widgets.path_field import PathField
from segstudio.ui.widgets.sentences import Sentences

Result = TypeVar("Result")


class TaskDialog(QDialog):
    """Subclasses fill `form`, and their `begin` calls `run`. Escape stops the job, and then closes."""

    stopped = "Stopped."

    def __init__(self, context: Context, title: str, purpose: str, verb: str) -> None:
        super().__init__(context.files.parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.context = context
        self.form = QFormLayout()
        self.form.setContentsMargins(12, 12, 12, 12)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.purpose, self.status = text(purpose, "muted", wrap=True), text(wrap=True)
        self.problem = text(role="warning", wrap=True)
        self.details = Sentences("Problems")
        self._options, self._details = panel(self.form), panel(column(self.details, margin=12))
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress")
        self.start, self.dismiss = QPushButton(verb, default=True), QPushButton("Cancel", autoDefault=False)
        self.start.setObjectName("primary")
        self.start.clicked.connect(self._start)
        self.dismiss.clicked.connect(self.reject)
        self.buttons = row(STRETCH, self.dismiss, self.start)
        parts = self.purpose, self._options, self.status, self._bar, self.problem, (self._details, 1)
        self._column = column(*parts, self.buttons, margin=14)
        self.setLayout(self._column)
        self._details.setMinimumHeight(9 * self.fontMetrics().height())
        self.setMinimumWidth(82 * self.fontMetrics().horizontalAdvance("n"))
        self._channel, self._activity, self.is_running = f"task {title}", "", False
        for part in (self.status, self._bar, self.problem, self._details):
            part.hide()

    def begin(self) -> None:
        """Check the options, raising SegstudioError, and start the job."""
        raise NotImplementedError

    def path_in(self, field: PathField) -> Path | None:
        return field.path(self.context.state.project.path.parent)

    def run(self, activity: str, work: Callable[[Progress], Result], done: Callable[[Result], None]) -> None:
        self.context.jobs.submit(self._channel, work, done, failed=self._refuse, progressed=self._advance)
        self._show_activity(activity)

    def save(self, activity: str, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        """Write to the project, which cannot be stopped."""
        self.context.state.writer.write(work, done, slow=True, failed=self._refuse)
        self._show_activity(activity)
        self.dismiss.setEnabled(False)

    def finish(self, summary: str, problems: Sequence[str]) -> None:
        """Put the outcome in place of the options."""
        self.is_running = False
        self.status.setText(summary)
        self.details.say(problems)
        self._details.setVisible(bool(problems))
        for part in (self.purpose, self._options, self._bar, self.start):
            part.hide()
        self.dismiss.setText("Close")
        self.dismiss.setEnabled(True)
        self.dismiss.setDefault(True)
        self.dismiss.setFocus()
        self.context.tell(summary)
        self._fit()

    def reject(self) -> None:
        if not self.is_running:
            super().reject()
        elif self.dismiss.isEnabled():
            self.context.jobs.cancel(self._channel)
            self._refuse(self.stopped)

    def _start(self) -> None:
        try:
            self.begin()
        except SegstudioError as error:
            self._refuse(str(error))

    def _refuse(self, message: str) -> None:
        was_running = self.is_running
        self.problem.setText(message)
        self._show_running(False)
        if was_running:
            self.start.setFocus()

    def _advance(self, done: int, total: int) -> None:
        self._bar.setMaximum(total)
        self._bar.setValue(done)
        left = self._time_left(done, total)
        words = f": {done:,} of {total:,}{left and ', '}{left}" if total else "…"
        self.status.setText(self._activity + words)

    def _show_activity(self, activity: str) -> None:
        self._activity, self._time_left = activity, TimeLeft()
        self._advance(0, 0)
        self._show_running(True)
        self.dismiss.setFocus()

    def _show_running(self, running: bool) -> None:
        self.is_running = running
        for part in (self._options, self.start):
            part.setEnabled(not running)
        for shown in (self.status, self._bar):
            shown.setVisible(running)
        self.problem.setVisible(not running)
        self.dismiss.setText("Stop" if running else "Cancel")
        self.dismiss.setEnabled(True)
        self._fit()

    def _fit(self) -> None:
        self._column.activate()
        self.resize(self.width(), self._column.totalHeightForWidth(self.width()))
