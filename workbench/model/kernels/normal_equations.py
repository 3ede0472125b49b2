"""One pass over the records: the errors and their derivatives, whitened and summed.

Each output's disturbance is d[k] = a1 d[k-1] + a2 d[k-2] + g0 e[k] + g1 e[k-1]. Its Kalman filter
whitens the errors exactly, whichever are missing, and being linear whitens their derivatives too.
"""

from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.compiling import part, routine, summing_routine, view
from workbench.model.kernels.interpreter import close_block, restart, run_block, run_columns
from workbench.model.kernels.lanes import LANES, add_scaled, flushed, read, splat, write
from workbench.model.kernels.machine import AFTER, BLOCK, PREDICTIONS, SLOT, Machine, load
from workbench.model.kernels.program import ROUNDING, Records
from workbench.model.kernels.sensitivities import Tape, differentiate, propagate
from workbench.model.kernels.wiring import copy, fill


class Products(NamedTuple):
    """What a pass gathers, over the columns [numbers and probes, error, initial state].

    `gram` has the lower triangle of their products, whose rows for the initial state are moved to
    `local`, segment by segment. `totals` has the count of errors, the sum of their squares and of
    their lag-one products before whitening, and the sum of the logarithms of their variances.
    """

    gram: Floats
    local: Floats
    totals: Floats


class NoiseFilters(NamedTuple):
    """The disturbances' filters.

    `noise` has a row (a1, a2, g0, g1, p11, p12, p22) for each output, of which the last three are
    the covariance of the filter's two states at a segment's start. `covariances` has that as it
    stands, the latest error, and the errors' own two states. `states` has two for each group of
    lanes. `gains` has each sample's error, weight and second gain, and last of all the factors of
    `_reweigh`. `rows` holds a block of each group's whitened columns.
    """

    noise: Floats
    covariances: Floats
    states: Floats
    gains: Floats
    rows: Floats


@part
def noise_filters(noise: Floats, groups: int) -> NoiseFilters:
    """Room to whiten so many groups of lanes."""
    outputs = len(noise)
    return NoiseFilters(
        noise,
        np.empty((outputs, 6)),
        np.empty((groups * outputs, 2 * LANES)),
        np.empty((4 * outputs, SLOT)),
        np.empty((groups, LANES * (outputs * BLOCK + 1))),
    )


@routine
def _reweigh(records: Records, j: int, first: int, predicted: Floats, factors: Floats) -> None:
    """Set what the loss multiplies each error by, and move the predictions to give those errors.

    For absolute errors, a fit is thus iteratively reweighted least squares.
    """
    for k in range(len(factors)):
        measured = records.measured[j, first + k]
        error = measured - predicted[k]
        factor = records.weights[first + k] if len(records.weights) else 1.0
        if len(records.scales):
            factor /= np.sqrt(abs(error) / records.scales[j] + ROUNDING)
        factors[k], predicted[k] = factor, measured - factor * error


@summing_routine
def weigh(
    filters: NoiseFilters, j: int, measured: Floats, predicted: Floats, warm: int, totals: Floats
) -> float:
    """Find the errors of output `j`, and take its filter's covariance through the block.

    Returns the sum of their squares once whitened.
    """
    noise, known = filters.noise[j], filters.covariances[j]
    a1, a2, g0, g1 = noise[0], noise[1], noise[2], noise[3]
    errors = filters.gains[3 * j]
    weights = filters.gains[3 * j + 1]
    gains = filters.gains[3 * j + 2]
    p11, p12, p22, before = known[0], known[1], known[2], known[3]
    first, second, loss = known[4], known[5], 0.0
    variance = weight = logarithm = count = squares = lagged = logarithms = 0.0
    for k in range(len(measured)):
        if k < warm or np.isnan(measured[k]):
            errors[k] = weights[k] = gains[k] = before = 0.0
            first, second = a1 * first + second, a2 * first
            p11, p12, p22 = a1 * a1 * p11 + 2 * a1 * p12 + p22, a2 * (a1 * p11 + p12), a2 * a2 * p11
        else:
            if p11 != variance:
                variance, weight, logarithm = p11, 1.0 / np.sqrt(p11), np.log(p11)
            error, gain = measured[k] - predicted[k], p12 * weight * weight
            errors[k], weights[k], gains[k] = error, weight, gain
            loss += (weight * (error - first)) ** 2
            first, second = (a1 * error + second) + gain * (error - first), a2 * error
            count, logarithms = count + 1.0, logarithms + logarithm
            squares, lagged, before = squares + error * error, lagged + error * before, error
            p11, p12, p22 = max(p22 - p12 * gain, 0.0), 0.0, 0.0
        p11, p12, p22 = p11 + g0 * g0, p12 + g0 * g1, p22 + g1 * g1
    known[0], known[1], known[2], known[3] = p11, p12, p22, before
    totals[0], totals[1] = totals[0] + count, totals[1] + squares
    totals[2], totals[3] = totals[2] + lagged, totals[3] + logarithms
    known[4], known[5] = first, second
    return loss


