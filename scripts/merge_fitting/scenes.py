"""Generated scenes of many small objects on a plain ground, as microscopes see them.

People who outline photographs treat such objects as one texture, and so would a fit to photographs alone.
"""

import numpy as np
from scipy.ndimage import gaussian_filter

SHAPE = (320, 480)


def blob_scene(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 3) uint8 pixels, and their (1, H, W) regions."""
    random = np.random.default_rng(seed)
    regions, relief = _blobs(random)

    def clouds(sigma: float) -> np.ndarray:
        noise = gaussian_filter(random.normal(size=SHAPE), sigma)
        return noise / noise.std()

    gains = np.exp(random.normal(0, 0.4, regions.max() + 1))
    objects = gains[regions] * relief * (1 + random.uniform(0, 0.2) * clouds(random.uniform(0.7, 3)))
    objects = gaussian_filter(objects, random.uniform(0.4, 2)) + random.uniform(0, 0.2) * gaussian_filter(
        objects, 8
    )
    contrast = np.exp(random.uniform(np.log(25), np.log(150)))
    ground, sign = (random.uniform(0, 50), 1) if seed % 4 else (random.uniform(150, 240), -1)
    tint = random.uniform(0.2, 1.2, 3) if seed % 3 == 0 else np.ones(3)
    pixels = (ground + random.uniform(0, 4) * clouds(60))[..., None] + sign * contrast * objects[
        ..., None
    ] * tint
    pixels += (
        random.uniform(0, 0.05)
        * contrast
        * (clouds(random.uniform(0, 0.8)) * np.sqrt(1 + objects.clip(0)))[..., None]
    )
    return pixels.clip(0, 255).round().astype(np.uint8), regions[None] + 1


def _blobs(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Ellipses that touch but hardly overlap, and a brightness that falls towards their rims."""
    rows, cols = np.indices(SHAPE, np.float32)
    regions, nearest = np.zeros(SHAPE, np.uint16), np.full(SHAPE, np.inf)
    radius = np.exp(random.uniform(np.log(6), np.log(22)))
    for number in range(1, int(random.uniform(0.05, 0.6) * regions.size / (np.pi * radius**2)) + 2):
        y, x = random.integers(SHAPE)
        if nearest[y, x] < 1.6**2:
            continue
        size, stretch = radius * np.exp(random.normal(0, 0.2)), random.uniform(1, 1.5)
        turned = (cols - x + 1j * (rows - y)) * np.exp(1j * random.uniform(0, np.pi))
        distance = ((turned.real / stretch) ** 2 + (turned.imag * stretch) ** 2) / size**2
        regions[distance < np.minimum(nearest, 1)] = number
        nearest = np.minimum(nearest, distance)
    relief = np.where(regions > 0, 1 - random.uniform(0.1, 0.6) * nearest, 0)
    return regions, relief
