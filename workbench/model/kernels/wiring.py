"""Connects a program's nodes, and finds its signals: the lines, and then the filters."""

from typing import Any, NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import inline, kernel, routine, switch
from workbench.model.kernels.program import (
    ARITY,
    CONSTANT,
    FEEDBACK,
    FIRST_FILTER,
    INPUT,
    PARAMETER,
    Program,
)
from workbench.model.primitives import FILTERS, PRIMITIVES

CORRECTED_LAGS = 64  # of each signal's past; older samples are taken as known
FIRST_SLOPE = np.cumsum([0] + [each.arity for each in PRIMITIVES.values()])
VALUES = [inline(each.value) for each in PRIMITIVES.values()]
SLOPES = [inline(slope) for each in PRIMITIVES.values() for slope in each.slopes]

_value, _slope = switch(VALUES), switch(SLOPES)
_poles = switch([inline(each.poles) for each in FILTERS.values()])
_ORDERS = np.array([len(each.constants) for each in FILTERS.values()])
_FIELDS = ("op", "column", "lag", "left", "right", "last", "first", "signal", "owner")
_NODE = np.dtype(
    [(name, np.int64) for name in (*_FIELDS, "phase", "at")] + [("poles", np.float64, 6)]
)


class Wiring(NamedTuple):
    """A program as a graph.

    A node's `left`, `right` and `last` are its first, second and final arguments, and its subtree
    begins at `first`. A number's value stands at its `column`. `signal` is the one that a filter
    gives or a feedback reads, and `owner` the one that the node helps to give. `phase` and `at` are
    for whatever runs the graph.

    The first `used` nodes are the model's own, with the roots that are `summed`.
    `depths` says how far back they read each signal.
    The state is the past that an estimator corrects: signal s has the places from `places[s]`.
    `memory` is the largest lag of an input or an exact line, whose past is taken on trust.
    """

    nodes: Any
    roots: Ints
    summed: Ints
    used: int
    depths: Ints
    places: Ints
    memory: int


@kernel
def wire(program: Program) -> Wiring:
    """The wiring of `program`; `set_poles` completes it."""
    code, lines = program.code, len(program.lines)
    nodes: Any = np.zeros(len(code), _NODE)
    stack, depth, signals = np.empty(len(code), np.int64), 0, lines
    for i in range(len(code)):
        node = nodes[i]
        node.op, node.column, node.lag, node.first = code[i, 0], code[i, 1], code[i, 2], i
        if node.op >= 0:
            arity = ARITY[node.op]
            depth -= arity
            node.left, node.right, node.last = stack[depth], stack[depth + min(1, arity - 1)], i - 1
            node.first = nodes[node.left].first
        if node.op == PARAMETER or node.op == CONSTANT:
            node.column = i
        node.signal = signals if node.op >= FIRST_FILTER else node.column
        signals += node.op >= FIRST_FILTER
        stack[depth] = i
        depth += 1

    for tree in range(depth):
        nodes[stack[tree]].owner = min(tree, lines - 1)
    used, depths, memory = stack[lines + program.terms - 2] + 1, np.zeros(signals, np.int64), 0
    for i in range(len(code) - 1, -1, -1):
        node = nodes[i]
        if node.op >= 0:
            owner = node.signal if node.op >= FIRST_FILTER else node.owner
            nodes[node.left].owner = nodes[node.right].owner = nodes[node.last].owner = owner
        if i < used and node.op >= FIRST_FILTER:
            depths[node.signal] = _ORDERS[node.op - FIRST_FILTER]
        elif i < used and node.op == FEEDBACK:
            depths[node.signal] = max(depths[node.signal], node.lag)
        exact = node.op == FEEDBACK and program.lines[node.signal].exact
        if i < used and (exact or node.op == INPUT):
            memory = max(memory, node.lag)
    places = np.zeros(signals + 1, np.int64)
    for s in range(signals):
        places[s + 1] = places[s] + min(depths[s], CORRECTED_LAGS)
    return Wiring(
        nodes, stack[:depth], stack[: lines + program.terms - 1], used, depths, places, memory
    )


@inline
def value_of(op: int, a: float, b: float) -> float:
    """The value of a primitive."""
    return float(_value(op, (a, b)))


@inline
def slope_of(op: int, side: int, a: float, b: float, value: float) -> float:
    """The derivative of a primitive by one of its arguments."""
    return float(_slope(FIRST_SLOPE[op] + side, (a, b, value)))


@routine
def set_poles(nodes: Any, values: Floats) -> None:
    """Work out each filter's recursion from its constants."""
    for node in nodes:
        if node.op >= FIRST_FILTER:
            constants = values[nodes[node.right].column], values[nodes[node.last].column]
            poles = _poles(node.op - FIRST_FILTER, constants)
            for j in range(6):
                node.poles[j] = poles[j]


@routine
def fill(target: Floats, value: float) -> None:
    """Set every sample of `target` to `value`."""
    for k in range(len(target)):
        target[k] = value


@routine
def copy(target: Floats, source: Floats) -> None:
    """Set `target` to the first samples of `source`, which may overlap it from later on."""
    for k in range(len(target)):
        target[k] = source[k]
