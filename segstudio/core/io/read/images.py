"""The one reader behind the window, the commands and Python."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from segstudio.core.imaging.image import Image
from segstudio.core.imaging.normalised import BandMapping, NormalisedImage, needs_range
from segstudio.core.imaging.reading import AS_STATED, Reading
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.masks import MaskLike, limited
from segstudio.core.io.read.ranges import file_range, spread
from segstudio.core.io.read.raster import Raster
from segstudio.core.io.read.sources.base import ImageInfo as ImageInfo
from segstudio.core.io.read.sources.base import Source
from segstudio.core.io.read.sources.choice import open_source
from segstudio.core.io.read.sources.limits import check_fits
from segstudio.core.io.read.windows import sampled

_VIDEO_SAMPLES = 24


def probe_image(path: str | Path, reading: Reading = AS_STATED) -> ImageInfo:
    """Size, bands, type and number of frames, without decoding the image."""
    with open_source(path, reading=reading) as source:
        return source.info


def read_image(
    path: str | Path,
    frame: int | None = None,
    *,
    mask: MaskLike | None = None,
    area: Rect | None = None,
    pixel_size: float | str | None = None,
    stack: str | None = None,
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
    pixel_size : float or str, optional
        For a file that states none: metres, or a length such as "0.5um".
    stack : "bands" or "frames", optional
        What the planes of a plain stack are, where the file leaves that open.

    Returns
    -------
    Image
        Transparent, NaN, nodata and masked pixels are not `valid`.
    """
    with open_source(path, reading=Reading.parse(pixel_size, stack)) as source:
        return limited(_read_whole(source, source.checked_frame(frame)), source.path, mask, area)


def read_frames(
    path: str | Path,
    *,
    mask: MaskLike | None = None,
    area: Rect | None = None,
    pixel_size: float | str | None = None,
    stack: str | None = None,
) -> Iterator[Image]:
    """Each frame of a stack or video in turn, as `read_image` gives it, holding one at a time."""
    with open_source(path, reading=Reading.parse(pixel_size, stack)) as source:
        for frame in range(source.info.frame_count):
            yield limited(_read_whole(source, frame), source.path, mask, area)


def read_normalised(
    path: str | Path,
    frame: int | None,
    mapping: BandMapping,
    working_size: WorkingSize,
    window: Rect | None = None,
    pixel_size: float | None = None,
    stack: str | None = None,
) -> NormalisedImage:
    """A frame on the 0..255 scale at a working size, or `window` of it, counted in working pixels.

    A project gives the `pixel_size` by which it laid out its tiles, in place of the file's.
    """
    with Raster(path, frame, Reading.parse(pixel_size, stack)) as raster:
        shape = working_size.shape_for(raster.info.shape, pixel_size or raster.info.pixel_size)
        return raster.normalised(mapping, shape, window)


def read_overview(path: str | Path, frame: int | None, long_side: int, reading: Reading = AS_STATED) -> Image:
    """A quick small version in the file's own type, with a long side from `long_side` to twice that."""
    with open_source(path, reading=reading) as source:
        return sampled(source, source.checked_frame(frame), long_side)


def sample_frames(info: ImageInfo) -> list[int]:
    """The frames that a project takes: all of a stack, and an even spread of a video."""
    return spread(info.frame_count, _VIDEO_SAMPLES if info.is_video else info.frame_count)


def _read_whole(source: Source, frame: int) -> Image:
    check_fits(source.path, source.info, source.info.shape)
    image = source.read(frame)
    if source.info.frame_count > 1 and needs_range(source.info.dtype):
        return replace(image, stack_range=file_range(source.path, None, source.reading))
    return image
