"""How functions become machine code: the Numba settings that every kernel shares."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero and overflow give inf or NaN, and no fast-math flag may assume them away.
_EXACT = {"error_model": "numpy", "fastmath": {"contract"}}
_SUMMING = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

# Numba checks only a kernel's own file for changes, but kernels are built from these as well.
_HERE = Path(__file__).parent
_SHARED = [Path(__file__), *_HERE.glob("primitives.py"), *sorted(_HERE.glob("kernels/*.py"))]
_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in _SHARED))


def _cached(function: Function, options: dict[str, Any]) -> Function:
    function.__qualname__ += f"_{_REVISION:x}"
    return cast(Function, numba.njit(function, cache=True, nogil=True, **options))


def kernel(function: Function) -> Function:
    """Compile `function` on first use, cache it on disk, and run it without the GIL."""
    return _cached(function, _EXACT)


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they use vector instructions."""
    return _cached(function, _SUMMING)


def routine(function: Function) -> Function:
    """Let kernels call `function`, which allocates nothing and so counts no references."""
    return cast(Function, register_jitable(_nrt=False, **_EXACT)(function))


def summing_routine(function: Function) -> Function:
    """Like `routine`, but sums may be reordered."""
    return cast(Function, register_jitable(_nrt=False, **_SUMMING)(function))


def inline(function: Function) -> Function:
    """Like `routine`, for a small function whose body belongs inside its caller's loop."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_EXACT)(function))


def switch(cases: Sequence[Callable[..., Any]]) -> Callable[[Any, tuple[Any, ...]], Any]:
    """Compile `cases[index](*arguments)` as one jump, for use inside kernels.

    Numba cannot index a list of functions. The cases must be `inline` functions that all return
    the same type.
    """

    def define(typing: Any, index: Any, arguments: Any) -> Any:
        functions = [typing.resolve_value_type(case) for case in cases]
        calls = [typing.resolve_function_type(f, tuple(arguments), {}) for f in functions]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
            unpacked = cgutils.unpack_tuple(builder, values[1])
            done = builder.append_basic_block()
            jump = builder.switch(values[0], done)
            for number, (function, call) in enumerate(zip(functions, calls, strict=True)):
                block = builder.append_basic_block()
                jump.add_case(number, block)
                builder.position_at_end(block)
                builder.store(context.get_function(function, call)(builder, unpacked), result)
                builder.branch(done)
            builder.position_at_end(done)
            return builder.load(result)

        return calls[0].return_type(index, arguments), emit

    return cast(Callable[[Any, tuple[Any, ...]], Any], intrinsic(define))
