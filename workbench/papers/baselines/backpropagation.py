"""The steady-state network of Hinchliffe 2001, section 4.3, and its training.

Weights are one flat array: for each hidden unit its input weights, its bias and its output weight,
and then the output's bias. Signals have a row for each input and the output last.

The thesis gives the update rules but not their constants, so those below are our choice. So are
full-batch epochs, the cap on the rates, and clearing a weight's momentum when its slope turns.
"""

import numpy as np

from workbench.arrays import Floats
from workbench.compiling import inline, summing_kernel
from workbench.model.primitives import PRIMITIVES

FIRST_RATE = 0.01
LARGEST_RATE = 100.0
SPEED_UP = 1.05  # K1 of equation 4-9
SLOW_DOWN = 0.5  # K2
MOMENTUM = 0.9
ELIMINATION = 1e-5  # ξ of equation 4-10 for a weight near zero

_tanh = inline(PRIMITIVES["tanh"].value)  # vectorises, unlike the C library's


@summing_kernel
def activate(unit: Floats, signals: Floats, activity: Floats) -> None:
    """Fill `activity` with the response of one hidden unit, given its weights."""
    inputs = len(signals) - 1
    activity[:] = unit[inputs]
    for i in range(inputs):
        weight, signal = unit[i], signals[i]
        for k in range(len(activity)):
            activity[k] += weight * signal[k]
    for k in range(len(activity)):
        activity[k] = _tanh(activity[k], 0.0)


@summing_kernel
def respond(weights: Floats, signals: Floats) -> tuple[Floats, Floats]:
    """The network's output on each row, and the activity of each hidden unit."""
    units = weights[:-1].reshape(-1, len(signals) + 1)
    output = np.full(signals.shape[1], weights[-1])
    activities = np.empty((len(units), len(output)))
    for j in range(len(units)):
        activity, gain = activities[j], units[j, -1]
        activate(units[j], signals, activity)
        for k in range(len(output)):
            output[k] += gain * activity[k]
    return output, activities


@summing_kernel
def error_and_gradient(weights: Floats, signals: Floats) -> tuple[float, Floats]:
    """The mean square error, and its derivative with respect to each weight."""
    inputs, rows = len(signals) - 1, signals.shape[1]
    output, activities = respond(weights, signals)
    errors, deltas = output - signals[-1], np.empty(rows)
    gradient = np.zeros(len(weights))
    units, slopes = weights[:-1].reshape(-1, inputs + 2), gradient[:-1].reshape(-1, inputs + 2)
    for j in range(len(units)):
        activity, gain = activities[j], units[j, -1]
        for k in range(rows):
            deltas[k] = errors[k] * gain * (1 - activity[k] * activity[k])
        for i in range(inputs):
            slopes[j, i] = _dot(deltas, signals[i])
        slopes[j, -2], slopes[j, -1] = deltas.sum(), _dot(errors, activity)
    gradient[-1] = errors.sum()
    return _dot(errors, errors) / rows, gradient * (2 / rows)


@summing_kernel
def train(
    weights: Floats, training: Floats, validation: Floats, epochs: int
) -> tuple[Floats, Floats]:
    """Descend by equations 4-7 to 4-10, with ξ = ELIMINATION / (1 + weight²)².

    Gives the weights with the lowest training + validation RMS, and a row for the start and each
    epoch: the operations so far, the training RMS and the validation RMS.
    """
    inputs, size = len(training) - 1, len(weights)
    hidden = size // (inputs + 2)
    cost = training.shape[1] * (hidden * (4 * inputs + 10) + 4) + 13 * size
    weights, best, lowest = weights.copy(), weights.copy(), np.inf
    rates, steps, previous = np.full(size, FIRST_RATE), np.zeros(size), np.zeros(size)
    history = np.empty((epochs + 1, 3))
    for epoch in range(epochs + 1):
        error, gradient = error_and_gradient(weights, training)
        misses = respond(weights, validation)[0] - validation[-1]
        fitted, held_out = np.sqrt(error), np.sqrt(_dot(misses, misses) / len(misses))
        history[epoch] = (epoch + 1.0) * cost, fitted, held_out
        if fitted + held_out < lowest:
            best, lowest = weights.copy(), fitted + held_out
        for i in range(size):
            if gradient[i] * previous[i] > 0:
                rates[i] = min(rates[i] * SPEED_UP, LARGEST_RATE)
            elif gradient[i] * previous[i] < 0:
                rates[i], steps[i] = rates[i] * SLOW_DOWN, 0.0
            steps[i] = MOMENTUM * steps[i] - rates[i] * gradient[i]
            weights[i] += steps[i]
            weights[i] *= 1 - ELIMINATION / (1 + weights[i] ** 2) ** 2
        previous = gradient
    return best, history


@summing_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total
