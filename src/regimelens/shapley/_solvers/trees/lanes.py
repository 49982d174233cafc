"""`Lanes`: one float64 for each of `WIDTH` rows, which a kernel computes with as with a number.

Left to itself, the compiler vectorises short loops badly and checks each for overlapping arrays.
A value of this type is an LLVM vector, which it maps to whatever registers the processor has.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from ...._base import intrinsic
from ...._stats import Floats

WIDTH = 32
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_ONES, _ZEROS = (ir.Constant(_VECTOR, [number] * WIDTH) for number in (1.0, 0.0))


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)  # type: ignore[no-untyped-call]


def aligned_zeros(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + size].reshape(shape)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = [context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (1, 2)]
    cell = cgutils.get_item_pointer(context, builder, kind, array, index)  # type: ignore[no-untyped-call]
    return builder.bitcast(cell, _VECTOR.as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_ZEROS, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@intrinsic
def load(_: Any, matrix: Any, line: Any, start: Any) -> Any:
    """`matrix[line, start : start + WIDTH]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(matrix, line, start), generate


@intrinsic
def store(_: Any, matrix: Any, line: Any, start: Any, lanes: Any) -> Any:
    """`matrix[line, start : start + WIDTH] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.void(matrix, line, start, _LANES), generate


@intrinsic
def filled(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(context, builder, arguments[0], number)

    return _LANES(number), generate


def _comparison(predicate: str, *, nan: bool) -> Any:
    @intrinsic
    def compare(_: Any, lanes: Any, bound: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            test = builder.fcmp_unordered if nan else builder.fcmp_ordered
            holds = test(predicate, arguments[0], _broadcast(context, builder, arguments[1], bound))
            return builder.select(holds, _ONES, _ZEROS)

        return _LANES(_LANES, bound), generate

    return compare


# Each takes (lanes, bound), and gives 1 where the comparison holds and 0 elsewhere.
above = _comparison(">", nan=False)
at_most = _comparison("<=", nan=False)
at_most_or_nan = _comparison("<=", nan=True)


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            operands = [_broadcast(context, builder, value, kind) for value, kind in pairs]
            # "contract" allows a fused multiply-add, and no other change to the arithmetic.
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return _LANES(left, right), generate

    @overload(operation, jit_options={"forceinline": True})
    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
