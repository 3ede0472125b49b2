"""Says why a system cannot be simulated."""

import math
import numbers
from collections import Counter
from graphlib import CycleError, TopologicalSorter

import numpy as np

from workbench import limits
from workbench.model.expression.nodes import DELAY, Call, Node, Number, Signal, calls, signals
from workbench.model.expression.parsing import ARITIES, MARKS
from workbench.model.primitives import FILTERS
from workbench.model.system import Equation, Function, Kind, System

LONGEST_DISTURBANCE = 20


class Flaw(ValueError):
    """What is wrong with the definition of `name`."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def check(system: System) -> None:
    """Raise a ValueError unless `system` is whole. One that concerns a definition is a `Flaw`."""
    period = 1.0 if system.period is None else system.period
    if not isinstance(period, numbers.Real) or not 0 < float(period) < math.inf:
        raise ValueError(f"period must be a positive number of seconds, not {period!r}.")
    if not system.outputs:
        raise ValueError("A model needs an equation for an output, such as 'y[k] = 0.5*u[k-1]'.")
    if len(system.equations) > limits.EQUATIONS:
        raise ValueError(f"A model may have {limits.EQUATIONS} equations at most.")
    arities = ARITIES | {each.name: len(each.arguments) for each in system.functions}
    names = [*(each.name for each in system.equations), *(each.name for each in system.functions)]
    for name, count in Counter([*names, *(each.number.name for each in system.named)]).items():
        if count > 1:
            raise Flaw(name, f"{name!r} is defined twice.")
    for number, low, high in system.named:
        if not (low <= number.value <= high and math.isfinite(number.value)):
            raise Flaw(number.name, f"{number.name!r} must start within ({low:g}, {high:g}).")
    for function in system.functions:
        _check_function(function, arities)
    for equation in system.equations:
        _check_equation(equation, arities)
    uses = {each.name: calls(each.body) for each in system.functions}
    _refuse_loop(uses, "A function may not call itself")
    reads = {
        each.name: {name for term in each.terms for name in _at_once(term)}
        for each in system.equations
        if each.kind != Kind.DIFFERENTIAL
    }
    _refuse_loop(reads, "A signal may depend only on its own past, and this is an algebraic loop")


def _refuse_loop(graph: dict[str, set[str]], problem: str) -> None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        loop = error.args[1]
        raise Flaw(loop[0], f"{problem}: {' → '.join(map(repr, loop))}.") from None


def _at_once(node: Node) -> list[str]:
    """The signals that `node` reads at the same instant."""
    if isinstance(node, Call):
        return [] if node.name == DELAY else [name for arg in node.args for name in _at_once(arg)]
    return [node.name] if isinstance(node, Signal) and not node.lag else []


def _check_function(function: Function, arities: dict[str, int]) -> None:
    name = function.name
    if name in ARITIES or name in MARKS or not name.isidentifier():
        raise Flaw(name, f"A function of your own cannot be called {name!r}; use another name.")
    if len(set(function.arguments)) < len(function.arguments):
        raise Flaw(name, f"Each argument of {name!r} needs its own name.")
    for signal in signals(function.body):
        if signal.name not in function.arguments:
            raise Flaw(name, f"{name!r} reads {signal.name!r}; pass that to it as an argument.")
    _check_tree(name, function.body, arities, 0)


def _check_equation(equation: Equation, arities: dict[str, int]) -> None:
    name, disturbance = equation.name, equation.disturbance
    if not 0 < len(equation.terms) <= limits.EQUATION_TERMS:
        raise Flaw(name, f"An equation has from 1 to {limits.EQUATION_TERMS} terms.")
    for term in equation.terms:
        _check_tree(name, term, arities, 0)
    low = equation.low.value if equation.low else -math.inf
    high = equation.high.value if equation.high else math.inf
    if not low < high:
        raise Flaw(name, f"The lower limit of {name!r} must lie below its upper one.")
    if equation.start is not None and not low <= equation.start <= high:
        raise Flaw(name, f"{name!r} must start within its limits.")
    if not all(
        0 < size < math.inf
        for size in (equation.noise, disturbance and disturbance.deviation)
        if size is not None
    ):
        raise Flaw(name, f"The deviation of the noise on {name!r} must be above zero.")
    if disturbance and equation.hidden:
        raise Flaw(name, f"A disturbance adds to a measurement, but {name!r} is hidden; use noise.")
    if disturbance and max(len(disturbance.ar), len(disturbance.ma)) > LONGEST_DISTURBANCE:
        raise Flaw(name, f"A disturbance may reach {LONGEST_DISTURBANCE} samples back at most.")
    if disturbance and (np.abs(np.roots([1, *np.negative(disturbance.ar)])) > 1 + 1e-5).any():
        raise Flaw(name, f"The disturbance of {name!r} grows faster than a random walk.")


def _check_tree(name: str, node: Node, arities: dict[str, int], depth: int) -> None:
    if depth > limits.EQUATION_DEPTH:
        raise Flaw(name, f"An equation may nest {limits.EQUATION_DEPTH} operations at most.")
    if isinstance(node, Signal):
        if node.lag < 0:
            raise Flaw(name, f"{node.name!r} is read from the future; use a lag such as [k-1].")
        if node.lag > limits.LAG:
            raise Flaw(name, f"The lag of {node.name!r} is over the limit of {limits.LAG:,}.")
    elif isinstance(node, Call):
        if arities.get(node.name) != len(node.args):
            raise Flaw(name, f"No operation {node.name!r} takes {len(node.args)} arguments.")
        for arg in node.args:
            _check_tree(name, arg, arities, depth + 1)


def check_constants(name: str, node: Call) -> None:
    """Refuse a filter or a delay in the equation of `name` unless its constants are numbers."""
    meanings = ("dead time",) if node.name == DELAY else FILTERS[node.name].constants
    for meaning, arg in zip(meanings, node.args[1:], strict=True):
        if node.name == DELAY and not (isinstance(arg, Number) and arg.value >= 0):
            raise Flaw(name, "The dead time of delay is a number from 0, or the name of one.")
        if node.name != DELAY and not (isinstance(arg, Number) and 0 < arg.value <= limits.ROWS):
            raise Flaw(name, f"The {meaning} of {node.name} is a positive number of samples.")
