"""Levenberg-Marquardt fitting, and the screening of probes, on the exact normal equations.

Each segment's initial state is fitted too, in units of its prior: ξ. For N errors e, the loss is
eᵀe (1 + ξᵀξ/N), which is lowest where the posterior is highest if the noise's size is unknown.
"""

from typing import Any, NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import kernel, routine, summing_routine, view
from workbench.model.kernels.cholesky import eliminate, solve
from workbench.model.kernels.lanes import LANES
from workbench.model.kernels.machine import MUL, build
from workbench.model.kernels.normal_equations import Products, noise_filters, sweep
from workbench.model.kernels.prior import seeds_of
from workbench.model.kernels.program import FIRST_FILTER, OPCODES, Program, Records
from workbench.model.kernels.sensitivities import prepare
from workbench.model.kernels.wiring import copy, fill, wire

NO_NUMBERS = np.empty(0, np.int64)
NO_BOUNDS = np.empty((0, 2))
NO_SITES = np.empty((0, 2), np.int64)

_DIV = OPCODES["div"]
_SHORTEST_TIME, _PERIODS = 0.05, (2.05, 1e6)
_LEAP = 3.0  # the logarithm of the largest factor


class Effort(NamedTuple):
    """When a fit stops.

    That is after `iterations`, when a step promises less than the share `tolerance` of the loss,
    or when the loss is not on course to fall below `useful`. No filter's time constant grows past
    the longest segment. With `seeding`, whatever the warm-ups leave open of the
    starts is fitted too. `gram` and `columns` ask for those results.
    """

    iterations: int = 0
    tolerance: float = 0.0
    useful: float = np.inf
    seeding: bool = False
    gram: bool = False
    columns: bool = False


@summing_routine
def _concentrate(
    sums: Products,
    shifts: Floats,
    weight: float,
    damping: float,
    work: Floats,
    factors: Floats,
    reduced: Floats,
) -> float:
    """Set `reduced` to the normal equations that remain once each segment's start is eliminated.

    `weight` is that of ξᵀξ. Returns the drop in the loss that the starts promise alone.
    """
    width, states, drop = len(reduced), shifts.shape[1], 0.0
    for i in range(width):
        copy(reduced[i][: i + 1], sums.gram[i])
    for segment in range(len(shifts) if states else 0):
        local, factor = sums.local[segment], factors[segment]
        for i in range(states):
            copy(work[i], local[i][width:])
            work[i, i] += weight
            for j in range(width):
                work[states + j, i] = local[i, j]
            work[states + width - 1, i] -= weight * shifts[segment, i]
            reduced[width - 1, width - 1] += weight * shifts[segment, i] ** 2
        eliminate(work, states, damping, False, factor)
        for i in range(width):
            for j in range(i + 1):
                shared = 0.0
                for k in range(states):
                    shared += factor[states + i, k] * factor[states + j, k]
                reduced[i, j] -= shared
                drop += shared if j == width - 1 else 0.0
    return drop


@routine
def _move_starts(
    factors: Floats, step: Floats, shifts: Floats, seeds: Floats, moved: Floats, pasts: Floats
) -> float:
    """Set the starts that go with the numbers' `step`, and their `pasts`. Returns ξᵀξ."""
    states, size = shifts.shape[1], 0.0
    for segment in range(len(shifts) if states else 0):
        factor = factors[segment]
        shift = moved[segment]
        past = view(pasts[segment, 0], 0, seeds[0].size)
        right = factor[states + len(step)]
        for j in range(len(step)):
            for i in range(states):
                right[i] -= factor[states + j, i] * step[j]
        solve(factor, right, shift)
        fill(past, 0.0)
        for i in range(states):
            shift[i] += shifts[segment, i]
            size += shift[i] ** 2
            seed = view(seeds[i, 0], 0, len(past))
            for k in range(len(past)):
                past[k] += shift[i] * seed[k]
    return size


@routine
def _spans_decades(low: float, high: float) -> bool:
    return low * high > 0 and 1e6 < max(high / low, low / high) < np.inf


@routine
def _move(
    nodes: Any,
    values: Floats,
    free: Ints,
    bounds: Floats,
    step: Floats,
    slowest: float,
    moved: Floats,
) -> None:
    """Set `moved` to `values` plus `step`.

    A filter's constants move by a bounded factor, and so do numbers whose bounds span many decades.
    """
    copy(moved, values)
    for j in range(len(free)):
        if len(bounds) and _spans_decades(bounds[j, 0], bounds[j, 1]):
            moved[free[j]] *= np.exp(min(max(step[j] / values[free[j]], -_LEAP), _LEAP))
        else:
            moved[free[j]] += step[j]
    for node in nodes:
        if node.op >= FIRST_FILTER:
            for i in range(node.right, node.last + 1):
                at = nodes[i].column
                if moved[at] != values[at]:
                    factor = np.exp(min(max(moved[at] / values[at] - 1.0, -1.0), 1.0))
                    low, high = (_SHORTEST_TIME, slowest) if i == node.right else _PERIODS
                    moved[at] = max(min(values[at] * factor, max(high, values[at])), low)
    for j in range(len(bounds)):
        moved[free[j]] = min(max(moved[free[j]], bounds[j, 0]), bounds[j, 1])


@routine
def _hold_at_bounds(reduced: Floats, values: Floats, free: Ints, bounds: Floats) -> None:
    """Take out each number that stands at a bound, and would pass it."""
    for j in range(len(bounds)):
        pull = reduced[len(reduced) - 1, j]
        if values[free[j]] == (bounds[j, 1] if pull > 0 else bounds[j, 0]):
            for i in range(len(reduced)):
                reduced[i, j] = reduced[j, i] = 0.0


