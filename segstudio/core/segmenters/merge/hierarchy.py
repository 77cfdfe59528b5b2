"""A tree of merges, which any k or k map cuts."""

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import plain
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.tiles import Rect
from segstudio.core.segmenters.base import checked_k
from segstudio.core.segmenters.merge.forest import dendrogram


class Hierarchy:
    """Leaves, and the k at which they join.

    Parameters
    ----------
    leaves : (H, W) each pixel's leaf, 0 for no data
    areas : each leaf's pixel count
    contacts : (joins, 2) the touching leaves that each join links, children before parents
    ks : the k of each join
    min_size : a join with a smaller side holds at every k
    """

    def __init__(
        self, leaves: Labels, areas: np.ndarray, contacts: np.ndarray, ks: np.ndarray, min_size: int
    ) -> None:
        self.leaves, self.areas, self._joins = leaves, plain(areas), (contacts, ks)
        self._min_size = min_size
        ks = np.where(dendrogram(contacts, self.areas)[1] < min_size, 0, ks)
        order = np.argsort(ks, kind="stable")
        self.parents = dendrogram(contacts[order], self.areas)[0]
        self.ks = np.concatenate([np.zeros(len(areas)), ks[order]], dtype=np.float32)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.leaves, self.areas, self.parents, self.ks, *self._joins))

    def labels_above(self, min_size: int, k: float, kept: object) -> Labels:
        """As `labels`, under another smallest object."""
        same = min_size == self._min_size
        return (self if same else Hierarchy(self.leaves, self.areas, *self._joins, min_size)).labels(k)

    def labels(self, k: float | np.ndarray, window: Rect | None = None, **parameters: float) -> Labels:
        """The largest nodes that form at or below k; of a map, its mean over the node counts."""
        k = checked_k(k, self.leaves.shape)
        if isinstance(k, np.ndarray):
            k = self.node_means(leaf_sums(k, self.leaves, np.zeros(len(self.areas))))
        leaves = self.leaves[window.slices] if window else self.leaves
        return renumber(self.groups(k)[leaves], leaves > 0)

    def node_means(self, sums: np.ndarray) -> np.ndarray:
        """The mean over each node of a map, from its sum over each leaf."""
        return _node_means(sums, self.areas, self.parents)

    def groups(self, k: float | np.ndarray) -> np.ndarray:
        """The node that each leaf belongs to at k, which is one number or one for each node."""
        return _highest_nodes(self.parents, self.ks <= k)[: len(self.areas)]


@kernel
def leaf_sums(values: np.ndarray, leaves: Labels, sums: np.ndarray) -> np.ndarray:
    """Add each pixel's value to its leaf's sum."""
    for y in range(leaves.shape[0]):
        for x in range(leaves.shape[1]):
            sums[leaves[y, x]] += values[y, x]
    return sums


@kernel
def _node_means(totals: np.ndarray, areas: np.ndarray, parents: np.ndarray) -> np.ndarray:
    sums, sizes, means = np.zeros(len(parents)), np.zeros(len(parents)), np.empty(len(parents), np.float32)
    for node, parent in enumerate(parents):
        if node < len(areas):
            sums[node], sizes[node] = totals[node], areas[node]
        means[node] = sums[node] / sizes[node]
        sums[parent] += sums[node]
        sizes[parent] += sizes[node]
    return means


@kernel
def _highest_nodes(parents: np.ndarray, formed: np.ndarray) -> np.ndarray:
    """Each node's highest ancestor that has formed, or itself."""
    highest = np.empty(len(parents), np.int32)
    for node in range(len(parents) - 1, -1, -1):
        highest[node] = node
        above = highest[parents[node]]
        if formed[above]:
            highest[node] = above
    return highest
