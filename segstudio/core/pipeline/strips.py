"""A scene's final labels, strip by strip on the file's own pixels: enlarged, corrected and numbered."""

from collections.abc import Iterator, Sequence

import numpy as np

from segstudio.core._support.cache import lazy
from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.enlarging import Enlargement
from segstudio.core.imaging.image import Image, plain
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.windows import strips
from segstudio.core.model.examples import Example
from segstudio.core.pipeline.corrections import corrected
from segstudio.core.pipeline.scene import RasterScene
from segstudio.core.pipeline.scene_labels import SceneLabels
from segstudio.core.segmenters.merge.blocks.grid import overlap

STRIP_PIXELS = 2**23
_ROWS = 256  # Strips are multiples of it, so that few of a file's tiles are decoded twice.
_ENLARGED_AT_ONCE = 2048
_CORRECTION_MARGIN = 32


class Strip:
    """Its pixels are read only if they are asked for."""

    def __init__(self, scene: RasterScene, rect: Rect, labels: Labels) -> None:
        self._scene, self.rect, self.labels = scene, rect, labels

    @lazy
    def image(self) -> Image:
        return self._scene.pixels(self.rect)


class FinalLabels:
    """Goes through the scene's area from the top, as often as asked.

    Attributes
    ----------
    count : the regions met so far
    most : no label will be higher
    """

    def __init__(self, scene: RasterScene, found: SceneLabels, corrections: Sequence[Example] = ()) -> None:
        self._scene, self._found, self._corrections = scene, found, corrections
        self.most = found.count + sum(max(int(each.labels().max()), 0) for each in corrections)
        self._numbers, self.count = np.full(self.most + 1, -1, np.int32), 0
        self._numbers[0] = 0

    def __iter__(self) -> Iterator[Strip]:
        scene = self._scene
        for rect in strips(scene.area, max(STRIP_PIXELS // scene.area.width // _ROWS, 1) * _ROWS):
            labels = plain(self._corrected(rect))
            self.count = _number(labels.ravel(), self._numbers, self.count)
            yield Strip(scene, rect, labels)

    def keep(self, labels: np.ndarray) -> np.ndarray:
        """After one pass: drop all but these and the observer's own. Gives the new label of each old one."""
        kept = np.zeros(self.count + 1, bool)
        kept[labels] = kept[self._numbers[self._found.count + 1 :].clip(0)] = True
        kept[0] = False
        renumbered = (np.cumsum(kept) * kept).astype(np.int32)
        self._numbers = renumbered[self._numbers.clip(0)]
        self.count = self.most = int(kept.sum())
        return renumbered

    def k_values(self, strip: Strip) -> np.ndarray:
        """With 0 for no data."""
        scene, k = self._scene, self._found.k
        if not callable(k):
            return strip.image.valid * np.float32(k)
        rows, cols = (
            (2 * np.arange(own.start, own.stop) + 1) * small // (2 * large) - start
            for own, small, large, start in zip(
                strip.rect.slices,
                scene.working_shape,
                scene.raster.info.shape,
                scene.window[1::-1],
                strict=True,
            )
        )
        window = Rect(int(cols[0]), int(rows[0]), int(cols[-1] - cols[0]) + 1, int(rows[-1] - rows[0]) + 1)
        return strip.image.valid * k(window)[rows - window.y][:, cols - window.x]

    def _corrected(self, rect: Rect) -> Labels:
        scene = self._scene
        outer = overlap(rect.grown(_CORRECTION_MARGIN, scene.raster.info.shape), scene.area)
        if not (outer and any(overlap(each.rect, outer) for each in self._corrections)):
            return self._enlarged(rect)
        first_free, valid = self._found.count + 1, scene.pixels(outer).valid
        labels = corrected(self._enlarged(outer), self._corrections, outer, first_free, valid)
        return labels[rect.relative_to(outer).slices]

    def _enlarged(self, rect: Rect) -> Labels:
        scene = self._scene
        if not scene.is_reduced:
            return self._found.labels(rect.relative_to(scene.window))

        def enlarged(left: int) -> Labels:
            own = rect._replace(x=left, width=min(_ENLARGED_AT_ONCE, rect.x + rect.width - left))
            part = Enlargement(own, scene.raster.info.shape, scene.working_shape)
            cells, known = np.zeros(part.cells[:1:-1], np.int32), overlap(part.cells, scene.window)
            assert known
            cells[known.relative_to(part.cells).slices] = self._found.labels(known.relative_to(scene.window))
            if not cells.any():
                return np.zeros(own[:1:-1], np.int32)
            return part(cells, scene.normalise(scene.pixels(part.pixels)))

        return np.hstack(parallel_map(enlarged, range(rect.x, rect.x + rect.width, _ENLARGED_AT_ONCE)))


@kernel
def _number(labels: np.ndarray, numbers: np.ndarray, count: int) -> int:
    """Replace each label by its number, in place. One that has none yet (-1) gets the next."""
    for pixel in range(labels.size):
        label = np.uint32(labels[pixel])
        if numbers[label] < 0:
            numbers[label] = count = count + 1
        labels[pixel] = numbers[label]
    return count
