"""Writing one file's outputs as its frames are segmented."""

import uuid
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from segstudio.core._support.warning import warn
from segstudio.core.batch.area import AreaReader
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.io.write.exports import FORMATS, STACK_FORMATS, stack_writer, write


class Outputs(ExitStack):
    """`staged` maps what follows the stem in each output's name to where it was written."""

    def __init__(
        self, formats: tuple[str, ...], staging: Path, info: ImageInfo, reader: AreaReader | None
    ) -> None:
        super().__init__()
        self._formats, self._staging = formats, staging
        self._count, self._axes, self._reader = info.frame_count, info.axes, reader
        self._stacked = self._count > 1 and not reader and not info.georeference
        self._writers: dict[str, Callable[[Segmentation], object]] = {}
        self.staged: dict[str, Path] = {}
        self.counts: list[int] = []
        if reader and set(formats) != {"tif"}:
            warn("It is too large to hold, so only the label TIFF has its full size.")

    def add(self, frame: int, result: Segmentation) -> None:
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
            if self._reader and format == "tif":
                self._reader.write_labels(self._stage(ending), frame, result.labels)
            else:
                write(format, self._stage(ending), result)

    def _stage(self, ending: str) -> Path:
        # Unique to this attempt, since a cluster may run a job twice.
        self.staged[ending] = self._staging / f"{uuid.uuid4().hex}.part"
        return self.staged[ending]
