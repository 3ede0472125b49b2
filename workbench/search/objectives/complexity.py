"""Objectives that measure how much there is to an equation."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from workbench.model.expression import printing
from workbench.model.expression.nodes import (
    DELAY,
    ONE,
    ZERO,
    Call,
    Node,
    Number,
    Signal,
    summands,
    total,
)
from workbench.model.expression.simplifying import split_weight
from workbench.model.functions import expanded
from workbench.model.primitives import FILTERS
from workbench.model.system import Kind
from workbench.search.objectives.objective import declare
from workbench.search.objectives.trial import Trial

_POWERS = {"neg": 1, "square": 2, "cube": 3}
_THESIS = printing.Dialect(
    "{:.4g}".format,
    str,
    {**printing.OPERATORS, "pow": "{}^{}", "square": "{}^2", "cube": "{}^3"},
    {},
)


def _terms(trial: Trial) -> list[Node]:
    """The terms of every equation. A rate's are counted inside a weight or a time constant too.

    With a template, they are those of the parts that were found.
    """
    if parts := trial.model.parts.values():
        return [term for each in parts if each.body != ZERO for term in summands(each.body)]
    return [
        part
        for each in trial.model.equations
        for term in each.terms
        for part in (_opened(term) if each.kind == Kind.DIFFERENTIAL else [term])
    ]


def _opened(term: Node) -> list[Node]:
    match term:
        case Call("add" | "sub", parts):
            return [each for part in parts for each in _opened(part)]
        case (
            Call("neg", (inner,))
            | Call("mul", (Number(), inner))
            | Call("mul" | "div", (inner, Number()))
        ):
            return _opened(inner)
    return [term]


@declare("Size", "nodes")
def size(trial: Trial) -> float:
    """Every number, signal and operation in the equation counts one."""
    return trial.model.size


@declare("String length", "characters")
def length(trial: Trial) -> float:
    """Characters in the genes without their weights, written like q3(q2(u1))."""
    genes = trial.genes or [split_weight(term)[1] for term in _terms(trial)]
    return string_length(genes, trial.problem.columns)


def string_length(genes: Iterable[Node], columns: Mapping[str, int]) -> int:
    """The characters of `genes` in the notation of Hinchliffe 2001, section 7.2.

    The terminals u1, u2, … and y stand one sample back. An older one takes the fewest back-shifts
    that reach it, numbers have four digits, and spaces do not count.
    """

    def terminal(signal: Signal) -> str:
        shifts = (signal.lag + 1) // 3
        name = f"u{columns[signal.name] + 1}" if signal.name in columns else "y"
        return "q3(" * shifts + name + ")" * shifts

    dialect = replace(_THESIS, signal=terminal)
    return sum(len(dialect.write(gene).replace(" ", "")) for gene in genes if gene != ONE)


@declare("Terms")
def terms(trial: Trial) -> float:
    """The number of terms that the equation adds up, the constant included."""
    if trial.model.parts:
        return len(_terms(trial))
    return sum(
        len((_opened if each.kind == Kind.DIFFERENTIAL else summands)(total(each.terms)))
        for each in trial.model.equations
    )


@declare("Degree")
def degree(trial: Trial) -> float:
    """The equation's degree as a polynomial in its signals; infinite if it is not one."""
    equations, functions = trial.model.equations, trial.model.functions
    if parts := trial.model.parts.values():
        return max(_degree(expanded(each.body, functions), {}) for each in parts)
    if any(each.low or each.high for each in equations):
        return math.inf
    known: dict[str, float] = {}  # an algebraic signal stands for its right-hand side
    for _ in equations:
        found = {e.name: _degree(expanded(total(e.terms), functions), known) for e in equations}
        known = {each.name: found[each.name] for each in equations if each.kind == Kind.ALGEBRAIC}
    return max(found.values())


def _degree(node: Node, known: Mapping[str, float]) -> float:
    if not isinstance(node, Call):
        return known.get(node.name, 1.0) if isinstance(node, Signal) else 0.0
    name, degrees = node.name, [_degree(arg, known) for arg in node.args]
    if name in ("add", "sub") or name in FILTERS or name == DELAY or not any(degrees):
        return max(degrees)
    if name == "mul" or (name == "div" and not degrees[1]):
        return sum(degrees)
    exponent = node.args[-1]
    if name == "pow" and isinstance(exponent, Number):
        whole = exponent.value >= 0 and exponent.value % 1 == 0
        return exponent.value and exponent.value * degrees[0] if whole else math.inf
    return _POWERS.get(name, math.inf) * degrees[0] if degrees[0] else math.inf


@declare("Largest lag", "samples")
def lag(trial: Trial) -> float:
    """How far back the equation reads an input or its own output."""
    return trial.model.max_lag if trial.model.is_sum else max(trial.step.depths.values(), default=0)


@declare("Inputs used")
def inputs(trial: Trial) -> float:
    """The number of inputs that the equation reads."""
    return len(trial.model.inputs)
