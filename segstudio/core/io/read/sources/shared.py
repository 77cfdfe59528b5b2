"""One file that many threads read at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from segstudio.core._support.cache import MemoryCache
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Pyramid, Source
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.limits import TILE_IT, check_fits

_KEPT_ROWS = 64


class SharedSource(Pyramid):
    """Lends each thread a source of its own, and keeps what neighbouring windows would decode again.

    That is the whole of a picture, and the rows of a file in strips.
    """

    def __init__(self, source: Source, kept_bytes: int) -> None:
        self.path, self.reading, self.info = source.path, source.reading, source.info
        self.shapes, self.windowed = source.shapes, source.windowed
        self._pieces = [source.piece(level) for level in range(len(source.shapes))]
        self._idle, self._lock, self._is_closed = [source], threading.Lock(), False
        self._kept: MemoryCache[Image] = MemoryCache(kept_bytes)

    def close(self) -> None:
        """A read that is under way, or comes later, closes its own source."""
        with self._lock:
            idle, self._idle, self._is_closed = self._idle, [], True
        for source in idle:
            source.close()
        self._kept.clear()

    def piece(self, level: int) -> tuple[int, int]:
        return self._pieces[level]

    def frame_info(self, frame: int) -> ImageInfo:
        with self._lent() as source:
            return source.frame_info(frame)

    def is_empty(self, frame: int, window: Rect) -> bool:
        with self._lent() as source:
            return source.is_empty(frame, window)

    def read(self, frame: int, level: int = 0, window: Rect | None = None) -> Image:
        height, width = self.shapes[level]
        window = window or Rect.whole((height, width))
        tall, wide = self.piece(level)
        rows = tall * -(-_KEPT_ROWS // tall)
        needed = (window.height + 2 * rows) * width * (self.info.pixel_bytes + 1)
        if self.windowed and (wide < width or window.width == width or needed > self._kept.limit):
            return self._read(frame, level, window)
        pixels = np.empty((window.height, window.width, self.info.band_count), self.info.dtype)
        valid = np.empty(pixels.shape[:2], bool)
        for top in range(window.y // rows * rows, window.y + window.height, rows):
            strip = Rect(0, top, width, min(rows, height - top))
            image = self._kept_strip(frame, level, strip)
            inside = window.relative_to(strip).grown(0, image.shape).slices
            target = strip.relative_to(window).grown(0, valid.shape).slices
            pixels[target], valid[target] = image.pixels[inside], image.valid[inside]
        return replace(image, pixels=pixels, valid=valid)

    def _kept_strip(self, frame: int, level: int, strip: Rect) -> Image:
        return self._kept.get((frame, level, strip), lambda: self._read(frame, level, strip))

    def _read(self, frame: int, level: int, window: Rect) -> Image:
        if not self.windowed:
            check_fits(self.path, self.info, self.shapes[level], way_out=TILE_IT)
        with self._lent() as source:
            return source.read(frame, level, window)

    @contextmanager
    def _lent(self) -> Iterator[Source]:
        with self._lock:
            source = self._idle.pop() if self._idle else None
        source = source or open_source(self.path, reading=self.reading)
        is_sound = False
        try:
            yield source
            is_sound = True  # A read that fails leaves a decoder in an unknown place.
        finally:
            with self._lock:
                if is_kept := is_sound and not self._is_closed:
                    self._idle.append(source)
            if not is_kept:
                source.close()
