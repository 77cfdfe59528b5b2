"""Regions and their borders as tables of sums, which merging only has to add up."""

from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import kernel


class RegionGraph(NamedTuple):
    """Adjacent regions.

    Attributes
    ----------
    regions : (regions, columns) sums over each region's pixels; the first column is its area
    pairs : (borders, 2) the regions on either side of each border
    borders : (borders, columns) sums along each border; the first column is its length
    contacts : (borders, 2) two leaves that touch across each border
    """

    regions: np.ndarray
    pairs: np.ndarray
    borders: np.ndarray
    contacts: np.ndarray

    def merged(self, groups: np.ndarray) -> "RegionGraph":
        """The graph in which region i has become part of region groups[i]."""
        sides = groups[self.pairs]
        kept = np.flatnonzero(sides[:, 0] != sides[:, 1])
        pairs, borders, firsts = sum_by_pair(sides[kept], self.borders[kept])
        regions = sum_rows(self.regions, groups, groups.max() + 1)
        return RegionGraph(regions, pairs, borders, self.contacts[kept[firsts]])


def sum_by_pair(sides: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct unordered pairs among `sides`, the sum of `values` for each, and its first row."""
    low, high = np.minimum(*sides.T).astype(np.int64), np.maximum(*sides.T)
    _, firsts, groups = np.unique(low << 32 | high, return_index=True, return_inverse=True)
    return sides[firsts], sum_rows(values, groups.astype(np.int32), np.int32(len(firsts))), firsts


def sum_rows(values: np.ndarray, groups: np.ndarray, count: np.int32) -> np.ndarray:
    return add_rows(values, groups, np.zeros((count, values.shape[1]), values.dtype))


@kernel
def add_rows(values: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Add each row to its group's, in as many columns as `sums` has."""
    for row in range(len(values)):
        for column in range(sums.shape[1]):
            sums[groups[row], column] += values[row, column]
    return sums
