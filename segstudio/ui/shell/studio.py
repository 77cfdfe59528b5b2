"""An open project: the header, and the three workspaces under it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStackedWidget, QWidget

from segstudio.core.project import Project
from segstudio.core.session.history import Edit
from segstudio.core.session.session import Session
from segstudio.ui.label.workspace import LabelWorkspace
from segstudio.ui.report.workspace import ReportWorkspace
from segstudio.ui.services.actions import COMMANDS, Actions
from segstudio.ui.services.loop import QtLoop
from segstudio.ui.services.preferences import Preferences
from segstudio.ui.shell.header import HeaderBar
from segstudio.ui.shell.project_commands import ProjectCommands
from segstudio.ui.state.context import Context, Workspace
from segstudio.ui.tune.workspace import TuneWorkspace
from segstudio.ui.widgets.parts import column

WORKSPACES: dict[str, Callable[[Context], Workspace]] = {
    "label": LabelWorkspace,
    "tune": TuneWorkspace,
    "report": ReportWorkspace,
}
_PAN = 0.2
_TURN = 3


class Studio(QWidget):
    def __init__(
        self,
        project: Project,
        actions: Actions,
        preferences: Preferences,
        tell: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        super().__init__()
        session = Session(project, preferences.observer, QtLoop(self))
        self.context = Context(session, actions, self, tell, warn)
        state, jobs = session.state, session.jobs
        jobs.failed.connect(warn)
        session.learner.told.connect(tell)
        state.observer_changed.connect(lambda: preferences.set("observer", state.observer))
        state.history_changed.connect(self._refresh_undo)
        state.retraced.connect(self._tell_retraced)
        actions.bind(self, **dict.fromkeys(COMMANDS, jobs.give_way))
        self.commands = ProjectCommands(self.context, self)
        self.header = HeaderBar(self.context)
        self.header.workspaces.chosen.connect(self.show_workspace)
        self.workspaces: dict[str, Workspace] = {}
        self._pages = QStackedWidget()
        self.setLayout(column(self.header, (self._pages, 1)))
        actions.bind(
            self,
            **{f"show_{name}": lambda name=name: self.show_workspace(name) for name in WORKSPACES},
            undo=state.undo,
            redo=state.redo,
            next_style=self.context.style.choose_next,
            peek=lambda: self.context.style.peek(True),
            previous_image=lambda: self.workspace.step_image(-1),
            next_image=lambda: self.workspace.step_image(1),
            zoom_in=lambda: self.workspace.viewport.zoom(1.5),
            zoom_out=lambda: self.workspace.viewport.zoom(1 / 1.5),
            zoom_fit=lambda: self.workspace.viewport.fit(),
            pan_left=lambda: self.workspace.viewport.pan(-_PAN, 0),
            pan_right=lambda: self.workspace.viewport.pan(_PAN, 0),
            pan_up=lambda: self.workspace.viewport.pan(0, -_PAN),
            pan_down=lambda: self.workspace.viewport.pan(0, _PAN),
            back=lambda: self.workspace.go_back(),
        )
        self._refresh_undo()

    def start(self, paths: list[Path], appear: Callable[[], None]) -> None:
        """Check the project's images, add those at `paths`, build Label, and then `appear`.

        Each takes a turn of the event loop: together they would stall the window.
        """

        def show() -> None:
            appear()
            self.show_workspace("label")

        self.context.jobs.give_way()
        self.commands.check_then_add(paths, restore=not any(map(Path.is_dir, paths)))
        self._in_turns(lambda: self._build("label"), lambda: self._build("label").complete(), show)

    def _in_turns(self, step: Callable[[], object], *later: Callable[[], object]) -> None:
        def take() -> None:
            with self.context.jobs.giving_way():
                step()
            if later:
                self._in_turns(*later)

        QTimer.singleShot(_TURN, self, take)

    def _build(self, name: str) -> Workspace:
        if name not in self.workspaces:
            self.workspaces[name] = WORKSPACES[name](self.context)
            self._pages.addWidget(self.workspaces[name])
        return self.workspaces[name]

    def show_workspace(self, name: str) -> None:
        with self.context.jobs.giving_way():
            self.workspace = self._build(name)
            self._pages.setCurrentWidget(self.workspace)
        self.header.workspaces.set_current(name)
        self.context.actions.show_workspace(name)
        self.workspace.setFocus()

    def may_close(self) -> bool:
        return all(workspace.may_close() for workspace in self.workspaces.values())

    def shut_down(self) -> None:
        """Stop all work and close the project. Nothing here may be used afterwards."""
        for workspace in self.workspaces.values():
            workspace.leave()
        self.hide()
        self.context.session.close()
        self.deleteLater()

    def _refresh_undo(self) -> None:
        state, actions = self.context.state, self.context.actions
        actions.allow("undo", bool(state.undoable))
        actions.allow("redo", bool(state.redoable))

    def _tell_retraced(self, edit: Edit, undone: bool) -> None:
        self.context.tell(f"{'Undid' if undone else 'Redid'} the {edit.words}.")
