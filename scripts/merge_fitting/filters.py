"""Fitting the merge segmenter's filter pyramid to human segmentations, by stochastic gradient descent."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from segstudio.core.segmenters.merge.colour import RGB_AXES
from segstudio.core.segmenters.merge.cues import input_maps
from segstudio.core.segmenters.merge.network import (
    INPUT_CHANNELS,
    LAYERS,
    correlate,
    frame,
    logistic,
    resample,
    run_layers,
)

ZOOMS = (0.7, 1.0, 1.0, 1.3)
CROP, BATCH, PAIRS = 224, 3, 3000
RATE, DECAY, PAIR_WEIGHT = 0.012, 0.03, 0.15


class Example(NamedTuple):
    """Pixels; the share of people who draw each boundary cue, per 2×2 cell; their regions, per 4×4 cell."""

    rgb: np.ndarray
    boundary: np.ndarray
    regions: np.ndarray


def zoomed(rgb: np.ndarray, truths: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """Pixels and regions at another size, in whole 4×4 cells."""
    width, height = size = [round(side * zoom / 4) * 4 for side in rgb.shape[1::-1]]
    if zoom == 1:  # Cropped, since resampling would soften the finest texture.
        return rgb[:height, :width], truths[:, :height, :width]
    pixels = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS))
    return pixels, np.stack([Image.fromarray(t).resize(size, Image.Resampling.NEAREST) for t in truths])


def zoomed_examples(rgb: np.ndarray, truths: np.ndarray) -> list[Example]:
    examples = {}
    for zoom in set(ZOOMS):
        pixels, regions = zoomed(rgb, truths, zoom)
        cues = [cue for r in (1, 4) for cue in (_parted(regions, r), _parted(regions.mT, r).T)]
        examples[zoom] = Example(pixels, np.stack(cues), regions[:, 2::4, 2::4].copy())
    return [examples[zoom] for zoom in ZOOMS]


def _parted(regions: np.ndarray, reach: int) -> np.ndarray:
    starts = np.arange(0, regions.shape[2], 2)
    left, right = (regions.take(starts + shift, axis=2, mode="clip") for shift in (-reach, reach + 1))
    share = (left != right).mean(axis=0, dtype=np.float32)
    return (share[::2] + share[1::2]) / 2


def random_view(example: Example, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A crop under another pose, exposure, colouring and noise, so as to suit more than photographs."""
    y, x = (
        4 * np.clip(random.integers(-6, (side - CROP) // 4 + 7), 0, (side - CROP) // 4)
        for side in example.rgb.shape[:2]
    )
    rgb, boundary, regions = (
        maps[:, y // cell : (y + CROP) // cell, x // cell : (x + CROP) // cell]
        for maps, cell in ((example.rgb.transpose(2, 0, 1), 1), (example.boundary, 2), (example.regions, 4))
    )
    if random.random() < 0.25:
        rgb, boundary, regions = rgb.mT, boundary.mT[[1, 0, 3, 2]], regions.mT
    if random.random() < 0.5:
        rgb, boundary, regions = rgb[..., ::-1], boundary[..., ::-1], regions[..., ::-1]
    if random.random() < 0.1:
        rgb, boundary, regions = rgb[:, ::-1], boundary[:, ::-1], regions[:, ::-1]
    axes = RGB_AXES * np.float32(np.exp(random.uniform(-1.2 if random.random() < 0.15 else -0.3, 0.15)))
    axes[1:] *= 0 if random.random() < 0.1 else np.exp(random.uniform(-0.3, 0.3))
    if random.random() < 0.25:
        axes = axes[:, random.permutation(3)]
    colour = np.tensordot(axes, rgb.astype(np.float32), 1)
    if random.random() < 0.15:
        colour[0] += random.uniform(0, 6) * random.standard_normal((CROP, CROP), np.float32)
    return input_maps(colour), boundary, regions


def _pair_gradient(
    appearance: np.ndarray, regions: np.ndarray, random: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The logistic loss of telling from their distance whether two cells share a region, and its gradient."""
    side = appearance.shape[1]
    first = random.integers(side, size=(2, PAIRS))
    second = np.abs(
        first + np.rint(random.normal(size=(2, PAIRS)) * random.uniform(3, 20, PAIRS)).astype(int)
    )
    second = np.abs(side - 1 - np.abs(side - 1 - second))
    apart = (regions[:, *first] != regions[:, *second]).mean(axis=0)
    difference = appearance[:, *first] - appearance[:, *second]
    distance = np.sqrt((difference**2).sum(axis=0) + 1e-3)
    pull = (logistic(distance - 3) - apart) / distance / PAIRS * difference
    cells = np.concatenate([first[0] * side + first[1], second[0] * side + second[1]])
    gradient = [np.bincount(cells, np.concatenate([row, -row]), side * side) for row in pull]
    return _log_loss(distance - 3, apart), np.reshape(gradient, appearance.shape)


def _log_loss(odds: np.ndarray, share: np.ndarray) -> float:
    return float(np.mean(np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds))) - odds * share))


def loss_and_gradients(weights: dict, views: list, random: np.random.Generator) -> tuple[float, dict]:
    """Back-propagation through the layers, of the boundary and appearance losses together."""
    inputs, boundaries, regions = zip(*views, strict=True)
    layers = {name: maps for name, *maps in run_layers(np.concatenate(inputs, axis=1), weights)}
    odds, share = layers["boundary"][1], np.stack(boundaries, axis=1)
    pairs = [_pair_gradient(layers["appearance"][1][:, i], r, random) for i, r in enumerate(regions)]
    pending = {
        "boundary": (logistic(odds) - share) / odds.size,
        "appearance": np.stack([pair[1] for pair in pairs], axis=1, dtype=np.float32)
        * PAIR_WEIGHT
        / len(views),
    }
    gradients = {}
    for name, layer in reversed(LAYERS.items()):
        framed, output = layers[name]
        error = frame(pending[name] * (output > 0) if layer.rectified else pending[name])
        width = framed.shape[3]
        flat, flat_error = framed.reshape(len(framed), -1), error.reshape(len(error), -1)
        inner = flat_error[:, width + 1 : -width - 1]
        taps = [inner @ flat[:, y * width + x :][:, : inner.shape[1]].T for y in range(3) for x in range(3)]
        gradients[f"{name}.filters"], gradients[f"{name}.bias"] = np.stack(taps, axis=2), inner.sum(axis=1)
        if layer.sources == ("inputs",):
            continue
        mirrored = weights[f"{name}.filters"].transpose(1, 0, 2)[..., ::-1].copy()
        back = correlate(error, mirrored, np.zeros(len(mirrored), np.float32), -np.inf)
        for source in layer.sources:
            part = resample(back, *layers[source][1].shape[2:])
            if part is not back:
                part *= back.size / part.size
            pending[source] = pending[source] + part if source in pending else part
    return _log_loss(odds, share) + PAIR_WEIGHT * np.mean([pair[0] for pair in pairs]), gradients


class FilterFitting:
    """Momentum descent whose filter updates are orthogonalised (Muon), which converges in few passes."""

    def __init__(self, steps: int) -> None:
        self.steps, self.done = steps, 0
        self.random = np.random.default_rng(0)
        self.weights = {}
        for name, layer in LAYERS.items():
            inputs = LAYERS[layer.sources[0]].channels if layer.sources[0] in LAYERS else INPUT_CHANNELS
            spread = (2 / (9 * inputs * len(layer.sources))) ** 0.5 * (1 if layer.rectified else 0.3)
            filters = self.random.normal(0, spread, (layer.channels, inputs, 9))
            self.weights[f"{name}.filters"] = filters.astype(np.float32)
            self.weights[f"{name}.bias"] = np.full(layer.channels, -3 * (name == "boundary"), np.float32)
        self.momentum = {name: np.zeros_like(value) for name, value in self.weights.items()}

    def step(self, examples: list[Example]) -> float:
        """Learn from one batch, and return its loss."""
        views = [random_view(examples[i], self.random) for i in self.random.choice(len(examples), BATCH)]
        loss, gradients = loss_and_gradients(self.weights, views, self.random)
        self.done += 1
        rate = RATE * min(self.done / 30, 1, 2 * (1 - self.done / self.steps) + 0.01)
        for name, gradient in gradients.items():
            self.momentum[name] = 0.9 * self.momentum[name] + gradient
            update = (gradient + 0.9 * self.momentum[name]).reshape(len(gradient), -1).astype(np.float64)
            if name.endswith("filters"):
                powers, axes = np.linalg.eigh(update @ update.T)
                update = (axes / np.sqrt(powers + 1e-4 * powers[-1])) @ axes.T @ update
                self.weights[name] *= 1 - rate * DECAY
            else:
                update *= 0.15 / (np.sqrt(np.mean(update**2)) + 1e-12)
            self.weights[name] -= (rate * update).reshape(gradient.shape).astype(np.float32)
        return loss
