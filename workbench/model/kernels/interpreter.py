"""Runs a machine over records, one block of samples at a time.

Filters start at rest. What a warm-up shows of their true state is kept as one `offset` on the
output: the mean of the one-step errors so far, each decayed like the slowest filter.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.arrays import Floats
from workbench.compiling import inline, kernel, routine, switch, view
from workbench.model.kernels.machine import (
    BEFORE,
    BLOCK,
    FIRST_FILTER,
    GAIN,
    OFFSET,
    PREDICTION,
    Machine,
    build,
    copy,
    fill,
    load,
)
from workbench.model.kernels.program import INPUT, Program, Records
from workbench.model.primitives import PRIMITIVES

unsigned: Any = np.uint64  # spares an index the test for counting from the end


def _over_column(value: Callable[[float, float], float]) -> Callable[..., None]:
    def apply(result: Floats, a: Floats, b: Floats) -> None:
        for k in range(len(result)):
            result[k] = value(a[k], b[k])

    return inline(apply)


_VALUES = [inline(primitive.value) for primitive in PRIMITIVES.values()]
_apply_to_sample = switch(_VALUES)
_apply_to_column = switch([_over_column(value) for value in _VALUES])


@inline
def flushed(value: float) -> float:
    """`value`, or zero once it has decayed to where arithmetic turns slow."""
    return 0.0 if abs(value) < 1e-200 else value


@routine
def smooth(result: Floats, source: Floats, poles: Floats, state: Floats, restart: bool) -> None:
    """Pass `source` through a filter that goes on from `state`, or starts at rest."""
    a1, a2 = poles[0], poles[1]
    gain = 1.0 - a1 - a2
    z1, z2 = (source[0], source[0]) if restart else (state[0], state[1])
    for k in range(len(result)):
        z1, z2 = a1 * z1 + (gain * source[k] + a2 * z2), z1
        result[k] = z1
    state[0], state[1] = flushed(z1), flushed(z2)


@routine
def run_columns(
    machine: Machine, phase: int, signals: Floats, start: int, first: int, count: int
) -> None:
    """Compute the nodes of `phase` on `count` samples from `first`, in a segment from `start`."""
    nodes, memory = machine.nodes, machine.memory
    for node in nodes:
        if node.phase != phase:
            continue
        result = view(memory, node.at, count)
        if node.op == INPUT:
            signal = signals[node.column]
            early = min(max(start + node.lag - first, 0), count)
            fill(result[:early], signal[start])
            copy(result[early:], signal[first + early - node.lag :])
        elif node.op >= 0:
            a = view(memory, nodes[node.left].at, count)
            if node.op < FIRST_FILTER:
                _apply_to_column(node.op, (result, a, view(memory, nodes[node.right].at, count)))
            else:
                memory[node.at - 1] = a[0] if first == start else node.state[0]
                memory[node.at - 2] = a[0] if first == start else node.state[1]
                smooth(result, a, node.poles, node.state, first == start)


@inline
def run_sample(machine: Machine, k: int) -> None:
    """Compute the nodes that read the model's own output, at sample `k` of the block."""
    steps, memory = machine.steps, machine.memory
    for i in range(len(steps)):
        a, b = memory[unsigned(steps[i, 2] + k)], memory[unsigned(steps[i, 3] + k)]
        memory[unsigned(steps[i, 1] + k)] = _apply_to_sample(steps[i, 0], (a, b))


@routine
def open_block(machine: Machine, records: Records, segment: int, first: int, count: int) -> None:
    """Set the output's history for a block, and compute all that reads inputs only."""
    memory, start = machine.memory, records.segments[segment, 0]
    history = view(memory, machine.output - machine.history, machine.history)
    if first == start:
        fill(history, records.initial[segment])
    else:
        copy(history, memory[machine.output - machine.history + BLOCK :])
    run_columns(machine, BEFORE, records.signals, start, first, count)


@routine
def run_block(
    machine: Machine,
    records: Records,
    segment: int,
    first: int,
    decay: float,
    observer: tuple[float, float],
) -> tuple[float, float]:
    """Fill PREDICTION for the block from sample `first`.

    `observer` is the offset and the count of outputs fed back so far; their new values are
    returned. OFFSET and GAIN record the offset, and the share of each error that it took up.
    """
    memory, products, output = machine.memory, machine.products, machine.output
    count = min(BLOCK, records.segments[segment, 2] - first)
    open_block(machine, records, segment, first, count)
    prediction = view(memory, PREDICTION, count)
    fill(prediction, 0.0)
    for root in machine.roots[: machine.terms]:
        if machine.nodes[root].phase == BEFORE:
            term = view(memory, machine.nodes[root].at, count)
            for k in range(count):
                prediction[k] += term[k]

    offset, seen = observer
    warm = records.segments[segment, 1] - first
    offsets, gains = view(memory, OFFSET, count), view(memory, GAIN, count)
    measured = view(records.measured, first, count)
    fill(gains, 0.0)
    if warm <= 0 and offset == 0.0 and len(products) == 0:
        fill(offsets, 0.0)
        copy(view(memory, output, count), prediction)
        return observer
    for k in range(count):
        run_sample(machine, k)
        offsets[k] = offset
        value = prediction[k] + offset
        for i in range(len(products)):
            value += memory[unsigned(products[i, 0] + k)] * memory[unsigned(products[i, 1] + k)]
        prediction[k] = value
        if k < warm and not np.isnan(measured[k]):
            seen += 1.0
            gains[k] = 1.0 / seen
            offset += gains[k] * (measured[k] - value) if decay > 0.0 else 0.0
            value = measured[k]
        memory[unsigned(output + k)] = value
        offset *= decay
    return flushed(offset), seen


@inline
def offset_decay(values: Floats, slowest: int) -> float:
    """The factor by which the offset shrinks in a sample: zero for a model with no filter."""
    return float(np.exp(-1.0 / values[slowest])) if slowest >= 0 else 0.0


@kernel
def run(program: Program, records: Records) -> Floats:
    """The model's value at every sample, before any measurement of that sample is fed back."""
    machine = build(program)
    decay = offset_decay(program.values, load(machine, program.values))
    result = np.empty(len(records.measured))
    for segment in range(len(records.segments)):
        observer, stop = (0.0, 0.0), records.segments[segment, 2]
        for first in range(records.segments[segment, 0], stop, BLOCK):
            observer = run_block(machine, records, segment, first, decay, observer)
            copy(result[first : min(first + BLOCK, stop)], machine.memory[PREDICTION:])
    return result
