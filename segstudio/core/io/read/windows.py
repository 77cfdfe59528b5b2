"""Reading a raster piece by piece, so that memory follows the result's size and not the file's."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.geometry import IDENTITY, Georeference
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Pyramid
from segstudio.core.io.read.sources.limits import MAX_RASTER_PIXELS, TILE_IT, check_fits

if TYPE_CHECKING:
    from segstudio.core.imaging.normalised import NormalisedImage

STRIP_ROWS = 512
SAMPLE_BYTES = 2**27
"""The most that is decoded for a quick look at a raster: about half a second's work."""
_READ_BYTES = 2**24


def level_for(source: Pyramid, shape: tuple[int, int]) -> int:
    """The smallest stored size that is no smaller than `shape`, provided that it can be read."""
    level = max(i for i, size in enumerate(source.shapes) if size[0] >= shape[0] and size[1] >= shape[1])
    if not source.windowed:
        check_fits(source.path, source.info, source.shapes[level], way_out=TILE_IT)
    elif math.prod(source.shapes[level]) > MAX_RASTER_PIXELS:
        limit = MAX_RASTER_PIXELS // 10**9
        raise SegstudioError(f"{source.path} has more than {limit} gigapixels: add overviews, or split it.")
    return level


def strips(rect: Rect, rows: int = STRIP_ROWS) -> Iterator[Rect]:
    for top in range(rect.y, rect.y + rect.height, rows):
        yield Rect(rect.x, top, rect.width, min(rows, rect.y + rect.height - top))


def sampled(source: Pyramid, frame: int, long_side: int) -> Image:
    """Every so-manyth pixel of the nearest overview, with a long side from `long_side` to twice that.

    Where that would decode much of a huge raster, the picture is a blurred one from some of its pieces.
    """
    scale = min(long_side / max(source.info.shape), 1)
    level = level_for(source, (int(source.info.shape[0] * scale), int(source.info.shape[1] * scale)))
    height, width = source.shapes[level]
    step = max(max(height, width) // long_side, 1)
    tall, wide = source.piece(level)
    ys, size = np.arange(0, height, step), source.info.pixel_bytes
    if not source.windowed or height * width * size <= SAMPLE_BYTES:
        rows = step * max(STRIP_ROWS // step, 1) if source.windowed else height
        windows = list(strips(Rect(0, 0, width, height), rows))
        pixels, valid = _thinned(source, frame, level, windows, step)
    elif tall == 1 or wide >= width:
        count = min(max(SAMPLE_BYTES // (tall * width * size), 2), len(ys))
        windows = [Rect(0, y, width, 1) for y in ys[_middles(len(ys), count)].tolist()]
        nearest = np.arange(len(ys)) * count // len(ys)
        pixels, valid = (each[nearest] for each in _thinned(source, frame, level, windows, step))
    else:
        pixels, valid = _blurred(source, frame, level, (len(ys), -(-width // step)))
    return placed(pixels, valid, source.frame_info(frame), Rect.whole(source.info.shape))


def _middles(length: int, count: int) -> np.ndarray:
    return (2 * np.arange(count) + 1) * length // (2 * count)


def _thinned(
    source: Pyramid, frame: int, level: int, windows: list[Rect], step: int
) -> tuple[np.ndarray, np.ndarray]:
    pixels, valid = [], []
    for window in windows:
        part = source.read(frame, level, window)
        pixels.append(part.pixels[::step, ::step].copy())
        valid.append(part.valid[::step, ::step].copy())
    return np.concatenate(pixels), np.concatenate(valid)


def _blurred(
    source: Pyramid, frame: int, level: int, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Between the mean values of an even grid of tiles."""
    import PIL.Image

    stored, (tall, wide), info = source.shapes[level], source.piece(level), source.info
    share = math.sqrt(SAMPLE_BYTES / (math.prod(stored) * info.pixel_bytes))
    rows, cols = (
        (_middles(length, min(max(int(length / piece * share), 1), side)) // piece).tolist()
        for length, piece, side in zip(stored, (tall, wide), shape, strict=True)
    )
    sums = np.zeros((info.band_count + 1, len(rows), len(cols)), np.float32)  # The last is their weight.
    for down, across in np.ndindex(len(rows), len(cols)):
        part = source.read(
            frame, level, Rect(cols[across] * wide, rows[down] * tall, wide, tall).grown(0, stored)
        )
        if (sample := part.pixels[::8, ::8][part.valid[::8, ::8]]).size:
            sums[:, down, across] = *sample.mean(axis=0), 1
    *bands, weight = (
        np.asarray(PIL.Image.fromarray(plane).resize(shape[::-1], PIL.Image.Resampling.BILINEAR))
        for plane in sums
    )
    return (np.dstack(bands) / np.maximum(weight, 0.25)[..., None]).astype(info.dtype), weight >= 0.25


def placed(pixels: np.ndarray, valid: np.ndarray, info: ImageInfo, extent: Rect) -> Image:
    """An image that covers `extent` of a file at some other resolution, and knows where it lies."""
    image = info.image(pixels, valid)
    if extent == Rect.whole(valid.shape):
        return image
    across, down = extent.width / valid.shape[1], extent.height / valid.shape[0]
    place = info.georeference or Georeference(None, IDENTITY)
    return replace(
        image,
        pixel_size=info.pixel_size and info.pixel_size * math.sqrt(across * down),
        pixel_aspect=info.pixel_aspect * across / down,
        georeference=place.resampled(extent.x, extent.y, across, down),
    )


def averaged(
    source: Pyramid,
    frame: int,
    convert: Callable[[Image], "NormalisedImage"],
    shape: tuple[int, int],
    window: Rect,
    progress: Progress = no_progress,
    level: int | None = None,
) -> "NormalisedImage":
    """`window` of the frame as reduced to `shape`, from `level` or else the nearest overview."""
    from segstudio.core.imaging.normalised import NormalisedImage
    from segstudio.core.imaging.reduction import covering, reduce_window

    level = level_for(source, shape) if level is None else level
    stored = source.shapes[level]
    if stored == shape:
        return convert(source.read(frame, level, window))
    tall, wide = window.height, window.width
    if source.windowed:
        most, piece = _READ_BYTES // source.info.pixel_bytes, source.piece(level)
        width = stored[1] if piece[1] >= stored[1] else max(math.isqrt(most), 2 * piece[1])
        tall = max(max(most // width, 2 * piece[0]) * shape[0] // stored[0], 1)
        wide = max(width * shape[1] // stored[1], 1)
    lines = []
    for strip in strips(window, tall):
        progress(strip.y - window.y, window.height)
        blocks = []
        for left in range(strip.x, strip.x + strip.width, wide):
            block = strip._replace(x=left, width=min(wide, strip.x + strip.width - left))
            part = convert(source.read(frame, level, covering(block, shape, stored)))
            blocks.append(reduce_window(part, stored, shape, block))
        lines.append(
            (np.hstack([each.values for each in blocks]), np.hstack([each.valid for each in blocks]))
        )
    return NormalisedImage(*map(np.vstack, zip(*lines, strict=True)))
