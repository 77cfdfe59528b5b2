"""Pixels, prepared graphs and ladders of a project's images, cached within a memory bound."""

import math
from typing import NamedTuple

import numpy as np

from segstudio.core._support.cache import MemoryCache
from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.contrast import Contrast, has_own_bands, stretched, with_levels
from segstudio.core.imaging.image import Image, Mask
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import BandMapping, NormalisedImage, normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.images import read_normalised, read_overview
from segstudio.core.io.read.raster import Raster
from segstudio.core.learning.features import reference_regions
from segstudio.core.learning.ladder import PreparedTile, Swept
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.prepared import PreparedImage, prepare_part
from segstudio.core.pipeline.scene import RasterScene
from segstudio.core.project.entries import ProjectImage, require_unchanged
from segstudio.core.rendering.pictures import AUTOMATIC, Scene, automatic_contrast, display_rgb
from segstudio.core.segmenters.base import Prepared
from segstudio.core.segmenters.merge.blocks.segmenter import Look
from segstudio.core.session.frames import FrameReader
from segstudio.core.session.ladders import Ladder, LadderRequest

MEGABYTE = 2**20
_SURROUNDINGS = 80
_CONTRAST_SIDE = 512
_LARGEST_HELD_WHOLE = 16_000_000
_LARGEST_SWEPT_WHOLE = 450_000


class _Kept(NamedTuple):
    look: Look | None
    nbytes: int = 1024


