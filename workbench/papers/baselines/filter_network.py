"""The filter-based network of Hinchliffe 2001, section 5.5.1, and its training.

Each hidden unit's activity h passes through a first-order filter of unit gain. The thesis leaves
the discrete filter open. Ours is exact under a zero-order hold, z[k] = a z[k-1] + (1 - a) h[k-1],
and starts each segment at rest. The pole a is the logistic function of a free parameter, so that
every filter is stable. The schedule of Levenberg-Marquardt is our choice too.

Weights are one flat array: for each hidden unit its input weights, its bias, its output weight and
its pole's parameter, and then the output's bias.
"""

from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import kernel
from workbench.papers.baselines.backpropagation import activate

FIRST_POLES = (0.1, 0.9)
FIRST_DAMPING = 0.01
DAMPING_FACTOR = 10.0
DAMPING_RANGE = (1e-10, 1e10)


class Samples(NamedTuple):
    """Scaled signals, with a row for each input and the output last, and their segments' bounds."""

    signals: Floats
    bounds: Ints


@kernel
def respond(weights: Floats, signals: Floats, bounds: Ints, slopes: bool) -> tuple[Floats, Floats]:
    """The free-run output and, if `slopes`, its exact derivatives with a row for each weight."""
    inputs, rows = len(signals) - 1, signals.shape[1]
    width = inputs + 3
    output = np.full(rows, weights[-1])
    jacobian = np.ones((len(weights) if slopes else 0, rows))
    activity, state = np.empty(rows), np.empty(rows)
    for first in range(0, len(weights) - 1, width):
        unit = weights[first : first + width]
        gain, pole = unit[-2], 1 / (1 + np.exp(-unit[-1]))
        activate(unit, signals, activity)
        _filter(activity, pole, bounds, state)
        output += gain * state
        if slopes:
            block, steepness = jacobian[first : first + width], gain * (1 - activity * activity)
            for i in range(inputs):
                _filter(steepness * signals[i], pole, bounds, block[i])
            _filter(steepness, pole, bounds, block[-3])
            block[-2] = state
            _filter(gain * pole * (state - activity), pole, bounds, block[-1])
    return output, jacobian


@kernel
def _filter(signal: Floats, pole: float, bounds: Ints, filtered: Floats) -> None:
    for segment in range(len(bounds) - 1):
        state = signal[bounds[segment]]
        for k in range(bounds[segment], bounds[segment + 1]):
            filtered[k] = state
            state = pole * state + (1 - pole) * signal[k]


def train(
    weights: Floats, training: Samples, validation: Samples, epochs: int
) -> tuple[Floats, Floats]:
    """Fit the free-run error by Levenberg-Marquardt, until `epochs` or until no step helps.

    Gives the weights with the lowest training + validation RMS, and a row for the start and each
    epoch: the operations so far, the training RMS and the validation RMS.
    """
    inputs, rows, size = len(training.signals) - 1, training.signals.shape[1], len(weights)
    hidden = size // (inputs + 3)
    run_cost = rows * (hidden * (2 * inputs + 6) + 3)
    normal_cost = rows * (hidden * (4 * inputs + 11) + size * (size + 3))
    solve_cost = 2 * size**3 / 3 + 2 * size**2

    measured = ~np.isnan(training.signals[-1])
    damping, error, flops = FIRST_DAMPING, _rms(weights, training), float(run_cost)
    path, history = [weights], [(flops, error, _rms(weights, validation))]
    for _ in range(epochs):
        output, jacobian = respond(weights, *training, True)
        jacobian *= measured
        curvature = jacobian @ jacobian.T
        descent = jacobian @ np.where(measured, training.signals[-1] - output, 0)
        flops += normal_cost
        while damping <= DAMPING_RANGE[1]:
            trial = weights + np.linalg.solve(curvature + damping * np.eye(size), descent)
            flops += solve_cost + run_cost
            if (trial_error := _rms(trial, training)) < error:
                break
            damping *= DAMPING_FACTOR
        else:
            break
        weights, error = trial, trial_error
        damping = max(damping / DAMPING_FACTOR, DAMPING_RANGE[0])
        path.append(weights)
        history.append((flops, error, _rms(weights, validation)))
    table = np.array(history)
    return path[table[:, 1:].sum(axis=1).argmin()], table


def _rms(weights: Floats, record: Samples) -> float:
    errors = respond(weights, *record, False)[0] - record.signals[-1]
    errors = errors[~np.isnan(record.signals[-1])]
    return float(np.sqrt(errors @ errors / len(errors)))
