"""CIE Lab colours, fast enough to be taken for every score."""

import numpy as np

from segstudio.core._support.jit import inlined, kernel
from segstudio.core._support.parallel import parallel_map, split

_VALUES_PER_CORE = 100_000
_STEPS = 16
_ENCODED = np.arange(255 * _STEPS + 2) / (255 * _STEPS)
_LINEAR = np.where(_ENCODED > 0.04045, ((_ENCODED + 0.055) / 1.055) ** 2.4, _ENCODED / 12.92).astype("f4")
_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_TO_RELATIVE_XYZ = (_TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True)).astype("f4")


def to_lab(values: np.ndarray, lightness: float = 100) -> np.ndarray:
    """Convert sRGB or gray levels to Lab with the D65 white.

    Parameters
    ----------
    values : (H, W, 3) or (H, W, 1) C-contiguous uint8 or float32 array, in 0..255
    lightness : float
        White's L.

    Returns
    -------
    lab : float32 array of the same shape
        Gray has L alone, since its a and b are 0.
    """
    lab = np.empty(values.shape, np.float32)

    def convert(rows: range) -> None:
        part = slice(rows.start, rows.stop)
        _convert(values[part], lab[part], _LINEAR, _TO_RELATIVE_XYZ, lightness / 100)

    parallel_map(convert, split(len(values), _VALUES_PER_CORE // values[0].size + 1))
    return lab


@inlined
def _compress(values: np.ndarray, roots: np.ndarray) -> None:
    """Lab's cube root with its linear foot, in place. Newton's method vectorises, where cbrt does not."""
    bits, root_bits = values.view(np.int32), roots.view(np.int32)
    third = np.float32(1 / 3)
    for i in range(values.size):  # A third of the exponent is within 4 % of the root.
        root_bits[i] = np.int32(np.float32(bits[i]) * third) + 709_921_077
    for i in range(values.size):
        value, root = values[i], roots[i]
        root = (root + root + value / (root * root)) * third
        root = (root + root + value / (root * root)) * third
        foot = np.float32(7.787) * value + np.float32(16 / 116)
        values[i] = root if value > np.float32(0.008856) else foot


@kernel
def _convert(
    values: np.ndarray, lab: np.ndarray, linear: np.ndarray, matrix: np.ndarray, gain: float
) -> None:
    height, width, bands = values.shape
    size = width * bands
    rows, lab_rows = values.reshape(height, size), lab.reshape(height, size)
    light, xyz, scratch = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    slope, offset = np.float32(116 * gain), np.float32(16 * gain)
    for y in range(height):
        row, out = rows[y], lab_rows[y]
        if values.itemsize == 1:
            for i in range(size):
                light[i] = linear[np.uint32(row[i]) * np.uint32(_STEPS)]
        else:
            for i in range(size):
                place = np.float32(row[i]) * np.float32(_STEPS)
                below = min(np.uint32(place), np.uint32(255 * _STEPS))
                light[i] = linear[below] + (place - np.float32(below)) * (linear[below + 1] - linear[below])
        if bands == 1:
            _compress(light, scratch)
            for x in range(width):
                out[x] = slope * light[x] - offset
            continue
        for axis in range(3):
            red, green, blue = matrix[axis, 0], matrix[axis, 1], matrix[axis, 2]
            plane = xyz[axis * width :]
            for x in range(width):
                plane[x] = red * light[3 * x] + green * light[3 * x + 1] + blue * light[3 * x + 2]
        _compress(xyz, scratch)
        fx, fy, fz = xyz[:width], xyz[width:], xyz[2 * width :]
        for x in range(width):
            out[3 * x] = slope * fy[x] - offset
            out[3 * x + 1] = np.float32(500) * (fx[x] - fy[x])
            out[3 * x + 2] = np.float32(200) * (fy[x] - fz[x])