class ImageCache:
    """Any thread may ask. The caches hold at most 1 GB together, plus the latest entry of each."""

    def __init__(self) -> None:
        self._normalised: MemoryCache[NormalisedImage] = MemoryCache(128 * MEGABYTE)
        self._surroundings: MemoryCache[Prepared] = MemoryCache(96 * MEGABYTE)
        self._sweeps: MemoryCache[Swept] = MemoryCache(128 * MEGABYTE)
        self._references: MemoryCache[Labels] = MemoryCache(16 * MEGABYTE)
        self._ladders: MemoryCache[Ladder] = MemoryCache(304 * MEGABYTE)
        self._overviews: MemoryCache[np.ndarray] = MemoryCache(32 * MEGABYTE)
        self._images: MemoryCache[PreparedImage] = MemoryCache(320 * MEGABYTE)
        self._contrasts: MemoryCache[np.ndarray] = MemoryCache(MEGABYTE // 16)
        self._samples: MemoryCache[Image] = MemoryCache(32 * MEGABYTE)
        self._looks: MemoryCache[_Kept] = MemoryCache(MEGABYTE)
        self.frames = FrameReader()

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if isinstance(each, MemoryCache))

    def ready_ladder(self, request: LadderRequest) -> Ladder | None:
        """The ladder if it is at hand. This never computes, so the GUI thread may ask."""
        return self._ladders.peek(request)

    def ladder(self, request: LadderRequest) -> Ladder:
        return self._ladders.get(request, lambda: self._make_ladder(request))

    def prepared_image(self, image: ProjectImage, setup: Setup, size: WorkingSize) -> PreparedImage:
        """The whole image, ready for `adapt`."""
        require_unchanged(image)
        return self._images.get(
            (image.ref, image.reading, setup, size),
            lambda: PreparedImage(self.frames.read(image), setup, size),
        )

    def ready_overview(
        self, image: ProjectImage, bands: BandMapping, contrast: Contrast, long_side: int
    ) -> np.ndarray | None:
        return self._overviews.peek((image.ref, image.reading, bands, contrast, long_side))

    def overview(
        self, image: ProjectImage, bands: BandMapping, contrast: Contrast | None, long_side: int
    ) -> np.ndarray:
        """A small RGBA picture of the whole image."""

        def make() -> np.ndarray:
            require_unchanged(image)
            small = read_overview(image.path, image.ref.frame, long_side, image.reading)
            normalised = stretched(small, contrast) if has_own_bands(contrast) else normalise(small, bands)
            normalised = reduce_image(normalised, WorkingSize.parse(long_side).shape_for(normalised.shape))
            return Scene.of(display_rgb(normalised, contrast), normalised.valid).render(
                normalised.shape[::-1]
            )

        return self._overviews.get((image.ref, image.reading, bands, contrast, long_side), make)

    def raster(self, image: ProjectImage) -> Raster:
        """The open file, for reading by window."""
        require_unchanged(image)
        return self.frames.raster(image)

    def window(
        self, image: ProjectImage, bands: BandMapping, size: WorkingSize, window: Rect
    ) -> NormalisedImage:
        """Part of an image at a working size. Of a large image no more is read."""
        shape = image.shape_at(size)
        if math.prod(shape) > _LARGEST_HELD_WHOLE:
            key = image.ref, image.reading, bands, size, window
            return self._normalised.get(key, lambda: self.raster(image).normalised(bands, shape, window))
        return self._normalised.get(
            (image.ref, image.reading, bands, size),
            lambda: read_normalised(image.path, image.ref.frame, bands, size, **dict(image.reading)),
        ).crop(window)

    def prepared_part(self, image: ProjectImage, setup: Setup, size: WorkingSize, context: Rect) -> Prepared:
        """With the whole image's exposure and colour axes, so that it has the regions of an export."""
        key = image.ref, image.reading, size, setup

        def make() -> Prepared:
            look = None
            if context != Rect.whole(image.shape_at(size)):
                look = self._looks.get(
                    key, lambda: _Kept(RasterScene(self.raster(image), setup, size).look)
                ).look
            return prepare_part(setup.segmenter, self.window(image, setup.bands, size, context), look)

        return self._surroundings.get((*key, context), make)

    def picture(
        self,
        image: ProjectImage,
        bands: BandMapping,
        contrast: Contrast,
        shape: tuple[int, int],
        window: Rect,
    ) -> tuple[np.ndarray, Mask]:
        """The RGB and valid pixels to show for `window` of the image as reduced to `shape`."""
        raster = self.raster(image)
        if has_own_bands(contrast):
            shown = with_levels(contrast, self._sample(image))
            part = raster.converted(lambda pixels: stretched(pixels, shown), shape, window)
            return display_rgb(part), part.valid
        mapping = raster.ranged(bands)
        part = raster.converted(lambda pixels: normalise(pixels, mapping), shape, window)
        return display_rgb(part, self._settled(image, mapping, contrast, None)), part.valid

    def tile_picture(
        self, image: ProjectImage, bands: BandMapping, contrast: Contrast, size: WorkingSize, window: Rect
    ) -> tuple[np.ndarray, Mask]:
        """As `picture`, at a working size, and valid just where `window` is."""
        part = self.window(image, bands, size, window)
        if has_own_bands(contrast):
            return self.picture(image, bands, contrast, image.shape_at(size), window)[0], part.valid
        return display_rgb(part, self._settled(image, bands, contrast, size)), part.valid

    def _sample(self, image: ProjectImage) -> Image:
        key = image.ref, image.reading
        return self._samples.get(key, lambda: self.raster(image).overview(_CONTRAST_SIDE))

    def _settled(
        self, image: ProjectImage, bands: BandMapping, contrast: Contrast, size: WorkingSize | None
    ) -> Contrast | None:
        """The automatic contrast is the whole image's, so that an empty tile looks empty."""
        if contrast != AUTOMATIC:
            return contrast

        def find() -> np.ndarray:
            if size and math.prod(image.shape_at(size)) <= _LARGEST_HELD_WHOLE:
                normalised = self.window(image, bands, size, Rect.whole(image.shape_at(size)))
            else:
                normalised = normalise(self._sample(image), bands)
            return np.array(automatic_contrast(normalised) or ())

        found = self._contrasts.get((image.ref, image.reading, bands, size), find)
        return (float(found[0]), float(found[1])) if found.size else None

    def _make_ladder(self, request: LadderRequest) -> Ladder:
        image, tile, setup = request[:3]
        require_unchanged(image)
        size, shape = tile.working_size, image.shape_at(tile.working_size)
        if tile.rect.grown(0, shape) != tile.rect:
            raise SegstudioError(f"That tile lies outside {image.ref.name}.")
        context, shown = setup.segmenter.context(tile.rect, shape), tile.rect.grown(_SURROUNDINGS, shape)
        surroundings = self.window(image, setup.bands, size, context)
        prepared = self.prepared_part(image, setup, size, context)
        inside, parameters = tile.rect.relative_to(context), dict(request.parameters)
        if context == Rect.whole(shape) and shape[0] * shape[1] <= _LARGEST_SWEPT_WHOLE and not parameters:
            key = image.ref, image.reading, size, setup, request.ks
            prepared = self._sweeps.get(key, lambda: Swept(prepared, request.ks, parameters))
        rgb, valid = self.tile_picture(image, setup.bands, request.contrast, size, shown)
        original = Scene.of(rgb, valid, tile.rect.relative_to(shown))
        reference = None
        if setup.segmenter.has_reference:
            reference = self._references.get(
                (image.ref, image.reading, size, setup.bands, context),
                lambda: reference_regions(surroundings),
            )
        study, steps = PreparedTile(prepared, surroundings, inside).study(
            tile, request.ks, parameters, reference
        )
        return Ladder(
            request, study, original, parallel_map(lambda step: original.with_regions(step.labels), steps)
        )
