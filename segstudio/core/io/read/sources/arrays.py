"""Files whose library offers arrays with named axes: the scenes of an instrument, and their overviews."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from segstudio.core._support.warning import warn
from segstudio.core._support.words import counted
from segstudio.core.imaging.geometry import Axis, Sides, size_and_aspect
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.base import ImageInfo, Source, working_type

Index = tuple[Any, ...]
"""A number for each axis that counts frames, and a slice for every other."""

MOST_UNNAMED_BANDS = 16
_BAND_AXES = "CS"


class LazyArray(NamedTuple):
    """Reads only what is asked for. A masked result has pixels that are not stored."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Index], np.ndarray]


def lazily(array: Any) -> LazyArray:
    return LazyArray(tuple(array.shape), np.dtype(array.dtype), array.__getitem__)


@dataclass
class Scene:
    """One image of a file.

    Attributes
    ----------
    axes : a letter each, as tifffile has them. C and S are bands, and all others but Y and X count frames
    levels : the full size, then the overviews
    steps : metres for Z, seconds for T
    pieces : the (H, W) that each level decodes at once; by default any window is cheap
    """

    axes: str
    levels: list[LazyArray]
    sides: Sides | None = None
    band_names: Sequence[str | None] = ()
    steps: Mapping[str, float | None] = field(default_factory=dict)
    pieces: Sequence[tuple[int, int]] = ()

    def shape(self, level: int = 0) -> tuple[int, int]:
        sizes = self.levels[level].shape
        return sizes[self.axes.index("Y")], sizes[self.axes.index("X")]

    @property
    def band_count(self) -> int:
        return math.prod(size for axis, size in self._sizes if axis in _BAND_AXES)

    @property
    def frame_axes(self) -> list[tuple[str, int]]:
        return [(axis, size) for axis, size in self._sizes if axis not in _BAND_AXES + "YX"]

    @property
    def frame_count(self) -> int:
        return math.prod(size for _, size in self.frame_axes)

    @property
    def _sizes(self) -> list[tuple[str, int]]:
        return list(zip(self.axes, self.levels[0].shape, strict=True))

    def read(self, frame: int, level: int, window: Rect) -> np.ndarray:
        """(H, W, bands)."""
        places = iter(np.unravel_index(frame, [size for _, size in self.frame_axes] or [1]))
        slices = dict.fromkeys(_BAND_AXES, slice(None)) | dict(zip("YX", window.slices, strict=True))
        samples = self.levels[level].read(tuple(slices.get(axis) or int(next(places)) for axis in self.axes))
        left = [axis for axis in self.axes if axis in slices]
        samples = np.moveaxis(samples, (left.index("Y"), left.index("X")), (0, 1))
        return samples.reshape(window.height, window.width, -1)


def guessed_axes(shape: tuple[int, ...]) -> str:
    """For an array that does not name them. Bands are last if they are few, or follow a square."""
    has_bands = len(shape) > 2 and (
        shape[-1] <= MOST_UNNAMED_BANDS < min(shape[-3:-1])
        or shape[-1] <= min(4, *shape[-3:-1])
        or (len(shape) == 3 and shape[0] == shape[1] != shape[2])
    )
    image = "YXS" if has_bands else "CYX" if len(shape) == 4 and shape[1] <= 4 else "YX"
    return image.rjust(len(shape), "Q")


class ArraySource(Source):
    """The scenes' frames follow each other. A smaller scene lies at the top left, with no data beyond it."""

    windowed = True

    def __init__(self, path: Path, indexed: bool) -> None:
        self._indexed = indexed
        super().__init__(path)

    @abstractmethod
    def _find_scenes(self, resources: ExitStack) -> list[Scene]:
        """From the header alone."""

    def _open(self, resources: ExitStack) -> None:
        self._scenes = scenes = self._alike(self._find_scenes(resources))
        first, pyramids = scenes[0], [list(map(each.shape, range(len(each.levels)))) for each in scenes]
        if all(pyramid[0] == first.shape() for pyramid in pyramids):
            self.shapes = [sizes[0] for sizes in zip(*pyramids, strict=False) if len(set(sizes)) == 1][
                : min(map(len, pyramids))
            ]
        else:
            self.shapes = [(max(each.shape()[0] for each in scenes), max(each.shape()[1] for each in scenes))]
        if not min(*self.shapes[0], first.band_count, first.frame_count):
            raise EOFError
        self._starts = np.cumsum([0, *(each.frame_count for each in scenes)])
        self.may_be_stack = len(scenes) == 1
        dtype = working_type(self.path, first.levels[0].dtype)
        self.info = ImageInfo(
            self.shapes[0], first.band_count, dtype, int(self._starts[-1]), axes=self._axes()
        )
        self.info = self.frame_info(0)

    def _alike(self, scenes: list[Scene]) -> list[Scene]:
        """Those with the bands and type that most of the file has."""
        kinds = defaultdict(list)
        for scene in scenes:
            kinds[scene.band_count, scene.levels[0].dtype].append(scene)
        like = max(kinds.values(), key=lambda kind: sum(math.prod(each.levels[0].shape) for each in kind))
        if others := len(scenes) - len(like):
            warn(f"Left out {counted(others, 'scene')} of {self.path} with other bands or another type.")
        return like

    def _axes(self) -> tuple[Axis, ...]:
        """Several scenes are positions, R. Planes that are merely numbered have no axes."""
        first = self._scenes[0]
        named = [(name, size) for name, size in [("R", len(self._scenes)), *first.frame_axes] if size > 1]
        if any(each.frame_axes != first.frame_axes for each in self._scenes) or all(
            n == "Q" for n, _ in named
        ):
            return ()
        return tuple(Axis(name, size, first.steps.get(name) or None) for name, size in named)

    def _locate(self, frame: int) -> tuple[Scene, int]:
        number = int(np.searchsorted(self._starts, frame, "right")) - 1
        return self._scenes[number], frame - int(self._starts[number])

    def piece(self, level: int) -> tuple[int, int]:
        pieces = self._scenes[0].pieces
        return self.shapes[level] if not self.windowed else pieces[level] if pieces else (1, 1)

    def frame_info(self, frame: int) -> ImageInfo:
        scene = self._locate(frame)[0]
        size, aspect = size_and_aspect(scene.sides)
        names = tuple(filter(None, scene.band_names))
        names = names if len(names) == len(scene.band_names) == self.info.band_count else ()
        return replace(self.info, pixel_size=size, pixel_aspect=aspect, band_names=names)

    def _stores(self, frame: int, window: Rect) -> bool:
        height, width = self._locate(frame)[0].shape()
        return window.y < height and window.x < width

    def _decode(self, frame: int, level: int, window: Rect) -> tuple[np.ndarray, Mask]:
        scene, frame = self._locate(frame)
        window = window if self.windowed else Rect.whole(self.shapes[level])
        pixels = np.zeros((window.height, window.width, scene.band_count), scene.levels[0].dtype.name)
        valid = np.zeros(pixels.shape[:2], bool)
        if inside := window.overlap(Rect.whole(scene.shape(level))):
            samples, part = scene.read(frame, level, inside), inside.relative_to(window).slices
            pixels[part] = samples
            valid[part] = ~np.ma.getmaskarray(samples).any(axis=2) if np.ma.is_masked(samples) else True
        return pixels, valid
