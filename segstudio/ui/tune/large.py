"""Rasters too large to hold: their pyramid, and the part in view, which alone is segmented."""

import math
from functools import partial

from segstudio.core.imaging.reduction import covering
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.merge.blocks.grid import overlap
from segstudio.core.session.image_cache import ImageCache
from segstudio.ui.tune.layers import PaneLayer, Subject, load_detail, load_overview
from segstudio.ui.tune.work_queue import WorkQueue, WorkState
from segstudio.ui.widgets.parts import deferred

MOST_HELD, MOST_SEGMENTED = 64_000_000, 16_000_000
"""Pixels of the file, and of the working size, up to which an image is previewed whole."""
MOST_IN_VIEW = 2_000_000
"""Pixels of the working size. A view of more shows the pyramid."""
_LATTICE = 32
_MARGIN = 192
"""Regions stop at the edge of what is segmented, so that edge is kept out of sight."""
_REST = 120


def is_large(subject: Subject) -> bool:
    image = subject.image
    return math.prod(image.shape) > MOST_HELD or (
        math.prod(image.shape) > MOST_SEGMENTED and math.prod(image.shape_at(subject.size)) > MOST_SEGMENTED
    )


class LargeView:
    """It follows the view once that has come to rest.

    Attributes
    ----------
    overview : the best picture of the view without regions, or None if the image is held whole
    window : the part to segment, in pixels of the working size; None if too much is in view
    """

    def __init__(self, cache: ImageCache, queue: WorkQueue) -> None:
        self._cache, self._queue = cache, queue
        self.overview: PaneLayer | None = None
        self.window: Rect | None = None
        self._subject: Subject | None = None
        self._seen: tuple[Rect, float] | None = None
        self._moving = deferred(queue, queue.touch, _REST)

    @property
    def is_too_far(self) -> bool:
        return self.overview is not None and self.window is None

    def look(self, seen: Rect, zoom: float) -> None:
        """`seen` is in the file's pixels, and `zoom` is pixels of the screen to one of those."""
        if self.overview and (seen, zoom) != self._seen:
            self._seen = seen, zoom
            self._moving.start()

    def forget(self) -> None:
        self.overview = self.window = self._subject = None

    def plan(self, subject: Subject) -> WorkState[PaneLayer]:
        if subject != self._subject:
            if not self._subject or subject.image.ref.digest != self._subject.image.ref.digest:
                self._seen = None
            self.forget()
        self._subject, image = subject, subject.image
        key = image, subject.setup.bands, subject.contrast
        whole = self._queue.need(
            "overview", key, partial(load_overview, self._cache, subject), f"Opening {image.ref.name}"
        )
        if whole.value is None:
            return whole
        self.overview = self.overview or whole.value
        seen, zoom = self._seen or (Rect.whole(image.shape), 0)
        if not self._moving.isActive():
            self._follow(subject, seen)
            self._sharpen(subject, whole.value, seen, zoom)
        return whole

    def _follow(self, subject: Subject, seen: Rect) -> None:
        shape = subject.image.shape_at(subject.size)
        seen = covering(seen, subject.image.shape, shape)
        if self.window and _holds(self.window, seen.grown(_MARGIN // 4, shape)):
            return
        is_near = seen.width * seen.height <= MOST_IN_VIEW
        self.window = _aligned(seen.grown(max(_MARGIN, *subject.setup.tile_size), shape)) if is_near else None

    def _sharpen(self, subject: Subject, whole: PaneLayer, seen: Rect, zoom: float) -> None:
        """Read the view from the level of the pyramid that suits the screen."""
        full = subject.image.shape
        step = 2 ** max(math.floor(-math.log2(zoom)), 0) if zoom else math.inf
        if step * whole.scene.shape[1] >= full[1]:
            self.overview = whole
            return
        shape = math.ceil(full[0] / step), math.ceil(full[1] / step)
        window = covering(seen, full, shape).grown(_MARGIN, shape)
        work = partial(load_detail, self._cache, subject, whole, shape, window)
        self.overview = self._queue.need("detail", (whole, shape, window), work).value or self.overview


def _holds(outer: Rect, inner: Rect) -> bool:
    return overlap(outer, inner) == inner


def _aligned(rect: Rect) -> Rect:
    """Starting on the lattice that a batch's blocks start on, it gets the same finest regions."""
    across, down = rect.x % _LATTICE, rect.y % _LATTICE
    return Rect(rect.x - across, rect.y - down, rect.width + across, rect.height + down)
