"""A system as SymPy expressions. Importing this module loads SymPy."""

import operator
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import sympy
from sympy.utilities.lambdify import implemented_function

from workbench.arrays import Floats
from workbench.export.formulas import definition
from workbench.model.expression.nodes import DELAY, Call, Node, Number, Signal, call, total
from workbench.model.primitives import FILTERS, PRIMITIVES
from workbench.model.step import recursion
from workbench.model.system import Equation, Kind, System

_DIGITS = 17  # SymPy prints a float, and so lambdifies it, with as many digits as it holds
_SPELT = 3  # a definition repeats its argument, so one that nests deeper keeps its name


def _filtered(name: str, signal: Floats, *constants: float) -> Floats:
    from scipy.signal import lfilter

    if not np.ndim(signal):
        raise ValueError(f"{name} depends on the past, so it needs a whole column, not one value.")
    gain, *poles = recursion(call(name, Signal("x"), *(Number(float(c)) for c in constants)))
    x = np.asarray(signal, float)
    result: Floats = x[0] + lfilter([gain], [1.0, *np.negative(poles)], x - x[0])
    return result


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow")},
    **{name: implemented_function(name, partial(_filtered, name)) for name in FILTERS},
    DELAY: sympy.Function(DELAY),
    "div": operator.truediv,
    "square": lambda a: a**2,
    "cube": lambda a: a**3,
    "abs": sympy.Abs,
    "min": partial(sympy.Min, evaluate=False),
    "max": partial(sympy.Max, evaluate=False),
}


def to_sympy(system: System) -> Any:
    """The right-hand side of the only equation, or else a list of `sympy.Eq`.

    Each signal is a symbol such as `u[k-1]`, or `u` where nothing is counted in samples, and a rate
    is the symbol `d(x)/dt`. A filter is a function that `sympy.lambdify` runs over a whole column.
    """
    converter = _Converter(system)
    found = [converter.equation(each) for each in system.equations]
    return found if found[1:] else found[0].rhs


class _Converter:
    """Keeps each function's value as a dummy until the end.

    SymPy would otherwise ask whether each argument is real or zero, in time that is exponential in
    the depth of nesting.
    """

    def __init__(self, system: System) -> None:
        self._sampled, self._own = system.sampled, {each.name: each for each in system.functions}
        self._dummies: dict[Any, Any] = {}
        self._values: dict[Any, Any] = {}

    def equation(self, equation: Equation) -> Any:
        tree, left = total(equation.terms), sympy.Symbol(f"d({equation.name})/dt")
        if equation.kind != Kind.DIFFERENTIAL:
            tree = call("max", tree, equation.low) if equation.low else tree
            tree = call("min", tree, equation.high) if equation.high else tree
            left = self._converted(Signal(equation.name), {})
        return sympy.Eq(left, self._whole(self._converted(tree, {})), evaluate=False)

    def _whole(self, expression: Any) -> Any:
        with sympy.evaluate(False):
            return expression.xreplace(self._values)

    def _converted(self, node: Node, arguments: Mapping[str, Any]) -> Any:
        if isinstance(node, Number):
            value = float(node.value)
            whole = value.is_integer() and abs(value) < 1000
            return sympy.Integer(int(value)) if whole else sympy.Float(value, _DIGITS)
        if isinstance(node, Signal):
            sample = f"[k-{node.lag}]" if node.lag else "[k]" * self._sampled
            return arguments.get(node.name, sympy.Symbol(node.name + sample))
        name, args = node.name, [self._converted(arg, arguments) for arg in node.args]
        if own := self._own.get(name):
            return self._converted(own.body, dict(zip(own.arguments, args, strict=True)))
        if name in FILTERS and args[0].is_number:
            return args[0]
        if name in _FUNCTIONS or not PRIMITIVES[name].definition:
            result = (_FUNCTIONS.get(name) or getattr(sympy, name))(*args)
        elif _nesting(node, name) > _SPELT:
            result = _named(name)(*args)
        else:
            return self._converted(definition(name), dict(zip("ab", args, strict=False)))
        if name in ("add", "sub", "mul", "div", "neg", "square", "cube") or result.is_Atom:
            return result
        dummy = self._dummies.setdefault(result, sympy.Dummy())
        self._values[dummy] = self._whole(result)
        return dummy


def _nesting(node: Node, name: str) -> int:
    if not isinstance(node, Call):
        return 0
    return (node.name == name) + max(_nesting(arg, name) for arg in node.args)


@cache
def _named(name: str) -> Any:
    """A defined primitive as a function that SymPy can evaluate and differentiate."""
    letters = sympy.symbols("a b")[: PRIMITIVES[name].arity]
    body = to_sympy(System.of("value", [definition(name)], dynamic=False))

    def fdiff(self: Any, argindex: int = 1) -> Any:
        return sympy.Lambda(letters, body.diff(letters[argindex - 1]))(*self.args)

    value = staticmethod(sympy.lambdify(letters, body, "numpy"))
    return type(name, (sympy.Function,), {"_imp_": value, "fdiff": fdiff})
