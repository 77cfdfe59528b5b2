"""Video frames by number, through PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from segstudio.core._support.errors import import_extra
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Source
from segstudio.core.io.read.sources.kinds import file_state

# A playlist under a video's name would otherwise make FFmpeg open whatever it lists.
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf"}
_DECODED_RATHER_THAN_SOUGHT = 16
_MOST_REORDERED = 17


class VideoSource(Source):
    """Reading frames in order decodes each once, in constant memory."""

    may_be_stack = False

    def _open(self, resources: ExitStack) -> None:
        self._container: Any = None
        resources.callback(lambda: self._container and self._container.close())
        self._rewind()
        first = next(self._frames)
        self._times = _frame_times(first.pts, *file_state(self.path))
        self._next, self._last = 1, first
        self._size = {"width": first.width, "height": first.height}
        self._turns = round(first.rotation / 90) % 4
        shape = (first.width, first.height) if self._turns % 2 else (first.height, first.width)
        self.shapes = [shape]
        self._format, bands, dtype = _delivered(first.format)
        self.info = ImageInfo(shape, bands, dtype, len(self._times), is_photo=bands == 3, is_video=True)

    def _rewind(self) -> None:
        if self._container:
            self._container.close()
        self._container = _open_container(self.path)
        self._frames: Iterator[Any] = _decoded(self._container.demux(video=0))
        self._next = 0

    def _seek(self, frame: int) -> None:
        """Go to a frame by its time stamp; where that fails, to the start, from which frames are counted."""
        time = self._times[frame]
        if time is not None:
            self._container.seek(time, stream=self._container.streams.video[0])
            self._frames = _decoded(self._container.demux(video=0))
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
        pixels = np.atleast_3d(self._last.to_ndarray(format=self._format, **self._size))
        return np.rot90(pixels, self._turns), None


def _delivered(stored: Any) -> tuple[str, int, str]:
    """The pixel format, bands and type that keep all of a format's bits, and deep gray's very values."""
    bits = max(component.bits for component in stored.components)
    if bits <= 8:
        return "rgb24", 3, "uint8"
    if len(stored.components) == 1:
        return stored.name, 1, "uint16" if bits <= 16 else "float32"
    return "rgb48le", 3, "uint16"


def _decoded(packets: Iterable[Any]) -> Iterator[Any]:
    """The packets' frames. Those before the first frame may refer to a part that was cut off."""
    from av import InvalidDataError

    started = False
    for packet in packets:
        with suppress(*(() if started else (InvalidDataError,))):
            for frame in packet.decode():
                started = True
                yield frame


def _open_container(path: Path) -> Any:
    av = import_extra("av", "video", f"Reading {path}")
    # Before PyAV 19, which needs Python 3.12, a tag that is not UTF-8 would stop the file from opening.
    lenient = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
    return av.open(f"file:{path.absolute()}", container_options=_OPTIONS, **lenient)


@lru_cache(maxsize=8)
def _frame_times(first: int | None, path: Path, *_state: int) -> list[int | None]:
    """Time stamps from the `first` decodable one. Headers often lack the count, so packets are listed."""
    with _open_container(path) as container:
        stream = container.streams.video[0]
        packets = [(packet.pts, packet.is_discard) for packet in container.demux(stream) if packet.size]
        is_avi = (
            container.format.name == "avi"
        )  # Its count includes dropped frames, and its stamps are guesses.
        if len(packets) < stream.frames and not is_avi and not any(discard for _, discard in packets):
            raise EOFError
    times = [time for time, discard in packets if not discard]
    if is_avi or first is None or None in times:
        return [None] * (len(times) - _lost_at_start(path))
    return sorted(time for time in times if time >= first)


def _lost_at_start(path: Path) -> int:
    """How many packets give no frame, up to a little after the first key frame."""
    with _open_container(path) as container:
        stream, fed = container.streams.video[0], 0

        def start() -> Iterator[Any]:
            nonlocal fed
            after_key = 0
            for packet in container.demux(stream):
                after_key += bool(after_key or packet.is_keyframe)
                if after_key > _MOST_REORDERED:
                    break
                if packet.size:
                    fed += not packet.is_discard
                    yield packet

        frames = sum(1 for _ in _decoded(start())) + len(stream.decode(None))
        return fed - frames
