"""What the network trains on: random views of outlined images, and the outputs that each should give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.image import plain
from segstudio.core.segmenters.merge.cues import input_maps
from segstudio.core.segmenters.merge.network import DEPTH, FOREGROUND, OUTPUTS

UNKNOWN = -1
_SHALLOWEST, _DEEPEST = 3.0, 12.0
"""A pixel's depth is its distance from its outline over its region's greatest, held within these."""

_EIGHTHS = 8  # Distances are kept in bytes, as eighths of a pixel.


class Outlined(NamedTuple):
    """An image with its regions, as one or more people drew them.

    Attributes
    ----------
    colour : (H, W, planes) opponent colour, with its exposure corrected
    regions : (H, W, people) int16: UNKNOWN, 0 for background, and objects from 1
    distances : (H, W, people, 2) uint8: from the outline, 0 where that is in doubt; and the region's greatest
    centres : (n, 2) known pixels, on which views are centred
    has_objects : whether `regions` tell objects from background, as outlines of a photograph do not
    """

    colour: np.ndarray
    regions: np.ndarray
    distances: np.ndarray
    centres: np.ndarray
    has_objects: bool


class Variation(NamedTuple):
    """How far views stray from their image. `zoom`, `gain` and `colour` are half-widths on a log scale."""

    zoom: float = 0.25
    turned: float = 1.0
    gain: float = 0.35
    colour: float = 0.2
    shift: float = 25
    noise: float = 4
    recoloured: float = 0.0


class Batch(NamedTuple):
    """Views in cells of 2×2 pixels, channels last. `known` weighs each target; `regions` has 4×4 cells."""

    inputs: np.ndarray
    targets: np.ndarray
    known: np.ndarray
    regions: np.ndarray


def outlined(colour: np.ndarray, regions: np.ndarray, has_objects: bool = True) -> Outlined:
    """From (planes, H, W) colour and (people, H, W) regions."""
    if min(colour.shape[1:]) < 2:  # Interpolating takes two pixels each way.
        colour, regions = (np.pad(each, [(0, 0), (0, 1), (0, 1)], "edge") for each in (colour, regions))
    regions = np.where(regions > 0, (regions - 1) % 32_000 + 1, regions).astype(np.int16)
    known = np.argwhere(regions[0, ::2, ::2] != UNKNOWN).astype(np.int16) * 2
    return Outlined(
        plain(colour.transpose(1, 2, 0), np.float32),
        plain(regions.transpose(1, 2, 0)),
        np.stack([_distances(each) for each in regions], axis=2),
        known,
        has_objects,
    )


def _distances(regions: np.ndarray) -> np.ndarray:
    known = regions != UNKNOWN
    inside = np.ones(regions.shape, bool)
    for view, labels, seen in (inside, regions, known), (inside.T, regions.T, known.T):
        same = (labels[1:] == labels[:-1]) | ~seen[1:] | ~seen[:-1]
        view[1:] &= same
        view[:-1] &= same
    distance = np.full(regions.shape, 255.0) if inside.all() else ndimage.distance_transform_edt(inside) + 0.5
    greatest = np.zeros(regions.max() + 2)
    np.maximum.at(greatest, regions[known], distance[known])
    if not known.all():  # An outline may hide in the unknown.
        distance[ndimage.distance_transform_edt(known) + 3 < np.minimum(distance, _DEEPEST)] = 0
    return np.minimum(np.dstack([distance, greatest[regions]]) * _EIGHTHS, 255).astype(np.uint8)


def random_batch(
    images: Sequence[tuple[Outlined, Variation]], side: int, random: np.random.Generator
) -> Batch:
    """One view of each image, `side` pixels square."""
    return Batch(*map(np.stack, zip(*(_random_view(*each, side, random) for each in images), strict=True)))


def _random_view(image: Outlined, variation: Variation, side: int, random: np.random.Generator) -> Batch:
    zoom = np.exp(random.uniform(-variation.zoom, variation.zoom)) if random.random() < 0.75 else 1.0
    angle = 0.0
    if random.random() < variation.turned:
        angle = random.uniform(0, 2 * np.pi) if random.random() < 0.6 else random.integers(4) * np.pi / 2
    cos, sin = np.cos(angle), np.sin(angle)
    pose = np.array([[cos, -sin], [sin, cos]]) * [1, random.choice([-1, 1])] / zoom
    # Mostly within the image, so that few pixels are wasted.
    reach = np.minimum(0.45 * side / zoom, np.array(image.colour.shape[:2]) / 2)
    centre = image.centres[random.integers(len(image.centres))] if len(image.centres) else reach
    centre = np.floor(np.clip(centre, reach, image.colour.shape[:2] - reach)) + 0.5
    colour, regions, depth = _warp(image.colour, image.regions, image.distances, pose, centre, zoom, side)
    targets, known = _targets(regions, depth)
    known[..., FOREGROUND] *= image.has_objects
    person = random.integers(regions.shape[2])
    inputs = input_maps(_recoloured(colour, variation, random)).transpose(1, 2, 0)
    return Batch(inputs, targets, known, regions[2::4, 2::4, person])


def _recoloured(colour: np.ndarray, variation: Variation, random: np.random.Generator) -> np.ndarray:
    def factor(spread: float) -> np.float32:
        return np.float32(np.exp(random.uniform(-spread, spread)))

    colour[0] -= 120
    if random.random() < variation.recoloured:
        turn = random.uniform(0, 2 * np.pi)
        hues = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]], np.float32)
        colour[1:3] = np.tensordot(hues * (random.random() < 0.6), colour[1:3], 1)
    colour *= factor(variation.gain) * np.float32(np.exp(-variation.gain / 4))
    colour[1:] *= factor(variation.colour)
    colour[0] += np.float32(120 + random.uniform(-variation.shift, variation.shift))
    if random.random() < 0.3:
        noisy = colour if random.random() < 0.5 and colour[1:].any() else colour[0]
        noisy += np.float32(random.uniform(0, variation.noise)) * random.standard_normal(
            noisy.shape, np.float32
        )
    return colour


@inlined
def _mirrored(place: float, extent: int) -> float:
    place = abs(place)
    return min(max(extent - 1 - abs(extent - 1 - place), 0.0), extent - 1.001)


@kernel
def _warp(
    colour: np.ndarray,
    regions: np.ndarray,
    distances: np.ndarray,
    pose: np.ndarray,
    centre: np.ndarray,
    zoom: float,
    side: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Colour, regions and depth (negative if unknown). Beyond the image, colour is mirrored and unknown."""
    height, width, planes = colour.shape
    people = regions.shape[2]
    view = np.empty((planes, side, side), np.float32)
    labels, depth = np.empty((side, side, people), np.int16), np.empty((side, side), np.float32)
    for row in range(side):
        for col in range(side):
            down, across = row + 0.5 - side / 2, col + 0.5 - side / 2
            v = centre[0] + pose[0, 0] * down + pose[0, 1] * across
            u = centre[1] + pose[1, 0] * down + pose[1, 1] * across
            within = -0.5 < v < height - 0.5 and -0.5 < u < width - 0.5
            v, u = _mirrored(v, height), _mirrored(u, width)
            y, x = int(v), int(u)
            below, right = np.float32(v - y), np.float32(u - x)
            for plane in range(planes):
                upper = colour[y, x, plane] + right * (colour[y, x + 1, plane] - colour[y, x, plane])
                lower = colour[y + 1, x, plane] + right * (
                    colour[y + 1, x + 1, plane] - colour[y + 1, x, plane]
                )
                view[plane, row, col] = upper + below * (lower - upper)
            y, x, total = int(v + 0.5), int(u + 0.5), 0.0
            for person in range(people):
                labels[row, col, person] = regions[y, x, person] if within else UNKNOWN
                greatest = min(max(distances[y, x, person, 1] * zoom / _EIGHTHS, _SHALLOWEST), _DEEPEST)
                total += min(distances[y, x, person, 0] * zoom / _EIGHTHS / greatest, 1.0)
            depth[row, col] = total / people if within and total > 0 else -1
    return view, labels, depth


