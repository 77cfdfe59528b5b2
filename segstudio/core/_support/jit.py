"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Once it has freed a block this large, glibc reuses smaller ones instead of handing them back to the system.
# Otherwise each call faults its arrays in afresh, and segmenting a small photograph takes 40 % longer.
np.empty(30 * 2**20, np.uint8)


def kernel(function: Function) -> Function:
    """Compile on first call, serial and without the GIL, and keep the machine code on disk.

    The disk cache notices only edits to the kernel's own file, so a kernel calls none from another file.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # With no writable folder, every process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)


def cache_folder() -> Path | None:
    """Where the machine code of this package's kernels is kept, if it can be."""
    folder = cast(Any, kernel(cache_folder)).stats.cache_path
    return Path(folder) if folder else None


def inlined(function: Function) -> Function:
    """A small helper that is compiled into the kernels of its file."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
