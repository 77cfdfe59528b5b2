"""Writing every output of a large frame in one pass over its labels, or two if objects are limited."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from segstudio.core._support.warning import warn
from segstudio.core.imaging.columns import Table
from segstudio.core.imaging.measuring import Measurer
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.limits import fits
from segstudio.core.io.tables import write_columns
from segstudio.core.io.write.exports import write
from segstudio.core.io.write.formats import OUTLINE_FORMATS, OutlineOptions
from segstudio.core.io.write.label_files import label_type
from segstudio.core.io.write.pyramids import CogWriter, PyramidWriter, ZarrWriter
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.pipeline.scene import RasterScene
from segstudio.core.pipeline.strips import FinalLabels, Strip

_PICTURES = {"png", "outlines", "mean"}
_PICTURE_PIXELS = 4096**2


def write_strips(
    scene: RasterScene,
    labels: FinalLabels,
    limits: RegionFilter,
    paths: dict[str, Path],
    options: OutlineOptions,
    report: Callable[[str, float], None],
) -> int:
    """Write each format to its path, and count the objects."""
    info, area, scratch = scene.raster.info, scene.area, next(iter(paths.values())).parent
    drawn = [name for name in paths if name in OUTLINE_FORMATS]

    def go_through(work: str, takers: list[Callable[[Strip], object]]) -> None:
        for strip in labels:
            for take in takers:
                take(strip)
            report(work, (strip.rect.y + strip.rect.height - area.y) / area.height)

    def measure(strip: Strip) -> None:
        if not scene.raster.is_empty(strip.rect):
            measurer.add(strip.labels, strip.image.pixels, strip.image.valid, *strip.rect[:2])

    def tables() -> Iterator[Table]:
        return (table if numbers is None else _renumbered(table, numbers) for table in measurer.tables())

    with ExitStack() as stack:
        measurer, numbers = stack.enter_context(Measurer(info, scratch)), None
        takers: list[Callable[[Strip], object]] = []
        if limits != RegionFilter():
            go_through("measures", [measure])
            kept = [table["label"][limits.mask(table, scene.setup.bands.use)] for table in measurer.tables()]
            numbers = labels.keep(np.concatenate(kept))
        elif drawn or "csv" in paths:
            takers.append(measure)

        pyramids: list[PyramidWriter] = []
        for name, kind in ("tif", CogWriter), ("zarr", ZarrWriter), ("kmap", CogWriter):
            if name in paths:
                dtype = np.float32 if name == "kmap" else label_type(labels.most)
                pyramids.append(stack.enter_context(kind(paths[name], info, dtype)))
                takers.append(_feeder(pyramids[-1].add, labels.k_values if name == "kmap" else _labels_of))
        if "npy" in paths:
            takers.append(_feeder(stack.enter_context(_NpyWriter(paths["npy"], info.shape)).add, _labels_of))
        if drawn:
            from segstudio.core.io.write.outline_files import OutlineWriter

            outlines = stack.enter_context(OutlineWriter(info.shape, info.georeference, scratch, options))
            takers.append(_feeder(outlines.add, _labels_of))
        if pictures := _PICTURES & paths.keys():
            takers.append((picture := _Picture(scene)).add)
        go_through("strips", takers)

        for pyramid in pyramids:
            pyramid.finish()
        if "csv" in paths:
            with paths["csv"].open("w", encoding="utf-8", newline="") as file:
                for number, table in enumerate(tables()):
                    write_columns(file, table, header=not number)
        for name in drawn:
            outlines.write(name, paths[name], tables(), lambda done, total: report("outlines", done / total))
        for name in pictures:
            write(name, paths[name], picture.result())
    return labels.count


def _labels_of(strip: Strip) -> np.ndarray:
    return strip.labels


def _feeder(
    add: Callable[[np.ndarray, int, int], None], values: Callable[[Strip], np.ndarray]
) -> Callable[[Strip], None]:
    return lambda strip: add(values(strip), strip.rect.x, strip.rect.y)


def _renumbered(table: Table, numbers: np.ndarray) -> Table:
    new = numbers[table["label"]].astype(table["label"].dtype)
    return {name: column[new > 0] for name, column in (table | {"label": new}).items()}


class _NpyWriter(ExitStack):
    def __init__(self, path: Path, shape: tuple[int, int]) -> None:
        super().__init__()
        self._file, self._width = self.enter_context(path.open("wb")), shape[1]
        np.lib.format.write_array_header_1_0(
            self._file, {"descr": "<i4", "fortran_order": False, "shape": shape}
        )
        self._start = self._file.tell()
        self._file.truncate(self._start + 4 * math.prod(shape))

    def add(self, labels: np.ndarray, x: int, y: int) -> None:
        for number, row in enumerate(labels.astype("<i4", copy=False), y):
            self._file.seek(self._start + 4 * (number * self._width + x))
            self._file.write(row.data)


class _Picture:
    """A PNG is made whole: of the frame if that fits in memory, else of every so-manyth pixel of the area."""

    def __init__(self, scene: RasterScene) -> None:
        self._scene, info = scene, scene.raster.info
        self._extent, self._step = Rect.whole(info.shape), 1
        if not fits(info, info.shape, info.shape):
            self._extent, self._step = (
                scene.area,
                math.ceil((math.prod(scene.area[2:]) / _PICTURE_PIXELS) ** 0.5),
            )
            warn("It is too large for a PNG, so those do not have its full size.")
        shape = -(-self._extent.height // self._step), -(-self._extent.width // self._step)
        self._image = info.image(np.zeros((*shape, info.band_count), info.dtype), np.zeros(shape, bool))
        self._labels = np.zeros(shape, np.int32)

    def add(self, strip: Strip) -> None:
        (x, y, _, _), step = strip.rect.relative_to(self._extent), self._step
        wholes = self._labels, self._image.pixels, self._image.valid
        for whole, part in zip(wholes, (strip.labels, strip.image.pixels, strip.image.valid), strict=True):
            part = part[-y % step :: step, ::step]
            whole[-(-y // step) :, x:][: len(part), : part.shape[1]] = part

    def result(self) -> Segmentation:
        return Segmentation(self._image, self._scene.normalise(self._image), self._labels)
