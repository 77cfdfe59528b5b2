"""NumPy's own files."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.sources.arrays import ArraySource, LazyArray, Scene, guessed_axes


def mapped(path: Path, like: np.memmap) -> LazyArray:
    """Mapped anew for each read, so that what was read does not stay in this process's memory."""
    shape, dtype, offset, is_fortran = like.shape, like.dtype, like.offset, np.isfortran(like)
    return LazyArray(
        shape,
        dtype,
        lambda index: np.memmap(path, dtype, "r", offset, shape, "F" if is_fortran else "C")[index],
    )


def image_shape(path: Path) -> tuple[int, int] | None:
    """The (H, W) that the header announces. None for what is no image, such as a list or a pickled object."""
    with path.open("rb") as file:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if len(shape) < 2 or not all(shape) or dtype.kind not in "buifc":
        return None
    rows = guessed_axes(shape).index("Y")
    return shape[rows], shape[rows + 1]


class NpySource(ArraySource):
    def _find_scenes(self, resources: ExitStack) -> list[Scene]:
        if not image_shape(self.path):
            raise SegstudioError(
                f"{self.path} holds no image: that is an array of numbers with rows and columns."
            )
        array = np.load(self.path, mmap_mode="r")
        return [Scene(guessed_axes(array.shape), [mapped(self.path, array)])]
