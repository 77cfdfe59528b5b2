"""What the cost knows of a border: the border itself, how its two sides differ, and each side."""

import numpy as np

from segstudio.core.imaging.image import plain
from segstudio.core.segmenters.merge.graph import RegionGraph, sum_rows
from segstudio.core.segmenters.merge.measures import (
    APPEARANCE,
    AREA,
    BORDER_DEPTH,
    COLOUR,
    INNER_BOUNDARY,
    LENGTH,
    OBJECTS,
    PLACE,
    RIDGE,
    SQUARES,
    TEXTURE,
)

# Sizes count only up to what the fitting saw, so that a large image asks for no extrapolation.
_LARGEST_AREA, _LONGEST_BORDER, _WIDEST_SPREAD = 100_000, 1000, 150
_GROUPS = {
    "y": slice(PLACE, PLACE + 1),
    "x": slice(PLACE + 1, COLOUR),
    "light": slice(COLOUR, COLOUR + 1),
    "colour": slice(COLOUR + 1, TEXTURE),
    "appearance": slice(APPEARANCE, INNER_BOUNDARY),
}
"""The columns whose squares are summed too, in the order of those sums."""


class BorderFeatures:
    """Describes a graph's regions once, and then any of its borders."""

    def __init__(self, graph: RegionGraph) -> None:
        self._graph = graph
        self._areas = graph.regions[:, AREA].astype(np.float32)
        means = graph.regions / graph.regions[:, AREA, None]
        self._means = means[:, :SQUARES].astype(np.float32)
        variances = means[:, SQUARES:] - np.transpose(
            [_squared(means.T[group]) for group in _GROUPS.values()]
        )
        self._spreads = np.sqrt(np.maximum(variances, 0), dtype=np.float32)
        count, ridges = np.int32(len(means)), plain(graph.borders[:, : RIDGE + 1])
        self._rims = np.add(*(sum_rows(ridges, plain(side), count) for side in graph.pairs.T))
        self._weakest = np.ones(count, np.float32)
        np.minimum.at(self._weakest, graph.pairs.ravel(), (ridges[:, RIDGE] / ridges[:, LENGTH]).repeat(2))

    def __call__(self, rows: slice | np.ndarray) -> np.ndarray:
        """(borders, features). What describes a side comes twice, for the smaller and then the larger."""
        pairs, borders = self._graph.pairs[rows].T, self._graph.borders[rows].T
        sides = np.where(np.less_equal(*self._areas[pairs]), pairs, pairs[::-1])
        means, spreads, rims = (
            plain(table.take(sides, axis=0).transpose(2, 0, 1))
            for table in (self._means, self._spreads, self._rims)
        )
        areas, length = self._areas[sides], borders[LENGTH]
        change = means[:, 0] - means[:, 1]
        distances = np.sqrt([_squared(change[group]) for group in _GROUPS.values()])
        joint_spreads = spreads[:, 0] + spreads[:, 1]
        features = [
            # The border
            borders[RIDGE:BORDER_DEPTH] / length,
            np.log(np.minimum(length, _LONGEST_BORDER)),
            # How the sides differ, outright and against their own spread
            np.sqrt(distances[2:]),
            distances[4],
            np.sqrt(np.sqrt(_squared(change[TEXTURE:APPEARANCE]))),
            np.sqrt(np.minimum(distances[:2] / (joint_spreads[:2] + 1), 4)),
            np.log(0.1 + distances[2:4] / (joint_spreads[2:4] + 2)),
            np.log(0.1 + distances[4] / (joint_spreads[4] + 0.3)),
            # Each side's size and shape
            np.log(np.minimum(areas, _LARGEST_AREA)),
            *np.log(np.minimum(spreads[:2], _WIDEST_SPREAD) + 1),
            np.sqrt(length / rims[LENGTH]),
            np.log(np.minimum(rims[LENGTH] / np.sqrt(areas), 30)),
            # Each side's other boundaries
            (rims[RIDGE] - borders[RIDGE] + 0.3) / (np.maximum(rims[LENGTH] - length, 0) + 1),
            self._weakest[sides],
            np.sqrt(means[INNER_BOUNDARY]),
            # Each side's look
            *np.sqrt(spreads[2:]),
            means[COLOUR],
            np.sqrt(np.hypot(means[COLOUR + 1], means[COLOUR + 2])),
            means[TEXTURE] + means[TEXTURE + 1],
            # Whether each side is an object, and whether the border runs through a middle or along a rim
            means[OBJECTS],
            abs(change[OBJECTS]),
            means[OBJECTS + 1],
            np.sqrt(np.sqrt(means[OBJECTS + 2])),
            borders[BORDER_DEPTH] / length,
            np.sqrt(borders[BORDER_DEPTH + 1] / length),
        ]
        return plain(np.vstack(features, dtype=np.float32).T)


def _squared(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", vectors, vectors)
