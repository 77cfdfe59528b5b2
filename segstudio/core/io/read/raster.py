"""A frame of any size, read by window from any number of threads."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.image import Image, plain
from segstudio.core.imaging.normalised import BandMapping, NormalisedImage, needs_range, normalise
from segstudio.core.imaging.reading import AS_STATED, Reading
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.ranges import file_range
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.limits import check_fits
from segstudio.core.io.read.sources.shared import SharedSource
from segstudio.core.io.read.windows import averaged, placed, sampled

LARGE_PIXELS = 128_000_000
"""Above this, a working size is averaged from an overview, where the file has one."""
_KEPT_BYTES = 2**28


class Raster:
    """To be closed by `with`. A pickled one opens its file anew. A stack needs its `frame`.

    Of a file in strips, up to `kept_bytes` of rows are kept for the windows beside the last.
    """

    def __init__(
        self,
        path: str | Path,
        frame: int | None = 0,
        reading: Reading = AS_STATED,
        kept_bytes: int = _KEPT_BYTES,
    ) -> None:
        self.path, self.reading = Path(path), reading
        self._source = SharedSource(open_source(path, reading=reading), kept_bytes)
        try:
            self.frame = self._source.checked_frame(frame)
            self.info = self._source.frame_info(self.frame)
        except BaseException:
            self.close()
            raise
        self.windowed = self._source.windowed

    def __reduce__(self) -> tuple[type[Self], tuple[Path, int, Reading]]:
        return type(self), (self.path, self.frame, self.reading)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()

    def read(self, window: Rect | None = None) -> Image:
        """The file's own pixels, with the window's place on the map."""
        window = window or Rect.whole(self.info.shape)
        check_fits(self.path, self.info, (window.height, window.width))
        image = self._source.read(self.frame, 0, window)
        return placed(image.pixels, image.valid, self.info, window)

    def is_empty(self, window: Rect) -> bool:
        """Whether the file's index shows that no pixel there is valid. False may also mean unknown."""
        return self._source.is_empty(self.frame, window)

    def overview(self, long_side: int) -> Image:
        """A quick small version in the file's own type, with a long side from `long_side` to twice that."""
        return sampled(self._source, self.frame, long_side)

    def ranged(self, mapping: BandMapping) -> BandMapping:
        """`mapping`, with the whole file's intensity range if it needs one."""
        if mapping.range or not needs_range(self.info.dtype):
            return mapping
        return mapping.model_copy(update={"range": file_range(self.path, mapping.use, self.reading)})

    def normalised(
        self,
        mapping: BandMapping,
        shape: tuple[int, int],
        window: Rect | None = None,
        progress: Progress = no_progress,
    ) -> NormalisedImage:
        """`window` of the frame as reduced to `shape`, on the 0..255 scale: exactly a crop of the whole."""
        mapping, level = self.ranged(mapping), None if math.prod(self.info.shape) > LARGE_PIXELS else 0
        return self.converted(lambda image: normalise(image, mapping), shape, window, progress, level)

    def reduced(
        self, shape: tuple[int, int], window: Rect | None = None, progress: Progress = no_progress
    ) -> Image:
        """`window` of the frame as reduced to `shape`: area averages in the file's own type, placed."""
        from segstudio.core.imaging.reduction import covering

        window, dtype = window or Rect.whole(shape), np.dtype(self.info.dtype)
        if shape == self.info.shape:
            return self.read(window)
        mean = self.converted(_as_they_are, shape, window, progress)
        pixels = (mean.values if dtype.kind == "f" else mean.values.round()).astype(dtype, copy=False)
        return placed(pixels, mean.valid, self.info, covering(window, shape, self.info.shape))

    def converted(
        self,
        convert: Callable[[Image], NormalisedImage],
        shape: tuple[int, int],
        window: Rect | None = None,
        progress: Progress = no_progress,
        level: int | None = None,
    ) -> NormalisedImage:
        """`window` of the frame as converted and reduced to `shape`, from `level` or the nearest overview."""
        window = window or Rect.whole(shape)
        check_fits(self.path, self.info, (window.height, window.width))
        return averaged(self._source, self.frame, convert, shape, window, progress, level)


def _as_they_are(image: Image) -> NormalisedImage:
    pixels = image.pixels
    return NormalisedImage(pixels if pixels.dtype == np.uint8 else plain(pixels, np.float32), image.valid)
