"""Any number of bands as the planes that the network takes: brightness and opponent colours."""

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.normalised import NormalisedImage

RGB_AXES = np.array([[0.3, 0.55, 0.15], [0.7, -0.7, 0], [0.25, 0.25, -0.5]], np.float32)

_SAMPLE = 50_000


def colour_axes(normalised: NormalisedImage) -> np.ndarray:
    """(3, bands) weights. Other than for RGB: the bands' mean, and the two principal departures from it."""
    bands = normalised.values.shape[2]
    if bands == 3:
        return RGB_AXES
    axes = np.zeros((3, bands), np.float32)
    axes[0] = 1 / bands
    if bands > 1:
        axes[1:bands] = departures(normalised)[:2]
    return axes


def departures(normalised: NormalisedImage) -> np.ndarray:
    """(bands − 1, bands) weights: the principal ways in which the bands depart from their mean."""
    bands, pixels = normalised.values.shape[2], np.flatnonzero(normalised.valid)
    sample = normalised.values.reshape(-1, bands)[pixels[:: len(pixels) // _SAMPLE + 1]].astype(np.float64)
    sample -= sample.mean(axis=1, keepdims=True)
    sample -= sample.sum(axis=0) / max(len(sample), 1)
    ways = np.linalg.eigh(sample.T @ sample)[1].T[:0:-1]
    signs = np.sign(ways[np.arange(len(ways)), np.abs(ways).argmax(axis=1)])
    return ((ways - ways.mean(axis=1, keepdims=True)) * signs[:, None] * (2 / bands) ** 0.5).astype(
        np.float32
    )


def opponent_colour(normalised: NormalisedImage, axes: np.ndarray) -> np.ndarray:
    """(planes, H, W). An invalid pixel repeats the nearest valid one, so that it makes no edge."""
    colour = _project(normalised.values, axes)
    if normalised.all_valid:
        return colour
    from scipy.ndimage import distance_transform_edt

    rows, cols = distance_transform_edt(~normalised.valid, return_distances=False, return_indices=True)
    return colour[:, rows, cols]


@kernel
def _project(values: np.ndarray, axes: np.ndarray) -> np.ndarray:
    # Measured from the first band, so that equal bands give exactly what one band does.
    height, width, bands = values.shape
    colour = np.empty((len(axes), height, width), np.float32)
    for y in range(height):
        for x in range(width):
            first = np.float32(values[y, x, 0])
            light, red, yellow = first, np.float32(0), np.float32(0)
            for band in range(1, bands):
                excess = np.float32(values[y, x, band]) - first
                light += axes[0, band] * excess
                red += axes[1, band] * excess
                yellow += axes[2, band] * excess
            colour[0, y, x], colour[1, y, x], colour[2, y, x] = light, red, yellow
            for plane in range(3, len(axes)):
                total = np.float32(0)
                for band in range(1, bands):
                    total += axes[plane, band] * (np.float32(values[y, x, band]) - first)
                colour[plane, y, x] = total
    return colour
