"""How the window speaks: a banner for problems, and the status bar for news and running jobs."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QToolButton, QWidget

from segstudio.core.session.jobs import JobRunner
from segstudio.ui.widgets.parts import STRETCH, deferred, describe, row, text


class Banner(QFrame):
    """A problem stays until it is dismissed, and never takes the keyboard."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.message = text(role="warning", wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        dismiss = QToolButton()
        dismiss.setText("Dismiss")
        describe(dismiss, "Dismiss the message")
        dismiss.clicked.connect(self.hide)
        layout = row((self.message, 1), dismiss)
        layout.setContentsMargins(12, 4, 6, 4)
        self.setLayout(layout)
        self.hide()

    def say(self, message: str) -> None:
        self.message.setText(message)
        self.show()


class JobStatus(QWidget):
    """The latest titled job, once it has run long enough to be noticed."""

    def __init__(self, jobs: JobRunner) -> None:
        super().__init__()
        self._jobs = jobs
        self._title = text(role="muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedWidth(140)
        self.cancel = QToolButton()
        self.cancel.setText("Cancel")
        self.cancel.setStyleSheet("padding: 0 4px")
        self.cancel.setFixedHeight(self.fontMetrics().height() + 2)
        describe(self.cancel, "Cancel the running job")
        self.cancel.clicked.connect(self._cancel)
        self.setLayout(row(STRETCH, self._title, self._bar, self.cancel))
        self._appear = deferred(self, self.show, 250)
        jobs.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        jobs = self._jobs.titled()
        if not jobs:
            self._appear.stop()
            self.hide()
            return
        done, total = jobs[-1].progress
        self._title.setText(jobs[-1].title)
        self.cancel.setVisible(jobs[-1].cancellable)
        self._bar.setMaximum(total)
        self._bar.setValue(done)
        if self.isHidden() and not self._appear.isActive():
            self._appear.start()

    def _cancel(self) -> None:
        for job in self._jobs.titled()[-1:]:
            self._jobs.cancel(job.channel)
