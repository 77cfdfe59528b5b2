"""OME-Zarr folders: one image, bioformats2raw's series, or a plate's wells."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, takewhile
from typing import Any

import numpy as np
import zarr

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.lengths import metres_in
from segstudio.core.io.read.sources.arrays import ArraySource, Scene, guessed_axes, lazily
from segstudio.core.io.read.sources.kinds import SIDE_PICTURES

_BLOSC_HEADER = 16
_SECONDS = {"microsecond": 1e-6, "millisecond": 1e-3, "second": 1, "minute": 60, "hour": 3600, "day": 86400}


class _Store(zarr.storage.LocalStore):
    """Blosc trusts the length in a chunk's header, and would read past the end of one cut short."""

    blosc_folders: tuple[str, ...] = ()

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        chunk = await super().get(key, prototype, byte_range)
        if chunk is not None and byte_range is None and key.startswith(self.blosc_folders):
            header = chunk[:_BLOSC_HEADER].to_bytes()
            if len(chunk) < max(int.from_bytes(header[12:], "little"), _BLOSC_HEADER):
                raise EOFError
        return chunk


class ZarrSource(ArraySource):
    def _find_scenes(self, resources: ExitStack) -> list[Scene]:
        store = _Store(self.path, read_only=True)
        found = self._images(zarr.open(store, mode="r"))
        arrays = [array for _, levels in found for array in levels if not array.shards]
        store.blosc_folders = tuple(
            f"{array.path}/".lstrip("/")
            for array in arrays
            if "blosc" in repr(array.compressors[-1:]).lower()
        )
        for scene, levels in found:
            scene.pieces = [
                (each.chunks[scene.axes.index("Y")], each.chunks[scene.axes.index("X")]) for each in levels
            ]
        return [scene for scene, _ in found]

    def _images(self, root: Any) -> list[tuple[Scene, list[Any]]]:
        if isinstance(root, zarr.Array) and root.ndim >= 2:
            return [(Scene(guessed_axes(root.shape), [lazily(root)]), [root])]
        groups = list(_groups(root))
        if not groups:
            raise SegstudioError(f"{self.path} is a Zarr folder that holds no OME image.")
        specimens = [
            each for each in groups if str(_described(each).get("name")).lower() not in SIDE_PICTURES
        ]
        return [_scene(each) for each in specimens or groups]


def _attributes(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _described(group: Any) -> dict[str, Any]:
    return _attributes(group)["multiscales"][0]


def _groups(group: Any) -> Iterator[Any]:
    attributes = _attributes(group)
    if "multiscales" in attributes:
        yield group
        return
    parts = attributes.get("plate", {}).get("wells") or attributes.get("well", {}).get("images") or []
    names = [part["path"] for part in parts]
    if not names and "bioformats2raw.layout" in attributes:
        names = list(takewhile(group.__contains__, map(str, count())))
    for name in filter(None, names):
        yield from _groups(group[name])


def _scene(group: Any) -> tuple[Scene, list[Any]]:
    described = _described(group)
    arrays = [group[each["path"]] for each in described["datasets"]]
    # Before version 0.3 there were always five axes, and before 0.4 they had only names.
    stated = [{"name": each} if isinstance(each, str) else each for each in described.get("axes", "tczyx")]
    axes = "".join(map(_letter, stated))
    if not {"Y", "X"} <= set(axes):
        axes = axes[:-2] + "YX"
    others = [place for place, axis in enumerate(axes) if axis not in "YX"]
    # An overview that also has fewer slices is none of a single frame.
    arrays = [each for each in arrays if all(each.shape[place] == arrays[0].shape[place] for place in others)]
    scales = np.ones(len(axes))
    for holder in (described["datasets"][0], described):
        for transformation in holder.get("coordinateTransformations", ()):
            scales *= transformation.get("scale", 1)
    units = [_SECONDS.get(each.get("unit", "")) or metres_in(each.get("unit", "")) for each in stated]
    steps = dict(zip(axes, (scales * units).tolist(), strict=True))
    names = [each.get("label") for each in _attributes(group).get("omero", {}).get("channels", ())]
    return Scene(axes, list(map(lazily, arrays)), (steps["X"], steps["Y"]), names, steps), arrays


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    return {"channel": "C", "time": "T"}.get(axis.get("type", "")) or (
        name if name in tuple("TCZYX") else "Q"
    )
