"""Gaussian smoothing that leaves invalid pixels out."""

import numpy as np

from segstudio.core.levels import Levels


def smooth_planes(levels: Levels, sigma: float) -> np.ndarray:
    """The bands as (bands, H, W) float32, blurred with mirrored borders. Invalid pixels are NaN."""
    from scipy.ndimage import gaussian_filter

    planes = np.where(levels.valid, np.moveaxis(levels.values, 2, 0), 0).astype(np.float32)
    planes = gaussian_filter(planes, (0, sigma, sigma))
    if not levels.all_valid:
        planes /= np.where(levels.valid, gaussian_filter(levels.valid.astype(np.float32), sigma), np.nan)
    return np.ascontiguousarray(planes)
