"""Reading a raster piece by piece, so that memory follows the result's size and not the file's."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.geometry import IDENTITY, Georeference
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Source
from segstudio.core.io.read.sources.limits import MAX_RASTER_PIXELS, TILE_IT, check_fits

if TYPE_CHECKING:
    from segstudio.core.imaging.normalised import NormalisedImage

STRIP_ROWS = 512


def level_for(source: Source, shape: tuple[int, int]) -> int:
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


def sampled(source: Source, frame: int, long_side: int) -> Image:
    """Every so-manyth pixel of the nearest overview, with a long side from `long_side` to twice that."""
    scale = min(long_side / max(source.info.shape), 1)
    level = level_for(source, (int(source.info.shape[0] * scale), int(source.info.shape[1] * scale)))
    whole = Rect.whole(source.shapes[level])
    step = max(max(source.shapes[level]) // long_side, 1)
    rows = step * max(STRIP_ROWS // step, 1) if source.windowed else whole.height
    pixels, valid = [], []
    for strip in strips(whole, rows):
        part = source.read(frame, level, strip)
        pixels.append(part.pixels[::step, ::step].copy())
        valid.append(part.valid[::step, ::step].copy())
    return placed(np.concatenate(pixels), np.concatenate(valid), source.info, Rect.whole(source.info.shape))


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
    source: Source,
    frame: int,
    convert: Callable[[Image], "NormalisedImage"],
    shape: tuple[int, int],
    window: Rect,
    progress: Progress = no_progress,
) -> "NormalisedImage":
    """`window` of the frame as reduced to `shape`.

    Averaging goes by blocks on a fixed grid, so that a window is exactly a crop of the whole.
    """
    from segstudio.core.imaging.normalised import NormalisedImage
    from segstudio.core.imaging.reduction import reduce_image

    level = level_for(source, shape)
    stored = source.shapes[level]
    if stored == shape:
        return convert(source.read(frame, level, window))
    block = max(STRIP_ROWS * shape[0] // stored[0], 1) if source.windowed else max(shape)
    ys, xs = (
        [min(edge, extent) for edge in range(start // block * block, start + size + block, block)]
        for start, size, extent in ((window.y, window.height, shape[0]), (window.x, window.width, shape[1]))
    )
    rows = [round(y * stored[0] / shape[0]) for y in ys]
    cols = [round(x * stored[1] / shape[1]) for x in xs]
    lines: list[NormalisedImage] = []
    for (top, bottom), height in zip(pairwise(rows), np.diff(ys).tolist(), strict=True):
        progress(len(lines), len(ys) - 1)
        strip = convert(source.read(frame, level, Rect(cols[0], top, cols[-1] - cols[0], bottom - top)))
        blocks = [
            reduce_image(strip.crop(Rect(left - cols[0], 0, right - left, bottom - top)), (height, width))
            for (left, right), width in zip(pairwise(cols), np.diff(xs).tolist(), strict=True)
        ]
        values = np.hstack([each.values for each in blocks], dtype=np.float32)
        lines.append(NormalisedImage(values, np.hstack([each.valid for each in blocks])))
    joined = NormalisedImage(
        np.vstack([line.values for line in lines]), np.vstack([line.valid for line in lines])
    )
    return joined.crop(window.relative_to(Rect(xs[0], ys[0], 0, 0)))
