"""From a result's regions to its objects: the corrections, the measurements, then the limits."""

from collections.abc import Callable
from functools import partial

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.columns import Table
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.examples import Example
from segstudio.core.pipeline.corrections import corrections_among
from segstudio.core.segmenters.merge.blocks.grid import overlap
from segstudio.ui.state.context import Context
from segstudio.ui.tune.arrangement import Arrangement
from segstudio.ui.tune.layers import PaneLayer, Picture, RegionLayer, corrected_layer, measure
from segstudio.ui.tune.work_queue import WorkQueue, WorkState


class Objects:
    """Limits act on the table alone, so that moving one touches no pixel.

    Attributes
    ----------
    trial : limits that are being dragged, and are not yet the model's
    selected : a pixel of the file, which stands for the object that lies there in any result
    """

    def __init__(self, context: Context, queue: WorkQueue, arrangement: Arrangement) -> None:
        self._context, self._queue, self._arrangement = context, queue, arrangement
        self.trial: RegionFilter | None = None
        self.selected: tuple[int, int] | None = None
        self._limited: dict[str, tuple[object, RegionLayer]] = {}

    @property
    def limits(self) -> RegionFilter:
        return self.trial or self._context.model.limits

    def try_limits(self, keep: RegionFilter) -> None:
        self.trial = keep
        self._queue.touch()

    def set_limits(self, keep: RegionFilter) -> None:
        self.trial = None
        self._context.model.set_limits(keep)
        self._queue.touch()

    def select(self, pixel: tuple[int, int] | None) -> None:
        self.selected = pixel
        self._queue.touch()

    def forget(self) -> None:
        self.selected = None
        self._limited.clear()

    def corrections_of(self, picture: Picture) -> tuple[Example, ...]:
        own = corrections_among(self._context.state.examples, picture.subject.image.ref)
        return tuple(each for each in own if overlap(each.rect, picture.place.extent))

    def finish(
        self, key: str, outcome: WorkState[PaneLayer], report: Callable[[str], None]
    ) -> WorkState[PaneLayer]:
        """The layer of `outcome` as it is shown and exported. `report` hears of unusable limits."""
        layer = outcome.value
        if not isinstance(layer, RegionLayer) or layer.k_range:
            return outcome
        if corrections := self.corrections_of(layer.picture):
            work = partial(corrected_layer, layer, corrections)
            outcome = self._queue.need(f"corrected {key}", (layer, corrections), work)
            if not isinstance(layer := outcome.value, RegionLayer):
                return outcome
        keep, arrangement = self.limits, self._arrangement
        is_limited, is_listed = (
            keep != RegionFilter(),
            arrangement.page == "objects" and key in arrangement.keys,
        )
        measured: WorkState[Table] = self._queue.need(
            f"table {key}", layer, partial(measure, layer), "Measuring", is_limited or is_listed
        )
        if measured.value is None:
            waits = is_limited or measured.is_over
            return WorkState(None, None, measured.problem, measured.stopped) if waits else outcome
        if key not in self._limited or self._limited[key][0] != (layer, keep):
            try:
                self._limited[key] = (layer, keep), layer.limited(measured.value, keep)
            except SegstudioError as error:  # Such as a limit in µm on an image without a pixel size.
                report(f"{error} No limit is applied here.")
                return WorkState(None, layer.limited(measured.value, RegionFilter()))
        return WorkState(None, self._limited[key][1])
