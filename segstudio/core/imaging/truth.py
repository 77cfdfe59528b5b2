"""What a ground truth says about each pixel."""

import numpy as np
from numpy.typing import ArrayLike

from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.zero import Zero

Truth = np.ma.MaskedArray
"""(H, W) int32: a number from 1 for each object or region, 0 for background, and masked where unknown."""


def as_truth(values: ArrayLike, zero: Zero = Zero.BACKGROUND, may_be_classes: bool = True) -> Truth:
    """The truth that a map of integers stands for. Its masked pixels are unknown.

    Where the values are classes, as in a mask of black and white, each connected piece is an object.
    """
    unknown, values = np.ma.getmaskarray(np.asanyarray(values)), np.asarray(values)
    if zero is Zero.UNKNOWN:
        unknown = unknown | (values == 0)
    labels = renumber(values, ~unknown if zero is Zero.REGION else ~unknown & (values != 0))
    return Truth(_objects(labels) if may_be_classes else labels, unknown)


def _objects(labels: np.ndarray) -> np.ndarray:
    from skimage.measure import label

    count = int(labels.max())
    # Pixels that meet at a corner are one blob, but fields of one class that do so are two.
    pieces = label(labels, connectivity=2 if count == 1 else 1).astype(np.int32)
    owners = np.zeros(pieces.max() + 1, np.int32)
    owners[pieces] = labels
    areas, largest = np.bincount(pieces.ravel()), np.zeros(count + 1, np.intp)
    np.maximum.at(largest, owners, areas)
    # An object may be in pieces, but as a rule most of it lies in one.
    are_classes = count + bool(areas[0]) <= 2 or np.mean(largest[1:] / np.bincount(owners, areas)[1:]) < 0.5
    return pieces if are_classes else labels
