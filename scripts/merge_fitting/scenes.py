"""Generated scenes with exact outlines: cells and particles, membranes, mosaics and parcels.

People who outline photographs treat a crowd of objects as one texture, and so would a fit to those alone.
"""

from io import BytesIO
from string import ascii_letters, digits

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import fft, ndimage
from scipy.spatial import KDTree
from skimage.measure import label
from skimage.segmentation import find_boundaries

SIDE = 320
SHAPE = SIDE, SIDE
_PLACES = np.add.outer(1j * np.arange(SIDE), np.arange(SIDE)).astype(np.complex64)
_WAVES = np.add.outer(1j * fft.fftfreq(SIDE), fft.rfftfreq(SIDE)).astype(np.complex64)

Scene = tuple[np.ndarray, np.ndarray]
"""(H, W, 3) brightness of about 0..1, and (H, W) regions in which 0 is background."""


class Dice:
    """Seeded draws of numbers, colours and textures."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.between, self.normal = self.random.uniform, self.random.normal

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def scale(self, low: float, high: float) -> float:
        return float(np.exp(self.between(np.log(low), np.log(high))))

    def sometimes(self, probability: float, low: float, high: float) -> float:
        return self.between(low, high) * self.chance(probability)

    def turn(self) -> complex:
        return complex(np.exp(2j * np.pi * self.random.random()))

    def place(self) -> complex:
        return complex(*self.between(0, SIDE, 2))

    def tint(self, spread: float) -> np.ndarray:
        return np.exp(self.normal(0, spread, 3))

    def clouds(self, sigma: float, stretch: float = 1, rough: bool = False) -> np.ndarray:
        """Noise of unit spread with a grain of `sigma` pixels; if rough, with all finer grains too."""
        waves = _WAVES * self.turn()
        squares = (waves.real**2 * stretch**2 + waves.imag**2) * (2 * np.pi * sigma) ** 2
        gains = (1 + squares) ** -self.between(0.7, 1.1) if rough else np.exp(-squares / 2) + 1e-6
        gains[0, 0] = 0
        noise = fft.irfft2(fft.rfft2(self.random.standard_normal(SHAPE, np.float32)) * gains)
        return noise / noise.std()

    def spots(self, sigma: float, level: float) -> np.ndarray:
        """Patches of 1 on 0, which are the rarer the higher `level` is."""
        return np.clip(2 * (self.clouds(sigma) - level), 0, 1)

    def warped(self, sigma: float, reach: float) -> np.ndarray:
        return _PLACES + reach * (self.clouds(sigma) + 1j * self.clouds(sigma))


def scene(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 3) uint8 pixels, and their (H, W) regions."""
    dice = Dice(seed)
    kinds = [_objects] * 5 + [_membranes] * 2 + [_mosaic] + [_parcels] * 2
    light, regions = kinds[seed % len(kinds)](dice)
    return _photographed(light, dice), label(regions, connectivity=1)


def _photographed(light: np.ndarray, dice: Dice) -> np.ndarray:
    light = light * (1 + dice.sometimes(0.5, 0, 0.12) * dice.clouds(60))[..., None]
    light = ndimage.gaussian_filter(light, (dice.between(0.3, 0.8),) * 2 + (0,))
    low, high = np.percentile(light[::3, ::3], [0.1, 99.9 if dice.chance(0.85) else 96])
    span = dice.scale(25, 120) if dice.chance(0.25) else dice.between(120, 255)
    light = (light - low) / max(high - low, 0.4)
    grain = dice.clouds(dice.between(0, 0.9))[..., None] * np.sqrt(0.4 + light.clip(0))
    pixels = dice.between(0, 255 - span) + span * (light + dice.scale(0.003, 0.08) * grain)
    picture = Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))
    if dice.chance(0.2):
        picture.save(file := BytesIO(), "JPEG", quality=int(dice.between(50, 90)))
        picture = Image.open(file)
    return np.array(picture)


