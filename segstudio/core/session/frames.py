"""Reading a project's images, with the last video and the last few rasters kept open."""

import threading
from collections.abc import Hashable
from contextlib import ExitStack

from segstudio.core.imaging.image import Image
from segstudio.core.io.read.images import ImageInfo, probe_image, read_image
from segstudio.core.io.read.ranges import with_range
from segstudio.core.io.read.raster import Raster
from segstudio.core.io.read.sources.base import Source
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.project.entries import ProjectImage

_OPEN_RASTERS, _KEPT_BYTES = 2, 2**27


def _key(image: ProjectImage) -> Hashable:
    return image.path, image.stamp, image.reading


class FrameReader:
    """For any thread. A video opened anew for each frame would be decoded from the key frame before it."""

    def __init__(self) -> None:
        self._video: tuple[Hashable, Source] | None = None
        self._open, self._lock = ExitStack(), threading.Lock()
        self._rasters: dict[Hashable, Raster] = {}
        self._rasters_lock = threading.Lock()

    def raster(self, image: ProjectImage) -> Raster:
        key = _key(image), image.ref.frame
        with self._rasters_lock:
            raster = self._rasters.pop(key, None)
            raster = self._rasters[key] = raster or Raster(
                image.path, image.ref.frame, image.reading, _KEPT_BYTES
            )
            if len(self._rasters) > _OPEN_RASTERS:
                self._rasters.pop(next(iter(self._rasters))).close()
        return raster

    def info(self, image: ProjectImage) -> ImageInfo:
        video = self._video
        return video[1].info if video and video[0] == _key(image) else probe_image(image.path, image.reading)

    def read(self, image: ProjectImage) -> Image:
        if not self.info(image).is_video:
            return read_image(image.path, image.ref.frame, **dict(image.reading))
        with self._lock:
            # A read that fails leaves the decoder in an unknown place.
            video, self._video = self._video, None
            if video is None or video[0] != _key(image):
                self._open.close()
                video = _key(image), self._open.enter_context(open_source(image.path, reading=image.reading))
            frame, self._video = video[1].read(image.ref.frame), video
            return with_range(frame, video[1], None, {})

    def close(self) -> None:
        with self._rasters_lock:
            while self._rasters:
                self._rasters.popitem()[1].close()
        with self._lock:
            self._video = None
            self._open.close()
