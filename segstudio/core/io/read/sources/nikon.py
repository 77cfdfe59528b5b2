"""Nikon's ND2 files, through nd2."""

from contextlib import ExitStack

import nd2
import numpy as np

from segstudio.core.io.read.sources.arrays import ArraySource, Index, LazyArray, Scene

_AXES = {"P": "R", "T": "T", "Z": "Z"}


class Nd2Source(ArraySource):
    windowed = False

    def _find_scenes(self, resources: ExitStack) -> list[Scene]:
        file = resources.enter_context(nd2.ND2File(self.path))
        loops = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
        plane = tuple(file.sizes.get(axis, 1) for axis in "CYXS")

        def read(index: Index) -> np.ndarray:
            number = np.ravel_multi_index(index[: len(loops)], tuple(loops.values())) if loops else 0
            samples = np.array(file.read_frame(int(number))).reshape(plane)
            return samples[..., ::-1][index[len(loops) :]]  # Colour cameras store blue first.

        channels = [] if file.is_legacy else file.metadata.channels or []
        x, y, z = (size * 1e-6 for size in file.voxel_size())
        is_calibrated = channels[0].volume.axesCalibrated[0] if channels else x != 1e-6
        period = next((loop.parameters.periodMs for loop in file.experiment if loop.type == "TimeLoop"), 0)
        scene = Scene(
            "".join(_AXES.get(axis, "Q") for axis in loops) + "CYXS",
            [LazyArray((*loops.values(), *plane), file.dtype, read)],
            (x, y) if is_calibrated else None,
            [each.channel.name for each in channels],
            {"Z": z, "T": period / 1000},
        )
        return [scene]
