"""The one estimator: an iterated extended Kalman filter, for warm-up, prediction and gaps.

At each sample the unknowns are the past and each line's noise. They are corrected until the step
from them gives the measured outputs, so the new state is always one that the model can reach.
Where a measurement fits two states, as through a square, the filter may grow sure of the wrong one.
So once a correction has proved nonlinear, a surprise far beyond all others brings back the prior.
"""

from typing import NamedTuple

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.compiling import kernel, routine, summing_routine
from workbench.model.kernels.program import Program, Records
from workbench.model.kernels.stepper import Stepper, advance, linearise, slot_states, stepper
from workbench.model.kernels.wiring import copy, fill, wire

ITERATIONS = 8
SETTLED = 1e-8  # of the squared misfit: a correction that leaves less is complete
TRUSTED = 1e-5  # one that leaves more has failed, and makes the state no surer
DOUBT = 1e-11  # the share of a variance that no measurement removes, which outweighs round-off
LOST = 100.0  # times the worst squared surprise so far: a nonlinear estimate has gone astray


class Kalman(NamedTuple):
    """The unknowns of one sample: the state, then the noises.

    They have the covariance `before` the measurement and `after` it. `shift` is the correction that
    stands, and `aim` the next to try. `mean` is the uncorrected state, and `spreads` scale its
    prior. Each output has what is `measured`, its `surprises` and their variance `scales`, and the
    largest of its `sizes` so far.
    """

    before: Floats
    after: Floats
    work: Floats
    shift: Floats
    aim: Floats
    gain: Floats
    mean: Floats
    spreads: Floats
    measured: Floats
    surprises: Floats
    scales: Floats
    sizes: Floats


@summing_routine
def _update(kalman: Kalman, step: Stepper, first: bool) -> None:
    """Set `aim` and `after` from the step as linearised at `shift`, one output at a time."""
    after, aim, gain, width = kalman.after, kalman.aim, kalman.gain, len(kalman.aim)
    measured = kalman.measured
    fill(aim, 0.0)
    for i in range(width):
        copy(after[i], kalman.before[i])
    for j in range(len(measured)):
        line = len(step.noise) - len(measured) + j
        slopes, innovation, variance = step.jacobian[line], measured[j] - step.now[line], 0.0
        fill(gain, 0.0)
        for i in range(width):
            if slopes[i] != 0.0:
                innovation -= slopes[i] * (aim[i] - kalman.shift[i])
                for n in range(width):
                    gain[n] += slopes[i] * after[i, n]
        for i in range(width):
            variance += slopes[i] * gain[i]
        usable = 0.0 < variance < np.inf and abs(innovation) < np.inf
        if first:
            kalman.scales[j], kalman.surprises[j] = variance if usable else np.inf, innovation
        for i in range(width if usable else 0):
            aim[i] += gain[i] * (innovation / variance)
            for n in range(width if gain[i] != 0.0 else 0):
                after[i, n] -= gain[i] * gain[n] * ((1.0 - DOUBT) / variance)


@routine
def _misfit(kalman: Kalman, step: Stepper) -> float:
    """The outputs' squared errors over their first variances: NaN if a signal is undefined."""
    measured, misfit = kalman.measured, 0.0
    outputs = step.now[len(step.noise) - len(measured) :]
    for value in step.now:
        misfit += 0.0 * value
    for j in range(len(measured)):
        if kalman.scales[j] < np.inf:
            misfit += (measured[j] - outputs[j]) ** 2 / kalman.scales[j]
    return misfit


@routine
def _try(
    kalman: Kalman,
    step: Stepper,
    which: Ints,
    shift: Floats,
    signals: Floats,
    start: int,
    row: int,
) -> float:
    """Step by the nodes `which` from the unknowns at `shift`, and return the misfit."""
    places = step.wiring.places
    for s in range(len(step.now)):
        for i in range(places[s], places[s + 1]):
            step.past[s, i - places[s]] = kalman.mean[i] + shift[i]
    for line in range(len(step.noise)):
        if step.noises[line] >= 0:
            step.noise[line] = shift[step.noises[line]]
    advance(step, which, signals, start, row, False)
    linearise(step, step.live, False, False)
    return _misfit(kalman, step)


