"""Exact derivatives of a free run, gathered into the normal equations of least squares.

Each parameter's derivative is carried up its tree over whole columns, through any filter on the
way. The columns then pass through the time-varying filter that ∂f/∂ŷ[k-i] defines.

A probe is a tree that is not in the model yet. Its column is the derivative by the weight w that
it would have at its site: as `site + w*probe`, or as `site*(1 + w*probe)` if it scales the site.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import inline, kernel, routine, summing_routine, switch, view
from workbench.model.kernels.interpreter import (
    flushed,
    offset_decay,
    run_block,
    run_columns,
    smooth,
    unsigned,
)
from workbench.model.kernels.machine import (
    ADD,
    AFTER,
    BLOCK,
    FIRST_FILTER,
    GAIN,
    OFFSET,
    ONES,
    PREDICTION,
    SLOT,
    Machine,
    copy,
    fill,
    load,
)
from workbench.model.kernels.program import FEEDBACK, PARAMETER, Records
from workbench.model.primitives import PRIMITIVES

WHOLE_MODEL = -1  # the site of a probe that would be a new term

_LINK = np.dtype([(name, np.int64) for name in ("at", "gate", "live", "filter")])


def _over_column(slope: Callable[[float, float, float], float]) -> Callable[..., None]:
    def apply(result: Floats, above: Floats, a: Floats, b: Floats, value: Floats) -> None:
        for k in range(len(result)):
            result[k] = above[k] * slope(a[k], b[k], value[k])

    return inline(apply)


_SLOPES = [_over_column(inline(slope)) for each in PRIMITIVES.values() for slope in each.slopes]
_FIRST_SLOPE = np.cumsum([0] + [each.arity for each in PRIMITIVES.values()])
_chain = switch(_SLOPES)


class Tape(NamedTuple):
    """Room for the derivatives of one machine.

    For each node, `links` has the address in `adjoints` of the derivative by that node, which is
    taken at its `gate`: the nearest filter above it, or else the output. `sources` has a row
    (node, address, address) for each of the Jacobian's `columns`, which starts as the product of
    the three. `slopes` holds ∂f/∂ŷ[k-lag] for each of `lags`.
    """

    links: Any
    adjoints: Floats
    sources: Ints
    lags: Ints
    slopes: Floats
    columns: Floats
    weighted: Floats
    states: Floats


@routine
def _route(machine: Machine, links: Any, probing: bool) -> int:
    """Decide which nodes need a derivative and where it goes; returns the count of filters."""
    nodes, used, filters = machine.nodes, machine.roots[machine.terms - 1] + 1, 0
    for i in range(used):
        node, link = nodes[i], links[i]
        link.live = probing or node.op == PARAMETER or node.op == FEEDBACK
        if node.op >= 0:
            link.live = links[node.left].live | links[node.right].live | links[node.last].live
    for i in range(len(links)):
        links[i].gate = -1
    for i in range(used - 1, -1, -1):
        node, link = nodes[i], links[i]
        if node.op < 0:
            continue
        filtering = node.op >= FIRST_FILTER
        for child in (node.left, node.right, node.last):
            links[child].gate = i if filtering else link.gate
            links[child].at = link.at if node.op == ADD else SLOT * (child + 1)
        if filtering:
            filters += 1
            link.filter, links[node.left].at = filters, 0
    return filters


@kernel
def prepare(machine: Machine, free: Ints, sites: Ints) -> Tape:
    """A tape for the parameters at nodes `free`, and for probes at `sites`: rows (node, scales)."""
    nodes = machine.nodes
    links = np.zeros(len(nodes) + 1, _LINK)  # the last stands for the whole model
    filters = _route(machine, links, len(sites) > 0)
    width = len(free) + len(sites)
    sources = np.empty((width, 3), np.int64)
    for j in range(len(free)):
        sources[j, 0], sources[j, 1], sources[j, 2] = free[j], ONES, ONES
    for j in range(len(sites)):
        source, site = sources[len(free) + j], sites[j, 0]
        source[0], source[1] = site, nodes[machine.roots[machine.terms + j]].at
        source[2] = nodes[site].at if sites[j, 1] else ONES

    lags, count = np.empty(len(nodes) + 1, np.int64), 1
    lags[0] = 1
    for i in range(len(nodes)):
        if nodes[i].op == FEEDBACK and links[i].live:
            lags[count] = nodes[i].lag
            count += _position(lags, nodes[i].lag) == count

    adjoints = np.empty(SLOT * (machine.roots[machine.terms - 1] + 2))
    fill(adjoints[:BLOCK], 1.0)
    return Tape(
        links,
        adjoints,
        sources,
        lags[:count],
        np.empty((count, SLOT)),
        np.empty((width + 1, machine.history + SLOT)),
        np.zeros((width + 6, SLOT)),
        np.zeros((width + 1, 2 * filters + 2)),
    )


@inline
def _position(values: Ints, value: int) -> int:
    place = 0
    while values[place] != value:
        place += 1
    return place


@routine
def _differentiate(machine: Machine, tape: Tape, count: int) -> None:
    """Carry the output's derivative down to every live node, and gather the feedback slopes."""
    nodes, memory, links = machine.nodes, machine.memory, tape.links
    for j in range(len(tape.lags)):
        fill(tape.slopes[j], 0.0)
    for i in range(machine.roots[machine.terms - 1], -1, -1):
        node, above = nodes[i], view(tape.adjoints, links[i].at, count)
        if node.op == FEEDBACK:
            slope = tape.slopes[_position(tape.lags, node.lag)]
            for k in range(count):
                slope[k] += above[k]
        if node.op < 0 or node.op == ADD or not links[i].live:
            continue
        a = view(memory, nodes[node.left].at, count)
        filtering = node.op >= FIRST_FILTER
        first, second = (node.right, node.last) if filtering else (node.left, node.right)
        for side in range(1 if first == second else 2):
            link = links[second if side else first]
            result = view(tape.adjoints, link.at, count)
            if link.live and filtering:
                # Moving a pole acts like this extra input to the filter.
                poles, gain = node.poles, 1.0 - node.poles[0] - node.poles[1]
                d1, d2 = poles[2 + 2 * side] / gain, poles[3 + 2 * side] / gain
                z1, z2 = view(memory, node.at - 1, count), view(memory, node.at - 2, count)
                for k in range(count):
                    result[k] = d1 * (z1[k] - a[k]) + d2 * (z2[k] - a[k])
            elif link.live:
                b, value = view(memory, nodes[node.right].at, count), memory[node.at :]
                _chain(_FIRST_SLOPE[node.op] + side, (result, above, a, b, value))


