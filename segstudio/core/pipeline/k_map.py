"""From a k for each tile to a k for each pixel."""

import math

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.tiles import K_MAX, K_MIN, Rect, TileGrid


def to_ks(log_ks: np.ndarray) -> np.ndarray:
    return np.clip(np.exp(log_ks), K_MIN, K_MAX)


def stepped_map(tile_ks: np.ndarray, grid: TileGrid, shape: tuple[int, int]) -> np.ndarray:
    """Give each pixel its nearest tile's k."""
    rows, cols = (np.diff(borders.astype(int)) for borders in _borders(grid, shape))
    return tile_ks.astype(np.float32).repeat(cols, axis=1).repeat(rows, axis=0)


def smooth_map(
    tile_ks: np.ndarray, grid: TileGrid, shape: tuple[int, int], window: Rect | None = None
) -> np.ndarray:
    """The stepped map, or a window of it, with its log k smoothed by a Gaussian of a quarter tile's width."""
    (row_borders, col_borders), (x, y, width, height) = _borders(grid, shape), window or Rect.whole(shape)
    steps, sigma = np.log(tile_ks).T.astype(np.float32, order="C"), grid.width / 4
    across = _smoothed_steps(steps, col_borders, sigma, x, width)
    log_ks = _smoothed_steps(across.T.copy(), row_borders, sigma, y, height)
    return np.clip(np.exp(log_ks, out=log_ks), float(tile_ks.min()), float(tile_ks.max()), out=log_ks)


def fill_from_neighbours(values: np.ndarray) -> np.ndarray:
    """Fill the NaN of a grid that has some value, ring by ring, with the mean of the known neighbours."""
    while (unknown := np.isnan(values)).any():
        padded = np.pad(values, 1, constant_values=np.nan)
        around = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
        with np.errstate(invalid="ignore"):
            values = np.where(unknown, np.nansum(around, axis=0) / np.isfinite(around).sum(axis=0), values)
    return values


def _borders(grid: TileGrid, shape: tuple[int, int]) -> list[np.ndarray]:
    """Down and across, where one tile stops being the nearest, from 0 to the image's extent."""
    return [
        np.array([0, *((np.add(starts[:-1], starts[1:]) + size + 1) // 2), extent], float)
        for starts, size, extent in ((grid.ys, grid.height, shape[0]), (grid.xs, grid.width, shape[1]))
    ]


@kernel
def _smoothed_steps(
    steps: np.ndarray, borders: np.ndarray, sigma: float, start: int, length: int
) -> np.ndarray:
    """Stretch each row of `steps` between its borders and blur: a blurred step is an error function."""
    smooth = np.zeros((length, steps.shape[1]), np.float32)
    for y in range(len(smooth)):
        before = 0.0
        for step in range(len(steps)):
            distance = (borders[step + 1] - (start + y) - 0.5) / sigma
            upto = 1.0 if step == len(steps) - 1 or distance > 5 else 0.5 + 0.5 * math.erf(distance / 2**0.5)
            if upto > before + 1e-7:
                weight = np.float32(upto - before)
                for x in range(steps.shape[1]):
                    smooth[y, x] += weight * steps[step, x]
                before = upto
    return smooth
