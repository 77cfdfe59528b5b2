"""The open project at work. The window shows a session, and passes on what the user means to do."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import ClassVar

from segstudio.core.project import Project
from segstudio.core.session.child import Listener
from segstudio.core.session.events import Loop
from segstudio.core.session.fix_tiles import FixTiles
from segstudio.core.session.jobs import JobRunner
from segstudio.core.session.judging import Judging
from segstudio.core.session.learner import Learner, Trainer, TrainerProcess
from segstudio.core.session.live_model import LiveModel
from segstudio.core.session.project_state import ProjectState
from segstudio.core.session.remembered import Remembered


class Session:
    """Use it on the thread of `loop` alone. No call waits for computing: an event tells of each result."""

    trainer: ClassVar[Callable[[Loop, Listener], Trainer]] = TrainerProcess
    """A test may put a quicker one in its place."""

    def __init__(self, project: Project, observer: str, loop: Loop) -> None:
        self.jobs = JobRunner(loop)
        self.state = ProjectState(project, observer, self.jobs)
        self.model = LiveModel(self.state, self.jobs)
        self.remembered = Remembered(self.state)
        self.learner = Learner(self.state, self.jobs, partial(type(self).trainer, loop))
        self.fixing = FixTiles(self.state, self.model, self.learner, self.remembered, self.jobs)

    @cached_property
    def judging(self) -> Judging:
        """It starts on first use, at the question that the project was left on."""
        judging = Judging(self.state, self.model, self.remembered, self.jobs)
        self.fixing.moved.connect(lambda: judging.set_covered(self.fixing.active))
        return judging

    def close(self) -> None:
        """Stop all work and close the project. No event follows."""
        self.learner.trainer.close()
        self.jobs.shutdown()
        self.state.cache.frames.close()
        self.state.project.close()