@kernel
def fit(
    program: Program,
    records: Records,
    starts: Floats,
    noise: Floats,
    effort: Effort,
    free: Ints,
    bounds: Floats,
    sites: Ints,
) -> tuple[Floats, float, tuple[float, float, float], Floats, Floats]:
    """Tune the numbers at nodes `free`, within any `bounds`.

    The other arguments are as in `sweep` and `prepare`. Returns the values, the loss, the last
    three `totals` of `Products`, the `pasts` that `interpreter.run` takes, and what the effort asks
    for: the `columns` of `sweep`, or else a stack of one lower triangle of [J e]ᵀ[J e].
    """
    wiring, measured = wire(program), records.dense and len(program.lines) == 1
    unsure = effort.seeding and wiring.places[-1] > (wiring.places[1] if measured else 0)
    seeds = seeds_of(program, records.dense) if unsure else np.zeros((0, 0, 0))
    count, states = len(free) + len(sites), len(seeds)
    machine, segments = build(program, wiring, len(noise)), len(records.segments)
    groups, width = (count + states) // LANES + 1, count + 1 + states
    tape, filters = prepare(machine, wiring, free, sites, groups), noise_filters(noise, groups)
    square, local = (LANES * groups, LANES * groups), (segments, states, width)
    sums = Products(np.zeros(square), np.zeros(local), np.zeros(4))
    trial = Products(np.zeros(square), np.zeros(local), np.zeros(4))
    values = np.zeros(len(program.values))
    moved = np.zeros(len(program.values))
    step = np.zeros(count)
    shifts, shifted = np.zeros((segments, states)), np.zeros((segments, states))
    room = (segments if states else 0, seeds.shape[1], seeds.shape[2])
    pasts, tried = np.zeros(room), np.zeros(room)
    columns = np.zeros((len(noise) * effort.columns, records.measured.shape[1], width))
    grams, factor = np.zeros((1, count + 1, count + 1)), np.zeros((count + 1, count + 1))
    work, factors = np.zeros((width, states)), np.zeros((segments, width, states))
    reduced = grams[0]
    longest = 0.0
    biased = len(free) > 0 and free[0] == 0 and wiring.roots[0] == 0
    for span in records.segments:
        longest = max(longest, span[2] - span[0])

    copy(moved, program.values)
    copy(values, moved)
    best, weight, size, damping, wanted = np.inf, 0.0, 0.0, 1e-5, True
    for left in range(effort.iterations, -1, -1):
        derivatives = effort.gram or effort.columns or (wanted and left > 0)
        start = starts, tried, seeds
        plain = sweep(
            machine, tape, filters, records, start, moved, count, best, derivatives, trial, columns
        )
        charge = 1.0 + size / max(trial.totals[0], 1.0)
        if plain * charge < best:
            best, weight = plain * charge, plain / (max(trial.totals[0], 1.0) + size)
            trial.totals[1] *= charge
            trial.totals[2] *= charge
            values, moved, sums, trial = moved, values, trial, sums
            shifts, shifted, pasts, tried = shifted, shifts, tried, pasts
            damping *= 0.1
            if not wanted:
                break
        elif best == np.inf:
            break
        else:
            damping = max(30.0 * damping, 1e-4)
        if left == 0:
            break
        sure = _concentrate(sums, shifts, weight, damping, work, factors, reduced)
        _hold_at_bounds(reduced, values, free, bounds)
        eliminate(reduced, count, damping, biased, factor)
        drop = solve(factor, factor[count], step)
        if not sure + drop > effort.tolerance * best or best - sure - 2.0 * drop > effort.useful:
            break
        wanted = sure + drop > 10.0 * effort.tolerance * best
        _move(machine.nodes, values, free, bounds, step, longest, moved)
        size = _move_starts(factors, step, shifts, seeds, shifted, tried)
    if effort.gram:
        _concentrate(sums, shifts, weight, 0.0, work, factors, reduced)
    totals = sums.totals[1], sums.totals[2], sums.totals[3]
    return values, best, totals, pasts, columns if effort.columns else grams


def effects(
    program: Program, free: Ints, records: Records, starts: Floats, noise: Floats
) -> Floats:
    """For each number at `free`, the sum of squares of the whitened derivatives by it."""
    effort = Effort(gram=True)
    _, loss, *_, (gram,) = fit(program, records, starts, noise, effort, free, NO_BOUNDS, NO_SITES)
    return gram.diagonal()[:-1] if loss < np.inf else np.full(len(free), np.inf)


@kernel
def weights(program: Program, free: Ints) -> Ints:
    """Those of `free` in which a line is linear: a whole term, or one that scales a term."""
    wiring, linear = wire(program), np.zeros(len(program.code), np.bool_)
    for root in wiring.roots:
        node = wiring.nodes[root]
        linear[node.left if node.op == MUL or node.op == _DIV else root] = True
    chosen, count = np.empty(len(free), np.int64), 0
    for place in free:
        chosen[count] = place
        count += linear[place]
    return chosen[:count]


@kernel
def explained(gram: Floats, count: int) -> Floats:
    """For each column after the first `count`, the share of the loss that it would remove."""
    last = len(gram) - 1
    factor, shares = np.zeros((last + 1, count)), np.zeros(last - count)
    eliminate(gram, count, 1e-9, count > 0, factor)
    for i in range(count, last):
        own, shared = gram[i, i], gram[last, i]
        for j in range(count):
            own -= factor[i, j] ** 2
            shared -= factor[i, j] * factor[last, j]
        share = shared**2 / (own * gram[last, last])
        shares[i - count] = share if own > 1e-11 * gram[i, i] and share < 2.0 else 0.0
    return shares