def _objects(dice: Dice) -> Scene:
    """Nuclei, cells, droplets, crystals and rods, alone and in heaps, on a ground that may be cluttered."""
    radius = dice.scale(4, 22) if dice.chance(0.65) else dice.scale(18, 65)
    regions, relief, cover = _heap(dice, radius)
    inside = regions > 0
    thickness = np.sqrt(1 - np.minimum(relief, 1) ** 2) * inside
    rim = np.exp(-(1 - relief).clip(0) * radius / dice.between(0.7, 1 + radius / 5)) * inside
    gains = np.exp(dice.normal(0, dice.between(0.03, 0.45), regions.max() + 1))[regions]
    dome = dice.sometimes(0.75, 0, 1)
    body = gains * ((1 - dome) * inside + dome * thickness)
    if dice.chance(0.2):  # Translucent, so that overlaps add up.
        body *= np.minimum(cover, 2.5) ** 0.6
    if dice.chance(0.15):  # Told from the ground by its rim and texture alone.
        body *= dice.between(0, 0.3)
        body += dice.between(0.4, 1) * rim
    else:
        body += dice.sometimes(0.45, -0.7, 1.2) * rim
    if dice.chance(0.25):  # Lit from one side.
        slope = np.gradient(ndimage.gaussian_filter(thickness, 0.8))
        body += (
            dice.between(0.1, 0.6)
            * radius
            * sum(each * dice.normal() for each in slope).clip(-2 / radius, 2 / radius)
        )
    body += (
        dice.sometimes(0.2, -0.8, 0.7)
        * inside
        / (1 + np.exp(15 * (relief.clip(0, 1) - dice.between(0.3, 0.7))))
    )
    body += (
        dice.sometimes(0.75, 0.02, 0.3)
        * inside
        * gains
        * dice.clouds(dice.scale(0.6, 1 + radius / 4), rough=dice.chance(0.5))
    )
    body += (
        dice.sometimes(0.3, -0.7, 0.7) * thickness * dice.spots(max(radius / dice.between(5, 12), 0.8), 1.3)
    )
    body += (
        dice.sometimes(0.4, -0.6, 0.5)
        * ndimage.gaussian_filter(inside * gains, dice.between(1.5, 4 + radius / 3))
        * ~inside
    )
    body = ndimage.gaussian_filter(body, dice.between(0, min(radius / 5, 2.2)))

    ground = dice.sometimes(0.6, 0, 0.14) * dice.clouds(dice.scale(3, 60), rough=True)
    ground += dice.sometimes(0.3, 0, 0.15) * dice.clouds(dice.scale(0.6, 2.5), dice.scale(1, 6))
    ground += dice.sometimes(0.25, -0.3, 0.7) * dice.spots(
        max(radius / dice.between(8, 16), 0.6), dice.between(1.5, 3.2)
    )
    sign, spread = dice.random.choice([-1, 1]), dice.sometimes(0.35, 0.1, 0.6)
    if spread and sign < 0 and dice.chance(0.6):  # Stained tissue, with fibres and gaps.
        ground += 0.15 * dice.clouds(dice.scale(1, 3), dice.scale(1, 5)) - 0.4 * dice.spots(
            dice.scale(4, 15), 0.7
        )
    ground *= 1 - dice.between(0, 1) * inside
    tints = np.exp(dice.normal(0, spread * dice.sometimes(0.4, 0, 1), (regions.max() + 1, 3)))[regions]
    light = body[..., None] * dice.tint(spread) * tints + ground[..., None] * dice.tint(spread)
    light = sign * light + dice.normal(0, spread / 4, 3)
    if dice.chance(0.35):
        _caption(light, regions, dice)
    return light, regions


