"""A block's share of the leaves.

Leaves do not stop at a block's edge. What lies inside is a fragment, numbered from 1. The pixels just right
of the block and just below it are numbered -1, -2, ..., and stand for the neighbours' fragments.
"""

import numpy as np

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.merge.blocks.grid import Arrays
from segstudio.core.segmenters.merge.graph import sum_by_pair

NO_SEED = np.iinfo(np.int64).max


class Fragments:
    """The connected parts that `leaves` (0 for none) have in `inner`, with a pixel or more around it.

    Attributes
    ----------
    around : shaped like `leaves`; the fragments and the pixels beyond, and elsewhere 0
    """

    def __init__(self, leaves: Labels, inner: Rect) -> None:
        self.around = around = np.zeros(leaves.shape, np.int32)
        self.count = _number_parts(leaves, *inner, around)
        self.own = around[inner.slices]
        rows, cols = inner.slices
        self._ties = [np.empty((0, 2), np.int32)]
        for found, marks, along, beyond, first in (
            (leaves, around, rows, cols.stop, 1),
            (leaves.T, around.T, cols, rows.stop, 1 + inner.height),
        ):
            if beyond < found.shape[1]:
                last, following = found[along, beyond - 1], found[along, beyond]
                marks[along, beyond] = np.where(following > 0, -first - np.arange(len(last)), 0)
                self._ties.append(marks[along, beyond - 1 : beyond + 1][(last == following) & (last > 0)])

    def piece(
        self,
        rect: Rect,
        width: int,
        regions: np.ndarray,
        sides: np.ndarray,
        cracks: np.ndarray,
        seeds: np.ndarray | None = None,
    ) -> Arrays:
        """All that is kept of the block at `rect` of an image of `width`.

        Parameters
        ----------
        regions : the sums over each fragment
        sides, cracks : the two numbers in `around`, and the measures, of each crack on a border
        seeds : the pixel of the block by which each fragment's leaf is ordered, or -1; by default its first
        """
        flat = self.own.ravel()
        starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
        runs = flat[starts]
        if seeds is None:
            seeds = starts[np.diff(np.maximum.accumulate(runs), prepend=0) > 0]
        pairs, borders, _ = sum_by_pair(sides, cracks)
        places = (rect.y + seeds // rect.width) * width + rect.x + seeds % rect.width
        return {
            "runs": runs,
            "lengths": np.diff(starts, append=flat.size).astype(np.int32),
            "left": self.own[:, 0].copy(),
            "top": self.own[0].copy(),
            "ties": np.concatenate(self._ties),
            "seeds": np.where(seeds < 0, NO_SEED, places),
            "regions": regions,
            "pairs": pairs,
            "borders": borders,
        }


def painted(piece: Arrays, rect: Rect, values: np.ndarray) -> np.ndarray:
    """The block's pixels, each with its fragment's value. `values[0]` is for those that have none."""
    return values[piece["runs"]].repeat(piece["lengths"]).reshape(rect.height, rect.width)


@inlined
def _first(parents: np.ndarray, run: int | np.int32) -> int | np.int32:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def _number_parts(leaves: Labels, left: int, top: int, width: int, height: int, parts: Labels) -> int:
    """In raster order of their first pixels."""
    parents = np.empty(width * height + 1, np.int32)
    parents[0] = runs = 0
    for y in range(top, top + height):
        run = above = np.int32(0)
        for x in range(left, left + width):
            leaf = leaves[y, x]
            if leaf:
                if x == left or leaves[y, x - 1] != leaf:
                    runs += 1
                    parents[runs] = run = np.int32(runs)
                    above = np.int32(0)
                if y > top and leaves[y - 1, x] == leaf and parts[y - 1, x] != above:
                    above = parts[y - 1, x]
                    a, b = _first(parents, above), _first(parents, run)
                    parents[max(a, b)] = min(a, b)
                parts[y, x] = run
    count = 0
    for each in range(1, runs + 1):
        count += parents[each] == each
        parents[each] = count if parents[each] == each else parents[parents[each]]
    for y in range(top, top + height):
        for x in range(left, left + width):
            parts[y, x] = parents[parts[y, x]]
    return count
