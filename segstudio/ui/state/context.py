"""What every workspace is given, and what the studio may ask of one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtWidgets import QWidget

from segstudio.ui.dialogs.files import FileChooser
from segstudio.ui.services.jobs import JobRunner
from segstudio.ui.services.viewing import Viewport, ViewStyle
from segstudio.ui.shell.actions import Actions
from segstudio.ui.state.live_model import LiveModel
from segstudio.ui.state.project_state import ProjectState
from segstudio.ui.state.remembered import Remembered


@dataclass(frozen=True)
class Context:
    """The open project and the window's services. `tell` is for news, `warn` for problems."""

    state: ProjectState
    remembered: Remembered
    model: LiveModel
    jobs: JobRunner
    actions: Actions
    style: ViewStyle
    files: FileChooser
    tell: Callable[[str], None]
    warn: Callable[[str], None]

    def export(self, path: Path, write: Callable[[list[Path]], str]) -> None:
        """Run `write` on a worker. It is given the files that it must not replace, and says what it wrote."""
        inputs = self.state.inputs
        self.jobs.submit(
            f"export {path}",
            lambda _: write(inputs),
            lambda what: self.tell(f"Exported {what} to {path}."),
            title=f"Writing {path.name}",
            cancellable=False,
        )


class Workspace(QWidget):
    """One of Label, Tune and Report. It is built on first use, and should compute only while visible.

    The actions outlive it, so it connects to them through `Actions.bind`.
    """

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.viewport = Viewport(self)

    def complete(self) -> None:
        """Build the parts that were left for another turn of the event loop."""

    def step_image(self, step: int) -> None:
        if image := self.context.state.neighbour(step):
            self.context.state.look_at(image.ref)

    def go_back(self) -> None:
        """Escape was pressed."""
        self.setFocus()

    def leave(self) -> None:
        """The project is about to close."""
