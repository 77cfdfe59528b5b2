"""A file as the user says that it is: with a typed pixel size, or with its planes as bands or as frames."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from segstudio.core._support.warning import warn
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.reading import Reading
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.sources.base import ImageInfo, Source


class ToldSource(Source):
    def __init__(self, stated: Source, reading: Reading) -> None:
        self._stated, self.reading = stated, reading
        super().__init__(stated.path)

    def _open(self, resources: ExitStack) -> None:
        stated = resources.enter_context(self._stated)
        self.shapes, self.windowed, info = stated.shapes, stated.windowed, stated.info
        is_plain = stated.may_be_stack and len(info.axes) <= 1
        self._as_bands = (
            is_plain and self.reading.stack == "bands" and info.band_count == 1 < info.frame_count
        )
        self._as_frames = (
            is_plain and self.reading.stack == "frames" and info.frame_count == 1 < info.band_count
        )
        self.info = self.frame_info(0)
        typed = self.reading.pixel_size
        if typed and info.pixel_size and not math.isclose(typed, info.pixel_size, rel_tol=0.01):
            own = WorkingSize("metres", float(f"{info.pixel_size:.4g}"))
            warn(f"{self.path} states its own pixel size, {own}, which is used in place of the typed one.")

    def files(self) -> list[Path]:
        return self._stated.files()

    def piece(self, level: int) -> tuple[int, int]:
        return self._stated.piece(level)

    def is_empty(self, frame: int, window: Rect) -> bool:
        return self._stated.is_empty(0 if self._as_frames else frame, window)

    def frame_info(self, frame: int) -> ImageInfo:
        info = self._stated.frame_info(0 if self._as_frames else frame)
        if self._as_bands or self._as_frames:
            chosen = [frame] if self._as_frames else [0] * info.frame_count
            line = info.calibration and replace(
                info.calibration,
                scales=tuple(info.calibration.scales[band] for band in chosen),
                offsets=tuple(info.calibration.offsets[band] for band in chosen),
            )
            counts = {"band_count": info.frame_count, "frame_count": info.band_count}
            info = replace(info, **counts, band_names=(), axes=(), is_photo=False, calibration=line)  # type: ignore[arg-type]
        return replace(info, pixel_size=info.pixel_size or self.reading.pixel_size)

    def read(self, frame: int, level: int = 0, window: Rect | None = None) -> Image:
        if self._as_bands:
            planes = [self._stated.read(each, level, window) for each in range(self.info.band_count)]
            pixels = np.dstack([plane.pixels for plane in planes])
            valid = np.logical_and.reduce([plane.valid for plane in planes])
        else:
            image = self._stated.read(0 if self._as_frames else frame, level, window)
            pixels, valid = (
                image.pixels[..., frame, None].copy() if self._as_frames else image.pixels,
                image.valid,
            )
        return self.frame_info(frame).image(pixels, valid)

    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, np.ndarray]:
        image = self.read(frame, level, window)
        return image.pixels, image.valid
