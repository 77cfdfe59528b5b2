"""Reading a project's images whole, with the last video kept open."""

import threading
from collections.abc import Hashable
from contextlib import ExitStack

from segstudio.core.imaging.image import Image
from segstudio.core.io.read.images import ImageInfo, probe_image, read_image
from segstudio.core.io.read.ranges import with_range
from segstudio.core.io.read.sources.base import Source
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.project.entries import ProjectImage


class FrameReader:
    """For any thread. A video opened anew for each frame would be decoded from the key frame before it."""

    def __init__(self) -> None:
        self._video: tuple[Hashable, Source] | None = None
        self._open, self._lock = ExitStack(), threading.Lock()

    def info(self, image: ProjectImage) -> ImageInfo:
        video = self._video
        return video[1].info if video and video[0] == (image.path, image.stamp) else probe_image(image.path)

    def read(self, image: ProjectImage) -> Image:
        if not self.info(image).is_video:
            return read_image(image.path, image.ref.frame)
        with self._lock:
            # A read that fails leaves the decoder in an unknown place.
            video, self._video = self._video, None
            if video is None or video[0] != (image.path, image.stamp):
                self._open.close()
                video = (image.path, image.stamp), self._open.enter_context(open_source(image.path))
            frame, self._video = video[1].read(image.ref.frame), video
            return with_range(frame, video[1], None, {})

    def close(self) -> None:
        with self._lock:
            self._video = None
            self._open.close()
