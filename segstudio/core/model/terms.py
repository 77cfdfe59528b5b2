"""Terms: the named quantities that a fit is linear in. `log_x` is the natural logarithm of x."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

Values = Mapping[str, ArrayLike]
"""Parameters and features by name: one number each, or arrays of one length."""

PLANE = ("log_k", "uw")
REFERENCE = ("reference_splitting", "reference_merging")
"""Further terms that are taken together or not at all."""
FURTHER = ("log_regions", "log_contrast", "log_noise", "log_texture", "log_relief", "q0")
_SMALLEST = 1e-6


def source_of(term: str) -> str:
    """The parameter or feature that a term is made from."""
    return term.removeprefix("log_")


def term_values(term: str, values: ArrayLike) -> np.ndarray:
    """A term, from the values of its source."""
    array = np.asarray(values, float)
    return np.log(np.maximum(array, _SMALLEST)) if term.startswith("log_") else array
