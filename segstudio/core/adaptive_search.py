"""Searching log k for where each tile's curve meets the optimal line, for all tiles at once."""

import math
from collections.abc import Callable

import numpy as np

from segstudio.core.tiles import LADDER

MOST_STEPS = 8
_LADDER_STEP = math.log(LADDER[1] / LADDER[0])


def find_crossings(
    scores_at: Callable[[np.ndarray], np.ndarray],
    count: int,
    limits: tuple[float, float],
    slope: float,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Bisect `count` rising curves for their zeros, or the nearer of `limits` where they have none.

    Parameters
    ----------
    scores_at : gives each curve's score at its own log k; one call is one segmentation of the image
    slope : the curves' usual slope
    start : where the zeros are expected; the search begins there, and widens until it encloses them
    """
    low, high = np.full(count, limits[0]), np.full(count, limits[1])
    low_score, high_score = np.full((2, count), np.nan)
    trial = (low + high) / 2 if start is None else np.clip(start, *limits)
    precision = _LADDER_STEP / 4 if start is None else _LADDER_STEP
    reach = _LADDER_STEP
    for _ in range(MOST_STEPS):
        searching = high - low > precision * 1.001
        if not searching.any():
            break
        scores = scores_at(trial)
        over, under = searching & (scores <= 0), searching & (scores > 0)
        low[over], low_score[over] = trial[over], scores[over]
        high[under], high_score[under] = trial[under], scores[under]
        trial = (low + high) / 2
        if start is not None:
            trial = np.where(np.isnan(high_score), np.minimum(low + reach, trial), trial)
            trial = np.where(np.isnan(low_score), np.maximum(high - reach, trial), trial)
            reach *= 3
    between = low + (high - low) * low_score / (low_score - high_score)
    for beyond in (low - low_score / slope, high - high_score / slope, trial):
        between = np.where(np.isnan(between), beyond, between)
    return np.clip(between, low, high)
