"""Video frames by number, through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from segstudio.core.extras import import_extra
from segstudio.core.io.sources.base import ImageInfo, Source
from segstudio.core.io.sources.kinds import file_state
from segstudio.core.tiles import Rect

# A playlist under a video's name would otherwise make FFmpeg open whatever it lists.
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf"}
_DECODED_RATHER_THAN_SOUGHT = 16


class VideoSource(Source):
    """Reading frames in order decodes each once, in constant memory."""

    def _open(self, resources: ExitStack) -> None:
        self._container: Any = None
        resources.callback(lambda: self._container and self._container.close())
        self._rewind()
        self._times = _frame_times(*file_state(self.path))
        first = next(self._frames)
        self._next, self._last = 1, first
        self._size = {"width": first.width, "height": first.height}
        self._turns = round(first.rotation / 90) % 4
        shape = (first.width, first.height) if self._turns % 2 else (first.height, first.width)
        self.shapes = [shape]
        self.info = ImageInfo(shape, 3, "uint8", len(self._times), is_photo=True, is_video=True)

    def _rewind(self) -> None:
        if self._container:
            self._container.close()
        self._container = _open_container(self.path)
        self._frames: Iterator[Any] = self._container.decode(video=0)
        self._next = 0

    def _seek(self, frame: int) -> None:
        """Go to a frame by its time stamp; where that fails, to the start, from which frames are counted."""
        time = self._times[frame]
        if time is not None:
            self._container.seek(time, stream=self._container.streams.video[0])
            self._frames = self._container.decode(video=0)
            found = next((each for each in self._frames if each.pts is None or each.pts >= time), None)
            if found is not None and found.pts == time:
                self._next, self._last = frame + 1, found
                return
        self._rewind()

    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, None]:
        far = frame > self._next + _DECODED_RATHER_THAN_SOUGHT and self._times[frame] is not None
        if frame < self._next - 1 or far:
            self._seek(frame)
        while self._next <= frame:
            self._next, self._last = self._next + 1, next(self._frames)
        return np.rot90(self._last.to_ndarray(format="rgb24", **self._size), self._turns), None


def _open_container(path: Path) -> Any:
    av = import_extra("av", "video", f"Reading {path}")
    # Before PyAV 19, which needs Python 3.12, a tag that is not UTF-8 would stop the file from opening.
    lenient = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
    return av.open(f"file:{path.absolute()}", container_options=_OPTIONS, **lenient)


@lru_cache(maxsize=8)
def _frame_times(path: Path, *_state: int) -> list[int | None]:
    """Each frame's time stamp. Headers often lack the count, so the packets are listed, undecoded."""
    with _open_container(path) as container:
        stream = container.streams.video[0]
        packets = [(packet.pts, packet.is_discard) for packet in container.demux(stream) if packet.size]
        is_avi = (
            container.format.name == "avi"
        )  # Its count includes dropped frames, and its stamps are guesses.
        if len(packets) < stream.frames and not is_avi and not any(discard for _, discard in packets):
            raise EOFError
    times = [time for time, discard in packets if not discard]
    return [None] * len(times) if is_avi or None in times else sorted(times)
