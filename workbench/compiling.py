"""How functions become machine code: the Numba settings that every kernel shares."""

import sys
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, codegen, compiler, event
from numba.extending import intrinsic, register_jitable

from workbench.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned: Any = np.uint64  # spares an index the test for counting from the end

# Division by zero and overflow give inf or NaN, and no fast-math flag may assume them away.
_EXACT = {"error_model": "numpy", "fastmath": {"contract"}}
_SUMMING = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

# Numba checks only a kernel's own file for changes, but kernels are built from these as well.
_HERE = Path(__file__).parent
_SHARED = [
    Path(__file__),
    *_HERE.glob("model/primitives.py"),
    *sorted(_HERE.glob("model/kernels/*.py")),
]
_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in _SHARED))


class _LinkedOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of a routine, which is optimised and made executable only within a kernel.

    Numba would do both for the routine, and again for every caller on the way up.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _RoutineCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


_LINKED = {"_nrt": False, "pipeline_class": _RoutineCompiler}


def _cached(function: Function, options: dict[str, Any]) -> Function:
    function.__qualname__ += f"_{_REVISION:x}"
    return cast(
        Function, numba.njit(function, cache=True, nogil=True, no_cfunc_wrapper=True, **options)
    )


def kernel(function: Function) -> Function:
    """Compile `function` on first use, cache it on disk, and run it without the GIL."""
    return _cached(function, _EXACT)


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they use vector instructions."""
    return _cached(function, _SUMMING)


def part(function: Function) -> Function:
    """Let kernels call `function`, which may allocate, but which Python does not call."""
    return cast(Function, register_jitable(pipeline_class=_RoutineCompiler, **_EXACT)(function))


def routine(function: Function) -> Function:
    """Let kernels call `function`, which allocates nothing and so counts no references."""
    return cast(Function, register_jitable(**_LINKED, **_EXACT)(function))


def summing_routine(function: Function) -> Function:
    """Like `routine`, but sums may be reordered."""
    return cast(Function, register_jitable(**_LINKED, **_SUMMING)(function))


def inline(function: Function) -> Function:
    """Like `routine`, for a small function whose body belongs inside its caller's loop."""
    return cast(Function, register_jitable(**_LINKED, forceinline=True, **_EXACT)(function))


def _view(typing: Any, array: Any, start: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        part = context.make_array(array)(context, builder)
        data, width = builder.gep(whole.data, [values[1]]), context.get_constant(numba.intp, 8)
        context.populate_array(
            part, data=data, shape=[values[2]], strides=[width], itemsize=width, meminfo=None
        )
        return part._getvalue()

    return array(array, numba.int64, numba.int64), emit


view = cast(Callable[[Floats, int, int], Floats], intrinsic(_view))
"""Inside kernels, `array[start : start + count]` without the checks and the reference count."""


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


class _CompileTimer(event.Listener):  # type: ignore[misc]
    """Adds up the time that Numba spends compiling kernels or loading them."""

    def __init__(self) -> None:
        self.depth, self.since, self.spent = 0, 0.0, 0.0

    def on_start(self, _: Any) -> None:
        self.since = self.since if self.depth else time.perf_counter()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.spent += 0.0 if self.depth > 1 else time.perf_counter() - self.since
        self.depth -= 1


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains, once, the wait for a kernel that is not in the cache."""

    done = False

    def on_start(self, started: Any) -> None:
        if not self.done and started.data["dispatcher"].__module__.startswith("workbench."):
            self.done = True
            print("Compiling, on first use only: up to half a minute...", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


_TIMER = _CompileTimer()
event.register("numba:compiler_lock", _TIMER)
event.register("numba:compile", _Announcer())


def working_seconds() -> float:
    """Seconds on a clock that stands still while kernels compile."""
    return (_TIMER.since if _TIMER.depth else time.perf_counter()) - _TIMER.spent
