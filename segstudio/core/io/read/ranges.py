"""Intensity ranges of whole files, and of files together."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.intensity_range import Range, Survey, range_of, survey, surveyed_rows
from segstudio.core.imaging.normalised import bands_in_use, estimate_range, needs_range
from segstudio.core.imaging.reading import AS_STATED, Reading
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Source
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.kinds import file_state
from segstudio.core.io.read.windows import SAMPLE_BYTES, level_for

Use = tuple[int, ...] | None

_SURVEYED = 32  # Frames of a file, or of a batch.
_LONGEST_SIDE = 8192  # Beyond it, an overview will do.
_PATCH, _MOST_PATCHES, _FEWEST_PATCHES = (128, 256), 64, 16
_LEAST_INSIDE, _LEAST_FILLED = 1 / 4, 1 / 32


def file_range(path: Path, use: Use = None, reading: Reading = AS_STATED) -> Range:
    """One intensity range for a whole stack or a large raster, from a sample of it."""
    return _file_range(file_state(path), use, reading)


def frames_range(frames: Iterable[tuple[Path, int, Reading]], use: Use) -> Range | None:
    """One range for frames of any files, or None if none can be read."""
    surveys = []
    for path, frame, reading in frames:
        with suppress(SegstudioError), open_source(path, reading=reading) as source:
            surveys += _surveys(source, [frame], use)
    return range_of(surveys) if surveys else None


def shared_ranges(paths: Iterable[Path], use: Use, reading: Reading = AS_STATED) -> dict[str, Range]:
    """A range for each kind of file that a sample of a batch holds more than once."""
    files = sorted(paths)
    kinds: dict[str, list[list[Survey]]] = defaultdict(list)
    for index in spread(len(files), _SURVEYED) if len(files) > 1 else ():
        # Its own job reports a bad file.
        with suppress(SegstudioError), open_source(files[index], reading=reading) as source:
            if needs_range(source.info.dtype):
                frames = spread(source.info.frame_count, max(_SURVEYED // len(files), 3))
                kinds[_kind(source.info)].append(_surveys(source, frames, use))
    return {
        kind: range_of([each for surveys in found for each in surveys])
        for kind, found in kinds.items()
        if len(found) > 1
    }


def with_range(image: Image, source: Source, use: Use, shared: Mapping[str, Range]) -> Image:
    """A frame of `source` with the range that `shared_or_own` gives it."""
    info = source.info
    if not needs_range(info.dtype):
        return image
    is_all = info.frame_count == 1 and image.shape == info.shape
    own = (is_all and estimate_range([image], use)) or file_range(source.path, use, source.reading)
    return replace(image, stack_range=shared_or_own(own, info, shared))


def shared_or_own(own: Range, info: ImageInfo, shared: Mapping[str, Range]) -> Range:
    """The batch's range for a file of this kind, unless the file would be lost in that."""
    low, high = shared.get(_kind(info), own)
    inside = min(high, own[1]) - max(low, own[0])
    suits = inside >= max(_LEAST_INSIDE * (own[1] - own[0]), _LEAST_FILLED * (high - low))
    return (low, high) if suits else own


def spread(count: int, most: int) -> list[int]:
    """At most `most` indexes below `count`, evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _kind(info: ImageInfo) -> str:
    return f"{info.band_count} x {'float' if np.dtype(info.dtype).kind == 'f' else info.dtype}"


@lru_cache(maxsize=64)
def _file_range(state: tuple[Path, int, int], use: Use, reading: Reading) -> Range:
    with open_source(state[0], reading=reading) as source:
        return range_of(_surveys(source, spread(source.info.frame_count, _SURVEYED), use))


def _surveys(source: Source, frames: Iterable[int], use: Use) -> list[Survey]:
    bands = bands_in_use(source.info.band_count, use)
    return [found for frame in frames if (found := survey(_sample(source, frame), bands))]


def _sample(source: Source, frame: int) -> Image:
    """The rows that a survey looks at, at full resolution, where noise and small objects are as stored."""
    height, width = source.info.shape
    shrink = math.ceil(max(height, width) / _LONGEST_SIDE)
    level = level_for(source, (height // shrink, width // shrink))
    if not source.windowed:
        return source.read(frame, level)
    shape = source.shapes[level]
    windows = [Rect(0, rows.start, shape[1], rows.stop - rows.start) for rows in surveyed_rows(shape)]
    tall, wide = source.piece(level)
    is_costly = len(windows) * tall * shape[1] * source.info.pixel_bytes > SAMPLE_BYTES
    if is_costly and wide < shape[1] and max(height, width) > _LONGEST_SIDE:
        parts = _patches(source, frame, level)
    else:
        parts = [source.read(frame, level, window) for window in windows]
    pixels, valid = np.vstack([part.pixels for part in parts]), np.vstack([part.valid for part in parts])
    return replace(parts[0], pixels=pixels, valid=valid)


def _patches(source: Source, frame: int, level: int) -> list[Image]:
    """Corners of tiles that hold data, evenly spread, where whole rows would decode too many tiles."""
    (height, width), (tall, wide) = source.shapes[level], source.piece(level)
    size = min(_PATCH[1], width), min(_PATCH[0], height)
    wanted = np.clip(SAMPLE_BYTES // (tall * wide * source.info.pixel_bytes), _FEWEST_PATCHES, _MOST_PATCHES)
    rows, cols = (height - size[1]) // tall + 1, (width - size[0]) // wide + 1
    count = rows * cols
    # A stride near the golden section reaches every tile once, and spreads those that come first.
    stride = next(step for step in range(int(0.618 * count), 2 * count + 1) if math.gcd(step, count) == 1)
    found: list[Image] = []
    for turn in range(count):
        row, col = divmod(turn * stride % count, cols)
        window = Rect(col * wide, row * tall, *size)
        if level or not source.is_empty(frame, window):
            patch = source.read(frame, level, window)
            found += [patch] * bool(patch.valid.any())
        if len(found) >= wanted or (len(found) >= _FEWEST_PATCHES // 4 and turn > 2 * wanted):
            break
    return found or [source.read(frame, level, window)]