@routine
def _climb(machine: Machine, tape: Tape, j: int, result: Floats, restart: bool) -> None:
    """Set `result` to the derivative of f by column j's parameter, with ŷ held."""
    link = tape.links[tape.sources[j, 0]]
    above = tape.adjoints[link.at :]
    a, b = machine.memory[tape.sources[j, 1] :], machine.memory[tape.sources[j, 2] :]
    for k in range(len(result)):
        result[k] = above[k] * a[k] * b[k]
    while link.gate >= 0:
        poles, link = machine.nodes[link.gate].poles, tape.links[link.gate]
        smooth(result, result, poles, tape.states[j][2 * link.filter :], restart)
        above = tape.adjoints[link.at :]
        for k in range(len(result)):
            result[k] *= above[k]


@routine
def _feed_back(
    machine: Machine, tape: Tape, j: int, count: int, decay: float, rate: float, warm: bool
) -> None:
    """Add to column j what its parameter does through earlier outputs, and through the offset.

    `rate` is the derivative of the offset's log decay by that parameter.
    """
    memory, row, lags, slopes = machine.memory, tape.columns[j], tape.lags, tape.slopes
    history, offset = machine.history, tape.states[j, 0]
    if len(machine.products) == 0 and not warm and offset == 0.0:
        return
    previous = row[history - 1]
    for k in range(count):
        offset += rate * memory[unsigned(OFFSET + k)]
        value = row[unsigned(history + k)] + offset
        for i in range(1, len(lags)):
            value += slopes[i, k] * row[unsigned(history + k - lags[i])]
        value += slopes[0, k] * previous
        if warm and memory[unsigned(GAIN + k)] > 0.0:
            offset -= memory[unsigned(GAIN + k)] * value
            value = 0.0
        row[unsigned(history + k)] = previous = value
        offset *= decay
    tape.states[j, 0] = flushed(offset)


