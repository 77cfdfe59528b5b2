"""Phones' HEIC pictures, through pi-heif, which turns them upright."""

import struct
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pi_heif

from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Source


class HeicSource(Source):
    """Of a burst, or a picture with a depth map, the primary image."""

    may_be_stack = False

    def __init__(self, path: Path, indexed: bool) -> None:
        self._indexed = indexed
        super().__init__(path)

    def _start(self) -> pi_heif.HeifFile:
        return pi_heif.open_heif(self.path, convert_hdr_to_8bit=False)

    def _open(self, resources: ExitStack) -> None:
        _check_complete(self.path)
        picture = self._start()
        bands, is_deep = 3 if picture.mode.startswith("RGB") else 1, ";16" in picture.mode
        self.alpha_band = bands if picture.has_alpha else None
        self.shapes = [picture.size[::-1]]
        self.info = ImageInfo(self.shapes[0], bands, "uint16" if is_deep else "uint8", is_photo=True)

    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, None]:
        return np.atleast_3d(np.array(self._start())), None


def _check_complete(path: Path) -> None:
    """libheif leaves the tiles that are cut off blank. Each box of the file starts with its length."""
    end, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while end + 8 <= size:
            file.seek(end)
            length, name, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
            end += max(long_length if length == 1 else length or size - end, 8)
            if end > size and name in (b"meta", b"mdat"):
                raise EOFError
