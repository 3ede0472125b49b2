"""One step of a program at a single sample, with its exact Jacobian.

The estimator, steady states and linearisation all come from this.
"""

from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import part, routine, unsigned, view
from workbench.model.kernels.program import (
    FEEDBACK,
    FIRST_FILTER,
    INPUT,
    STARTED,
    Program,
)
from workbench.model.kernels.wiring import (
    Wiring,
    fill,
    set_poles,
    slope_of,
    value_of,
    wire,
)


class Stepper(NamedTuple):
    """Room for one sample.

    `past` is indexed [signal, lag - 1]. `noise` adds to the lines. A step sets each signal `now`,
    and each node's value in `values`. `slots` has the column of the `jacobian` for the past that
    each node reads, and for a filter's second lag, or -1. `noises` has that of each line's noise.
    Of the `nodes`, those that are `live` may depend on the state, or are a line's roots.
    """

    wiring: Wiring
    values: Floats
    adjoints: Floats
    past: Floats
    noise: Floats
    now: Floats
    slots: Ints
    noises: Ints
    jacobian: Floats
    nodes: Ints
    live: Ints


@part
def stepper(program: Program, width: int) -> Stepper:
    """A stepper whose Jacobian has `width` columns, which are still to be given out."""
    wiring, lines, deepest = wire(program), len(program.lines), 2
    set_poles(wiring.nodes, program.values)
    values, signals = np.zeros(wiring.used), len(wiring.depths)
    adjoints, nodes = np.zeros(wiring.used), np.zeros(wiring.used, np.int64)
    live, count = np.zeros(wiring.used, np.int64), 0
    for root in wiring.summed:
        adjoints[root], wiring.nodes[root].at = 1.0, 1
    for i in range(wiring.used):
        node, nodes[i] = wiring.nodes[i], i
        values[i] = program.values[node.column] if INPUT < node.op < 0 else 0.0
        node.phase = node.op == FEEDBACK or node.op >= FIRST_FILTER
        if 0 <= node.op < FIRST_FILTER:
            node.phase = wiring.nodes[node.left].phase | wiring.nodes[node.right].phase
        live[count] = i
        count += node.phase | node.at
    for depth in wiring.depths:
        deepest = max(deepest, depth)
    return Stepper(
        wiring,
        values,
        adjoints,
        np.zeros((signals, deepest)),
        np.zeros(lines),
        np.zeros(signals),
        np.full((wiring.used, 2), -1),
        np.full(lines, -1),
        np.zeros((signals, width)),
        nodes,
        live[:count],
    )


@routine
def advance(step: Stepper, which: Ints, signals: Floats, start: int, row: int, held: bool) -> None:
    """Compute the signals at `row` of a segment from `start`, by the nodes `which`.

    Those are all, or the live ones if only the state has changed. If `held`, nothing has changed
    for ever: every lag reads the latest past, and filters rest.
    """
    nodes, values, now = step.wiring.nodes, step.values, step.now
    for line in range(len(step.noise)):
        now[line] = step.noise[line]
    for i in which:
        node = nodes[unsigned(i)]
        if node.op >= FIRST_FILTER:
            a1, a2, past = node.poles[0], node.poles[1], step.past[node.signal]
            moved = a1 * past[0] + ((1.0 - a1 - a2) * values[node.left] + a2 * past[1])
            values[i] = now[node.signal] = values[node.left] if held else moved
        elif node.op >= 0:
            a, b = values[unsigned(node.left)], values[unsigned(node.right)]
            values[i] = value_of(node.op, a, b)
        elif node.op == INPUT:
            values[i] = signals[node.column, max(row - node.lag, start)]
        elif node.op == FEEDBACK and node.lag:
            values[i] = step.past[node.signal, 0 if held else node.lag - 1]
        elif node.op == FEEDBACK:
            values[i] = now[node.signal]
        elif node.op == STARTED:
            values[i] = held or row != start
        if node.at:
            now[node.owner] += values[i]


@routine
def linearise(step: Stepper, which: Ints, held: bool, limited: bool) -> None:
    """Set the Jacobian of the latest `advance`, through the nodes `which`.

    Unless `limited`, states have no limits in it.
    """
    nodes, values, adjoints, jacobian = step.wiring.nodes, step.values, step.adjoints, step.jacobian
    fill(view(jacobian[0], 0, jacobian.size), 0.0)
    for line in range(len(step.noise)):
        if step.noises[line] >= 0:
            jacobian[line, step.noises[line]] = 1.0
    for n in range(len(which) - 1, -1, -1):
        i = unsigned(which[n])
        node = nodes[i]
        if node.op >= FIRST_FILTER:
            adjoints[node.left] = 1.0 if held else 1.0 - node.poles[0] - node.poles[1]
        elif node.op >= 0:
            a, b = values[unsigned(node.left)], values[unsigned(node.right)]
            for side in range(1 + (node.left != node.right)):
                passed = node.lag and not limited
                slope = 1.0 - side if passed else slope_of(node.op, side, a, b, values[i])
                adjoints[unsigned(node.right if side else node.left)] = adjoints[i] * slope
    for i in which:
        node, filtering = nodes[i], nodes[i].op >= FIRST_FILTER
        if filtering and not held:
            for lag in range(step.wiring.depths[node.signal]):
                if step.slots[i, lag] >= 0:
                    jacobian[node.signal, step.slots[i, lag]] += node.poles[lag]
        if filtering or (node.op == FEEDBACK and node.lag == 0):
            for j in range(jacobian.shape[1]):
                if jacobian[node.signal, j] != 0.0:  # an infinite slope of nothing is nothing
                    jacobian[node.owner, j] += adjoints[i] * jacobian[node.signal, j]
        elif step.slots[i, 0] >= 0:
            jacobian[node.owner, step.slots[i, 0]] += adjoints[i]


@routine
def slot_states(step: Stepper) -> None:
    """Give the first columns of the Jacobian to the state, as `Wiring.places` lays it out."""
    places = step.wiring.places
    for i in range(step.wiring.used):
        node = step.wiring.nodes[i]
        if node.op >= FIRST_FILTER:
            step.slots[i, 0], step.slots[i, 1] = places[node.signal], places[node.signal] + 1
        elif node.op == FEEDBACK and 0 < node.lag <= places[node.signal + 1] - places[node.signal]:
            step.slots[i, 0] = places[node.signal] + node.lag - 1
