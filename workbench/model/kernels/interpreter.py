"""Runs a machine over records, one block of samples at a time."""

from collections.abc import Callable

from workbench.arrays import Floats, Ints
from workbench.compiling import inline, kernel, routine, switch, unsigned, view
from workbench.model.kernels.machine import BEFORE, BLOCK, PREDICTIONS, SLOT, Machine, build, load
from workbench.model.kernels.program import FIRST_FILTER, INPUT, STARTED, Program, Records
from workbench.model.kernels.wiring import VALUES, copy, fill, value_of, wire


def _over_column(value: Callable[[float, float], float]) -> Callable[..., None]:
    def apply(result: Floats, a: Floats, b: Floats) -> None:
        for k in range(len(result)):
            result[k] = value(a[k], b[k])

    return inline(apply)


_apply_to_column = switch([_over_column(value) for value in VALUES])


@routine
def run_columns(
    machine: Machine, phase: int, signals: Floats, start: int, first: int, count: int
) -> None:
    """Compute the nodes of `phase` on `count` samples from `first`, in a segment from `start`.

    At the start, a filter's history holds its departure from rest.
    """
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
        elif node.op == STARTED:
            fill(result, 1.0)
            result[0] = first != start
        elif node.op >= 0:
            a = view(memory, nodes[node.left].at, count)
            if node.op < FIRST_FILTER:
                _apply_to_column(node.op, (result, a, view(memory, nodes[node.right].at, count)))
                continue
            for at in range(node.at - 2, node.at):
                memory[at] += a[0] if first == start else 0.0
                if abs(memory[at]) < 1e-200:  # where arithmetic would soon turn slow
                    memory[at] = 0.0
            a1, a2, z1, z2 = node.poles[0], node.poles[1], memory[node.at - 1], memory[node.at - 2]
            gain = 1.0 - a1 - a2
            for k in range(count):
                z1, z2 = a1 * z1 + (gain * a[k] + a2 * z2), z1
                result[k] = z1


@inline
def run_steps(machine: Machine, first: int, last: int, k: int) -> None:
    """Compute some of the nodes that read a line, at sample `k` of the block."""
    steps, memory = machine.steps, machine.memory
    for i in range(unsigned(first), unsigned(last)):
        a, b = memory[unsigned(steps[i, 2] + k)], memory[unsigned(steps[i, 3] + k)]
        memory[unsigned(steps[i, 1] + k)] = value_of(steps[i, 0], a, b)


@routine
def restart(machine: Machine, start: Floats, pasts: Floats, segment: int) -> None:
    """Set the past of each line to its `start`, and add that of `pasts`: [segment, signal, lag]."""
    for s in range(len(machine.signals)):
        at, history = machine.signals[s, 0], machine.signals[s, 1]
        for lag in range(history):
            value = start[s] if s < len(start) else 0.0
            if len(pasts) and s < pasts.shape[1]:
                value += pasts[segment, s, min(lag, pasts.shape[2] - 1)]
            machine.memory[at - 1 - lag] = value


@routine
def open_block(machine: Machine, signals: Floats, start: int, first: int, count: int) -> None:
    """Compute all that reads inputs only, and begin each line with the sum of such terms."""
    memory = machine.memory
    run_columns(machine, BEFORE, signals, start, first, count)
    for line in range(len(machine.lines)):
        fill(view(memory, machine.signals[line, 0], count), 0.0)
    for root in machine.summed:
        node = machine.nodes[root]
        if node.phase == BEFORE:
            total = view(memory, machine.signals[node.owner, 0], count)
            term = view(memory, node.at, count)
            for k in range(count):
                total[k] += term[k]


@routine
def close_block(machine: Machine) -> None:
    """Make a whole block the past of the next one."""
    for signal in machine.signals:
        at, history = signal[0], signal[1]
        copy(view(machine.memory, at - history, history), machine.memory[at - history + BLOCK :])


@inline
def _run_line(machine: Machine, loop: tuple[int, int, int, int, int], k: int) -> None:
    """Complete a line at sample `k` of the block, by its row of `loops`."""
    (at, first_step, last_step, first, last), memory = loop, machine.memory
    run_steps(machine, first_step, last_step, k)
    value, products = memory[unsigned(at + k)], machine.products
    for i in range(unsigned(first), unsigned(last)):
        value += memory[unsigned(products[i, 0] + k)] * memory[unsigned(products[i, 1] + k)]
    memory[unsigned(at + k)] = value


@routine
def run_block(machine: Machine, records: Records, segment: int, first: int) -> int:
    """Fill the lines and the PREDICTIONS from sample `first`, and return the count of samples.

    In a dense warm-up, each exact line then takes its measured value.
    """
    memory, loops, span = machine.memory, machine.loops, records.segments[segment]
    count, outputs = min(BLOCK, span[2] - first), len(records.measured)
    open_block(machine, records.signals, span[0], first, count)
    fed = max(min(span[1] - first, count), 0) if records.dense else 0
    shown = machine.signals[len(machine.lines) - outputs :]
    for k in range(count if len(loops) > 1 else fed):
        step = product = 0
        for line in range(len(loops)):
            _run_line(machine, (loops[line, 0], step, loops[line, 1], product, loops[line, 2]), k)
            step, product = loops[line, 1], loops[line, 2]
        if k < fed:
            for j in range(outputs):
                memory[PREDICTIONS + SLOT * j + k] = memory[shown[j, 0] + k]
            for line in range(len(machine.lines)):
                if machine.lines[line].exact:
                    measured = records.measured[machine.lines[line].anchor, first + k]
                    memory[machine.signals[line, 0] + k] = measured
    if len(loops) == 1:  # the usual case, whose row can stay in registers
        loop = loops[0, 0], 0, loops[0, 1], 0, loops[0, 2]
        for k in range(fed, count):
            _run_line(machine, loop, k)
    for j in range(outputs):
        copy(view(memory, PREDICTIONS + SLOT * j + fed, count - fed), memory[shown[j, 0] + fed :])
    return count


@routine
def _run(
    machine: Machine,
    values: Floats,
    records: Records,
    starts: Floats,
    pasts: Floats,
    resumed: bool,
    lines: Ints,
    result: Floats,
) -> None:
    outputs = len(records.measured)
    load(machine, values)
    for segment in range(len(records.segments)):
        span = records.segments[segment]
        begin = span[1] if resumed else span[0]
        restart(machine, starts[segment][: 0 if resumed else starts.shape[1]], pasts, segment)
        if resumed and begin == span[0]:  # with no warm-up, the filters are still at rest
            for s in range(len(machine.lines), len(machine.signals)):
                fill(view(machine.memory, machine.signals[s, 0] - 2, 2), 0.0)
        for first in range(begin, span[2], BLOCK):
            count = run_block(machine, records, segment, first)
            for j in range(len(result)):
                at = (
                    PREDICTIONS + SLOT * j
                    if j < outputs
                    else machine.signals[lines[j - outputs], 0]
                )
                copy(result[j][first : first + count], machine.memory[at:])
            close_block(machine)


@kernel
def run(
    program: Program,
    records: Records,
    starts: Floats,
    pasts: Floats,
    resumed: bool,
    lines: Ints,
    result: Floats,
) -> None:
    """Set the rows of `result` to the outputs, before any is measured, and then to other `lines`.

    Each segment begins from its row of `starts` with the filters at rest, plus its `pasts` if
    there are any. If `resumed`, it goes on from its `pasts` alone at the end of its warm-up.
    """
    machine = build(program, wire(program), len(records.measured))
    _run(machine, program.values, records, starts, pasts, resumed, lines, result)
