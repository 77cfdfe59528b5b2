"""Counting pairs of labels in linear time and memory, with no n by n matrix."""

from typing import NamedTuple

import numpy as np

from segstudio.core.jit import kernel
from segstudio.core.labels import Labels


class Tally(NamedTuple):
    """Distinct pairs of labels, grouped by rising `first`, and how often each occurs."""

    first: np.ndarray
    second: np.ndarray
    counts: np.ndarray


def tally_borders(labels: Labels, largest: int) -> Tally:
    """The 4-adjacent regions, lower label first, and the pixel sides that they share."""
    return Tally(*_summed(_border_stretches(labels), largest, largest))


def tally_overlaps(labels: Labels, others: Labels, largest: int, largest_other: int) -> Tally:
    """The regions of two label maps that overlap, and by how many pixels. Label 0 takes no part."""
    return Tally(*_summed(_overlap_stretches(labels.ravel(), others.ravel()), largest, largest_other))


@kernel
def _border_stretches(labels: Labels) -> np.ndarray:
    height, width = labels.shape
    # Room for the worst case costs nothing until it is written to.
    stretches = np.empty((2 * labels.size + 1, 3), np.int32)
    count = 0
    for y in range(height):
        row, below = labels[y], labels[min(y + 1, height - 1)]
        start = 0
        for x in range(1, width + 1):
            here, under = row[x - 1], below[x - 1]
            if x < width and ((row[x] ^ here) | (below[x] ^ under)) == 0:
                continue
            right = row[min(x, width - 1)]
            for other, length in ((under, x - start), (right, 1)):
                low = min(here, other)
                stretches[count, 0], stretches[count, 1], stretches[count, 2] = low, max(here, other), length
                count += (here != other) & (low != 0)
            start = x
    return stretches[:count]


@kernel
def _overlap_stretches(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    stretches = np.empty((labels.size, 3), np.int32)
    count = start = 0
    for end in range(1, labels.size + 1):
        label, other = labels[end - 1], others[end - 1]
        if end < labels.size and ((labels[end] ^ label) | (others[end] ^ other)) == 0:
            continue
        stretches[count, 0], stretches[count, 1], stretches[count, 2] = label, other, end - start
        count += (label != 0) & (other != 0)
        start = end
    return stretches[:count]


@kernel
def _summed(
    stretches: np.ndarray, largest_first: int, largest_second: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add up the lengths of (first, second, length) rows that name the same pair."""
    size = len(stretches)
    places = np.zeros(largest_first + 2, np.int64)
    for index in range(size):
        places[stretches[index, 0] + 1] += 1
    for label in range(largest_first + 1):
        places[label + 1] += places[label]
    grouped = np.empty((size, 2), np.int32)
    for index in range(size):
        place = places[stretches[index, 0]]
        places[stretches[index, 0]] = place + 1
        grouped[place, 0], grouped[place, 1] = stretches[index, 1], stretches[index, 2]

    first, second, counts = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    slots = np.zeros(largest_second + 1, np.int64)  # One past where each second label was last listed.
    count = 0
    for label in range(1, largest_first + 1):
        group_start = count
        for place in range(places[label - 1], places[label]):
            other = grouped[place, 0]
            if slots[other] <= group_start:
                first[count], second[count], counts[count] = label, other, 0
                count += 1
                slots[other] = count
            counts[slots[other] - 1] += grouped[place, 1]
    return first[:count], second[:count], counts[:count]