def _heap(dice: Dice, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regions; each pixel's way from its object's middle (0) to the outline (1); and the objects over it."""
    regions, relief, cover = np.zeros(SHAPE, np.int32), np.full(SHAPE, 9.0), np.zeros(SHAPE)
    corners = dice.random.choice([0, 3, 4, 6, -1], p=[0.62, 0.04, 0.12, 0.07, 0.15])
    longest = dice.random.choice([1.05, 1.5, 2.2, 7], p=[0.3, 0.4, 0.2, 0.1])
    bumps, variety, clumping = dice.sometimes(0.6, 0, 0.09), dice.scale(0.05, 0.5), dice.sometimes(0.8, 0, 1)
    occluding, overlap = dice.chance(0.45), dice.between(0.03, 0.3)
    count = 0 if dice.chance(0.04) else int(dice.scale(0.04, 1.3) * SIDE**2 / (np.pi * radius**2)) + 2
    placed: list[tuple[complex, float]] = []
    for _ in range(min(count, 700)):
        size, centre = max(radius * np.exp(dice.normal(0, variety)), 2.5), dice.place()
        if placed and dice.chance(clumping):
            beside, its_size = placed[dice.random.integers(len(placed))]
            centre = beside + (size + its_size) * dice.between(0.75, 1.1) * dice.turn()
        stretch = dice.between(1 + (longest - 1) / 3 * (longest > 3), longest) ** 0.5
        reach = size * stretch * 1.6 + 1
        box = tuple(
            slice(max(int(at - reach), 0), max(int(at + reach), 0)) for at in (centre.imag, centre.real)
        )
        turned = (_PLACES[box] - centre) * dice.turn() / size
        turned = turned.real / stretch + 1j * turned.imag * stretch
        if corners:
            sides = corners if corners > 0 else dice.random.integers(4, 8)
            angles = (
                (np.arange(sides) + dice.normal(0, 0.25 if corners < 0 else 0.03, sides)) * 2 * np.pi / sides
            )
            way = sum((turned * np.exp(1j * angle)).real.clip(0) ** 12 for angle in angles) ** (1 / 12) * 1.15
        else:
            power = 4 if longest > 3 else 2
            way = (abs(turned.real) ** power + abs(turned.imag) ** power) ** (1 / power)
        angle = np.angle(turned)
        way = way * (
            1
            + sum(
                bumps * dice.normal() * 2 / n * np.cos(n * angle + dice.between(0, 7)) for n in (2, 3, 4, 6)
            )
        )
        own = way < 1
        if not own.any() or (regions[box][own] > 0).mean() > overlap:
            continue
        placed.append((centre, size))
        cover[box] += own
        if not occluding:
            own &= way < relief[box]
        regions[box][own], relief[box][own] = len(placed), way[own]
    return regions, relief, cover


def _caption(light: np.ndarray, regions: np.ndarray, dice: Dice) -> None:
    """Lettering and a scale bar, which are no objects."""
    ink, extremes = Image.new("L", SHAPE), dice.random.permutation([light.min() - 0.2, light.max() + 0.2])
    draw, size = ImageDraw.Draw(ink), dice.scale(10, 80)
    for _ in range(dice.random.integers(1, 3)):
        x, y = dice.between(0, SIDE - 50, 2)
        text = "".join(
            dice.random.choice(list(ascii_letters + digits * 4 + "()  "), dice.random.integers(1, 7))
        )
        draw.text(
            (x, y), text, 255, ImageFont.load_default(size), stroke_width=int(dice.between(0, size / 22))
        )
        if dice.chance(0.25):
            plate = np.s_[
                max(int(y) - 3, 0) : int(y + 1.6 * size),
                max(int(x) - 9, 0) : int(x + dice.between(1, 8) * size),
            ]
            light[plate], regions[plate] = extremes[1], 0
        if dice.chance(0.6):
            draw.rectangle(
                (x, y + 1.3 * size, x + dice.between(40, 140), y + 1.3 * size + dice.between(2, 12)), 255
            )
    share = np.asarray(ink) / 255
    light += share[..., None] * (extremes[0] - light)
    regions[share > 0.5] = 0


def _cells(dice: Dice, radius: float, warp: float) -> np.ndarray:
    """A warped Voronoi diagram whose cells vary in size from place to place, and some of which have fused."""
    density = np.exp(dice.between(0, 1.6) * dice.clouds(radius * 2)).ravel()
    count = int(SIDE**2 / (np.pi * radius**2)) + 3
    places = dice.warped(radius * dice.between(0.6, 1.5), warp * radius) * dice.turn()
    places = np.column_stack([places.real.ravel() / dice.scale(1, 2), places.imag.ravel()])
    seeds = places[dice.random.choice(density.size, 2 * count, p=density / density.sum(dtype=float))]
    crowded = [
        second for _, second in sorted(KDTree(seeds).query_pairs(max(radius * dice.between(0.4, 0.9), 6)))
    ]
    seeds = np.delete(seeds, crowded, axis=0)[:count]
    tree, names = KDTree(seeds), np.arange(len(seeds))
    for cell in dice.random.choice(
        len(seeds), int(dice.sometimes(0.6, 0, 0.5) * len(seeds)) * (len(seeds) > 4)
    ):
        names[names == names[cell]] = names[tree.query(seeds[cell], 4)[1][dice.random.integers(1, 4)]]
    return names[tree.query(places)[1]].reshape(SHAPE) + 1


def _from_borders(regions: np.ndarray) -> np.ndarray:
    return np.minimum(ndimage.distance_transform_edt(~find_boundaries(regions, mode="thick")) + 0.5, 60)


def _membranes(dice: Dice) -> Scene:
    """A sheet of cells that only their walls tell apart, with organelles that are no cells."""
    radius = dice.scale(7, 45)
    regions = _cells(dice, radius, dice.between(0, 0.35))
    distance = _from_borders(regions)
    # Blurring the distance rounds the cells' corners.
    rounded = ndimage.gaussian_filter(distance, dice.between(0, min(radius / 6, 2.5)))
    rounded = np.minimum(distance, rounded)
    width = dice.scale(0.7, min(radius / 5, 4)) * np.exp(
        dice.between(0, 0.4) * dice.clouds(dice.scale(4, 20))
    )
    strength = (1 + dice.between(0.05, 0.35) * dice.clouds(dice.scale(2, 15))).clip(0.05, 1.4)
    walls = strength * np.exp(-((rounded / width) ** 2) / 2)
    filling = dice.normal(0, dice.between(0, 0.2), regions.max() + 1)[regions]
    filling += dice.between(0.02, 0.2) * dice.clouds(dice.scale(0.7, 4), rough=dice.chance(0.5))
    filling += dice.sometimes(0.6, 0.2, 0.7) * dice.spots(dice.scale(0.8, 2.5), dice.between(1, 2.3))
    filling += (
        dice.sometimes(0.3, 0.1, 0.5)
        * np.exp(-((dice.clouds(dice.scale(1.5, 4)) * 3) ** 2))
        * dice.spots(10, 0.6)
    )
    organelles = np.zeros(SHAPE)
    if dice.chance(0.6):
        blobs = (
            dice.clouds(max(radius * dice.between(0.2, 0.5), 2))
            - dice.between(0.3, 1.2)
            - 3 * np.exp(-distance / 4)
        )
        if dice.chance(0.3):  # A nucleus in each cell.
            deepest = np.zeros(regions.max() + 1)
            np.maximum.at(deepest, regions, distance)
            blobs = 5 * ndimage.gaussian_filter(distance / deepest[regions] - dice.between(0.45, 0.7), 2)
        organelles = (4 * blobs).clip(0, 1) * (
            dice.between(0.3, 0.9) + dice.between(0, 0.2) * dice.clouds(1, 3)
        )
        organelles += dice.between(0, 0.4) * np.exp(-((5 * blobs) ** 2))
        organelles *= -1 if dice.chance(0.15) else 1
    spread = dice.sometimes(0.3, 0.1, 0.7)
    parts = walls, filling * (1 - walls / 2), organelles
    light = sum(part[..., None] * dice.tint(spread) for part in parts)
    if dice.chance(0.25):  # Some cells are missing.
        gone = (dice.random.random(regions.max() + 1) < dice.between(0.1, 0.6))[regions]
        regions = regions * ~gone
        kept = ndimage.gaussian_filter((~gone).astype(float), 1)[..., None]
        light = (light + dice.between(0.2, 0.8)) * kept
    return light * (-1 if dice.chance(0.6) else 1), regions


def _mosaic(dice: Dice) -> Scene:
    """Grains, stones or tiles, each of its own shade and texture."""
    radius = dice.scale(7, 60)
    regions = _cells(dice, radius, dice.sometimes(0.6, 0, 0.25))
    count, distance = regions.max() + 1, _from_borders(regions)
    shades = dice.normal(0, dice.between(0.05, 0.25), (count, 1)) + dice.normal(
        0, dice.sometimes(0.5, 0, 0.15), (count, 3)
    )
    light = shades[regions] + (_textures(dice, regions) * dice.scale(0.01, 0.15))[..., None]
    light += (dice.between(0, 0.06) * dice.clouds(radius, rough=True))[..., None]
    gap = dice.scale(0.6, 1 + radius / 6)
    if dice.chance(0.3):  # In a matrix.
        apart = ndimage.gaussian_filter(distance, gap) < 1.5 * gap + 0.5
        apart |= (dice.random.random(count) < dice.sometimes(0.5, 0, 0.4))[regions]
        light[apart] = (
            dice.random.choice([-1, 1]) * dice.between(0.3, 0.7)
            + dice.between(0, 0.12) * dice.clouds(1)[apart, None]
        )
        return light, regions * ~apart
    seams = np.exp(-distance / gap) * (1 + 0.4 * dice.clouds(10))
    return light + (dice.sometimes(0.7, -0.8, 0.2) * seams)[..., None], regions


def _textures(dice: Dice, regions: np.ndarray) -> np.ndarray:
    bank = np.stack(
        [dice.clouds(dice.scale(0.5, 2), dice.scale(1, 25)) * dice.scale(0.3, 1.5) for _ in range(6)]
    )
    return np.take_along_axis(bank, dice.random.integers(6, size=regions.max() + 1)[regions][None], 0)[0]


def _parcels(dice: Dice) -> Scene:
    """Fields from above, between tracks, hedges, woods and villages."""
    size, strips = dice.scale(20, 130), dice.between(0.1, 0.6)
    places = (dice.warped(40, dice.sometimes(0.5, 0, 10)) - dice.place()).ravel() * (
        dice.turn() if dice.chance(0.6) else 1
    )
    regions, pending, count = np.zeros(SIDE**2, np.int32), [np.arange(SIDE**2)], 0
    while pending:
        pixels = pending.pop()
        own = places[pixels]
        if len(pixels) < (size * dice.scale(0.7, 2.2)) ** 2:
            regions[pixels] = count = count + 1
            continue
        across = (own.real.std() > own.imag.std()) != dice.chance(strips)
        along = (own * (1 if across else 1j) * np.exp(1j * dice.sometimes(0.2, -0.7, 0.7))).real
        if dice.chance(0.06):  # Watered from a pivot.
            along = abs(own - own.mean())
        first = along < np.quantile(along[::7], dice.between(0.25, 0.75))
        pending += [part for part in (pixels[first], pixels[~first]) if len(part)]
    regions = regions.reshape(SHAPE)

    green, soil = (
        np.array([0.32, 0.42, 0.29]) * dice.tint(0.07),
        np.array([0.62, 0.55, 0.45]) * dice.tint(0.08),
    )
    bare = (dice.random.beta(0.6, dice.scale(0.4, 3), count + 1) * dice.between(0.4, 1))[regions]
    bare += (
        dice.between(0, 0.1)
        * dice.clouds(dice.scale(4, 25), rough=True)
        * dice.between(0.3, 1.5, count + 1)[regions]
    )
    light = green + bare[..., None] * (soil - green)
    light *= np.exp(
        dice.normal(0, dice.between(0.02, 0.12), (count + 1, 1)) + dice.normal(0, 0.025, (count + 1, 3))
    )[regions]
    light += (dice.scale(0.005, 0.03) * _textures(dice, regions))[..., None]
    gullies = np.exp(-((dice.clouds(dice.scale(10, 25)) * 12) ** 2)) * dice.spots(20, 0.6)
    light += (dice.sometimes(0.5, 0.2, 0.9) * gullies)[..., None] * (green - light)

    wild = (dice.random.random(count + 1) < dice.between(0, 0.45))[regions]
    wild |= dice.clouds(size * dice.between(0.3, 0.7), rough=dice.chance(0.3)) > dice.between(0.6, 2.5)
    wild |= abs(dice.clouds(50) + 0.04 * dice.clouds(3)) < dice.sometimes(0.4, 0.03, 0.14)
    distance = _from_borders(regions)
    margins = np.exp(-((distance / dice.between(0.6, 1.6)) ** 2)) * (0.6 + 0.4 * dice.clouds(25)).clip(0, 1)
    light += (
        margins[..., None]
        * ((green * 0.8 if dice.chance(0.6) else soil * 1.1) - light)
        * dice.between(0.1, 0.9)
    )
    wild |= distance + 0.7 * dice.clouds(1.5) < dice.between(1, 4) * dice.clouds(30) - 1
    wild = ndimage.median_filter(wild, 3)
    trees = (
        green
        * dice.between(0.55, 1)
        * (1 + dice.between(0.08, 0.35) * dice.clouds(dice.scale(0.6, 1.8)))[..., None]
    )
    village = dice.spots(30, dice.between(-0.5, 1.5))
    trees += (village * dice.spots(5, 0))[..., None] * (green * 1.15 - trees)
    trees += (village * dice.spots(dice.scale(0.9, 2.2), 1.1))[..., None] * (dice.between(0.6, 0.95) - trees)
    light[wild] = trees[wild]
    roads = _from_borders((regions - 1) // dice.random.integers(3, 12)) < dice.sometimes(0.7, 0.6, 3)
    light[roads] = soil * dice.between(0.9, 1.5)
    regions = label(regions * ~(wild | roads), connectivity=1)
    slivers = np.bincount(regions.ravel()) < 40
    light = light.mean(axis=2, keepdims=True).repeat(3, axis=2) if dice.chance(0.1) else light
    return 1.5 * light, regions * ~slivers[regions]
