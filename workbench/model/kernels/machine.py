"""Lays a program out in memory, and decides when each of its nodes is computed.

Every node owns a column of BLOCK samples in one flat array, so a model of any length runs in
cache. Nodes that read inputs only are computed a column at a time, BEFORE the feedback loop. Only
those that read the model's own output are interpreted sample by sample, DURING it. Whatever the
output does not wait for comes AFTER.
"""

from typing import Any, NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import inline, kernel, routine, switch, view
from workbench.model.kernels.program import ARITY, CONSTANT, FEEDBACK, OPCODES, PARAMETER, Program
from workbench.model.primitives import FILTERS, PRIMITIVES

BLOCK = 256
MARGIN = 8  # samples before each column: a filter's history, and relief for the cache's sets
SLOT = MARGIN + BLOCK
ONES, PREDICTION, OFFSET, GAIN, _FIRST_FREE = (MARGIN + SLOT * n for n in range(5))
BEFORE, DURING, AFTER = range(3)
FIRST_FILTER = len(PRIMITIVES)
ADD, MUL = OPCODES["add"], OPCODES["mul"]

_poles = switch([inline(each.poles) for each in FILTERS.values()])
_NODE = np.dtype(
    [(name, np.int64) for name in ("op", "column", "lag", "left", "right", "last", "phase", "at")]
    + [("poles", np.float64, 6), ("state", np.float64, 2)]
)


class Machine(NamedTuple):
    """A program ready to run.

    A node's `left`, `right` and `last` are its first, second and final arguments, and `at` is the
    address of its column in `memory`. `steps` has a row (operation, result, a, b) of addresses for
    each node DURING the loop, and `products` a row (weight, value) for each term that waits for
    them. `output` is the address of the fed-back output, with `history` samples before it.
    """

    nodes: Any
    roots: Ints
    steps: Ints
    products: Ints
    memory: Floats
    output: int
    history: int
    terms: int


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


@routine
def _link(code: Ints, terms: int, nodes: Any, stack: Ints) -> int:
    """Connect each node to its arguments; leave the roots on `stack` and return their count."""
    depth = 0
    for i in range(len(code)):
        node = nodes[i]
        node.op, node.column, node.lag = code[i, 0], code[i, 1], code[i, 2]
        node.at = _FIRST_FREE + SLOT * i
        node.phase = DURING if node.op == FEEDBACK else BEFORE
        if node.op >= 0:
            arity = ARITY[node.op]
            depth -= arity
            node.left, node.right, node.last = stack[depth], stack[depth + min(1, arity - 1)], i - 1
            node.phase = max(nodes[node.left].phase, nodes[node.right].phase)
        stack[depth] = i
        depth += 1
    for i in range(stack[terms - 1] + 1, len(code)):
        nodes[i].phase = AFTER
    return depth


@kernel
def build(program: Program) -> Machine:
    """The machine for `program`; `load` gives it its numbers."""
    count = len(program.code)
    nodes: Any = np.zeros(count, _NODE)
    roots = np.empty(count, np.int64)
    roots = roots[: _link(program.code, program.terms, nodes, roots)]
    history = 1
    for node in nodes:
        if node.op == FEEDBACK:
            history = max(history, node.lag)
    output = _FIRST_FREE + SLOT * count + history
    for node in nodes:
        if node.op == FEEDBACK:
            node.at = output - node.lag

    products, waiting = np.empty((program.terms, 2), np.int64), 0
    for root in roots[: program.terms]:
        node = nodes[root]
        if node.phase == DURING:
            fused = node.op == MUL  # weight * gene is multiplied as it is summed
            products[waiting, 0] = nodes[node.left].at if fused else ONES
            products[waiting, 1] = nodes[node.right].at if fused else node.at
            node.phase = AFTER if fused else DURING
            waiting += 1

    steps, looped = np.empty((count, 4), np.int64), 0
    for node in nodes:
        if node.op >= 0 and node.phase == DURING:
            steps[looped, 0], steps[looped, 1] = node.op, node.at
            steps[looped, 2], steps[looped, 3] = nodes[node.left].at, nodes[node.right].at
            looped += 1

    memory = np.empty(output + BLOCK)
    fill(view(memory, ONES, BLOCK), 1.0)
    return Machine(
        nodes, roots, steps[:looped], products[:waiting], memory, output, history, program.terms
    )


@routine
def load(machine: Machine, values: Floats) -> int:
    """Give the machine its numbers. Returns the node of its slowest time constant, or -1."""
    slowest = -1
    for i in range(len(machine.nodes)):
        node = machine.nodes[i]
        if node.op == PARAMETER or node.op == CONSTANT:
            fill(view(machine.memory, node.at, BLOCK), values[i])
        elif node.op >= FIRST_FILTER:
            poles = _poles(node.op - FIRST_FILTER, (values[node.right], values[node.last]))
            for j in range(6):
                node.poles[j] = poles[j]
            if node.phase == BEFORE and (slowest < 0 or values[node.right] > values[slowest]):
                slowest = node.right
    return slowest
