"""Flat shapes with crisp edges, as in drawings, masks and saturated images.

Photographs and scenes have none but lettering and scale bars, so a fit to those alone would overlook them.
"""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.measure import label

from scripts.merge_fitting.scenes import SHAPE, SIDE, Dice


def drawing(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 3) uint8 pixels, and their (H, W) regions."""
    dice = Dice(seed)
    tiled = dice.chance(0.3)
    regions, tones = _tiles(dice) if tiled else _shapes(dice)
    ground = dice.random.choice([0, 255, dice.between(0, 255)], p=[0.25, 0.15, 0.6])
    other = 255 * (ground < 128) if dice.chance(0.4) else (ground + dice.between(50, 205)) % 255
    contrasts = np.where(tones, other - ground, 0)[:, None] * np.ones(3)
    contrasts *= 1 - dice.sometimes(0.5, 0, 0.7) * dice.random.random((len(tones), 1))
    contrasts *= 1 - dice.sometimes(0.4, 0, 1) * dice.random.random(
        (len(tones) if dice.chance(0.5) else 1, 3)
    )
    blur = dice.sometimes(0.3, 0.3, 1)
    pixels = ndimage.gaussian_filter(ground + contrasts[regions], (blur, blur, 0))
    pixels += dice.normal(0, dice.sometimes(0.5, 0, 7), (*SHAPE, 1))
    return pixels.clip(0, 255).round().astype(np.uint8), label(regions, connectivity=1)


def _tiles(dice: Dice) -> tuple[np.ndarray, np.ndarray]:
    """Stripes or a chequerboard, and which of its fields differ from the ground."""
    rows, cols = ((np.arange(SIDE) + dice.between(0, 99)) // dice.scale(12, 300) for _ in range(2))
    rows, cols = rows.astype(int)[:, None] * dice.chance(0.7), cols.astype(int)
    regions = rows * 40 + cols + 1
    tones = np.zeros(regions.max() + 1, bool)
    tones[regions] = (rows + cols) % 2
    return regions, tones


def _shapes(dice: Dice) -> tuple[np.ndarray, np.ndarray]:
    """Boxes, bars, discs and polygons that do not touch, scattered or in rows."""
    regions, size = np.zeros(SHAPE, np.int32), dice.scale(3, 130)
    kinds = dice.random.choice(["box", "box", "disc", "polygon"], dice.random.integers(1, 4))
    variety, stretch = dice.sometimes(0.6, 0, 0.5), dice.sometimes(0.5, 0, 1.2)
    if dice.chance(0.35):
        starts = np.arange(dice.between(0, size), SIDE, size * dice.between(1.4, 4) + 3)
        corners = [complex(x, y) for y in starts for x in starts]
    else:
        corners = [
            dice.place() - size / 2 * (1 + 1j)
            for _ in range(int(dice.scale(0.03, 0.5) * (SIDE / size) ** 2) + 2)
        ]
    for number, corner in enumerate(corners[:: len(corners) // 400 + 1], 1):
        sides = size * np.exp(dice.normal(0, variety) + dice.between(-stretch, stretch) * np.array([1, -1]))
        width, height = np.clip(sides, 3, SIDE).astype(int)
        stencil, kind = Image.new("1", (width + 4, height + 4)), dice.random.choice(kinds)
        draw, box = ImageDraw.Draw(stencil), (2, 2, width + 1, height + 1)
        if kind == "polygon":
            circle = width / 2 + 2, height / 2 + 2, min(width, height) / 2
            draw.regular_polygon(circle, int(dice.between(3, 7)), int(dice.between(0, 120)), 1)
        else:
            (draw.rectangle if kind == "box" else draw.ellipse)(box, 1)
        top, left = max(int(corner.imag), 0), max(int(corner.real), 0)
        place = regions[top : top + height + 4, left : left + width + 4]
        if not place.any():
            place[np.array(stencil)[: len(place), : place.shape[1]]] = number
    return regions, np.arange(regions.max() + 1) > 0
