"""JPEG, PNG, WebP and other everyday pictures, through Pillow."""

import importlib
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import ExifTags, ImageFile, ImagePalette
from PIL import Image as Pillow

from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Source, colours_or_gray, upright, upright_shape

_PNG_BIT_DEPTH_AT = 24

# A camera's damaged maker notes are no reason to doubt the pixels.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


class PictureSource(Source):
    may_be_stack = False

    def __init__(self, path: Path, kind: str, indexed: bool) -> None:
        self._kind, self._indexed = kind, indexed
        super().__init__(path)

    def _start(self) -> ImageFile.ImageFile:
        # The format's own class has no pixel limit besides ours, and takes a phone's JPEG with
        # an embedded depth map or preview for the one picture that it is.
        name = self._kind.title() if self._kind.isupper() else self._kind
        self._file.seek(0)
        return getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")(self._file)

    def _open(self, resources: ExitStack) -> None:
        self._file = resources.enter_context(self.path.open("rb"))
        start = self._file.read(_PNG_BIT_DEPTH_AT + 1)
        self._picture = picture = self._start()
        # The base class's method, since PNG's own decodes every pixel to look behind them.
        self._orientation = Pillow.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        self._deep = (self._kind == "PNG" and start[-1] == 16) or (self._kind == "Ppm" and _deep_ppm(picture))
        self._mode = "L" if picture.mode in ("1", "L", "LA", "I", "I;16") else "RGB"
        if self._deep and self._kind == "PNG" and str(picture.tile[0].args).startswith("LA"):
            self._mode = "L"
        frames = getattr(picture, "n_frames", 1)
        if picture.mode == "P" and frames == 1 and _is_gray(picture.palette):
            self._mode = "L"
        bands = len(self._mode)
        if self._indexed and picture.mode == "P":
            self._mode, bands = "P", 1
        elif picture.has_transparency_data:
            self._mode, self.alpha_band = self._mode + "A", bands
        height, width = shape = upright_shape(picture.height, picture.width, self._orientation)
        drafts = (2, 4, 8) if self._kind == "JPEG" and min(shape) >= 64 else ()
        self.shapes = [shape, *((-(-height // scale), -(-width // scale)) for scale in drafts)]
        self.info = ImageInfo(
            shape, bands, "uint16" if self._deep else "uint8", frames, is_photo=not self._deep
        )

    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, None]:
        # An animation's frames build on each other, so its decoder is kept.
        picture = self._picture if self.info.frame_count > 1 else self._start()
        if self._deep:
            pixels = self._deep_samples(picture)
        else:
            picture.seek(frame)
            if level:
                picture.draft(None, (picture.width >> level, picture.height >> level))
            pixels = np.asarray(picture if picture.mode == self._mode else picture.convert(self._mode))
        return upright(np.atleast_3d(pixels), self._orientation), None

    def _deep_samples(self, picture: ImageFile.ImageFile) -> np.ndarray:
        """Samples of more than 8 bits, which Pillow would cut or rescale."""
        if self._kind == "PNG":
            import imagecodecs

            return imagecodecs.png_decode(self.path.read_bytes())
        self._file.seek(picture.tile[0].offset)
        shape = (picture.height, picture.width, self.info.band_count)
        if picture.tile[0].codec_name == "ppm_plain":
            return np.array(self._file.read().split(), np.uint16).reshape(shape)
        return np.frombuffer(self._file.read(), ">u2", int(np.prod(shape))).reshape(shape)


def _is_gray(palette: ImagePalette.ImagePalette | None) -> bool:
    if palette is None:
        return False
    mode, entries = palette.getdata()
    return (
        colours_or_gray(np.frombuffer(bytes(entries), np.uint8).reshape(-1, len(mode))[:, :3]).shape[1] == 1
    )


def _deep_ppm(picture: ImageFile.ImageFile) -> bool:
    arguments = picture.tile[0].args
    largest = arguments[-1] if isinstance(arguments, tuple) else None
    return picture.mode == "I" or (isinstance(largest, int) and largest > 255)
