"""What the passes over sorted edges share, with two hints to the processor that numba lacks.

Kernels of other files compile these in, and their disk cache notices no edit here: clear it after one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import int64

from segstudio.core._support.jit import inlined

BLOCK = 256
_FOR_READING, _KEEP_CLOSE, _AS_DATA = 0, 3, 1


@inlined
def edge_ends(number: int, offsets: np.ndarray) -> tuple[Any, Any]:
    pixel = int64(number) >> 2
    return pixel, pixel + offsets[int64(number) & 3]


def _prefetch(_: Any, array: Any, index: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (_FOR_READING, _KEEP_CLOSE, _AS_DATA)]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])

    return types.void(array, types.int64), emit


def _choose(_: Any, condition: Any, yes: Any, no: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


prefetch: Any = intrinsic(_prefetch)
"""Start loading `array[index]` into the cache."""

choose: Any = intrinsic(_choose)
"""`yes if condition else no` for integers, without a branch that the processor would guess wrong."""
