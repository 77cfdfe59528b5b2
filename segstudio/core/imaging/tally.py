"""Counting pairs of labels in linear time and memory, with no n by n matrix."""

from typing import NamedTuple

import numpy as np

from segstudio.core._support.jit import inlined, kernel
from segstudio.core.imaging.labels import Labels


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
    return Tally(*_summed(_overlap_stretches(labels, others), largest, largest_other))


@inlined
def _stretch_ends(first: np.ndarray, second: np.ndarray, ends: np.ndarray) -> np.int64:
    """List where the stretches end along which neither row changes. A branch here would be mispredicted."""
    count = np.uint64(0)
    for x in range(first.size - 1):
        ends[count] = x + 1
        count += np.uint64(((first[x] ^ first[x + 1]) | (second[x] ^ second[x + 1])) != 0)
    ends[count] = first.size
    return np.int64(count) + 1


@kernel
def _border_stretches(labels: Labels) -> np.ndarray:
    height, width = labels.shape
    # Room for the worst case costs nothing until it is written to.
    stretches = np.empty((2 * labels.size + 1, 3), np.int32)
    ends = np.empty(width, np.int64)
    count = np.uint64(0)
    for y in range(height):
        row, below = labels[y], labels[min(y + 1, height - 1)]
        start = 0
        for index in range(_stretch_ends(row, below, ends)):
            end = ends[index]
            here, under, right = row[start], below[start], row[min(end, width - 1)]
            for other, length in ((under, end - start), (right, 1)):
                low = min(here, other)
                stretches[count, 0], stretches[count, 1], stretches[count, 2] = low, max(here, other), length
                count += np.uint64((here != other) & (low != 0))
            start = end
    return stretches[: np.int64(count)]


@kernel
def _overlap_stretches(labels: Labels, others: Labels) -> np.ndarray:
    stretches = np.empty((labels.size, 3), np.int32)
    ends = np.empty(labels.shape[1], np.int64)
    count = 0
    for y in range(labels.shape[0]):
        row, other_row = labels[y], others[y]
        start = 0
        for index in range(_stretch_ends(row, other_row, ends)):
            label, other, end = row[start], other_row[start], ends[index]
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
            other = np.uint32(grouped[place, 0])
            first[count], second[count], counts[count] = label, other, 0  # Kept only if it is new.
            is_new = slots[other] <= group_start
            count += is_new
            slot = slots[other] = max(slots[other], count * is_new)
            counts[slot - 1] += grouped[place, 1]
    return first[:count], second[:count], counts[:count]
