"""Electron microscopes' MRC files, through mrcfile."""

import warnings
from contextlib import ExitStack

import mrcfile
import numpy as np

from segstudio.core.io.read.sources.arrays import ArraySource, Scene
from segstudio.core.io.read.sources.npy import mapped

_ANGSTROM = 1e-10

# Instruments bend the standard in ways that mrcfile reads well, and warns of.
warnings.filterwarnings("ignore", category=RuntimeWarning, module="mrcfile")


class MrcSource(ArraySource):
    def _find_scenes(self, resources: ExitStack) -> list[Scene]:
        with mrcfile.mmap(self.path, permissive=True) as file:
            data, header = file.data, file.header
            if data is None:
                raise EOFError
            # Older programs wrote unsigned bytes under the mode that now means signed ones.
            array = mapped(
                self.path, data.view(np.uint8) if data.dtype == np.int8 and header.dmax > 127 else data
            )
            sizes = [float(file.voxel_size[axis]) for axis in "xyz"]
            axes = ("Q" if file.is_image_stack() else "QZ").rjust(2, "Q") + "YX"
        # One angstrom on every side is what programs write when they do not know.
        x, y, z = (0.0, 0.0, 0.0) if sizes[:2] == [1, 1] else (size * _ANGSTROM for size in sizes)
        return [Scene(axes[-len(array.shape) :], [array], (x, y), steps={"Z": z if np.isfinite(z) else None})]