@routine
def _correct(
    kalman: Kalman,
    step: Stepper,
    signals: Floats,
    start: int,
    row: int,
) -> bool:
    """Gauss-Newton steps from the first `_update`, halved where they lead no closer.

    Returns whether it took more than one.
    """
    misfit = first = _misfit(kalman, step)
    closer, tries = True, 0
    while first > 0.0 and tries < ITERATIONS:
        found, tries = _try(kalman, step, step.live, kalman.aim, signals, start, row), tries + 1
        closer = found < misfit
        if closer:
            misfit = found
            copy(kalman.shift, kalman.aim)
            if misfit <= SETTLED * first + 1e-12 or tries == ITERATIONS:
                break
            _update(kalman, step, False)
        else:
            for i in range(len(kalman.aim)):
                kalman.aim[i] = 0.5 * (kalman.aim[i] + kalman.shift[i])
    if not closer:
        _try(kalman, step, step.live, kalman.shift, signals, start, row)
    if not misfit <= TRUSTED * (first + 1.0):
        for i in range(len(kalman.after)):
            copy(kalman.after[i], kalman.before[i])
    return tries > 1


@routine
def _doubt(kalman: Kalman, prior: Floats) -> None:
    """Add the prior to the state's covariance."""
    spreads = kalman.spreads
    for i in range(len(spreads)):
        for j in range(len(spreads)):
            kalman.before[i, j] += spreads[i] * prior[i, j] * spreads[j]


@summing_routine
def _predict(kalman: Kalman, step: Stepper) -> None:
    """Make the signals the newest past, and set `before` to F `after` Fᵀ."""
    places, states, width = step.wiring.places, len(kalman.mean), len(kalman.aim)
    work = kalman.work
    for s in range(len(step.now)):
        past, slopes = step.past[s], step.jacobian[s]
        for lag in range(step.wiring.depths[s] - 1, 0, -1):
            past[lag] = past[lag - 1]
        past[0] = step.now[s]
        for i in range(places[s], places[s + 1]):
            kalman.mean[i] = past[i - places[s]]
            if i > places[s]:
                copy(work[i], kalman.after[i - 1])
                continue
            fill(work[i], 0.0)
            for j in range(width):
                for n in range(width if slopes[j] != 0.0 else 0):
                    work[i, n] += slopes[j] * kalman.after[j, n]
    for s in range(len(step.now)):
        for j in range(places[s], places[s + 1]):
            for i in range(j, states):
                total = work[i, j - 1] if j > places[s] else 0.0
                for n in range(width if j == places[s] else 0):
                    total += work[i, n] * step.jacobian[s, n]
                kalman.before[i, j] = kalman.before[j, i] = total


@routine
def _begin(
    kalman: Kalman,
    step: Stepper,
    program: Program,
    records: Records,
    start: int,
    starts: Floats,
    unscaled: Flags,
) -> None:
    """Put the past at `starts` and the filters at rest, and find what scales each state's prior."""
    lines, places = len(program.lines), step.wiring.places
    fill(step.noise, 0.0)
    for s in range(lines):
        fill(step.past[s], starts[s])
    advance(step, step.nodes, records.signals, start, start, True)
    size = 0.0
    for measured in records.measured:
        size = abs(measured[start]) if abs(measured[start]) > size else size
    for s in range(len(step.now)):
        if s >= lines:
            fill(step.past[s], step.now[s])
        spread = 1.0 + size + abs(step.past[s, 0]) if unscaled[s] else 1.0
        if s < lines and program.lines[s].exact:
            spread *= np.isnan(records.measured[program.lines[s].anchor, start])
        fill(kalman.spreads[places[s] : places[s + 1]], spread)
        fill(kalman.mean[places[s] : places[s + 1]], step.past[s, 0])
    for i in range(len(kalman.before)):
        fill(kalman.before[i], 0.0)


