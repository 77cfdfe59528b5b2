"""The one reader behind the window, the commands and Python."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.normalised import BandMapping, NormalisedImage, needs_range, normalise
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.masks import MaskLike, limited
from segstudio.core.io.read.ranges import file_range, spread
from segstudio.core.io.read.sources.base import ImageInfo as ImageInfo
from segstudio.core.io.read.sources.base import Source
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.limits import check_fits, fits
from segstudio.core.io.read.windows import averaged, sampled

LARGE_PIXELS = 128_000_000
"""Above this, `read_normalised` averages block by block, from an overview where the file has one."""
_VIDEO_SAMPLES = 24


def probe_image(path: str | Path) -> ImageInfo:
    """Size, bands, type and number of frames, without decoding the image."""
    with open_source(path) as source:
        return source.info


def read_image(
    path: str | Path, frame: int | None = None, *, mask: MaskLike | None = None, area: Rect | None = None
) -> Image:
    """Read an image upright, at its full depth.

    Parameters
    ----------
    path : str or Path
    frame : int, optional
        Which image of a stack or video, from 0. Those are refused without it.
    mask : path or (H, W) array, optional
        An image that is zero, or GeoJSON polygons that are absent, where pixels are to be left out.
    area : (x, y, width, height), optional
        Pixels outside it are left out. The image keeps its size.

    Returns
    -------
    Image
        Transparent, NaN, nodata and masked pixels are not `valid`.
    """
    with open_source(path) as source:
        return limited(_read_whole(source, _checked_frame(source, frame)), source.path, mask, area)


def read_frames(
    path: str | Path, *, mask: MaskLike | None = None, area: Rect | None = None
) -> Iterator[Image]:
    """Each frame of a stack or video in turn, as `read_image` gives it, holding one at a time."""
    with open_source(path) as source:
        for frame in range(source.info.frame_count):
            yield limited(_read_whole(source, frame), source.path, mask, area)


def read_normalised(
    path: str | Path,
    frame: int | None,
    mapping: BandMapping,
    working_size: WorkingSize,
    window: Rect | None = None,
    pixel_size: float | None = None,
) -> NormalisedImage:
    """A frame on the 0..255 scale at a working size, or `window` of it, counted in working pixels.

    A project gives the `pixel_size` by which it laid out its tiles, in place of the file's.
    """
    from segstudio.core.imaging.reduction import reduce_image

    with open_source(path) as source:
        frame, info = _checked_frame(source, frame), source.info
        shape = working_size.shape_for(info.shape, pixel_size or info.pixel_size)
        window = window or Rect.whole(shape)
        can_crop = shape == info.shape and (mapping.range or not needs_range(info.dtype))
        if not can_crop and math.prod(info.shape) <= LARGE_PIXELS and fits(info, info.shape):
            return reduce_image(normalise(_read_whole(source, frame), mapping), shape).crop(window)
        check_fits(source.path, info, (window.height, window.width))
        if mapping.range is None and needs_range(info.dtype):
            mapping = mapping.model_copy(update={"range": file_range(source.path, mapping.use)})
        return averaged(source, frame, lambda image: normalise(image, mapping), shape, window)


def read_overview(path: str | Path, frame: int | None, long_side: int) -> Image:
    """A quick small version in the file's own type, with a long side from `long_side` to twice that."""
    with open_source(path) as source:
        return sampled(source, _checked_frame(source, frame), long_side)


def sample_frames(info: ImageInfo) -> list[int]:
    """The frames that a project takes: all of a stack, and an even spread of a video."""
    return spread(info.frame_count, _VIDEO_SAMPLES if info.is_video else info.frame_count)


def _checked_frame(source: Source, frame: int | None) -> int:
    count = source.info.frame_count
    if frame is None and count > 1:
        raise SegstudioError(f"{source.path} holds {count} frames: choose one, from 0 to {count - 1}.")
    if not 0 <= (frame or 0) < count:
        raise SegstudioError(f"{source.path} has no frame {frame}: its last is {count - 1}.")
    return frame or 0


def _read_whole(source: Source, frame: int) -> Image:
    check_fits(source.path, source.info, source.info.shape)
    image = source.read(frame)
    if source.info.frame_count > 1 and needs_range(source.info.dtype):
        return replace(image, stack_range=file_range(source.path))
    return image
