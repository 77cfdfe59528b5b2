"""Leica's LIF files, through liffile."""

import logging
from contextlib import ExitStack

import liffile
import numpy as np

from segstudio.core.io.read.sources.arrays import ArraySource, Index, LazyArray, Scene

_AXES = {"M": "R", "T": "T", "Z": "Z", "C": "C"}

logging.getLogger("liffile").addHandler(logging.NullHandler())


class LifSource(ArraySource):
    windowed = False

    def _find_scenes(self, resources: ExitStack) -> list[Scene]:
        file = resources.enter_context(liffile.LifFile(self.path))
        images = [
            image
            for image in file.images
            if isinstance(image, liffile.LifImage) and len(image.frames.frame_dims) >= 2
        ]
        if any(
            each.memory_block.offset + each.memory_block.size > self.path.stat().st_size for each in images
        ):
            raise EOFError
        return [_scene(image) for image in images]


def _scene(image: liffile.LifImage) -> Scene:
    plane = image.frames.frame_dims
    outer = {axis: size for axis, size in image.sizes.items() if axis not in plane}
    axes = "".join(_AXES.get(axis[0], "Q") for axis in outer)

    def read(index: Index) -> np.ndarray:
        places = np.moveaxis(np.indices(tuple(outer.values())), 0, -1)[index[: len(outer)]]
        planes = [
            image.frame(**dict(zip(outer, places[each].tolist(), strict=True)))[index[len(outer) :]]
            for each in np.ndindex(places.shape[:-1])
        ]
        return np.reshape(planes, (*places.shape[:-1], *planes[0].shape))

    steps = {axis: abs(float(at[1] - at[0])) for axis, at in image.coords.items() if len(at) > 1}
    described = image.xml_element.findall("./Data/Image/ImageDescription/Channels/ChannelDescription")
    names = [
        each.findtext("ChannelProperty[Key='DyeName']/Value", "").rpartition("/")[2] or each.get("LUTName")
        for each in described
    ]
    is_spatial = set(plane[:2]) <= set("XYZ") & steps.keys()
    return Scene(
        axes + "YXS"[: len(plane)],
        [LazyArray((*outer.values(), *(image.sizes[axis] for axis in plane)), image.dtype, read)],
        (steps[plane[1]], steps[plane[0]]) if is_spatial else None,
        names if "S" not in plane and len(set(names)) == len(names) > 1 else (),
        steps,
    )