@routine
def _follow(
    kalman: Kalman,
    step: Stepper,
    program: Program,
    records: Records,
    segment: int,
    starts: Floats,
    prior: Floats,
    unscaled: Flags,
    lines: Ints,
    result: Floats,
    states: Floats,
    innovations: Floats,
) -> None:
    """`track` in one segment."""
    measured, sizes, outputs = kalman.measured, kalman.sizes, len(kalman.measured)
    start = records.segments[segment, 0]
    _begin(kalman, step, program, records, start, starts, unscaled)
    fill(sizes, 0.0)
    bent, worst = False, 1.0
    for row in range(start, records.segments[segment, 1]):
        # While the step reads from before the start, what it seems to show is not kept as sure.
        if row - start <= step.wiring.memory:
            _doubt(kalman, prior)
        for j in range(outputs):
            measured[j] = records.measured[j, row]
            sizes[j] = abs(measured[j]) if abs(measured[j]) > sizes[j] else sizes[j]
        for i in range(len(program.lines)):
            line, at = program.lines[i], step.noises[i]
            if at >= 0:
                size = sizes[line.relative] if line.relative >= 0 else 1.0
                kalman.before[at, at] = (line.noise * size) ** 2
        fill(kalman.shift, 0.0)
        _try(kalman, step, step.nodes, kalman.shift, records.signals, start, row)
        for j in range(outputs):
            result[j, row] = step.now[len(program.lines) - outputs + j]
        _update(kalman, step, True)
        surprise = _misfit(kalman, step) if bent else 0.0
        if surprise > LOST * worst:
            _doubt(kalman, prior)
            _update(kalman, step, True)
        worst = surprise if surprise > worst else worst
        bent |= _correct(kalman, step, records.signals, start, row)
        for i in range(len(program.lines)):
            if program.lines[i].exact and not np.isnan(measured[program.lines[i].anchor]):
                step.now[i] = measured[program.lines[i].anchor]
                fill(step.jacobian[i], 0.0)  # it is known, even if the model cannot reach it
        for j in range(len(lines)):
            result[outputs + j, row] = step.now[lines[j]]
        _predict(kalman, step)
        if len(states):
            copy(states[row], kalman.mean)
        if len(innovations):
            copy(innovations[row, 0], kalman.surprises)
            copy(innovations[row, 1], kalman.scales)


@kernel
def track(
    program: Program,
    records: Records,
    starts: Floats,
    prior: Floats,
    unscaled: Flags,
    lines: Ints,
    result: Floats,
    states: Floats,
    innovations: Floats,
) -> Floats:
    """Follow each segment through its warm-up, and return the `pasts` at its end.

    `result` is as in `interpreter.run`, and `prior` and `unscaled` are from `state_prior`. Unless
    they are empty, `states` gets the corrected state after each row, and `innovations` each
    measurement's surprise and its variance: [row, 2, output].
    """
    count, outputs, width = wire(program).places[-1], len(records.measured), len(prior)
    for line in program.lines:
        width += line.noise != 0.0
    step, column = stepper(program, width), count
    slot_states(step)
    for i in range(len(program.lines)):
        if program.lines[i].noise != 0.0:
            step.noises[i], column = column, column + 1
    squares = np.zeros((width, width)), np.zeros((width, width)), np.zeros((count, width))
    unknowns = np.zeros(width), np.zeros(width), np.zeros(width)
    seen = np.zeros(outputs), np.zeros(outputs), np.zeros(outputs), np.zeros(outputs)
    kalman = Kalman(*squares, *unknowns, np.zeros(count), np.zeros(count), *seen)
    pasts = np.zeros((len(records.segments), len(step.past), step.past.shape[1]))
    for segment in range(len(records.segments)):
        _follow(
            kalman,
            step,
            program,
            records,
            segment,
            starts[segment],
            prior,
            unscaled,
            lines,
            result,
            states,
            innovations,
        )
        for s in range(len(step.past)):
            copy(pasts[segment, s], step.past[s])
    return pasts
