"""Fitting the network to photographs and generated scenes."""

import numpy as np
from rich.progress import track

from segstudio.core.imaging.normalised import normalise
from segstudio.core.learning.network.descent import Descent, whole_loss
from segstudio.core.learning.network.views import Outlined, Variation, outlined, random_batch
from segstudio.core.segmenters.merge.colour import RGB_AXES, opponent_colour
from segstudio.core.segmenters.merge.cues import INPUT_CHANNELS
from segstudio.core.segmenters.merge.exposure import measure_exposure
from segstudio.core.segmenters.merge.network import BOUNDARY, LAYERS, OUTPUTS, Weights

WIDTHS = dict.fromkeys(LAYERS, 64) | {"inputs": INPUT_CHANNELS, "outputs": OUTPUTS, "appearance": 8}
WIDTHS |= dict.fromkeys(["down0", "up1", "up0"], 16) | dict.fromkeys(["enter1", "down1", "up2", "mix1"], 32)
STEPS, SIDE, RATE, DECAY = 24_000, 192, 0.007, 0.05
PHOTO = Variation(zoom=0.4, turned=0.3, gain=0.3, colour=0.3, noise=8, recoloured=0.15)
SCENE = Variation(zoom=0.3, gain=0.5, colour=0.4, shift=50, noise=3, recoloured=0.3)
DRAWING = SCENE._replace(zoom=0, turned=0.3, noise=1)
FINISHING_STEPS, FINISHING_RATE = 1500, 0.002


def as_outlined(rgb: np.ndarray, regions: np.ndarray, has_objects: bool) -> Outlined:
    normalised = normalise(rgb)
    return outlined(
        measure_exposure(normalised).apply(opponent_colour(normalised, RGB_AXES)), regions, has_objects
    )


def first_weights(random: np.random.Generator) -> dict[str, np.ndarray]:
    weights = {}
    for name, layer in LAYERS.items():
        inputs = WIDTHS[layer.sources[0]]
        spread = (2 / (9 * inputs * len(layer.sources))) ** 0.5 * (1 if layer.rectified else 0.3)
        weights[f"{name}.filters"] = random.normal(0, spread, (WIDTHS[name], inputs, 9)).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(WIDTHS[name], np.float32)
    weights["outputs.bias"][BOUNDARY] = -2
    return weights


def fit_network(photos: list[Outlined], scenes: list[Outlined]) -> tuple[Weights, Weights]:
    """The weights half-way, and at the end."""
    random = np.random.default_rng(0)
    descent = Descent(first_weights(random), whole_loss, DECAY)
    for step in track(range(STEPS), "Fitting the network"):
        chosen = [(photos[i], PHOTO) for i in random.integers(len(photos), size=2)]
        chosen += [(scenes[i], SCENE) for i in random.integers(len(scenes), size=2)]
        rate = RATE * min((step + 1) / 50, 1, 2 * (1 - step / STEPS) + 0.01)
        descent.step(random_batch(chosen, SIDE, random), rate)
        if step == STEPS // 2:
            half_way = descent.weights
    return half_way, descent.weights


def finish_network(
    weights: Weights, photos: list[Outlined], scenes: list[Outlined], drawings: list[Outlined]
) -> Weights:
    """Add drawings, which are easy, and so need only a few steps."""
    random, descent = np.random.default_rng(1), Descent(weights, whole_loss, DECAY)
    kinds = (photos, PHOTO), (photos, PHOTO), (scenes, SCENE), (scenes, SCENE), (drawings, DRAWING)
    for step in track(range(FINISHING_STEPS), "Finishing the network"):
        chosen = [(images[random.integers(len(images))], variation) for images, variation in kinds]
        rate = FINISHING_RATE * min((step + 1) / 50, 1 - step / FINISHING_STEPS)
        descent.step(random_batch(chosen, SIDE, random), rate)
    return descent.weights
