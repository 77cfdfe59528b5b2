"""Generated pictures of cells for the sample project, on which no k is right.

A nucleus stands out more from its own cell than two cells do from each other, and fibres cross the ground.
"""

from pathlib import Path

import numpy as np
import PIL.Image
from scipy.ndimage import gaussian_filter

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.labels import Labels
from segstudio.core.io.write.atomic import atomic_path

COUNT = 6
_SHAPE, _CELLS, _FIBRES = (360, 480), 38, 16
_GROUND, _FIBRE, _BODY, _NUCLEUS = np.array(
    [(232, 224, 226), (176, 128, 160), (214, 170, 198), (84, 56, 132)]
)


def add_cell_pictures(folder: Path) -> None:
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise SegstudioError(f"The sample cannot be made in {folder}: {error.strerror}.") from error
    for number in range(1, COUNT + 1):
        if not (path := folder / f"cells-{number}.png").exists():
            with atomic_path(path) as temporary:
                PIL.Image.fromarray(cell_picture(number)[0]).save(temporary, "PNG", compress_level=1)


def cell_picture(seed: int) -> tuple[np.ndarray, Labels]:
    """An RGB picture, and its cells."""
    random = np.random.default_rng(seed)
    ys, xs = np.indices(_SHAPE, np.float32)

    def noise(width: float) -> np.ndarray:
        values = gaussian_filter(random.standard_normal(_SHAPE, np.float32), width)
        return values / values.std()

    ys, xs = ys + 1.5 * noise(9), xs + 1.5 * noise(9)
    picture = _GROUND + 5 * noise(14)[..., None]
    for _ in range(_FIBRES):
        along, across = _turned(ys, xs, random.uniform(0, _SHAPE), random)
        picture[(abs(across + along**2 / 400) < 2) & (abs(along) < 70)] = _FIBRE
    nearest, labels = np.ones(_SHAPE), np.zeros(_SHAPE, np.int32)
    for label, centre in enumerate(_centres(random), 1):
        box = tuple(slice(max(int(middle) - 40, 0), int(middle) + 40) for middle in centre)
        along, across = _turned(ys[box], xs[box], centre, random)
        reach = np.hypot(along / random.uniform(22, 27), across / random.uniform(17, 21))
        own = reach < nearest[box]
        nearest[box][own], labels[box][own] = reach[own], label
        picture[box][own] = _BODY + random.normal(0, 4) - 14 * reach[own, None] ** 4
        picture[box][own & (np.hypot(along - random.uniform(-4, 4), 1.2 * across) < 9)] = _NUCLEUS
    picture += (5 * noise(1.2) * (labels > 0))[..., None]
    picture = gaussian_filter(picture, (0.9, 0.9, 0)) + random.normal(0, 2, picture.shape)
    return picture.clip(0, 255).astype(np.uint8), labels


def _turned(
    ys: np.ndarray, xs: np.ndarray, centre: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    angle, down, right = random.uniform(0, np.pi), ys - centre[0], xs - centre[1]
    return right * np.cos(angle) + down * np.sin(angle), down * np.cos(angle) - right * np.sin(angle)


def _centres(random: np.random.Generator) -> list[np.ndarray]:
    """Every other cell leans on the one before it."""
    centres: list[np.ndarray] = []
    for angle in random.uniform(0, 2 * np.pi, 50 * _CELLS):
        leans = len(centres) % 2
        centre = (
            centres[-1] + 35 * np.array([np.sin(angle), np.cos(angle)])
            if leans
            else random.uniform(18, np.subtract(_SHAPE, 18))
        )
        is_clear = all(np.hypot(*(centre - other)) > (34 if leans else 58) for other in centres)
        if is_clear and (centre > 0).all() and (centre < _SHAPE).all():
            centres.append(centre)
        if len(centres) == _CELLS:
            break
    return centres
