"""Lays a program out in memory, and decides when each of its nodes is computed.

Every node owns a column of BLOCK samples in one flat array, so a model of any length runs in
cache. Nodes that read inputs only are computed a column at a time, BEFORE the feedback loop. Only
those that read a line are interpreted sample by sample, DURING it. Whatever no line waits for
comes AFTER.
"""

from typing import Any, NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import part, routine, view
from workbench.model.kernels.program import (
    FEEDBACK,
    FIRST_FILTER,
    OPCODES,
    PARAMETER,
    TIED,
    Program,
)
from workbench.model.kernels.wiring import Wiring, fill, set_poles

BLOCK = 256
SLOT = BLOCK + 8  # the rest is relief for the cache's sets
ONES, PREDICTIONS = 0, SLOT
BEFORE, DURING, AFTER = range(3)
ADD, MUL = OPCODES["add"], OPCODES["mul"]


class Machine(NamedTuple):
    """A program ready to run.

    A node's `at` is the address of its column in `memory`. `signals` has a row (address, history)
    for each line and filter, whose column follows that many samples of its past. `steps` has a row
    (operation, result, a, b) of addresses for each node DURING the loop, and `products` a row
    (weight, value) for each term that waits for them. `loops` has a row (address, end of its steps,
    end of its products) for each line that has any. `summed` are the roots of the lines.
    """

    nodes: Any
    summed: Ints
    signals: Ints
    steps: Ints
    products: Ints
    loops: Ints
    memory: Floats
    lines: Any


@part
def build(program: Program, wiring: Wiring, outputs: int) -> Machine:
    """The machine for `program`, with a column of PREDICTIONS for each output."""
    nodes, lines = wiring.nodes, len(program.lines)
    signals = np.zeros((len(wiring.depths), 2), np.int64)
    for node in nodes:
        if node.op == FEEDBACK or node.op >= FIRST_FILTER:
            history = node.lag if node.op == FEEDBACK else 2
            signals[node.signal, 1] = max(signals[node.signal, 1], history)
    end = PREDICTIONS + SLOT * outputs
    for signal in signals:
        signal[0] = end + signal[1]
        end = signal[0] + SLOT
    for i in range(len(nodes)):
        node = nodes[i]
        if node.op == FEEDBACK or node.op >= FIRST_FILTER:
            node.at = signals[node.signal, 0] - node.lag
        else:
            node.at, end = end, end + SLOT
        node.phase = DURING if node.op == FEEDBACK else BEFORE
        if node.op >= 0:
            node.phase = max(nodes[node.left].phase, nodes[node.right].phase)
        if i >= wiring.used:
            node.phase = AFTER

    summed = wiring.summed
    steps, products = np.empty((len(nodes), 4), np.int64), np.empty((len(summed), 2), np.int64)
    loops, stepped, waiting, looped = np.zeros((lines, 3), np.int64), 0, 0, 0
    for root in summed:
        node = nodes[root]
        if node.phase != DURING:
            continue
        fused = node.op == MUL  # weight * gene is multiplied as it is summed
        products[waiting, 0] = nodes[node.left].at if fused else ONES
        products[waiting, 1] = nodes[node.right].at if fused else node.at
        node.phase = AFTER if fused else DURING
        waiting += 1
        for each in nodes[node.first : root + 1]:
            if each.op >= 0 and each.phase == DURING:
                steps[stepped, 0], steps[stepped, 1] = each.op, each.at
                steps[stepped, 2], steps[stepped, 3] = nodes[each.left].at, nodes[each.right].at
                stepped += 1
        looped += looped == 0 or loops[looped - 1, 0] != signals[node.owner, 0]
        loop = loops[looped - 1]
        loop[0], loop[1], loop[2] = signals[node.owner, 0], stepped, waiting

    memory = np.empty(end)
    fill(view(memory, ONES, BLOCK), 1.0)
    return Machine(
        nodes, summed, signals, steps[:stepped], products, loops[:looped], memory, program.lines
    )


@routine
def load(machine: Machine, values: Floats) -> None:
    """Give the machine its numbers."""
    set_poles(machine.nodes, values)
    for node in machine.nodes:
        if TIED <= node.op <= PARAMETER:
            fill(view(machine.memory, node.at, BLOCK), values[node.column])
