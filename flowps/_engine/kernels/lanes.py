"""SIMD vectors of one cache line of floats, as a numba type that LLVM maps to vector registers.

numba's vectoriser does not keep a block of accumulators in registers, and the speed of BLAS depends
on which implementation is loaded.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from flowps._engine.compiled import jit

#: The number of lanes for float32 and for float64.
WIDTH32, WIDTH64 = 16, 8


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"flowps.lanes({dtype})")
        self.bits = dtype.bitwidth


@register_model(_Lanes)
def _build_data_model(manager: Any, lanes_type: _Lanes) -> Any:
    element_type, width = (
        (ir.FloatType(), WIDTH32) if lanes_type.bits == 32 else (ir.DoubleType(), WIDTH64)
    )
    return models.PrimitiveModel(manager, lanes_type, ir.VectorType(element_type, width))


@jit
def allocate_aligned(n_rows: int, n_columns: int, dtype: Any) -> np.ndarray:
    """Allocate a zero matrix whose rows are aligned and padded to whole cache lines."""
    size = np.empty(0, dtype).itemsize
    width = 64 // size
    n_columns = -(-n_columns // width) * width
    memory = np.zeros(n_rows * n_columns + width, dtype)
    start = -(np.int64(memory.ctypes.data) // size) % width
    return memory[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


def _generate_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    matrix = signature.args[0]
    array = context.make_array(matrix)(context, builder, args[0])
    pointer = cgutils.get_item_pointer(context, builder, matrix, array, args[1:3])
    return builder.bitcast(pointer, context.get_value_type(_Lanes(matrix.dtype)).as_pointer())


def _make_intrinsic_generator(name: str, leading_args: tuple = (), flags: tuple = ()) -> Callable:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        args, suffix = [*leading_args, *args], f"v{args[0].type.count}f{signature.args[0].bits}"
        function_type = ir.FunctionType(
            context.get_value_type(signature.return_type), [a.type for a in args]
        )
        function = cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, args, fastmath=flags)

    return generate


def _generate_splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    zero = context.get_value_type(signature.return_type)(None)
    first = builder.insert_element(zero, args[0], ir.IntType(32)(0))
    return builder.shuffle_vector(first, zero, ir.VectorType(ir.IntType(32), zero.type.count)(None))


@intrinsic
def load(typing_context: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Load the vector that starts at ``matrix[row, column]``, without a bounds check."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_generate_address(context, builder, signature, args), align=4)

    return _Lanes(matrix.dtype)(matrix, types.intp, types.intp), generate


@intrinsic
def store(typing_context: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Store `lanes` starting at ``matrix[row, column]``, without a bounds check."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _generate_address(context, builder, signature, args), align=4)

    return types.void(matrix, types.intp, types.intp, lanes), generate


@intrinsic
def splat32(typing_context: Any, number: Any) -> Any:
    """Broadcast `number` to every lane, as float32."""
    return _Lanes(types.float32)(types.float32), _generate_splat


@intrinsic
def splat64(typing_context: Any, number: Any) -> Any:
    """Broadcast `number` to every lane, as float64."""
    return _Lanes(types.float64)(types.float64), _generate_splat


@intrinsic
def fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute a * b + c in each lane."""
    return a(a, b, c), _make_intrinsic_generator("fmuladd")


@intrinsic
def select_positive(typing_context: Any, condition: Any, lanes: Any) -> Any:
    """Select `lanes` where `condition` is above 0, and 0 elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = args[0].type(None)
        return builder.select(builder.fcmp_ordered(">", args[0], zero), args[1], zero)

    return lanes(condition, lanes), generate


@intrinsic
def reduce_sum(typing_context: Any, lanes: Any) -> Any:
    """Sum the float32 `lanes`."""
    return types.float32(lanes), _make_intrinsic_generator(
        "vector.reduce.fadd", (ir.FloatType()(0),), ("reassoc",)
    )


@intrinsic
def count_trailing_zeros(typing_context: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of a 64-bit integer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.uint64(types.uint64), generate
