"""The cost of merging two regions: the learned probability that people would keep them apart."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.image import plain
from segstudio.core.segmenters.merge.features import BorderFeatures
from segstudio.core.segmenters.merge.forest import link
from segstudio.core.segmenters.merge.graph import RegionGraph
from segstudio.core.segmenters.merge.measures import LENGTH
from segstudio.core.segmenters.merge.network import Weights, logistic

LIMITS = tuple(n / 100 for n in (2, 5, 10, 15, 20, 26, 32, 38, 44, 50, 56, 62, 68, 74, 80, 87, 94, 100))
"""Each stage costs all borders afresh, then merges up to its limit."""

_CHUNK = 8192


class MergeRound(NamedTuple):
    """A graph, the group that each of its regions went into, and the joins that did it."""

    graph: RegionGraph
    groups: np.ndarray
    contacts: np.ndarray
    heights: np.ndarray


def merge_stages(
    graph: RegionGraph, cost: Callable[[RegionGraph], np.ndarray], done: int = 0
) -> Iterator[MergeRound]:
    """Merge until no border is left. Heights rise from 0 to 1, within a stage and from one to the next.

    The graph has been through `done` stages.
    """
    for floor, limit in pairwise((0, *LIMITS)[done:]):
        if not len(graph.pairs):
            return
        costs = cost(graph)
        cheap = np.flatnonzero(costs <= limit)
        order = cheap[np.argsort(costs[cheap], kind="stable")]
        groups, joined = link(
            graph.pairs, costs, plain(graph.borders[:, LENGTH]), order, len(graph.regions), limit
        )
        joins = order[joined[order] >= 0]
        joins = joins[np.argsort(joined[joins], kind="stable")]
        yield MergeRound(graph, groups, graph.contacts[joins], floor + (1 - floor / limit) * joined[joins])
        graph = graph.merged(groups)


def all_joins(
    graph: RegionGraph, cost: Callable[[RegionGraph], np.ndarray], done: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The two leaves that each join links, and its height."""
    contacts, heights = [np.empty((0, 2), np.int32)], [np.empty(0)]
    for stage in merge_stages(graph, cost, done):
        contacts.append(stage.contacts)
        heights.append(stage.heights)
    return np.concatenate(contacts), np.concatenate(heights)


def learned_costs(graph: RegionGraph, weights: Weights) -> np.ndarray:
    """Each border's cost in 0..1, by a perceptron with one hidden layer."""
    features = BorderFeatures(graph)
    layers = weights["cost.hidden"], weights["cost.bias"], weights["cost.output"]
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(graph.pairs), _CHUNK)]
    odds = np.concatenate(parallel_map(lambda rows: _perceptron(features(rows), *layers), chunks))
    return logistic(odds + weights["cost.offset"])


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
