"""The leaves of the merge hierarchy: small watershed basins, measured block by block to bound memory."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from segstudio.core.image import Mask, plain
from segstudio.core.jit import inlined, kernel
from segstudio.core.labels import Labels, renumber
from segstudio.core.levels import Levels
from segstudio.core.parallel import parallel_map
from segstudio.core.segmenters.merge_colour import colour_axes, opponent_colour
from segstudio.core.segmenters.merge_cues import GRID, Weights, input_maps, run_layers
from segstudio.core.segmenters.merge_forest import basins
from segstudio.core.segmenters.merge_graph import RegionGraph, sum_by_pair
from segstudio.core.tiles import Rect

BLOCK = 768
_MARGIN = 3 * GRID
_INDEX_BITS = 21  # Enough for the cracks of the largest block, which is 1.25 BLOCK a side.
P = [0.25, 4.0, 0.5]


class _Block(NamedTuple):
    """Sums over a block's leaves; and for each crack on their borders, its two pixels and its measures."""

    regions: np.ndarray
    pixels: np.ndarray
    cracks: np.ndarray


def leaf_graph(levels: Levels, weights: Weights, leaf_size: int) -> tuple[Labels, RegionGraph]:
    """Each pixel's leaf, and the graph of the leaves. Leaf 0 is the invalid pixels, and has no borders."""
    axes = colour_axes(levels)
    leaves = np.zeros(levels.shape, np.int32)
    rects = [rect for rect in _blocks(levels.shape) if levels.valid[rect.slices].any()]
    blocks = parallel_map(lambda rect: _measure(levels, rect, axes, weights, leaf_size, leaves), rects)
    count = 0
    for rect, block in zip(rects, blocks, strict=True):
        np.add(leaves[rect.slices], count, out=leaves[rect.slices], where=levels.valid[rect.slices])
        count += len(block.regions)
    sums = parallel_map(lambda block: sum_by_pair(leaves.ravel()[block.pixels], block.cracks), blocks)
    regions = np.concatenate([np.ones((1, REGION_COLUMNS)), *(block.regions for block in blocks)])
    pairs = np.concatenate([np.empty((0, 2), np.int32), *(part[0] for part in sums)])
    borders = np.concatenate([np.empty((0, BORDER_COLUMNS), np.float32), *(part[1] for part in sums)])
    return leaves, RegionGraph(regions, pairs, borders, pairs)