@kernel
def _targets(regions: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the outputs that are right, and the share of its pixels that tell."""
    side, _, people = regions.shape
    targets = np.zeros((side // 2, side // 2, OUTPUTS), np.float32)
    known = np.zeros_like(targets)
    for row in range(side // 2):
        for col in range(side // 2):
            target, weight = targets[row, col], known[row, col]
            for half in range(2):
                for channel in range(4):
                    reach = 1 if channel < 2 else 4
                    along, line = (row, col) if channel % 2 else (col, row)
                    first, last = max(2 * along - reach, 0), min(2 * along + reach + 1, side - 1)
                    line = 2 * line + half
                    for person in range(people):
                        a = regions[first, line, person] if channel % 2 else regions[line, first, person]
                        b = regions[last, line, person] if channel % 2 else regions[line, last, person]
                        if a != UNKNOWN and b != UNKNOWN:
                            target[channel] += (a != b) / (2 * people)
                            weight[channel] += 1 / (2 * people)
                for x in range(2 * col, 2 * col + 2):
                    y = 2 * row + half
                    if regions[y, x, 0] != UNKNOWN:
                        target[FOREGROUND] += (regions[y, x, 0] > 0) / 4
                        weight[FOREGROUND] += 1 / 4
                        if depth[y, x] >= 0:
                            share = 1 / 4 if regions[y, x, 0] else 1 / 16
                            target[DEPTH] += depth[y, x] * share
                            weight[DEPTH] += share
            for channel in range(OUTPUTS):
                target[channel] /= max(weight[channel], 1e-6)
    return targets, known
