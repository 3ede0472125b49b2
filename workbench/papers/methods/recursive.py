"""Recursive least squares with Bierman's U-D update (Hinchliffe 2001, appendix A.4)."""

import numpy as np

from workbench.arrays import Floats
from workbench.compiling import kernel, summing_routine, unsigned, view
from workbench.model.kernels.interpreter import close_block, open_block, restart, run_steps
from workbench.model.kernels.machine import BLOCK, ONES, build, load
from workbench.model.kernels.program import Program, Records
from workbench.model.kernels.wiring import wire


@summing_routine
def _update(factors: Floats, regressors: Floats, gain: Floats) -> float:
    """Take one sample into P = U D Uᵀ. Sets `gain` to P φ, and returns 1/(1 + φᵀ P φ).

    `factors` is a flat square: D on the diagonal, and each column of U in a row to its left.
    """
    count, variance, share = len(regressors), 1.0, 1.0
    for j in range(count):
        column, f = view(factors, j * count, j + 1), regressors[j]
        for i in range(j):
            f += column[i] * regressors[i]
        v, pull = column[j] * f, -f * share
        before, variance = variance, variance + f * v
        share = 1.0 / variance
        column[j] *= before * share
        for i in range(j):
            column[i], gain[i] = column[i] + gain[i] * pull, gain[i] + column[i] * v
        gain[j] = v
    return share


@kernel
def recursive_weights(
    program: Program, records: Records, scaling: Floats, low: float, span: float, covariance: float
) -> Floats:
    """The weights after one pass, from zero weights and P = `covariance` · I.

    The program is a bias and then terms of the form weight * tree. Each has a row (gain, offset)
    in `scaling`, and its regressor is gain * (tree + offset). The target is (output - low)/span.
    Past outputs are the model's own, each predicted with the weights just updated.
    """
    machine, count = build(program, wire(program), 1), program.terms
    load(machine, program.values)
    memory, places = machine.memory, np.full(count, ONES)
    factors, weights = np.zeros(count * count), np.zeros(count)
    regressors, gain = np.empty(count), np.empty(count)
    for j in range(count):
        factors[j * count + j] = covariance
        if j:
            places[j] = machine.nodes[machine.nodes[machine.summed[j]].right].at
    for segment in range(len(records.segments)):
        start, free, stop = records.segments[segment]
        restart(machine, records.initial[segment], np.empty((0, 0, 0)), segment)
        for first in range(start, stop, BLOCK):
            rows = min(BLOCK, stop - first)
            open_block(machine, records.signals, start, first, rows)
            for k in range(rows):
                value = (records.measured[0, first + k] - low) / span
                if first + k >= free or np.isnan(value):
                    run_steps(machine, 0, len(machine.steps), k)
                    prediction = 0.0
                    for j in range(count):
                        tree = memory[unsigned(places[j] + k)]
                        regressors[j] = scaling[j, 0] * (tree + scaling[j, 1])
                        prediction += weights[j] * regressors[j]
                    if not np.isfinite(prediction):
                        return np.full(count, np.nan)
                    if np.isnan(value):
                        value = prediction
                    else:
                        residual = (value - prediction) * _update(factors, regressors, gain)
                        for j in range(count):
                            weights[j] += gain[j] * residual
                        value -= residual
                memory[machine.signals[0, 0] + k] = low + span * value
            close_block(machine)
    return weights
