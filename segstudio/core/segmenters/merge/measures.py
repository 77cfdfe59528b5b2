"""What is summed over each leaf's pixels and along its borders."""

import numpy as np

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.labels import Labels
from segstudio.core.segmenters.merge.cues import Cues

# Where each group starts in a region's row. SQUARES are those of y, x, brightness, colour and appearance.
AREA, PLACE, COLOUR, TEXTURE, APPEARANCE, INNER_BOUNDARY = 0, 1, 3, 6, 11, 19
OBJECTS, SQUARES, REGION_COLUMNS = 20, 23, 28
LENGTH, RIDGE, BORDER_DEPTH, BORDER_COLUMNS = 0, 1, 10, 12

_TOP_HEIGHT = 2047


@inlined
def _contrast(colour: np.ndarray, y: int, x: int, v: int, u: int) -> float:
    light, red = colour[0, y, x] - colour[0, v, u], colour[1, y, x] - colour[1, v, u]
    yellow = colour[2, y, x] - colour[2, v, u]
    return np.sqrt(light * light + red * red + yellow * yellow)


@kernel
def cracks_by_height(colour: np.ndarray, ridge: np.ndarray, valid: Mask, top: int, left: int) -> np.ndarray:
    """The cracks between two valid pixels, lowest first: 2 × pixel, + 1 if below it.

    The smooth ridge says where a boundary runs, and the contrast picks the very crack.
    """
    height, width = valid.shape
    levels = np.full(2 * valid.size, _TOP_HEIGHT + 1, np.uint16)
    for down in range(2):
        for row in range(height - down):
            for col in range(width - 1 + down):
                if valid[row, col] and valid[row + down, col + 1 - down]:
                    y, x = top + row, left + col
                    v, u = y + down, x + 1 - down
                    sharpness = np.sqrt(np.sqrt(_contrast(colour, y, x, v, u) + np.float32(4))) / 4
                    level = np.sqrt(min((ridge[y, x] + ridge[v, u]) / 2 * sharpness, 1))
                    levels[2 * (row * width + col) + down] = int(_TOP_HEIGHT * level) & _TOP_HEIGHT
    places, cracks = np.zeros(_TOP_HEIGHT + 3, np.uint32), np.empty(len(levels), np.uint32)
    for each in levels:
        places[each + 1] += 1
    for lower in range(_TOP_HEIGHT + 1):
        places[lower + 1] += places[lower]
    for crack, each in enumerate(levels):
        cracks[places[each]] = crack
        places[each] += 1
    return cracks[: places[_TOP_HEIGHT]]


@kernel
def measure_cracks(leaves: Labels, cues: Cues) -> tuple[np.ndarray, np.ndarray]:
    """The sides and the measures of each crack from a leaf to anything but 0 right of it or below it."""
    height, width = leaves.shape
    places = np.empty(2 * leaves.size, np.int32)
    count = 0
    for down in range(2):
        for y in range(height - down):
            for x in range(width - 1 + down):
                other = leaves[y + down, x + 1 - down]
                if other != leaves[y, x] > 0 and other != 0:
                    places[count] = 2 * (y * width + x) + down
                    count += 1
    colour, boundary, ridges, depths = cues.colour, cues.boundary, cues.ridge, cues.objects[1]
    sides, cracks = np.empty((count, 2), np.int32), np.empty((count, BORDER_COLUMNS), np.float32)
    for i in range(count):
        y, x, down = places[i] // 2 // width, places[i] // 2 % width, places[i] % 2
        v, u = y + down, x + 1 - down
        sides[i, 0], sides[i, 1] = leaves[y, x], leaves[v, u]
        ridge = max(ridges[y, x], ridges[v, u])
        near = (boundary[down, y >> 1, x >> 1] + boundary[down, v >> 1, u >> 1]) / 2
        far = (boundary[2 + down, y >> 1, x >> 1] + boundary[2 + down, v >> 1, u >> 1]) / 2
        cracks[i, LENGTH] = 1
        # The means of several powers tell a border that is faint all along from one that has a gap.
        cracks[i, RIDGE] = ridge
        cracks[i, 2] = ridge**2
        cracks[i, 3] = ridge**4
        cracks[i, 4] = np.sqrt(ridge)
        cracks[i, 5] = np.sqrt(near)
        cracks[i, 6] = np.sqrt(far)
        cracks[i, 7] = far
        cracks[i, 8] = np.sqrt(_contrast(colour, y, x, v, u))
        cracks[i, 9] = down
        depth = (depths[y >> 1, x >> 1] + depths[v >> 1, u >> 1]) / 2
        cracks[i, BORDER_DEPTH] = depth
        cracks[i, BORDER_DEPTH + 1] = depth**2
    return sides, cracks


@kernel
def measure_regions(leaves: Labels, count: int, cues: Cues, top: int, left: int) -> np.ndarray:
    """The sums of leaves 1..count, whose map has its corner at (top, left) of the image."""
    colour, inputs, boundary, appearance = cues.colour, cues.inputs, cues.boundary, cues.appearance
    foreground, depths = cues.objects[0], cues.objects[1]
    regions = np.zeros((count, REGION_COLUMNS))
    for y in range(leaves.shape[0]):
        for x in range(leaves.shape[1]):
            leaf = leaves[y, x] - 1
            if leaf < 0:
                continue
            regions[leaf, AREA] += 1
            regions[leaf, PLACE] += top + y
            regions[leaf, PLACE + 1] += left + x
            for i in range(TEXTURE - COLOUR):
                regions[leaf, COLOUR + i] += colour[i, y, x]
            for i in range(APPEARANCE - TEXTURE):
                regions[leaf, TEXTURE + i] += inputs[3 + i, y >> 1, x >> 1]
            square = np.float32(0)
            for i in range(INNER_BOUNDARY - APPEARANCE):
                value = appearance[i, y >> 2, x >> 2]
                regions[leaf, APPEARANCE + i] += value
                square += value * value
            regions[leaf, INNER_BOUNDARY] += boundary[0, y >> 1, x >> 1] + boundary[1, y >> 1, x >> 1]
            depth = depths[y >> 1, x >> 1]
            regions[leaf, OBJECTS] += foreground[y >> 1, x >> 1]
            regions[leaf, OBJECTS + 1] += depth
            regions[leaf, OBJECTS + 2] += depth**4
            regions[leaf, SQUARES] += (top + y) ** 2
            regions[leaf, SQUARES + 1] += (left + x) ** 2
            regions[leaf, SQUARES + 2] += colour[0, y, x] ** 2
            regions[leaf, SQUARES + 3] += colour[1, y, x] ** 2 + colour[2, y, x] ** 2
            regions[leaf, SQUARES + 4] += square
    return regions
