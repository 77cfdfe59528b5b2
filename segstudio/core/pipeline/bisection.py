"""Searching log k for where each tile's curve meets the optimal line, for all tiles at once."""

import math
from collections.abc import Callable

import numpy as np

from segstudio.core.imaging.tiles import LADDER

MOST_STEPS = 8
_LADDER_STEP = 1.001 * math.log(LADDER[1] / LADDER[0])


def find_crossings(
    scores_at: Callable[[np.ndarray], np.ndarray],
    count: int,
    limits: tuple[float, float],
    slope: float,
    start: np.ndarray | None = None,
    shrinkage: float = 0.0,
) -> np.ndarray:
    """Bisect `count` rising curves for their zeros, or the nearer of `limits` where they have none.

    Parameters
    ----------
    scores_at : gives each curve's score at its own log k; one call is one segmentation of the image
    slope : the curves' usual slope
    start : where the zeros are expected
        A curve that is found near 0 there is done at once. Otherwise its search steps to where the
        slope puts the zero, and twice as boldly each time, until the zero is enclosed.
    shrinkage : how far the zeros will be drawn to their mean
        A search with a `start` ends once what is left to find would hardly move any k.
    """
    low, high = np.full(count, limits[0], float), np.full(count, limits[1], float)
    low_score, high_score = np.full((2, count), np.nan)
    trial = (low + high) / 2 if start is None else np.clip(start, *limits)
    searching = high > low
    for step in range(MOST_STEPS):
        if not searching.any():
            break
        scores = scores_at(trial)
        over, under = searching & (scores <= 0), searching & (scores > 0)
        low[over], low_score[over] = trial[over], scores[over]
        high[under], high_score[under] = trial[under], scores[under]
        searching &= high - low > _LADDER_STEP / 2
        following = (low + high) / 2
        if start is not None:
            searching &= (np.abs(scores) > slope * _LADDER_STEP) & (high - low > 2 * _LADDER_STEP)
            between, quarter = _interpolated(low, high, low_score, high_score), (high - low) / 4
            outward = np.clip(trial - 2**step * scores / slope, low, high)
            following = np.where(np.isnan(between), outward, np.clip(between, low + quarter, high - quarter))
            left = np.where(searching, np.minimum(np.abs(scores) / slope, high - low), 0)
            if (1 - shrinkage) * left.max() + shrinkage * left.mean() < _LADDER_STEP / 2 * min(step + 1, 2):
                break
        trial = np.where(searching, following, trial)
    found = _interpolated(low, high, low_score, high_score)
    for beyond in (low - low_score / slope, high - high_score / slope, trial):
        found = np.where(np.isnan(found), beyond, found)
    return np.clip(found, low, high)


def _interpolated(
    low: np.ndarray, high: np.ndarray, low_score: np.ndarray, high_score: np.ndarray
) -> np.ndarray:
    """The zero of the chord, or NaN while the score at an end is unknown."""
    return low + (high - low) * low_score / (low_score - high_score)
