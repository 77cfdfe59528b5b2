"""What every workspace is given, and what the studio may ask of one."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from segstudio.core.session.session import Session
from segstudio.ui.services.actions import Actions
from segstudio.ui.services.files import FileChooser
from segstudio.ui.services.viewing import Viewport, ViewStyle

ADDING = "add images"
"""The channel of the job that reads images into the project."""


class Context:
    """The session, its parts and the window's services. `tell` is for news, `warn` for problems."""

    def __init__(
        self,
        session: Session,
        actions: Actions,
        parent: QWidget,
        tell: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self.session, self.actions, self.tell, self.warn = session, actions, tell, warn
        self.state, self.model, self.jobs = session.state, session.model, session.jobs
        self.remembered = session.remembered
        self.style, self.files = ViewStyle(parent), FileChooser(parent, self.state.project.path.parent)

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

    def may_close(self) -> bool:
        """Asked before the project closes. It may ask the user about work that would be lost."""
        return True

    def leave(self) -> None:
        """The project is about to close."""
