"""The cost of merging two regions: the learned probability that people would keep them apart."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from segstudio.core.image import plain
from segstudio.core.jit import kernel
from segstudio.core.parallel import parallel_map
from segstudio.core.segmenters.merge_cues import Weights
from segstudio.core.segmenters.merge_forest import link
from segstudio.core.segmenters.merge_graph import RegionGraph, sum_rows
from segstudio.core.segmenters.merge_leaves import APPEARANCE, AREA, COLOUR, INNER, PLACE, SQUARES, TEXTURE

LIMITS = (
    0.02,
    0.05,
    0.1,
    0.15,
    0.2,
    0.26,
    0.32,
    0.38,
    0.44,
    0.5,
    0.56,
    0.62,
    0.68,
    0.74,
    0.8,
    0.87,
    0.94,
    1.0,
)
"""Each stage costs all borders afresh, then merges up to its limit."""

_CHUNK = 8192
_LARGEST_AREA, _LONGEST = 100_000, 1000
"""Sizes count up to what the fitting saw, so that a large image asks for no extrapolation."""


class Stage(NamedTuple):
    """A graph, the group that each of its regions went into, and the joins that did it."""

    graph: RegionGraph
    groups: np.ndarray
    contacts: np.ndarray
    heights: np.ndarray


def merge_stages(graph: RegionGraph, cost: Callable[[RegionGraph], np.ndarray]) -> Iterator[Stage]:
    """Merge until no border is left. Heights rise from 0 to 1, within a stage and from one to the next."""
    for floor, limit in zip((0, *LIMITS), LIMITS, strict=False):
        if not len(graph.pairs):
            return
        costs = cost(graph)
        cheap = np.flatnonzero(costs <= limit)
        order = cheap[np.argsort(costs[cheap], kind="stable")]
        groups, joined = link(
            graph.pairs, costs, plain(graph.borders[:, 0]), order, len(graph.regions), limit
        )
        joins = order[joined[order] >= 0]
        joins = joins[np.argsort(joined[joins], kind="stable")]
        yield Stage(graph, groups, graph.contacts[joins], floor + (1 - floor / limit) * joined[joins])
        graph = graph.merged(groups)


class BorderFeatures:
    """What the cost knows of each border: the border itself, how its sides differ, and each side."""

    def __init__(self, graph: RegionGraph) -> None:
        self.graph = graph
        areas = graph.regions[:, AREA]
        means = graph.regions / areas[:, None]
        self.means = means[:, :SQUARES].astype(np.float32)
        squares = np.add.reduceat(
            means[:, :INNER] ** 2, [PLACE, PLACE + 1, COLOUR, COLOUR + 1, TEXTURE, APPEARANCE], axis=1
        )
        self.spreads = np.sqrt(
            np.maximum(means[:, SQUARES:] - squares[:, [0, 1, 2, 3, 5]], 0), dtype=np.float32
        )
        self.rims = sum(sum_rows(graph.borders, plain(side), np.int32(len(areas))) for side in graph.pairs.T)
        ridges = graph.borders[:, 1] / graph.borders[:, 0]
        self.weakest = np.ones(len(areas), np.float32)
        np.minimum.at(self.weakest, graph.pairs.ravel(), ridges.repeat(2))
        self.areas = areas.astype(np.float32)

    def __call__(self, rows: slice | np.ndarray) -> np.ndarray:
        """(features, borders)"""
        pairs, borders = self.graph.pairs[rows], self.graph.borders[rows].T
        sides = np.where(self.areas[pairs[:, 0]] <= self.areas[pairs[:, 1]], pairs.T, pairs.T[::-1])
        means, spreads, rims = (
            plain(table[sides].transpose(2, 0, 1)) for table in (self.means, self.spreads, self.rims)
        )
        areas, length = self.areas[sides], borders[0]
        change = means[:, 0] - means[:, 1]
        distance = np.sqrt(np.add.reduceat(change**2, [COLOUR, COLOUR + 1, TEXTURE, APPEARANCE, INNER])[:4])
        extents = np.minimum(spreads[:2], 150) + 1
        return np.vstack(
            [
                borders[1:] / length,
                np.log(np.minimum(length, _LONGEST)),
                np.sqrt(distance),
                distance[3],
                np.log(0.1 + distance[[0, 1, 3]] / (spreads[2:].sum(axis=1) + np.float32([[2], [2], [0.3]]))),
                np.sqrt(np.minimum(np.abs(change[PLACE:COLOUR]) / (spreads[:2].sum(axis=1) + 1), 4)),
                np.log(np.minimum(areas, _LARGEST_AREA)),
                *np.log(extents),
                np.sqrt(length / rims[0]),
                np.log(np.minimum(rims[0] / np.sqrt(areas), 30)),
                (rims[1] - borders[1] + 0.3) / (np.maximum(rims[0] - length, 0) + 1),
                self.weakest[sides],
                np.sqrt(means[INNER]),
                *np.sqrt(spreads[2:]),
                means[COLOUR] / 100,
                np.sqrt(np.hypot(means[COLOUR + 1], means[COLOUR + 2])),
                means[TEXTURE] + means[TEXTURE + 1],
            ],
            dtype=np.float32,
        )


def learned_costs(graph: RegionGraph, weights: Weights) -> np.ndarray:
    """Each border's cost in 0..1, by a perceptron with one hidden layer."""
    features = BorderFeatures(graph)
    layers = weights["cost.hidden"], weights["cost.bias"], weights["cost.output"]
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(graph.pairs), _CHUNK)]
    odds = np.concatenate(parallel_map(lambda rows: _perceptron(plain(features(rows).T), *layers), chunks))
    return 0.5 + 0.5 * np.tanh((odds + weights["cost.offset"]) / 2)


@kernel
def _perceptron(features: np.ndarray, hidden: np.ndarray, bias: np.ndarray, output: np.ndarray) -> np.ndarray:
    # Not a matrix product: BLAS would start threads of its own, and round differently with their number.
    odds, units = np.zeros(len(features), np.float32), np.empty(len(bias), np.float32)
    for row in range(len(features)):
        for unit in range(len(bias)):
            units[unit] = bias[unit]
        for column in range(features.shape[1]):
            value = features[row, column]
            for unit in range(len(bias)):
                units[unit] += value * hidden[column, unit]
        total = np.float32(0)
        for unit in range(len(bias)):
            total += max(units[unit], np.float32(0)) * output[unit]
        odds[row] = total
    return odds
