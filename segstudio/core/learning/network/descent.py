"""Gradient descent with JAX and optax, for the shipped weights and for a project's examples alike."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from segstudio.core.learning.network.views import UNKNOWN, Batch
from segstudio.core.segmenters.merge.network import LAYERS, Weights, run_layers

Parameters = dict[str, jax.Array]
"""Weights with each layer's filters as one matrix, (9 × inputs, outputs), which is what Muon takes."""
Loss = Callable[[Parameters, Any], jax.Array]

_OUTPUT_WEIGHTS = np.array([0.25, 0.25, 0.25, 0.25, 0.3, 0.5], np.float32)
_PAIR_WEIGHT = 0.1
_PAIR_OFFSETS = (0, 2), (2, 0), (4, 4), (0, 8), (8, 0), (2, 16), (16, 2)
"""In cells of 4×4 pixels."""


class Descent:
    """Momentum descent whose matrix updates are orthogonalised (Muon), which converges in few steps."""

    def __init__(self, weights: Weights, loss: Loss, decay: float = 0) -> None:
        self._shapes, self._loss, self._decay = (
            {name: value.shape for name, value in weights.items()},
            loss,
            decay,
        )
        first = {
            name: value.T.reshape(-1, len(value)) if value.ndim == 3 else value
            for name, value in weights.items()
        }
        self._state = _start(decay, first)

    def step(self, batch: Any, rate: float, averaging: float = 1) -> None:
        """Learn from one batch, and move `weights` the share `averaging` of the way to the result."""
        jax.block_until_ready(self._state)  # The next batch was drawn while the last step ran.
        rates = np.array([rate, averaging], np.float32)
        self._state = _step(self._loss, self._decay, self._state, batch, rates)

    @property
    def parameters(self) -> Parameters:
        return self._state[1]

    @property
    def weights(self) -> dict[str, np.ndarray]:
        arrays = {name: np.array(value) for name, value in self.parameters.items()}
        return {
            name: arrays[name].reshape(shape[::-1]).T.copy() if len(shape) == 3 else arrays[name]
            for name, shape in self._shapes.items()
        }


def _optimiser(decay: float) -> optax.GradientTransformation:
    return optax.contrib.muon(1.0, ns_steps=4, beta=0.9, weight_decay=decay, adam_learning_rate=0.3)


@partial(jax.jit, static_argnums=0)
def _start(decay: float, first: Parameters) -> tuple:
    """The parameters, their running average, and the optimiser's momentum."""
    return jax.tree.map(jnp.copy, first), jax.tree.map(jnp.copy, first), _optimiser(decay).init(first)


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def _step(loss: Loss, decay: float, state: tuple, batch: Any, rates: jax.Array) -> tuple:
    (parameters, average, momentum), (rate, averaging) = state, rates
    updates, momentum = _optimiser(decay).update(jax.grad(loss)(parameters, batch), momentum, parameters)
    parameters = jax.tree.map(lambda old, update: old + rate * update, parameters, updates)
    return parameters, optax.incremental_update(parameters, average, averaging), momentum


def network_outputs(parameters: Parameters, inputs: np.ndarray) -> tuple[jax.Array, jax.Array]:
    """The network on (views, rows, columns, channels) maps whose sides are multiples of 16."""

    def resample(maps: jax.Array, halvings: int) -> jax.Array:
        views, rows, cols, channels = maps.shape
        wanted = inputs.shape[1] >> halvings
        if wanted < rows:
            return jax.lax.reduce_window(maps, 0.0, jax.lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") / 4
        if wanted > rows:
            doubled = jnp.broadcast_to(maps[:, :, None, :, None], (views, rows, 2, cols, 2, channels))
            return doubled.reshape(views, 2 * rows, 2 * cols, channels)
        return maps

    def convolve(maps: jax.Array, name: str) -> jax.Array:
        filters = parameters[f"{name}.filters"].reshape(3, 3, maps.shape[3], -1)
        layout = "NHWC", "HWIO", "NHWC"
        result = jax.lax.conv_general_dilated(maps, filters, (1, 1), "SAME", dimension_numbers=layout)
        result += parameters[f"{name}.bias"]
        return jax.nn.relu(result) if LAYERS[name].rectified else result

    return run_layers(jnp.asarray(inputs), resample, convolve)


def output_loss(parameters: Parameters, batch: Batch) -> jax.Array:
    """Of boundary, foreground and depth, on known pixels."""
    return _output_loss(network_outputs(parameters, batch.inputs)[0], batch)


def whole_loss(parameters: Parameters, batch: Batch) -> jax.Array:
    """Also of telling from the distance between two cells' appearance whether they share a region."""
    outputs, appearance = network_outputs(parameters, batch.inputs)
    total = _output_loss(outputs, batch)
    for down, across in _PAIR_OFFSETS:
        first, second = np.s_[:, down:, across:], np.s_[:, : -down or None, : -across or None]
        distance = jnp.sqrt(((appearance[first] - appearance[second]) ** 2).sum(axis=3) + 1e-3)
        one, other = batch.regions[first], batch.regions[second]
        losses = optax.sigmoid_binary_cross_entropy(distance - 3, (one != other).astype(jnp.float32))
        total += _PAIR_WEIGHT / len(_PAIR_OFFSETS) * (losses * ((one != UNKNOWN) & (other != UNKNOWN))).mean()
    return total


def _output_loss(outputs: jax.Array, batch: Batch) -> jax.Array:
    losses = optax.sigmoid_binary_cross_entropy(outputs, batch.targets) * batch.known
    return (losses * _OUTPUT_WEIGHTS).mean() * len(_OUTPUT_WEIGHTS)
