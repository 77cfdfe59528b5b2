"""The open project at work. The window shows a session, and passes on what the user means to do."""

from functools import cached_property

from segstudio.core.project import Project
from segstudio.core.session.events import Loop
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.judging import Judging
from segstudio.core.session.live_model import LiveModel
from segstudio.core.session.project_state import ProjectState
from segstudio.core.session.remembered import Remembered


class Session:
    """Use it on the thread of `loop` alone. No call waits for computing: an event tells of each result."""

    def __init__(self, project: Project, observer: str, loop: Loop) -> None:
        self.jobs = JobRunner(loop)
        self.state = ProjectState(project, observer, self.jobs)
        self.model = LiveModel(self.state, self.jobs)
        self.remembered = Remembered(self.state)

    @cached_property
    def judging(self) -> Judging:
        """It starts on first use, at the question that the project was left on."""
        return Judging(self.state, self.model, self.remembered, self.jobs)

    def close(self) -> None:
        """Stop all work and close the project. No event follows."""
        self.jobs.shutdown()
        self.state.cache.frames.close()
        self.state.project.close()
