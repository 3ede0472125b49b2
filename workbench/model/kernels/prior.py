"""How far a model's state may lie from its rest when a record begins.

A filter is as uncertain as its argument varies over the inputs' ranges. Two filters err alike if
their arguments move together and they look equally far back.
"""

import numpy as np

from workbench.arrays import Flags, Floats
from workbench.compiling import kernel, part
from workbench.model.kernels.cholesky import eliminate
from workbench.model.kernels.program import FIRST_FILTER, INPUT, Program
from workbench.model.kernels.stepper import advance, stepper
from workbench.model.kernels.wiring import Wiring, wire

_POINTS, _ALIKE = 16, 0.99  # the second is the correlation of a line with its last value
_SEEDED_LAGS = 3
# Points in the unit box. Unlike a Generator's, these shuffles are the same in every NumPy.
_BOX = (np.random.RandomState(0).rand(64, _POINTS).argsort() + 0.5) / _POINTS


@part
def _filter_samples(program: Program, wiring: Wiring) -> tuple[Floats, Floats, Flags]:
    """Each signal's deviations at rest over the ranges, its age, and whether a range is unknown."""
    step, nodes, signals = stepper(program, 0), wiring.nodes, len(wiring.depths)
    inputs = np.zeros((len(program.ranges), _POINTS))
    order = np.full(len(program.ranges), -1)
    count = 0
    ages, unknown = np.zeros(wiring.used), np.zeros(wiring.used, np.bool_)
    age_of, unscaled = np.zeros(signals), np.zeros(signals, np.bool_)
    for i in range(wiring.used):
        node = nodes[i]
        if node.op == INPUT:
            low, high = program.ranges[node.column, 0], program.ranges[node.column, 1]
            ages[i], unknown[i] = node.lag, np.isnan(low)
            if (
                order[node.column] < 0
            ):  # by first mention, so that the columns' order is of no account
                order[node.column], count = count % len(_BOX), count + 1
            for k in range(_POINTS):
                share = _BOX[order[node.column], k]
                inputs[node.column, k] = 0.5 + share if unknown[i] else low + share * (high - low)
        elif node.op >= 0:
            ages[i] = max(ages[node.left], ages[node.right])
            unknown[i] = unknown[node.left] or unknown[node.right]
        if node.op >= FIRST_FILTER:
            for constant in range(node.right, node.last + 1):
                ages[i] += step.values[constant]
            age_of[node.signal], unscaled[node.signal] = ages[i], unknown[i]
    samples, filtering, count = np.zeros((signals, _POINTS)), step.nodes, 0
    for i in range(wiring.used):
        filtering[count] = i
        count += nodes[i].op >= FIRST_FILTER or nodes[i].owner >= len(program.lines)
    for k in range(_POINTS):
        advance(step, filtering[:count], inputs, k, k, True)
        for s in range(len(program.lines), signals):
            samples[s, k] = step.now[s]
    for s in range(len(program.lines), signals):
        mean = squares = 0.0
        for k in range(_POINTS):
            mean += samples[s, k] / _POINTS
        for k in range(_POINTS):
            samples[s, k] -= mean
            squares += samples[s, k] ** 2
        for k in range(_POINTS):
            if not squares < np.inf:  # it is undefined somewhere in the box
                samples[s, k] = (_BOX[-1 - s % len(_BOX), k] - 0.5) * np.sqrt(12 / _POINTS)
                unscaled[s] = True
            elif squares > 1e-26 * mean**2:
                samples[s, k] /= np.sqrt(squares if unscaled[s] else _POINTS)
            else:
                samples[s, k] = 0.0
    return samples, age_of, unscaled


@kernel
def state_prior(program: Program) -> tuple[Floats, Flags]:
    """The covariance of the state, and for each signal whether that is only a correlation."""
    wiring, lines = wire(program), len(program.lines)
    places, signals, first = wiring.places, len(wiring.depths), lines - len(program.prior)
    samples, ages, unscaled = _filter_samples(program, wiring)
    alike, covariance = np.full(signals, _ALIKE), np.zeros((places[-1], places[-1]))
    for s in range(lines):
        unscaled[s] = program.lines[s].unscaled
    for node in wiring.nodes:
        if node.op >= FIRST_FILTER and node.right != node.last:
            turn = np.cos(2 * np.pi / program.values[wiring.nodes[node.last].column])
            alike[node.signal] = min(turn, 1.0 - 1e-9)
    for s in range(signals):
        for t in range(signals if places[s + 1] > places[s] else 0):
            stated = first <= s < lines and first <= t < lines
            shared = program.prior[s - first, t - first] if stated else 0.0
            if s >= lines and t >= lines:
                for k in range(_POINTS):
                    shared += samples[s, k] * samples[t, k]
                shared *= 2 * np.sqrt(ages[s] * ages[t]) / (ages[s] + ages[t])
            for i in range(places[s + 1] - places[s]):
                for j in range(places[t + 1] - places[t]):
                    wander = 2 * (1.0 - alike[s]) * min(i, j) if s == t else 0.0
                    covariance[places[s] + i, places[t] + j] = shared * (1.0 + wander)
    return covariance, unscaled


@kernel
def seeds_of(program: Program, dense: bool) -> Floats:
    """Independent departures of the past from rest, each as large as the prior: [one, signal, lag].

    Exact lines have none if a `dense` warm-up sets them.
    """
    wiring = wire(program)
    places, signals, deepest = wiring.places, len(wiring.depths), 2
    covariance, _ = state_prior(program)
    for s in range(signals):
        deepest = max(deepest, places[s + 1] - places[s])
        if dense and s < len(program.lines) and program.lines[s].exact:
            for i in range(places[s], places[s + 1]):
                for j in range(len(covariance)):
                    covariance[i, j] = covariance[j, i] = 0.0
    factor = np.zeros(covariance.shape)
    eliminate(covariance, len(covariance), 0.0, False, factor)
    seeds, count = np.zeros((len(covariance), signals, deepest)), 0
    for s in range(signals):
        for i in range(places[s], min(places[s + 1], places[s] + _SEEDED_LAGS)):
            if 1e-10 * covariance[i, i] < factor[i, i] ** 2 < np.inf:
                for t in range(signals):
                    for lag in range(deepest if places[t + 1] > places[t] else 0):
                        seeds[count, t, lag] = factor[min(places[t] + lag, places[t + 1] - 1), i]
                count += 1
    return seeds[:count]