@routine
def _whiten(filters: NoiseFilters, j: int, group: int, columns: Floats, count: int) -> None:
    """Set the rows of output `j` to the innovations of a group of `columns`."""
    a1, a2, zero = filters.noise[j, 0], filters.noise[j, 1], splat(0.0)
    states, rows = filters.states[group * len(filters.noise) + j], filters.rows[group]
    weights, gains = filters.gains[3 * j + 1], filters.gains[3 * j + 2]
    first, second = read(states, 0), read(states, LANES)
    for k in range(count):
        column = read(columns, LANES * k) if weights[k] else first
        innovation = add_scaled(column, -1.0, first)
        write(rows, LANES * (j * count + k), flushed(add_scaled(zero, weights[k], innovation)))
        first = add_scaled(add_scaled(second, a1, column), gains[k], innovation)
        second = add_scaled(zero, a2, column)
    write(states, 0, flushed(first))
    write(states, LANES, flushed(second))


@routine
def _accumulate(gram: Floats, rows: Floats, count: int, columns: int) -> None:
    """Add the products of so many `columns` to the lower triangle, four rows at a time."""
    width = gram.shape[1]
    for i in range(0, columns, 4):
        own = rows[i // LANES][i % LANES :]
        for group in range(i // LANES + 1):
            other, a, b, c, d = rows[group], splat(0.0), splat(0.0), splat(0.0), splat(0.0)
            for k in range(count):
                lanes, some = read(other, LANES * k), view(own, LANES * k, 4)
                a, b = add_scaled(a, some[0], lanes), add_scaled(b, some[1], lanes)
                c, d = add_scaled(c, some[2], lanes), add_scaled(d, some[3], lanes)
            at = i * width + LANES * group
            write(gram, at, add_scaled(read(gram, at), 1.0, a))
            write(gram, at + width, add_scaled(read(gram, at + width), 1.0, b))
            write(gram, at + 2 * width, add_scaled(read(gram, at + 2 * width), 1.0, c))
            write(gram, at + 3 * width, add_scaled(read(gram, at + 3 * width), 1.0, d))


@routine
def _begin(tape: Tape, filters: NoiseFilters, seeds: Floats, error: int) -> None:
    """Start a segment: only the columns of the initial state have a past, which is their seed."""
    fill(view(tape.carried[0], 0, tape.carried.size), 0.0)
    fill(view(filters.states[0], 0, filters.states.size), 0.0)
    for j in range(len(filters.noise)):
        copy(filters.covariances[j][:3], filters.noise[j][4:])
        fill(filters.covariances[j][3:], 0.0)
    for i in range(len(seeds)):
        carried, lane = tape.carried[(error + 1 + i) // LANES], (error + 1 + i) % LANES
        for s in range(len(tape.places)):
            depth, at = tape.places[s, 1], tape.places[s, 2] + lane
            for lag in range(depth):
                carried[at + LANES * (depth - 1 - lag)] = seeds[i, s, min(lag, seeds.shape[2] - 1)]


@routine
def sweep(
    machine: Machine,
    tape: Tape,
    filters: NoiseFilters,
    records: Records,
    start: tuple[Floats, Floats, Floats],
    values: Floats,
    error: int,
    bound: float,
    derivatives: bool,
    sums: Products,
    columns: Floats,
) -> float:
    """Simulate, and fill `sums`; or without `derivatives`, only their `totals`.

    `start` holds the `starts` and `pasts` of `interpreter.run`, and the past that a unit of each
    column of the initial state adds. `error` is the errors' own column. `columns`, unless it is
    empty, gets them all: [output, row, column]. Returns the whitened errors' sum of squares, which
    is infinite if it passes `bound`.
    """
    (starts, pasts, seeds), gram, outputs = start, sums.gram, len(records.measured)
    width, lines, loss = error + 1 + len(seeds), len(machine.lines), 0.0
    reweighed = len(records.weights) + len(records.scales) > 0
    load(machine, values)
    fill(view(gram[0], 0, gram.size), 0.0)
    fill(sums.totals, 0.0)
    for segment in range(len(records.segments)):
        span = records.segments[segment]
        restart(machine, starts[segment], pasts, segment)
        _begin(tape, filters, seeds, error)
        for first in range(span[0], span[2], BLOCK):
            count, warm = run_block(machine, records, segment, first), span[1] - first
            for j in range(outputs):
                measured = records.measured[j][first : first + count]
                predicted = machine.memory[PREDICTIONS + SLOT * j :]
                if reweighed:
                    _reweigh(records, j, first, predicted, filters.gains[3 * outputs + j][:count])
                loss += weigh(filters, j, measured, predicted, warm, sums.totals)
            if not loss < bound:
                return np.inf
            if derivatives:
                run_columns(machine, AFTER, records.signals, span[0], first, count)
                differentiate(machine, tape, values, count)
                for group in range(len(filters.rows)):
                    propagate(machine, tape, group, count, warm * records.dense, first == span[0])
                    for j in range(outputs):
                        lanes = tape.tangents[tape.places[lines - outputs + j, 0] :]
                        for k in range(count if reweighed else 0):
                            factor, at = filters.gains[3 * outputs + j, k], LANES * k
                            write(lanes, at, add_scaled(splat(0.0), factor, read(lanes, at)))
                        for k in range(count if group == error // LANES else 0):
                            lanes[LANES * k + error % LANES] = filters.gains[3 * j, k]
                        _whiten(filters, j, group, lanes, count)
                _accumulate(gram, filters.rows, outputs * count, width)
            for j in range(len(columns)):
                for k in range(count):
                    for i in range(width):
                        at = LANES * (j * count + k) + i % LANES
                        columns[j, first + k, i] = filters.rows[i // LANES, at]
            close_block(machine)
        for i in range(len(seeds)):
            copy(sums.local[segment, i], gram[error + 1 + i])
            fill(gram[error + 1 + i], 0.0)
    return loss
