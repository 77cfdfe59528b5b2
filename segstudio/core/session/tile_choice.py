"""Which tile would teach most: one with objects, on which the segmenter disagrees with itself."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import checkpoint
from segstudio.core.imaging.image import plain
from segstudio.core.imaging.labels import crop_labels
from segstudio.core.imaging.normalised import NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.truth import Truth
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.learning.features import nothing_to_judge, tile_features
from segstudio.core.metrics.objects import count_objects
from segstudio.core.model.examples import Example, ExampleKind
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Tile
from segstudio.core.project.entries import ProjectImage, require_unchanged
from segstudio.core.session.image_cache import ImageCache
from segstudio.core.session.sampling import sample_tiles

_TRIED, _MOST_LOOKED_AT, _MARGIN = 8, 200, 24
_ENOUGH_OBJECTS = 12
_FROM_ONE_FOLDER = 4
"""Another folder may hold another kind of image, and the network needs a few examples of one kind."""


def rescaled(rect: Rect, shape: tuple[int, int], onto: tuple[int, int]) -> Rect:
    """A rectangle of an image of `shape`, in the same image at the shape `onto`."""
    (top, bottom), (left, right) = (
        (min(round(part.start * new / old), new - 1), round(part.stop * new / old))
        for part, old, new in zip(rect.slices, shape, onto, strict=True)
    )
    return Rect(left, top, max(right - left, 1), max(bottom - top, 1))


class TileChoice(NamedTuple):
    """All that decides the next tile. `passed` are those that were skipped, or are being fixed."""

    images: Sequence[ProjectImage]
    examples: Sequence[Example]
    passed: Collection[Tile]
    setup: Setup
    size: WorkingSize
    k: float

    def best(self, cache: ImageCache) -> Tile | None:
        """Of a few tiles from the images that have had least attention."""
        images = {image.ref: image for image in self.images}
        met = [each.image for each in self.examples] + [tile.image for tile in self.passed]
        uses, folders = Counter(met), {images[ref].path.parent for ref in met if ref in images}
        is_early = len(self.examples) + 1 < _FROM_ONE_FOLDER  # One more is being fixed.
        groups: dict[tuple[bool, int], list[ProjectImage]] = {}
        for image in self.images:
            is_elsewhere = is_early and image.path.parent not in folders
            groups.setdefault((is_elsewhere, uses[image.ref]), []).append(image)
        for _, group in sorted(groups.items()):
            # `sample_tiles` gives three of an image in turn, so every third has the most images.
            tiles = (tile for tile, _ in sample_tiles(group, [self.size], self.setup))
            free = [t for t in islice(tiles, _MOST_LOOKED_AT) if self._is_free(t, images[t.image])]
            merits: dict[Tile, float] = {}
            for tile in free[::3] + free[1::3] + free[2::3]:
                checkpoint()
                with suppress(SegstudioError):  # An unreadable image says so when it is visited.
                    if len(merits) < _TRIED and (merit := self._merit(cache, images[tile.image], tile)):
                        merits[tile] = merit
            if merits:
                return max(merits, key=merits.__getitem__)
        return None

    def _is_free(self, tile: Tile, image: ProjectImage) -> bool:
        x, y, width, height = rescaled(tile.rect, image.shape_at(tile.working_size), image.shape)
        return tile not in self.passed and not any(
            0 <= x + width // 2 - rect.x < rect.width and 0 <= y + height // 2 - rect.y < rect.height
            for rect in self._known(image.ref)
        )

    def _known(self, ref: ImageRef) -> list[Rect]:
        return [
            each.rect for each in self.examples if each.image == ref and each.kind != ExampleKind.CORRECTION
        ]

    def _merit(self, cache: ImageCache, image: ProjectImage, tile: Tile) -> float:
        require_unchanged(image)
        around = tile.rect.grown(_MARGIN, image.shape_at(self.size))
        pixels, inside = (
            cache.window(image, self.setup.bands, self.size, around),
            tile.rect.relative_to(around),
        )
        own = pixels.crop(inside)
        if nothing_to_judge(own, tile_features(own)):
            return 0
        turned = NormalisedImage(plain(pixels.values[::-1, ::-1]), plain(pixels.valid[::-1, ::-1]))
        first, second = (self.setup.segmenter.prepare(each).labels(self.k) for each in (pixels, turned))
        counts = count_objects(
            crop_labels(first, inside), Truth(crop_labels(second[::-1, ::-1], inside), np.False_)
        )
        doubt = 1 - (counts.f1 or 0)
        return math.sqrt(min((counts.true + counts.found) / 2, _ENOUGH_OBJECTS)) * (0.3 + doubt) + 0.01
