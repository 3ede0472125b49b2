"""An equation as a SymPy expression. Importing this module loads SymPy."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sympy
from sympy.utilities.lambdify import implemented_function

from workbench.arrays import Floats
from workbench.export.step import Recursion, defined
from workbench.model.equation import Equation
from workbench.model.expression.nodes import Node, Number, Signal, call
from workbench.model.primitives import FILTERS, PRIMITIVES

_DIGITS = 17  # SymPy prints a float, and so lambdifies it, with as many digits as it holds


def _filtered(name: str, signal: Floats, *constants: float) -> Floats:
    from scipy.signal import lfilter

    z = Recursion.of(name, call(name, Signal("x"), *(Number(float(c)) for c in constants)))
    x = np.array(signal, float, ndmin=1)
    result: Floats = x[0] + lfilter([z.gain], [1.0, -z.a1, -z.a2], x - x[0])
    return result if np.ndim(signal) else result[0]


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow")},
    **{name: implemented_function(name, partial(_filtered, name)) for name in FILTERS},
    "div": operator.truediv,
    "abs": sympy.Abs,
    "min": partial(sympy.Min, evaluate=False),
    "max": partial(sympy.Max, evaluate=False),
}


def to_sympy(equation: Equation) -> Any:
    """The right-hand side, with a symbol such as `u[k-1]` for each signal (`u` at steady state).

    A filter is a function that `sympy.lambdify` runs from rest over a whole column.
    """

    def symbol(signal: Signal) -> Any:
        sample = f"[k-{signal.lag}]" if signal.lag else "[k]"
        return sympy.Symbol(signal.name + sample * equation.dynamic)

    return sympy.Add(*(_converted(term, symbol) for term in equation.terms))


def _converted(node: Node, symbol: Callable[[Signal], Any]) -> Any:
    if isinstance(node, Number):
        value = float(node.value)
        whole = value.is_integer() and abs(value) < 1000
        return sympy.Integer(int(value)) if whole else sympy.Float(value, _DIGITS)
    if isinstance(node, Signal):
        return symbol(node)
    args = [_converted(arg, symbol) for arg in node.args]
    if node.name in _FUNCTIONS:
        return _FUNCTIONS[node.name](*args)
    if PRIMITIVES[node.name].definition:
        places = [Signal("", place) for place in range(len(args))]
        return _converted(defined(node.name, places), lambda place: args[place.lag])
    return getattr(sympy, node.name)(*args)
