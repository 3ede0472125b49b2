"""One step of a program at a single sample, with its exact Jacobian.

The estimator, steady states and linearisation all come from this.
"""

from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import part, routine
from workbench.model.kernels.program import (
    ARITY,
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


@part
def stepper(program: Program, width: int) -> Stepper:
    """A stepper whose Jacobian has `width` columns, which are still to be given out."""
    wiring, lines, deepest = wire(program), len(program.lines), 2
    set_poles(wiring.nodes, program.values)
    values, signals = np.zeros(wiring.used), len(wiring.depths)
    for i in range(wiring.used):
        number = INPUT < wiring.nodes[i].op < 0
        values[i] = program.values[wiring.nodes[i].column] if number else 0.0
    for depth in wiring.depths:
        deepest = max(deepest, depth)
    return Stepper(
        wiring,
        values,
        np.zeros(wiring.used),
        np.zeros((signals, deepest)),
        np.zeros(lines),
        np.zeros(signals),
        np.full((wiring.used, 2), -1),
        np.full(lines, -1),
        np.zeros((signals, width)),
    )


@routine
def advance(step: Stepper, signals: Floats, start: int, row: int, held: bool) -> None:
    """Compute the signals at `row` of a segment from `start`.

    If `held`, nothing has changed for ever: every lag reads the latest past, and filters rest.
    """
    nodes, values, now = step.wiring.nodes, step.values, step.now
    for line in range(len(step.noise)):
        now[line] = step.noise[line]
    for root in step.wiring.summed:
        for i in range(nodes[root].first, root + 1):
            node = nodes[i]
            if node.op >= FIRST_FILTER:
                a1, a2, past = node.poles[0], node.poles[1], step.past[node.signal]
                moved = a1 * past[0] + ((1.0 - a1 - a2) * values[node.left] + a2 * past[1])
                values[i] = now[node.signal] = values[node.left] if held else moved
            elif node.op >= 0:
                values[i] = value_of(node.op, values[node.left], values[node.right])
            elif node.op == INPUT:
                values[i] = signals[node.column, max(row - node.lag, start)]
            elif node.op == FEEDBACK and node.lag:
                values[i] = step.past[node.signal, 0 if held else node.lag - 1]
            elif node.op == FEEDBACK:
                values[i] = now[node.signal]
            elif node.op == STARTED:
                values[i] = held or row != start
        now[nodes[root].owner] += values[root]


@routine
def linearise(step: Stepper, held: bool, limited: bool) -> None:
    """Set the Jacobian of the latest `advance`. Unless `limited`, states have no limits in it."""
    nodes, values, adjoints, jacobian = step.wiring.nodes, step.values, step.adjoints, step.jacobian
    for line in range(len(step.noise)):
        fill(jacobian[line], 0.0)
        if step.noises[line] >= 0:
            jacobian[line, step.noises[line]] = 1.0
    for s in range(len(step.noise), len(jacobian)):
        fill(jacobian[s], 0.0)
    for root in step.wiring.summed:
        adjoints[root] = 1.0
        for i in range(root, nodes[root].first - 1, -1):
            node = nodes[i]
            if node.op >= FIRST_FILTER:
                adjoints[node.left] = 1.0 if held else 1.0 - node.poles[0] - node.poles[1]
            elif node.op >= 0:
                a, b = values[node.left], values[node.right]
                for side in range(ARITY[node.op]):
                    passed = node.lag and not limited
                    slope = 1.0 - side if passed else slope_of(node.op, side, a, b, values[i])
                    adjoints[node.right if side else node.left] = adjoints[i] * slope
        for i in range(nodes[root].first, root + 1):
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