def _blocks(shape: tuple[int, int]) -> list[Rect]:
    rows, cols = (pairwise([0, *range(BLOCK, side - BLOCK // 4, BLOCK), side]) for side in shape)
    return [
        Rect(left, top, right - left, bottom - top) for (top, bottom), (left, right) in product(rows, cols)
    ]


def _measure(
    levels: Levels, rect: Rect, axes: np.ndarray, weights: Weights, leaf_size: int, leaves: Labels
) -> _Block:
    """Write the block's leaves, numbered from 1, into `leaves`, and measure them."""
    outer = rect.grown(_MARGIN, levels.shape)
    inner, levels = rect.relative_to(outer), levels.crop(outer)
    # An odd last row or column is not worth a further row of the coarsest cells.
    padding = [(0, 0), *((0, -side % GRID) for side in levels.shape)]
    colour = plain(np.pad(opponent_colour(levels, axes), padding, mode="edge"))
    inputs = input_maps(colour)
    maps = {name: output[:, 0] for name, _, output in run_layers(inputs, weights)}
    boundary = 0.5 + 0.5 * np.tanh(maps["boundary"] / 2)
    strength = _doubled(np.sqrt(np.maximum(boundary[0], boundary[1])))

    valid = plain(levels.valid[inner.slices])
    keys = _crack_keys(colour, strength, valid, inner.y, inner.x, *P)
    keys.sort()
    roots = basins(keys & (2**_INDEX_BITS - 1), valid.size, inner.width, leaf_size)
    leaves[rect.slices] = own = renumber(roots.reshape(valid.shape), valid)

    # The neighbouring blocks' pixels count as one foreign leaf until all blocks are numbered.
    around = np.where(levels.valid, np.int32(-1), np.int32(0))
    around[inner.slices] = own
    pixels, cracks = _measure_cracks(around, colour, strength, boundary, outer.y, outer.x, leaves.shape[1])
    regions = _measure_regions(
        around, int(own.max()), colour, inputs, boundary, plain(maps["appearance"]), outer.y, outer.x
    )
    return _Block(regions, pixels, cracks)


def _doubled(plane: np.ndarray) -> np.ndarray:
    """Bilinear enlargement from cells to their 2×2 pixels."""
    for _ in range(2):
        padded = np.concatenate([plane[:1], plane, plane[-1:]])
        halves = 0.75 * plane + 0.25 * padded[:-2], 0.75 * plane + 0.25 * padded[2:]
        plane = np.stack(halves, axis=1).reshape(-1, plane.shape[1]).T
    return plain(plane)


@inlined
def _contrast(colour: np.ndarray, y: int, x: int, v: int, u: int) -> float:
    light, red = colour[0, y, x] - colour[0, v, u], colour[1, y, x] - colour[1, v, u]
    yellow = colour[2, y, x] - colour[2, v, u]
    return np.sqrt(light * light + red * red + yellow * yellow)


@kernel
def _crack_keys(
    colour: np.ndarray, strength: np.ndarray, valid: Mask, top: int, left: int, p0, p1, p2
) -> np.ndarray:
    """For each crack between two valid pixels, its height in the high bits and its place in the low ones."""
    height, width = valid.shape
    keys = np.empty(2 * valid.size, np.uint32)
    count = 0
    for row in range(height):
        for col in range(width):
            for down in range(2):
                if (
                    row + down < height
                    and col + 1 - down < width
                    and valid[row, col]
                    and valid[row + down, col + 1 - down]
                ):
                    y, x = top + row, left + col
                    v, u = y + down, x + 1 - down
                    level = (
                        (strength[y, x] + strength[v, u])
                        / 2
                        * np.sqrt(np.sqrt(p1 + _contrast(colour, y, x, v, u))) ** (4 * p0)
                        / (p1 + 255) ** p0
                    )
                    keys[count] = (
                        min(int(2047 * np.sqrt(level)), 2047) << _INDEX_BITS | 2 * (row * width + col) + down
                    )
                    count += 1
    return keys[:count]


BORDER_COLUMNS = 10


@kernel
def _measure_cracks(
    leaves: Labels,
    colour: np.ndarray,
    strength: np.ndarray,
    boundary: np.ndarray,
    top: int,
    left: int,
    stride: int,
) -> tuple[np.ndarray, np.ndarray]:
    height, width = leaves.shape
    places = np.empty(2 * leaves.size, np.int32)
    count = 0
    for y in range(height):
        for x in range(width):
            for down in range(2):
                v, u = y + down, x + 1 - down
                if v < height and u < width and leaves[v, u] != leaves[y, x] > 0 and leaves[v, u] != 0:
                    places[count] = 2 * (y * width + x) + down
                    count += 1
    pixels, cracks = np.empty((count, 2), np.int64), np.empty((count, BORDER_COLUMNS), np.float32)
    for i in range(count):
        y, x, down = places[i] // 2 // width, places[i] // 2 % width, places[i] % 2
        v, u = y + down, x + 1 - down
        pixels[i, 0], pixels[i, 1] = (top + y) * stride + left + x, (top + v) * stride + left + u
        ridge = max(strength[y, x], strength[v, u])
        near = (boundary[down, y // 2, x // 2] + boundary[down, v // 2, u // 2]) / 2
        far = (boundary[2 + down, y // 2, x // 2] + boundary[2 + down, v // 2, u // 2]) / 2
        cracks[i, 0] = 1
        cracks[i, 1] = ridge
        cracks[i, 2] = ridge**2
        cracks[i, 3] = ridge**4
        cracks[i, 4] = np.sqrt(ridge)
        cracks[i, 5] = np.sqrt(near)
        cracks[i, 6] = np.sqrt(far)
        cracks[i, 7] = far
        cracks[i, 8] = np.sqrt(_contrast(colour, y, x, v, u))
        cracks[i, 9] = down
    return pixels, cracks


AREA, PLACE, COLOUR, TEXTURE, APPEARANCE, INNER, SQUARES, REGION_COLUMNS = 0, 1, 3, 6, 11, 19, 20, 25


@kernel
def _measure_regions(
    leaves: Labels,
    count: int,
    colour: np.ndarray,
    inputs: np.ndarray,
    boundary: np.ndarray,
    appearance: np.ndarray,
    top: int,
    left: int,
) -> np.ndarray:
    regions = np.zeros((count, REGION_COLUMNS))
    for y in range(leaves.shape[0]):
        for x in range(leaves.shape[1]):
            leaf = leaves[y, x] - 1
            if leaf < 0:
                continue
            regions[leaf, AREA] += 1
            regions[leaf, PLACE] += top + y
            regions[leaf, PLACE + 1] += left + x
            for i in range(3):
                regions[leaf, COLOUR + i] += colour[i, y, x]
            for i in range(5):
                regions[leaf, TEXTURE + i] += inputs[3 + i, 0, y >> 1, x >> 1]
            square = np.float32(0)
            for i in range(8):
                value = appearance[i, y >> 2, x >> 2]
                regions[leaf, APPEARANCE + i] += value
                square += value * value
            regions[leaf, INNER] += boundary[0, y >> 1, x >> 1] + boundary[1, y >> 1, x >> 1]
            regions[leaf, SQUARES] += (top + y) ** 2
            regions[leaf, SQUARES + 1] += (left + x) ** 2
            regions[leaf, SQUARES + 2] += colour[0, y, x] ** 2
            regions[leaf, SQUARES + 3] += colour[1, y, x] ** 2 + colour[2, y, x] ** 2
            regions[leaf, SQUARES + 4] += square
    return regions
