"""Joining the blocks' fragments into the leaves that the whole image has."""

from collections.abc import Iterable, Sequence

import numpy as np

from segstudio.core._support.progress import checkpoint
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.merge.blocks.grid import Arrays
from segstudio.core.segmenters.merge.blocks.pieces import NO_SEED, painted
from segstudio.core.segmenters.merge.forest import components
from segstudio.core.segmenters.merge.graph import RegionGraph, add_rows, sum_by_pair


class Stitched:
    """The leaves 1..count-1 of an image, in the order of their seeds. Leaf 0 is the pixels that have none.

    Only a number for each fragment is held: pixels and measures stay with the pieces, wherever those are.
    """

    def __init__(self, rects: Sequence[Rect], pieces: Sequence[Arrays]) -> None:
        self.rects = [rect for rect, piece in zip(rects, pieces, strict=True) if piece]
        self.pieces = [piece for piece in pieces if piece]
        self._at = {(rect.x, rect.y): block for block, rect in enumerate(self.rects)}
        seeds = [piece["seeds"] for piece in self.pieces]
        self._starts = np.cumsum([0, *map(len, seeds)], dtype=np.int32)
        ties = [self._fragments(block, piece["ties"]) for block, piece in enumerate(self.pieces)]
        tied = np.concatenate([np.empty((0, 2), np.int32), *ties])
        leaves = components(tied[tied.all(axis=1)], self._starts[-1] + 1)
        self.count = int(leaves.max()) + 1
        firsts = np.full(self.count, NO_SEED)
        np.minimum.at(firsts, leaves, np.concatenate([[-1], *seeds]))
        ranks = np.empty(self.count, np.int32)
        ranks[np.argsort(firsts, kind="stable")] = np.arange(self.count)
        self._leaves = ranks[leaves]

    @property
    def blocks(self) -> range:
        return range(len(self.rects))

    def leaves_in(self, block: int) -> np.ndarray:
        """The leaf of each of its fragments."""
        return self._leaves[self._starts[block] + 1 : self._starts[block + 1] + 1]

    def pixels(self, block: int, groups: np.ndarray | None = None) -> Labels:
        """Each pixel's leaf, or its leaf's entry in `groups`."""
        leaves = np.insert(self.leaves_in(block), 0, 0)
        return painted(self.pieces[block], self.rects[block], leaves if groups is None else groups[leaves])

    def whole(self, shape: tuple[int, int]) -> Labels:
        leaves = np.zeros(shape, np.int32)
        for block, rect in enumerate(self.rects):
            leaves[rect.slices] = self.pixels(block)
        return leaves

    def sums(self, blocks: Iterable[int], groups: np.ndarray, columns: int) -> np.ndarray:
        """Of the first `columns` over each group of leaves. Group 0 is nothing, and gets ones."""
        sums = np.zeros((groups.max() + 1, columns))
        for block in blocks:
            add_rows(self.pieces[block]["regions"], groups[self.leaves_in(block)], sums)
        sums[0] = 1
        return sums

    def borders(self, block: int) -> np.ndarray:
        """The two leaves of each of its borders."""
        return self._leaves[self._fragments(block, self.pieces[block]["pairs"])]

    def graph(self, blocks: Sequence[int], groups: np.ndarray) -> RegionGraph:
        """Of the `groups` of leaves in some blocks, of which there is at least one. Group 0 is left out."""
        parts = []
        for block in blocks:
            checkpoint()
            contacts = self.borders(block)
            sides = groups[contacts]
            kept = np.flatnonzero((sides[:, 0] != sides[:, 1]) & sides.all(axis=1))
            pairs, borders, firsts = sum_by_pair(sides[kept], self.pieces[block]["borders"][kept])
            parts.append((pairs, borders, contacts[kept[firsts]]))
        pairs, borders, contacts = map(np.concatenate, zip(*parts, strict=True))
        del parts
        pairs, borders, firsts = sum_by_pair(pairs, borders)
        columns = self.pieces[blocks[0]]["regions"].shape[1]
        return RegionGraph(self.sums(blocks, groups, columns), pairs, borders, contacts[firsts])

    def _fragments(self, block: int, numbers: np.ndarray) -> np.ndarray:
        """The image's numbers for a block's own, which count backwards through the pixels beyond it."""
        rect, beyond = self.rects[block], []
        for corner, edge, length in (
            ((rect.x + rect.width, rect.y), "left", rect.height),
            ((rect.x, rect.y + rect.height), "top", rect.width),
        ):
            if (other := self._at.get(corner)) is None:
                beyond.append(np.zeros(length, np.int32))
            else:
                found = self.pieces[other][edge]
                beyond.append((found + self._starts[other]) * (found > 0))
        own = np.arange(self._starts[block], self._starts[block + 1] + 1)
        return np.concatenate([own, np.concatenate(beyond)[::-1]], dtype=np.int32)[numbers]
