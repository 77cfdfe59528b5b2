"""Fitting the cost to the pairs of regions that merging itself meets (as GALA does), and the scale of k."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import optax

from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.learning.network.descent import Descent, Parameters
from segstudio.core.segmenters.merge.cost import learned_costs, merge_stages
from segstudio.core.segmenters.merge.features import BorderFeatures
from segstudio.core.segmenters.merge.graph import RegionGraph, sum_rows
from segstudio.core.segmenters.merge.leaves import leaf_graph
from segstudio.core.segmenters.merge.measures import AREA, LENGTH, RIDGE
from segstudio.core.segmenters.merge.network import Weights

ROUNDS, PAIRS_PER_STAGE = 3, 100
EVEN_STEP, HIGHEST_ODDS = 21, 200
UNITS, STEPS, BATCH, RATE, DECAY, NOISE = 64, 6000, 2048, 0.02, 0.1, 0.1


class Case(NamedTuple):
    """An image's leaves, and the pixels that each shares with each region of each ground truth."""

    graph: RegionGraph
    overlaps: np.ndarray


def make_case(rgb: np.ndarray, truths: np.ndarray, weights: Weights) -> Case:
    leaves, graph = leaf_graph(normalise(rgb), weights)
    shapes = [(len(graph.regions), int(truth.max()) + 1) for truth in truths]
    overlaps = [
        np.bincount((leaves * cols + truth.astype(np.int32)).ravel(), minlength=rows * cols).reshape(
            rows, cols
        )
        for truth, (rows, cols) in zip(truths, shapes, strict=True)
    ]
    return Case(graph, np.hstack(overlaps, dtype=np.float32))


def fit_cost(cases: list[Case]) -> dict[str, np.ndarray]:
    """Merge by boundary strength, fit to the pairs met, merge by that fit, and so on."""
    random = np.random.default_rng(0)
    cost, samples = _mean_ridge, []
    for _ in range(ROUNDS):
        samples += [sample for case in cases for sample in _pairs_met(case, cost, random)]
        features, apart = map(np.concatenate, zip(*samples, strict=True))
        weights = _fit_perceptron(features, apart, random)
        cost = partial(learned_costs, weights=weights)
    return weights


def ladder_heights(cases: list[Case], weights: Weights) -> np.ndarray:
    """The height at each step of the ladder.

    Up to an even chance that people keep two regions apart, a photograph's regions dwindle by a like share
    at every step. From there the odds rise by a like factor, since crowds of clear objects need those steps.
    """
    cost = partial(learned_costs, weights=weights)
    heights = np.concatenate([stage.heights for case in cases for stage in merge_stages(case.graph, cost)])
    # Counting from 4 spends fewer steps on the last handful of regions, which no tile can tell apart.
    joins_left = np.geomspace(0.7 * len(heights) / len(cases), 4, len(LADDER)) - 4
    return spread_ladder(np.quantile(heights, 1 - joins_left * len(cases) / len(heights)))


def spread_ladder(dwindling: np.ndarray) -> np.ndarray:
    steps = np.arange(len(LADDER))
    lower = np.interp(np.linspace(0, np.interp(0.5, dwindling, steps), EVEN_STEP + 1), steps, dwindling)
    odds = np.geomspace(1, HIGHEST_ODDS, len(LADDER) - EVEN_STEP)[1:-1]
    return np.concatenate([lower, odds / (1 + odds), [1]])


def _mean_ridge(graph: RegionGraph) -> np.ndarray:
    return graph.borders[:, RIDGE] / graph.borders[:, LENGTH]


def _pairs_met(
    case: Case, cost: Callable[[RegionGraph], np.ndarray], random: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Features of some borders of each stage, and how little their sides overlap the same true regions."""
    overlaps, samples = case.overlaps, []
    for graph, groups, _, _ in merge_stages(case.graph, cost):
        importance = np.sqrt(graph.regions[graph.pairs, AREA].min(axis=1))
        rows = np.flatnonzero(
            random.random(len(importance)) < PAIRS_PER_STAGE * importance / importance.sum()
        )
        sides = overlaps[graph.pairs[rows].T]
        sides /= np.linalg.norm(sides, axis=2, keepdims=True)
        samples.append((BorderFeatures(graph)(rows), 1 - (sides[0] * sides[1]).sum(axis=1)))
        overlaps = sum_rows(overlaps, groups, groups.max() + 1)
    return samples


def _loss(parameters: Parameters, batch: tuple[jax.Array, jax.Array]) -> jax.Array:
    features, apart = batch
    units = jax.nn.relu(features @ parameters["hidden"] + parameters["bias"])
    return optax.sigmoid_binary_cross_entropy(
        units @ parameters["output"] + parameters["offset"], apart
    ).mean()


def _fit_perceptron(features: np.ndarray, apart: np.ndarray, random: np.random.Generator) -> dict:
    mean, spread = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
    standard = ((features - mean) / spread).astype(np.float32)
    shapes = {"hidden": (len(mean), UNITS), "bias": UNITS, "output": UNITS, "offset": 1}
    first = {name: 0.1 * random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    descent = Descent(first, _loss, DECAY)
    for step in range(STEPS):
        rows = random.integers(len(apart), size=BATCH)
        inputs = standard[rows] + NOISE * random.standard_normal((BATCH, len(mean)), np.float32)
        descent.step((inputs, apart[rows]), RATE * (1 - step / STEPS))
    fitted = descent.weights
    fitted["bias"] -= mean / spread @ fitted["hidden"]
    fitted["hidden"] /= spread[:, None]
    return {f"cost.{name}": value for name, value in fitted.items()}
