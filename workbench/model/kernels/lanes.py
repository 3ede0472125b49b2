"""Eight numbers that kernels handle as one, so that eight derivatives cost about as much as one.

Numba would vectorise a loop over them only with checks that take longer than the arithmetic.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

from workbench.arrays import Floats

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class Lanes(numba.types.Type):  # type: ignore[misc]
    """The type of such a group, which exists only inside kernels."""


_LANES = Lanes("lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, array: Any, values: Any) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    one = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))


def _splat(typing: Any, value: Any) -> Any:
    return _LANES(numba.float64), lambda _, builder, __, values: _spread(builder, values[0])


def _read(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values), align=8)

    return _LANES(array, numba.int64), emit


def _write(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values), align=8)
        return context.get_dummy_value()

    return numba.void(array, numba.int64, _LANES), emit


def _add_scaled(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(_spread(builder, values[1]), values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return _LANES(_LANES, numba.float64, _LANES), emit


def _flushed(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tiny = _VECTOR([1e-110] * LANES)
        return builder.fsub(builder.fadd(values[0], tiny), tiny)

    return _LANES(_LANES), emit


splat = cast(Callable[[float], Lanes], intrinsic(_splat))
"""The same number in every lane."""

read = cast(Callable[[Floats, int], Lanes], intrinsic(_read))
"""The lanes at a flat place in a contiguous array."""

write = cast(Callable[[Floats, int, Lanes], None], intrinsic(_write))
"""Store lanes at a flat place in a contiguous array."""

add_scaled = cast(Callable[[Lanes, float, Lanes], Lanes], intrinsic(_add_scaled))
"""`total + factor * lanes`."""

flushed = cast(Callable[[Lanes], Lanes], intrinsic(_flushed))
"""The lanes, with zero for any that has decayed to where arithmetic turns slow."""
