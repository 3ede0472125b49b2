"""Free run and k-step prediction of an equation on aligned signals."""

import math
from collections import deque
from collections.abc import Mapping

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.model.equation import Equation
from workbench.model.expression.nodes import Call, Node, Number, Signal, map_signals, walk
from workbench.model.kernels.interpreter import run
from workbench.model.kernels.program import Program, Records, assemble, opened
from workbench.model.primitives import FILTERS

NEWTON_STEPS = 60


def warmed(signals: Floats, bounds: Ints, warmup: int, *, wait: bool = False) -> Records:
    """Records that feed back the first `warmup` outputs of each segment.

    Each segment starts from the first output measured in its warm-up, or from NaN if there is
    none. With `wait`, a warm-up lasts at least until an output has been measured.
    """
    starts, stops, measured = bounds[:-1], bounds[1:], signals[-1]
    free, first = starts + np.minimum(min(warmup, len(measured)), stops - starts), starts
    if np.isnan(measured[starts]).any():
        known = np.append(np.flatnonzero(~np.isnan(measured)), len(measured))
        first = known[np.searchsorted(known, starts)]
    if wait:
        free = np.maximum(free, np.minimum(first + 1, stops))
    initial = np.where(first < free, measured[np.minimum(first, stops - 1)], np.nan)
    return Records(signals, measured, np.column_stack([starts, free, stops]), initial)


def _spans(starts: Ints, stops: Ints) -> Ints:
    """The samples from each start up to its stop."""
    lengths = stops - starts
    rows: Ints = np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    return rows


def warm_rows(records: Records) -> Ints:
    """The samples of every warm-up."""
    return _spans(records.segments[:, 0], records.segments[:, 1])


def root_mean_square(errors: Floats) -> float:
    """The RMS of the errors that are not NaN, even where their squares would overflow."""
    scale = 2.0 ** (math.frexp(np.nanmax(np.abs(errors)))[1] - 1)  # a power of two loses no digit
    return scale * math.sqrt(np.nanmean((errors / scale) ** 2))


def evaluate(program: Program, records: Records) -> Floats:
    """The program's value at every sample, with past outputs read from the signals."""
    return run(opened(program), records._replace(segments=records.segments[:, [0, 0, 2]].copy()))


def _nodes(equation: Equation) -> list[Node]:
    return [node for term in equation.terms for _, node in walk(term)]


def slowest_decay(equation: Equation) -> float:
    """The factor by which the equation's slowest filter forgets in one sample; 0 if it has none."""
    taus = [n.args[1] for n in _nodes(equation) if isinstance(n, Call) and n.name in FILTERS]
    return max((float(np.exp(-1 / t.value)) for t in taus if isinstance(t, Number)), default=0.0)


def free_run(program: Program, records: Records) -> Floats:
    """The simulated output, with the warm-up's measured rows as measured."""
    values, rows = run(program, records), warm_rows(records)
    rows = rows[~np.isnan(records.measured[rows])]
    values[rows] = records.measured[rows]
    return values


def steps_ahead(
    equation: Equation, columns: Mapping[str, int], records: Records, horizon: int
) -> Floats:
    """At each sample, the free run from the outputs measured up to `horizon` samples before it.

    The warm-up's outputs are always known, so the first samples are those of the plain free run.
    """
    program, count = assemble(equation.terms, columns), len(records.measured)
    (starts, free, stops), horizon = records.segments.T, min(horizon, count)
    bounds = np.append(starts, count)
    first = warmed(records.measured[None], bounds, 0, wait=True)
    ends = np.minimum(np.maximum(free, first.segments[:, 1] - 1) + horizon, stops)
    early = _spans(starts, ends)
    values = free_run(program, records._replace(segments=np.column_stack([starts, free, ends])))
    if len(early) == count:
        return values
    tracking = records._replace(
        segments=np.column_stack([starts, stops, stops]), initial=first.initial
    )
    prediction = run(program, tracking)
    if horizon > 1:
        with np.errstate(all="ignore"):
            prediction = _further(equation, columns, tracking, prediction, horizon, early)
    prediction[early] = values[early]
    return prediction


