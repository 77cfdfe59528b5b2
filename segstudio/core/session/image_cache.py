"""Pixels, prepared graphs and ladders of a project's images, cached within a memory bound."""

import numpy as np

from segstudio.core._support.cache import MemoryCache
from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.intensity_range import Range
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import BandMapping, NormalisedImage, normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.images import read_normalised, read_overview
from segstudio.core.learning.features import reference_regions
from segstudio.core.learning.ladder import PreparedTile, Swept
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.project.entries import ProjectImage, require_unchanged
from segstudio.core.rendering.pictures import AUTOMATIC, Scene, automatic_contrast, display_rgb
from segstudio.core.segmenters.base import Prepared
from segstudio.core.session.frames import FrameReader
from segstudio.core.session.ladders import Ladder, LadderRequest

MEGABYTE = 2**20
_SURROUNDINGS = 80
_CONTRAST_SIDE = 1024
_LARGEST_HELD_WHOLE = 16_000_000
_LARGEST_SWEPT_WHOLE = 450_000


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
            (image.ref, setup, size), lambda: PreparedImage(self.frames.read(image), setup, size)
        )

    def ready_overview(
        self, image: ProjectImage, bands: BandMapping, contrast: Range, long_side: int
    ) -> np.ndarray | None:
        return self._overviews.peek((image.ref, bands, contrast, long_side))

    def overview(
        self, image: ProjectImage, bands: BandMapping, contrast: Range | None, long_side: int
    ) -> np.ndarray:
        """A small RGBA picture of the whole image."""

        def make() -> np.ndarray:
            require_unchanged(image)
            normalised = normalise(read_overview(image.path, image.ref.frame, long_side), bands)
            normalised = reduce_image(normalised, WorkingSize.parse(long_side).shape_for(normalised.shape))
            return Scene.of(display_rgb(normalised, contrast), normalised.valid).render(
                normalised.shape[::-1]
            )

        return self._overviews.get((image.ref, bands, contrast, long_side), make)

    def _window(
        self, image: ProjectImage, bands: BandMapping, size: WorkingSize, window: Rect
    ) -> NormalisedImage:
        height, width = image.shape_at(size)
        part = window if height * width > _LARGEST_HELD_WHOLE else None
        normalised = self._normalised.get(
            (image.ref, bands, size, part),
            lambda: read_normalised(image.path, image.ref.frame, bands, size, part, image.ref.pixel_size),
        )
        return normalised if part else normalised.crop(window)

    def _contrast(self, request: LadderRequest) -> Range | None:
        """The automatic contrast is the whole image's, so that an empty tile looks empty."""
        if request.contrast != AUTOMATIC:
            return request.contrast
        image, bands, size = request.image, request.setup.bands, request.tile.working_size

        def find() -> np.ndarray:
            whole = Rect.whole(image.shape_at(size))
            if whole.width * whole.height > _LARGEST_HELD_WHOLE:
                normalised = normalise(read_overview(image.path, image.ref.frame, _CONTRAST_SIDE), bands)
            else:
                normalised = self._window(image, bands, size, whole)
            return np.array(automatic_contrast(normalised) or ())

        found = self._contrasts.get((image.ref, bands, size), find)
        return (float(found[0]), float(found[1])) if found.size else None

    def _make_ladder(self, request: LadderRequest) -> Ladder:
        image, tile, setup = request[:3]
        require_unchanged(image)
        size, shape = tile.working_size, image.shape_at(tile.working_size)
        if tile.rect.grown(0, shape) != tile.rect:
            raise SegstudioError(f"That tile lies outside {image.ref.name}.")
        context, shown = setup.segmenter.context(tile.rect, shape), tile.rect.grown(_SURROUNDINGS, shape)
        surroundings = self._window(image, setup.bands, size, context)
        prepared = self._surroundings.get(
            (image.ref, size, setup, context), lambda: setup.segmenter.prepare(surroundings)
        )
        inside, parameters = tile.rect.relative_to(context), dict(request.parameters)
        if context == Rect.whole(shape) and shape[0] * shape[1] <= _LARGEST_SWEPT_WHOLE and not parameters:
            key = image.ref, size, setup, request.ks
            prepared = self._sweeps.get(key, lambda: Swept(prepared, request.ks, parameters))
        normalised = self._window(image, setup.bands, size, shown)
        rgb = display_rgb(normalised, self._contrast(request))
        original = Scene.of(rgb, normalised.valid, tile.rect.relative_to(shown))
        reference = None
        if setup.segmenter.has_reference:
            reference = self._references.get(
                (image.ref, size, setup.bands, context), lambda: reference_regions(surroundings)
            )
        study, steps = PreparedTile(prepared, surroundings, inside).study(
            tile, request.ks, parameters, reference
        )
        return Ladder(
            request, study, original, parallel_map(lambda step: original.with_regions(step.labels), steps)
        )
