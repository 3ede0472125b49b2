"""Levenberg-Marquardt fitting, and the screening of probes, on the exact normal equations."""

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import kernel, routine, summing_routine
from workbench.model.kernels.machine import FIRST_FILTER, MUL, Machine, build, copy
from workbench.model.kernels.program import OPCODES, Program, Records
from workbench.model.kernels.sensitivities import prepare, sweep

_DIV = OPCODES["div"]
_SHORTEST_TIME, _PERIODS = 0.05, (2.05, 1e6)


@summing_routine
def _eliminate(gram: Floats, count: int, damping: float, biased: bool, factor: Floats) -> None:
    """Cholesky-factor the first `count` columns of `gram`, damped, into `factor`.

    A later row then holds its column's coordinates in the span of the first ones. If the first
    column is a bias, the others are damped by what it leaves of them: so an offset in the user's
    units slows no fit. A column that adds nothing gets an infinite pivot, and hence no step.
    """
    for i in range(len(gram)):
        row = factor[i]
        for j in range(min(i + 1, count)):
            other, rest = factor[j], gram[i, j]
            for k in range(j):
                rest -= row[k] * other[k]
            if j < i:
                row[j] = rest / other[j]
            else:
                own = gram[i, i] if not biased else gram[i, i] - row[0] ** 2 if i else 0.0
                rest += damping * own
                row[j] = np.sqrt(rest) if rest > 1e-14 * gram[i, i] else np.inf


@routine
def _solve(factor: Floats, step: Floats) -> float:
    """Set `step` from a factor whose last row is the errors'; returns the drop that it promises."""
    count, errors, drop = len(step), factor[len(factor) - 1], 0.0
    for i in range(count - 1, -1, -1):
        rest = errors[i]
        for j in range(i + 1, count):
            rest -= factor[j, i] * step[j]
        step[i] = rest / factor[i, i]
        drop += errors[i] ** 2
    return drop


@routine
def _move(
    machine: Machine, values: Floats, free: Ints, step: Floats, slowest: float, moved: Floats
) -> None:
    """Set `moved` to `values` plus `step`. A filter's constants move by a bounded factor."""
    copy(moved, values)
    for j in range(len(free)):
        moved[free[j]] += step[j]
    for node in machine.nodes:
        if node.op >= FIRST_FILTER:
            for i in range(node.right, node.last + 1):
                if moved[i] != values[i]:
                    factor = np.exp(min(max(moved[i] - values[i], -1.0), 1.0))
                    low, high = (_SHORTEST_TIME, slowest) if i == node.right else _PERIODS
                    moved[i] = max(min(values[i] * factor, max(high, values[i])), low)


@routine
def _is_biased(machine: Machine, free: Ints) -> bool:
    return len(free) > 0 and free[0] == 0 and machine.roots[0] == 0


@kernel
def fit(
    program: Program,
    free: Ints,
    records: Records,
    whitening: float,
    iterations: int,
    tolerance: float,
    useful: float,
    slowest: float,
) -> tuple[Floats, float, float, float]:
    """Tune the numbers at nodes `free` to the errors, filtered by 1 - whitening·q⁻¹.

    Stops when a step promises less than the share `tolerance` of the loss, or when the loss is
    not on course to fall below `useful`. No time constant grows past `slowest` or the longest
    segment. Returns the values, then the three sums of `sweep`.
    """
    machine, count = build(program), len(free)
    tape = prepare(machine, free, np.empty((0, 2), np.int64))
    values, moved = np.empty(len(program.values)), np.empty(len(program.values))
    gram, trial = np.zeros((count + 1, count + 1)), np.zeros((count + 1, count + 1))
    factor, step = np.zeros((count + 1, count + 1)), np.empty(count)
    longest, biased = 0.0, _is_biased(machine, free)
    for span in records.segments:
        longest = max(longest, span[2] - span[0])

    copy(moved, program.values)
    copy(values, moved)
    best, damping, wanted = (np.inf, np.inf, 0.0), 1e-5, True
    for left in range(iterations, -1, -1):
        sums = sweep(machine, tape, moved, records, whitening, best[0], wanted and left > 0, trial)
        if sums[0] < best[0]:
            best, values, moved, gram, trial = sums, moved, values, trial, gram
            damping *= 0.1
            if not wanted:
                break
        elif best[0] == np.inf:
            break
        else:
            damping = max(30.0 * damping, 1e-4)
        if left == 0:
            break
        _eliminate(gram, count, damping, biased, factor)
        drop = _solve(factor, step)
        if not drop > tolerance * best[0] or best[0] - 2.0 * drop > useful:
            break
        wanted = drop > 10.0 * tolerance * best[0]
        _move(machine, values, free, step, min(slowest, longest), moved)
    return values, best[0], best[1], best[2]


@kernel
def weights(program: Program, free: Ints) -> Ints:
    """Those of `free` in which the model is linear: a whole term, or one that scales a term."""
    machine, linear = build(program), np.zeros(len(program.code), np.bool_)
    for root in machine.roots:
        node = machine.nodes[root]
        linear[node.left if node.op == MUL or node.op == _DIV else root] = True
    chosen, count = np.empty(len(free), np.int64), 0
    for place in free:
        chosen[count] = place
        count += linear[place]
    return chosen[:count]


@kernel
def normal_equations(
    program: Program, free: Ints, sites: Ints, records: Records, whitening: float
) -> Floats:
    """The lower triangle of [J e]ᵀ[J e], for the numbers at nodes `free` and then the probes.

    The corner is not finite if the simulation is not.
    """
    machine, width = build(program), len(free) + len(sites)
    gram = np.zeros((width + 1, width + 1))
    tape, derivatives = prepare(machine, free, sites), width > 0
    sweep(machine, tape, program.values, records, whitening, np.inf, derivatives, gram)
    return gram


@kernel
def explained(gram: Floats, count: int) -> Floats:
    """For each column after the first `count`, the share of the loss that it would remove."""
    last = len(gram) - 1
    factor, shares = np.zeros((last + 1, count)), np.zeros(last - count)
    _eliminate(gram, count, 1e-9, count > 0, factor)
    for i in range(count, last):
        own, shared = gram[i, i], gram[last, i]
        for j in range(count):
            own -= factor[i, j] ** 2
            shared -= factor[i, j] * factor[last, j]
        share = shared**2 / (own * gram[last, last])
        shares[i - count] = share if own > 1e-11 * gram[i, i] and share < 2.0 else 0.0
    return shares
