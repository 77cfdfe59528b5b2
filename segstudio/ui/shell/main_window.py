"""The window: menus, the start page, and one project at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from segstudio.core._support.progress import Progress
from segstudio.core.session.jobs import JobRunner
from segstudio.ui.dialogs.shortcuts import ShortcutSheet
from segstudio.ui.services.actions import Actions
from segstudio.ui.services.files import FileChooser, image_filter
from segstudio.ui.services.loop import QtLoop
from segstudio.ui.services.preferences import Preferences
from segstudio.ui.services.theme import DARK, app_icon, apply_theme, colours
from segstudio.ui.shell import loading
from segstudio.ui.shell.start_page import StartPage
from segstudio.ui.widgets.notices import Banner, JobStatus
from segstudio.ui.widgets.parts import GAP, column, holder

if TYPE_CHECKING:
    from segstudio.core.project import Project
    from segstudio.ui.shell.studio import Studio

_NEWS_LASTS = 10_000


class MainWindow(QMainWindow):
    """It imports nothing heavy, so that it is on the screen while the rest loads."""

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setWindowIcon(app_icon())
        self.preferences, self.commands, self.jobs = Preferences(), Actions(self), JobRunner(QtLoop(self))
        self.studio: Studio | None = None
        self.commands.fill(self.menuBar())
        self.banner, self.start_page, self._pages = Banner(), StartPage(self.commands), QStackedWidget()
        self.start_page.project_chosen.connect(lambda path: self.open([path]))
        self._pages.addWidget(self.start_page)
        layout = column(self.banner, (self._pages, 1))
        layout.setContentsMargins(GAP, 4, GAP, 0)
        self.setCentralWidget(holder(layout))
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setFixedHeight(self.fontMetrics().height() + 9)
        self._files = FileChooser(self, Path.home())
        self.commands.bind(
            self,
            open_folder=lambda: self.open(
                [path] if (path := self._files.folder("Open a folder of images")) else []
            ),
            open_files=lambda: self.open(
                self._files.open_many("Open", image_filter("Projects and images", ".segstudio"))
            ),
            open_sample=lambda: self._open(loading.open_sample),
            close_project=lambda: self.close_project() if self._may_close() else None,
            quit=self.close,
            toggle_theme=self._toggle_theme,
            shortcuts=lambda: ShortcutSheet(self).open(),
        )
        self.resize(1280, 720)
        self.restoreGeometry(self.preferences.geometry)
        self.close_project()

    def warm_up(self) -> None:
        """Load the plotting library and the kernels, so that they are there when a project opens."""
        loading.load_widgets()
        self.commands.load_icons()

        def loaded(_: None) -> None:
            self.start_page.preparing.hide()
            loading.warm_up_widgets()
            self.jobs.submit("warm up", loading.warm_up_kernels)

        self.jobs.submit("load", loading.load_core, loaded, progressed=self._say_preparing)

    def open(self, paths: list[Path], project_path: Path | None = None) -> None:
        if paths or project_path:
            self._open(lambda current: loading.open_paths(paths, project_path, current))

    def close_project(self) -> None:
        if self.studio:
            self.studio.shut_down()
            self._job_status.deleteLater()
            del self._job_status  # Through its jobs, it would keep the session and its caches.
            self.studio = None
        self.banner.hide()
        self.start_page.show_opening(False)
        self.statusBar().clearMessage()
        self.setWindowTitle("segstudio")
        self.commands.show_workspace(None)
        self.start_page.show_recent(self.preferences.recent)
        self._pages.setCurrentWidget(self.start_page)
        self.start_page.setFocus()

    def tell(self, news: str) -> None:
        self.statusBar().showMessage(news, _NEWS_LASTS)

    def _may_close(self) -> bool:
        return self.studio is None or self.studio.may_close()

    def _open(self, opener: "Callable[[Project | None], tuple[Project, list[Path]]]") -> None:
        current = self.studio.context.state.project if self.studio else None

        def work(progress: Progress) -> "tuple[Project, list[Path]]":
            loading.load_core(progress)
            return opener(current)

        def failed(message: str) -> None:
            self.start_page.show_opening(False)
            self.banner.say(message)

        if not self.jobs.is_busy("open"):  # A dropped answer would leave its project open.
            self.start_page.show_opening(True)
            self.jobs.submit(
                "open",
                work,
                lambda opened: self._show_project(*opened),
                failed=failed,
                progressed=self._say_preparing,
            )

    def _say_preparing(self, done: int, total: int) -> None:
        self.start_page.preparing.show()

    def _show_project(self, project: "Project", paths: list[Path]) -> None:
        from segstudio.ui.shell.studio import Studio

        if self.studio and self.studio.context.state.project is project:
            self.studio.commands.add(paths)
            return
        if not self._may_close():
            project.close()
            return
        self.close_project()
        self.start_page.show_opening(True)
        self.studio = studio = Studio(project, self.commands, self.preferences, self.tell, self.banner.say)
        self._job_status = JobStatus(self.studio.context.jobs)
        self.statusBar().addPermanentWidget(self._job_status)
        self._job_status.hide()
        self._pages.addWidget(self.studio)
        self.studio.start(paths, lambda: self._pages.setCurrentWidget(studio))
        self.setWindowTitle(f"{project.path.stem}{' (read-only)' * project.read_only} – segstudio")
        self.preferences.note_recent(project.path)
        read_only = [f"{project.path} is read-only: you can look and export, but not judge."]
        if notes := project.notes + read_only * project.read_only:
            self.banner.say(" ".join(notes))

    def _toggle_theme(self) -> None:
        name = "light" if colours() is DARK else "dark"
        self.preferences.set("theme", name)
        apply_theme(name)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        event.acceptProposedAction()
        if self.studio is None or not self.studio.commands.take_dropped(paths):
            self.open(paths)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if self.studio and not event.isAutoRepeat():
            self.studio.context.style.peek(False)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.studio:  # The release may go elsewhere.
            self.studio.context.style.peek(False)
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close():
            event.ignore()
            return
        self.preferences.set("geometry", self.saveGeometry())
        self.hide()  # At once, though a running kernel has yet to return.
        self.close_project()
        self.jobs.shutdown()
        event.accept()