def _further(
    equation: Equation,
    columns: Mapping[str, int],
    tracking: Records,
    prediction: Floats,
    horizon: int,
    unused: Ints,
) -> Floats:
    """Take every one-step `prediction` on to `horizon` steps, a step in each pass over them all."""
    # Each lag of the output becomes a signal of its own, so that it can hold predictions.
    lags, count = equation.output_lags, len(prediction)
    detached = {Signal(equation.output, lag): Signal(f"\0{lag}") for lag in lags}
    terms = [map_signals(term, lambda each: detached.get(each, each)) for term in equation.terms]
    rows = {signal.name: len(columns) + i for i, signal in enumerate(detached.values())}
    program = assemble(terms, {**columns, **rows})
    records = tracking._replace(
        signals=np.vstack([tracking.signals[:-1], np.empty((len(lags), count))])
    )
    fed_back, (starts, _, stops) = records.signals[len(columns) :], tracking.segments.T
    known = np.where(np.isnan(tracking.measured), prediction, tracking.measured)
    for signal, lag in zip(fed_back, lags, strict=True):
        ends = np.minimum(starts + lag, stops)
        signal[:] = np.roll(known, lag)
        signal[_spans(starts, ends)] = np.repeat(tracking.initial, ends - starts)

    decay, past = slowest_decay(equation), deque([prediction], max(lags, default=1))
    offset = prediction - evaluate(program, records) if decay else np.zeros(count)
    for step in range(1, horizon):
        for signal, lag in zip(fed_back, lags, strict=True):
            if lag <= step:
                signal[lag:] = past[-lag][:-lag]
        prediction = evaluate(program, records)
        if decay:
            prediction[step:] += decay**step * offset[:-step]
        if step % 16 == 0 and len(past) == past.maxlen:
            change = np.delete(np.abs(prediction - past[0]), unused).max()
            if change <= 1e-15 * np.nanmax(np.abs(tracking.measured)):
                break  # the model has forgotten the measurements, so a longer horizon is the same
        past.append(prediction)
    return prediction


def resting_guesses(equation: Equation) -> list[float]:
    """Where to look for a steady state: at any level c that stands as `y - c`, then further out."""
    guesses = []
    for node in _nodes(equation):
        match node:
            case Call("add" | "sub" as name, (Signal(equation.output), Number(value))):
                guesses.append(value if name == "sub" else -value)
    return [*guesses, 0.0, *(sign * 10.0**power for power in range(7) for sign in (1, -1))]


def resting_outputs(equation: Equation, columns: Mapping[str, int], inputs: Floats) -> Floats:
    """The steady state for each column of constant `inputs`, or NaN where there is none.

    Newton's method solves y = f(y) from each of `resting_guesses` in turn. A solution counts if
    f'(y) < 1 there, for otherwise the output drifts or runs away from it.
    """
    count = inputs.shape[1]
    signals, program = np.vstack([inputs, np.zeros(count)]), assemble(equation.terms, columns)
    records = warmed(signals, np.arange(count + 1), 0)

    def surplus(level: Floats) -> Floats:
        signals[-1] = level
        return evaluate(program, records) - level

    found = np.full(count, np.nan)
    with np.errstate(all="ignore"):
        for guess in resting_guesses(equation):
            level = np.full(count, guess)
            for _ in range(NEWTON_STEPS):
                here = surplus(level)
                nudge = 1e-6 * (np.abs(level) + np.abs(here)) + 1e-12
                slope = (surplus(level + nudge) - here) / nudge
                step = here / slope
                level = level - step
                if not (np.abs(step) > 1e-14 * np.abs(level)).any():
                    break
            settled = (np.abs(step) <= 1e-9 * np.abs(level) + 1e-15) & (slope < -1e-8)
            found = np.where(np.isnan(found) & settled, level, found)
            if not np.isnan(found).any():
                break
    return found
