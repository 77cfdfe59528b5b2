"""An image as blocks that can be read, and worked on, one by one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Protocol

import numpy as np

from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.reduction import covering, reduce_image
from segstudio.core.imaging.tiles import Rect

BLOCK = 1088
"""The longest side of a block."""
CELL = 32
"""The network's coarsest cell. Blocks start at its multiples, so that all their cells line up."""
MARGIN = 6 * CELL
"""The network reaches 166 pixels, so with this much around it a block sees what it does in the whole."""

SAMPLED_WHOLE = 4096**2
_PATCH, _PATCHES = 256, 64

Arrays = Mapping[str, np.ndarray]


class View(Protocol):
    """An image that is read by window, from any thread."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def read(self, window: Rect) -> NormalisedImage: ...

    def is_empty(self, window: Rect) -> bool:
        """True only if it has no valid pixel, and that is known without reading it."""


class Workshop(Protocol):
    """Where the work on blocks is done and kept."""

    def __call__(self, name: str, work: Callable[[Rect], Arrays], rects: list[Rect]) -> Sequence[Arrays]:
        """`work` of each rectangle. `name` tells one image's kinds of work apart."""


def in_memory(name: str, work: Callable[[Rect], Arrays], rects: list[Rect]) -> Sequence[Arrays]:
    return parallel_map(work, rects)


@dataclass(frozen=True)
class HeldView:
    """Of an image that is in memory."""

    normalised: NormalisedImage

    @property
    def shape(self) -> tuple[int, int]:
        return self.normalised.shape

    def read(self, window: Rect) -> NormalisedImage:
        return self.normalised.crop(window)

    def is_empty(self, window: Rect) -> bool:
        return not self.normalised.valid[window.slices].any()


@dataclass(frozen=True)
class ReducedView:
    """Another view, averaged by area down to `shape`."""

    view: View
    shape: tuple[int, int]

    def read(self, window: Rect) -> NormalisedImage:
        if window == Rect.whole(self.shape) and isinstance(self.view, HeldView):
            return reduce_image(self.view.normalised, self.shape)
        step = max(BLOCK * self.shape[0] // self.view.shape[0] // 4, 1)
        strips = [
            self._averaged(window._replace(y=top, height=min(step, window.y + window.height - top)))
            for top in range(window.y, window.y + window.height, step)
        ]
        sums = np.concatenate(strips)
        valid = sums[..., -1] > 0
        return NormalisedImage(sums[..., :-1] / np.where(valid, sums[..., -1], 1)[..., None], valid)

    def is_empty(self, window: Rect) -> bool:
        return self.view.is_empty(covering(window, self.shape, self.view.shape))

    def _averaged(self, window: Rect) -> np.ndarray:
        """The sums of the valid values, and after them the valid area."""
        from scipy.sparse import csr_array

        source = covering(window, self.shape, self.view.shape)
        part = self.view.read(source)
        sums = np.dstack([part.values * part.valid[..., None], part.valid.astype(np.float32)])
        for own, other, small, large in zip(
            window.slices, source.slices, self.shape, self.view.shape, strict=True
        ):
            cells, pixels = np.arange(own.start, own.stop)[:, None], np.arange(other.start, other.stop)
            shared = np.minimum((cells + 1) * large, (pixels + 1) * small)
            shared -= np.maximum(cells * large, pixels * small)
            shares = csr_array((shared.clip(0) / large).astype(np.float32))
            sums = (shares @ sums.reshape(len(sums), -1)).reshape(len(cells), *sums.shape[1:]).swapaxes(0, 1)
        return sums


def overlap(rect: Rect, other: Rect) -> Rect | None:
    inside = rect.relative_to(other).grown(0, (other.height, other.width))
    return inside._replace(x=inside.x + other.x, y=inside.y + other.y) if min(inside[2:]) > 0 else None


def block_edges(shape: tuple[int, int], gain: int = 1) -> list[list[int]]:
    """Down and across, from 0 to the image's extent. The network sees the image `gain` times as large."""
    is_small = max(shape) <= BLOCK - 4 * CELL
    counts = [1 if is_small else -(-side * gain // BLOCK) for side in shape]
    if counts == [1, 1] and not is_small:  # Worth a second core.
        counts[int(np.argmax(shape))] = 2
    return [
        [*sorted({side * part // count // CELL * CELL for part in range(count)}), side]
        for side, count in zip(shape, counts, strict=True)
    ]


def blocks_of(view: View, gain: int = 1) -> list[Rect]:
    """Those that may have a valid pixel, row by row."""
    rows, cols = map(pairwise, block_edges(view.shape, gain))
    rects = (Rect(x, y, right - x, bottom - y) for (y, bottom), (x, right) in product(rows, cols))
    return [rect for rect in rects if not view.is_empty(rect)]


def sample_of(view: View) -> NormalisedImage:
    """All of an image or, of a large one, patches from all over its valid pixels, one below the other."""
    if math.prod(view.shape) <= SAMPLED_WHOLE:
        return view.read(Rect.whole(view.shape))
    height, width = (min(side, _PATCH) for side in view.shape)
    rows, cols = view.shape[0] // height, view.shape[1] // width
    patches: list[NormalisedImage] = []
    for number in np.random.RandomState(0).permutation(rows * cols).tolist():
        rect = Rect(number % cols * width, number // cols * height, width, height)
        if not view.is_empty(rect) and (patch := view.read(rect)).valid.any():
            patches.append(patch)
            if len(patches) == _PATCHES:
                break
    patches = patches or [view.read(Rect(0, 0, width, height))]
    return NormalisedImage(
        np.concatenate([each.values for each in patches]), np.concatenate([each.valid for each in patches])
    )