@summing_routine
def _accumulate(gram: Floats, weighted: Floats, count: int, start: int) -> None:
    """Add the products of the columns from `start` on to the lower triangle, four at a time."""
    for i in range(start, len(gram)):
        row = weighted[i]
        for j in range(i if start else 0, i + 1, 4):
            a, b, c, d = weighted[j], weighted[j + 1], weighted[j + 2], weighted[j + 3]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for k in range(count):
                sum_a += row[k] * a[k]
                sum_b += row[k] * b[k]
                sum_c += row[k] * c[k]
                sum_d += row[k] * d[k]
            sums = (sum_a, sum_b, sum_c, sum_d)
            for step in range(min(4, i + 1 - j)):
                gram[i, j + step] += sums[step]


@summing_routine
def _weigh_errors(
    records: Records,
    free: int,
    first: int,
    prediction: Floats,
    errors: Floats,
    weights: Floats,
    whitening: float,
) -> tuple[float, float]:
    """Set `errors[1:]`, and the weights of each row and of the one before it.

    Returns the sum of the squared errors, and that of each error times the one before.
    """
    now, before, count = weights[-1], weights[-2], len(prediction)
    measured, lone = records.measured[first:], np.sqrt(1.0 - whitening**2)
    earlier = first > free and not np.isnan(records.measured[first - 1])
    squares = lagged = 0.0
    for k in range(count):
        scored = first + k >= free and not np.isnan(measured[k])
        errors[k + 1] = measured[k] - prediction[k] if scored else 0.0
        now[k] = (1.0 if earlier else lone) if scored else 0.0
        before[k] = whitening if scored and earlier else 0.0
        earlier = scored
    for k in range(count):
        squares += errors[k + 1] * errors[k + 1]
        lagged += errors[k + 1] * errors[k]
    return squares, lagged


@routine
def sweep(
    machine: Machine,
    tape: Tape,
    values: Floats,
    records: Records,
    whitening: float,
    bound: float,
    derivatives: bool,
    gram: Floats,
) -> tuple[float, float, float]:
    """Simulate, and set the lower triangle of `gram` to [J e]ᵀ[J e], or only its corner eᵀe.

    The errors e and their Jacobian J are filtered by 1 - whitening·q⁻¹. A filter's constants are
    differentiated by their logarithms. Returns eᵀe, which is infinite if it passes `bound`, then
    the unfiltered errors' sum of squares and their lag-one sum of products.
    """
    slowest = load(machine, values)
    decay, history, width = offset_decay(values, slowest), machine.history, len(tape.sources)
    begin, squares, lagged = 0 if derivatives else width, 0.0, 0.0
    now, before = tape.weighted[-1], tape.weighted[-2]
    for j in range(begin, width + 1):
        fill(gram[j][begin:], 0.0)
    for segment in range(len(records.segments)):
        span, observer = records.segments[segment], (0.0, 0.0)
        start, free, stop = span[0], span[1], span[2]
        for first in range(start, stop, BLOCK):
            count = min(BLOCK, stop - first)
            observer = run_block(machine, records, segment, first, decay, observer)
            if derivatives:
                run_columns(machine, AFTER, records.signals, start, first, count)
                _differentiate(machine, tape, count)
            for j in range(begin, width + 1):
                row = tape.columns[j]
                if first == start:
                    fill(row[:history], 0.0)
                    tape.states[j, 0] = 0.0
                else:
                    copy(row[:history], row[BLOCK:])
                if j < width:
                    slow = tape.sources[j, 0] == slowest >= 0 and tape.sources[j, 1] == ONES
                    rate = 1.0 / values[slowest] if slow else 0.0
                    _climb(machine, tape, j, view(row, history, count), first == start)
                    _feed_back(machine, tape, j, count, decay, rate, first < free)
            prediction, errors = view(machine.memory, PREDICTION, count), tape.columns[width]
            sums = _weigh_errors(
                records, free, first, prediction, errors[history - 1 :], tape.weighted, whitening
            )
            squares, lagged = squares + sums[0], lagged + sums[1]
            for j in range(begin, width + 1):
                row, result = tape.columns[j][history - 1 :], tape.weighted[j]
                for k in range(count):
                    result[k] = now[k] * row[k + 1] - before[k] * row[k]
            _accumulate(gram, tape.weighted, count, begin)
            if not gram[width, width] < bound:
                return np.inf, np.inf, 0.0
    return gram[width, width], squares, lagged
