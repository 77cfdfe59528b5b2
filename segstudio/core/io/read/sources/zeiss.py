"""Zeiss's CZI files: czifile finds the tiles, which are put together here, scene by scene."""

from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple
from xml.etree import ElementTree

import czifile
import imagecodecs
import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.sources.arrays import ArraySource, Index, LazyArray, Scene

_ZSTD, _ZSTD_WITH_HEADER = 5, 6
_SEGMENT_HEADER = 32


class Tile(NamedTuple):
    """`place` is along the axes besides Y and X. An overview's tile stores fewer pixels than its `extent`."""

    entry: Any
    place: dict[str, range]
    extent: Rect
    stored: tuple[int, int]

    @property
    def scale(self) -> float:
        ratio = max(self.extent[2:]) / max(self.stored)
        return round(ratio) if ratio >= 1 else ratio


class CziSource(ArraySource):
    def _find_scenes(self, resources: ExitStack) -> list[Scene]:
        file = resources.enter_context(czifile.CziFile(str(self.path), multifile=False))
        header = file.header
        with self.path.open("rb") as raw:  # czifile would salvage what it can from a file that is cut short.
            for position in (header.directory_position, header.metadata_position):
                raw.seek(position + 24)
                used = int.from_bytes(raw.read(8), "little")
                if position + _SEGMENT_HEADER + used > self.path.stat().st_size:
                    raise EOFError
        metadata = ElementTree.fromstring(file.metadata() if header.metadata_position else "<none/>")
        scenes = defaultdict(list)
        for entry in sorted(file.subblock_directory, key=lambda entry: entry.mosaic_index or 0):
            if entry.file_part != header.file_part:
                raise SegstudioError(f"{self.path} is split over several files: save it as one.")
            axes = {each.dimension: each for each in entry.dimension_entries if each.dimension != "M"}
            x, y, scene = axes.pop("X"), axes.pop("Y"), axes.pop("S", None)
            place = {name: range(each.start, each.start + each.size) for name, each in axes.items()}
            tile = Tile(entry, place, Rect(x.start, y.start, x.size, y.size), (y.stored_size, x.stored_size))
            scenes[scene.start if scene else 0].append(tile)
        return [_scene(scenes[number], metadata) for number in sorted(scenes)]


def _scene(tiles: list[Tile], metadata: ElementTree.Element) -> Scene:
    by_scale = defaultdict(list)
    for tile in tiles:
        by_scale[tile.scale].append(tile)
    scales = sorted(by_scale)
    finest = by_scale[scales[0]]
    names = sorted(finest[0].place, key=lambda name: "TZC".find(name))
    axes = {name: sorted({at for tile in finest for at in tile.place[name]}) for name in names}
    corners = np.array([tile.extent for tile in finest])
    start, end = corners[:, :2].min(axis=0), (corners[:, :2] + corners[:, 2:]).max(axis=0)
    extent = Rect(*start.tolist(), *(end - start).tolist())
    types = [np.dtype(name) for name in {tile.entry.dtype for tile in finest}]
    dtype = np.result_type(*(each.base for each in types))
    samples = 3 if any(each.shape for each in types) else 1
    levels = []
    for scale in scales:
        size = max(round(extent.height / scale), 1), max(round(extent.width / scale), 1)
        read = partial(_compose, by_scale[scale], axes, extent, samples, dtype)
        levels.append(LazyArray((*map(len, axes.values()), *size, samples), dtype, read))

    def length(axis: str) -> float:
        return float(metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0)

    dimensions = "./Metadata/Information/Image/Dimensions"
    channels = [each.get("Name") for each in metadata.iterfind(f"{dimensions}/Channels/Channel")]
    return Scene(
        "".join(name if name in "TZC" else "Q" for name in axes) + "YXS",
        levels,
        (length("X") * scales[0], (length("Y") or length("X")) * scales[0]),
        channels,
        {
            "Z": length("Z"),
            "T": float(metadata.findtext(f"{dimensions}/T/Positions/Interval/Increment") or 0),
        },
        [by_scale[scale][0].stored for scale in scales],
    )


def _compose(
    tiles: list[Tile], axes: dict[str, list[int]], extent: Rect, samples: int, dtype: np.dtype, index: Index
) -> np.ndarray:
    *places, rows, cols, _ = index
    at = {name: axes[name][place] for name, place in zip(axes, places, strict=True) if name != "C"}
    channels, scale = axes.get("C", [0]), tiles[0].scale
    window = Rect(cols.start, rows.start, cols.stop - cols.start, rows.stop - rows.start)
    shape = window.height, window.width
    composed = np.ma.MaskedArray(np.zeros((len(channels), *shape, samples), dtype), True)
    for tile in tiles:
        corner = round((tile.extent.x - extent.x) / scale), round((tile.extent.y - extent.y) / scale)
        placed = Rect(*corner, *tile.stored[::-1]).relative_to(window)
        part = placed.overlap(Rect.whole(shape))
        if part and all(at[name] in tile.place[name] for name in at):
            pixels = _pixels(tile.entry)
            for channel in tile.place.get("C", [0]):
                own = at | {"C": channel}
                starts = {name: own[name] - span.start for name, span in tile.place.items()} | {"S": 0}
                plane = pixels[tuple(starts.get(name, slice(None)) for name in tile.entry.axes)]
                composed[channels.index(channel), *part.slices] = plane[*part.relative_to(placed).slices, :3]
    return composed if "C" in axes else composed[0]


def _pixels(entry: Any) -> np.ndarray:
    block = entry.data_segment()
    if entry.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return block.data(resize=False)
    data = block.data(raw=True)
    header = data[: data[0]] if entry.compression == _ZSTD_WITH_HEADER else b""
    raw = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :]), np.uint8)
    if header[1:3] == b"\1\1":  # All low bytes come before all high ones.
        raw = raw.reshape(2, -1).T.ravel()
    pixels = raw.view(np.dtype(entry.dtype).base).reshape(entry.stored_shape)
    return pixels[..., 2::-1]  # Blue is stored first.
