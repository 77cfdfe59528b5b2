"""Writing one file's outputs as its frames are segmented."""

import uuid
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from segstudio.core.batch.oversize import Excerpt
from segstudio.core.doubts import doubt
from segstudio.core.io.exports import FORMATS, STACK_FORMATS, Segmented, stack_writer, write
from segstudio.core.io.sources.base import ImageInfo


class Outputs(ExitStack):
    """`staged` maps what follows the stem in each output's name to where it was written."""

    def __init__(
        self, formats: tuple[str, ...], staging: Path, info: ImageInfo, excerpt: Excerpt | None
    ) -> None:
        super().__init__()
        self._formats, self._staging = formats, staging
        self._count, self._axes, self._excerpt = info.frame_count, info.axes, excerpt
        self._stacked = self._count > 1 and not excerpt and not info.georeference
        self._writers: dict[str, Callable[[Segmented], object]] = {}
        self.staged: dict[str, Path] = {}
        self.counts: list[int] = []
        if excerpt and set(formats) != {"tif"}:
            doubt("It is too large to hold, so only the label TIFF has its full size.")

    def add(self, frame: int, result: Segmented) -> None:
        self.counts.append(int(result.labels.max()))
        for format in self._formats:
            ending = FORMATS[format].suffix
            if self._stacked and format in STACK_FORMATS:
                if not frame:
                    writer = stack_writer(
                        format, self._stage(ending), self._count, result.labels.shape, self._axes
                    )
                    self._writers[format] = self.enter_context(writer)
                self._writers[format](result)
                continue
            if self._count > 1:
                ending = f".frames/{frame:0{len(str(self._count))}}{ending}"
            if self._excerpt and format == "tif":
                self._excerpt.write_labels(self._stage(ending), frame, result.labels)
            else:
                write(format, self._stage(ending), result)

    def _stage(self, ending: str) -> Path:
        # Unique to this attempt, since a cluster may run a job twice.
        self.staged[ending] = self._staging / f"{uuid.uuid4().hex}.part"
        return self.staged[ending]
