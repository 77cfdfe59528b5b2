"""The image that Tune looks at: the project's current one, or any other frame of its file."""

from dataclasses import replace

from segstudio.core.project import ProjectImage
from segstudio.core.session.project_state import ProjectState
from segstudio.ui.tune.work_queue import WorkQueue


class FrameCursor:
    """It moves on only when a frame has been shown, so that a fast scrub shows frames rather than none."""

    def __init__(self, state: ProjectState, queue: WorkQueue) -> None:
        self._state, self._queue = state, queue
        self._followed: ProjectImage | None = None
        self.image: ProjectImage | None = None
        self.count = 1
        self.wanted = 0
        self.playing = False

    @property
    def upcoming(self) -> ProjectImage | None:
        """The frame that playing comes to next."""
        if self.playing and self.image and self.image.ref.frame == self.wanted < self.count - 1:
            return self._frame_of(self.image, self.wanted + 1)
        return None

    def follow_project(self) -> None:
        current = self._state.image
        if current != self._followed:
            if not (current and self.image and current.ref.digest == self.image.ref.digest):
                self.count = 1
            self._followed = self.image = current
            self.wanted, self.playing = current.ref.frame if current else 0, False

    def go_to(self, frame: int) -> None:
        self.wanted, self.playing = min(max(frame, 0), self.count - 1), False
        self._queue.touch()

    def toggle_playing(self) -> None:
        self.playing = not self.playing
        if self.playing and self.wanted == self.count - 1:
            self.wanted = 0
        self._queue.touch()

    def advance(self) -> None:
        """The present frame is done: head for the wanted one."""
        if self.image is None:
            return
        if self.playing and self.wanted == self.image.ref.frame:
            self.playing = self.wanted < self.count - 1
            self.wanted += self.playing
        if self.wanted != self.image.ref.frame:
            self.image = self._frame_of(self.image, self.wanted)
            if self._state.find(self.image.ref):
                self._followed = self.image
                self._state.look_at(self.image.ref)
            self._queue.touch()

    def _frame_of(self, image: ProjectImage, frame: int) -> ProjectImage:
        ref = image.ref.at_frame(frame)
        return self._state.find(ref) or replace(image, ref=ref)
