"""The operations that equations are made of, each declared once with all that is known of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.compiling import inline

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, 0, -1))


@dataclass(frozen=True)
class Primitive:
    """A function of one or two values at the same instant.

    `value` takes (a, b), and each of `slopes` takes (a, b, value) and gives the derivative by one
    argument; a function of one value ignores b. `latex` has a `{}` for each argument.
    `definition` spells the function with simpler ones, for languages that lack it. Exports print
    the slopes too, so write those with arithmetic, `if` and NumPy's functions.
    """

    name: str
    value: Callable[[Any, Any], Any]
    slopes: tuple[Callable[[Any, Any, Any], Any], ...]
    latex: str
    definition: str | None = None

    @property
    def arity(self) -> int:
        """The number of arguments."""
        return len(self.slopes)


@dataclass(frozen=True)
class Filter:
    """A stable filter of unit gain: z[k] = (1 - a1 - a2) x[k] + a1 z[k-1] + a2 z[k-2].

    Its arguments are the signal x and then `constants`: positive numbers of samples, of which the
    first is the time constant of its decay. `poles` takes two constants and gives (a1, a2), then
    their derivatives by the logarithm of the first constant, then by that of the second.
    """

    name: str
    constants: tuple[str, ...]
    poles: Callable[[float, float], tuple[float, float, float, float, float, float]]

    @property
    def arity(self) -> int:
        """The number of arguments."""
        return 1 + len(self.constants)


@inline
def _tanh(x: float) -> float:
    # The C library's tanh takes one value at a time, and would cost more than the rest of a model.
    twice = 2.0 * (20.0 if x > 20.0 else -20.0 if x < -20.0 else x)
    rounded = twice * (1 / math.log(2.0)) + _ROUNDER
    exponent = rounded - _ROUNDER
    rest = twice - exponent * _LN2_HIGH - exponent * _LN2_LOW
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    expm1 = power * (series * rest) + (power - 1.0)
    return float(expm1 / (expm1 + 2.0))


def _lowpass(tau: float, _: float) -> tuple[float, float, float, float, float, float]:
    pole = math.exp(-1.0 / tau)
    return pole, 0.0, pole / tau, 0.0, 0.0, 0.0


def _resonance(tau: float, period: float) -> tuple[float, float, float, float, float, float]:
    radius, angle = math.exp(-1.0 / tau), 2.0 * math.pi / period
    a1, a2 = 2.0 * radius * math.cos(angle), -radius * radius
    return a1, a2, a1 / tau, 2.0 * a2 / tau, 2.0 * radius * math.sin(angle) * angle, 0.0


_PRIMITIVES = (
    Primitive("add", lambda a, b: a + b, (lambda a, b, v: 1.0, lambda a, b, v: 1.0), "{} + {}"),
    Primitive("sub", lambda a, b: a - b, (lambda a, b, v: 1.0, lambda a, b, v: -1.0), "{} - {}"),
    Primitive("mul", lambda a, b: a * b, (lambda a, b, v: b, lambda a, b, v: a), r"{} \, {}"),
    Primitive(
        "div",
        lambda a, b: a / b,
        (lambda a, b, v: 1.0 / b, lambda a, b, v: -v / b),
        r"\frac{{{}}}{{{}}}",
    ),
    Primitive(
        "pow",
        lambda a, b: a**b,
        (
            lambda a, b, v: b * v / a if a != 0.0 else 0.0,
            lambda a, b, v: v * np.log(a) if a > 0.0 else 0.0,
        ),
        "{{{}}}^{{{}}}",
    ),
    Primitive("neg", lambda a, b: -a, (lambda a, b, v: -1.0,), "-{}"),
    Primitive("square", lambda a, b: a * a, (lambda a, b, v: 2.0 * a,), "{{{}}}^2", "a*a"),
    Primitive("cube", lambda a, b: a * a * a, (lambda a, b, v: 3.0 * a * a,), "{{{}}}^3", "a*a*a"),
    Primitive(
        "sqrt",
        lambda a, b: np.sqrt(a),
        (lambda a, b, v: 0.5 / v if v > 0.0 else 0.0,),
        r"\sqrt{{{}}}",
    ),
    Primitive(
        "abs", lambda a, b: abs(a), (lambda a, b, v: -1.0 if a < 0.0 else 1.0,), r"\left|{}\right|"
    ),
    Primitive("exp", lambda a, b: np.exp(a), (lambda a, b, v: v,), r"\exp\left({}\right)"),
    Primitive("log", lambda a, b: np.log(a), (lambda a, b, v: 1.0 / a,), r"\ln\left({}\right)"),
    Primitive("sin", lambda a, b: np.sin(a), (lambda a, b, v: np.cos(a),), r"\sin\left({}\right)"),
    Primitive("cos", lambda a, b: np.cos(a), (lambda a, b, v: -np.sin(a),), r"\cos\left({}\right)"),
    Primitive(
        "tanh", lambda a, b: _tanh(a), (lambda a, b, v: 1.0 - v * v,), r"\tanh\left({}\right)"
    ),
    Primitive(
        "ramp",  # a smooth hinge: near 0 below the corner, near a above it
        lambda a, b: 0.5 * (a + np.sqrt(a * a + 1.0)),
        (lambda a, b, v: v / (2.0 * v - a),),
        r"\operatorname{{ramp}}\left({}\right)",
        "0.5*(a + sqrt(a*a + 1))",
    ),
    Primitive(
        "min",
        lambda a, b: a if a <= b or a != a else b,
        (lambda a, b, v: 1.0 if a <= b else 0.0, lambda a, b, v: 0.0 if a <= b else 1.0),
        r"\min\left({}, {}\right)",
    ),
    Primitive(
        "max",
        lambda a, b: a if a >= b or a != a else b,
        (lambda a, b, v: 1.0 if a >= b else 0.0, lambda a, b, v: 0.0 if a >= b else 1.0),
        r"\max\left({}, {}\right)",
    ),
)
_FILTERS = (
    Filter("lowpass", ("time constant",), _lowpass),
    Filter("resonance", ("time constant", "period"), _resonance),
)

PRIMITIVES = {primitive.name: primitive for primitive in _PRIMITIVES}
FILTERS = {each.name: each for each in _FILTERS}
OPERATIONS: dict[str, Primitive | Filter] = {**PRIMITIVES, **FILTERS}
