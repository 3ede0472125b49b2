"""Free run and k-step prediction of an equation on aligned signals."""

from collections.abc import Mapping

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.equation import Equation
from workbench.expression.nodes import Call, Node, Number, Signal, map_signals, walk
from workbench.kernels.interpreter import run
from workbench.kernels.program import Program, Records, assemble, opened
from workbench.primitives import FILTERS

RUNAWAY = 1e9  # an output this many times what its inputs alone can drive has diverged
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


def warm_rows(records: Records) -> Ints:
    """The samples of every warm-up."""
    starts, lengths = records.segments[:, 0], records.segments[:, 1] - records.segments[:, 0]
    rows: Ints = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
    return rows


def evaluate(program: Program, records: Records) -> Floats:
    """The program's value at every sample, with past outputs read from the signals."""
    return run(opened(program), records._replace(segments=records.segments[:, [0, 0, 2]].copy()))


def slowest_decay(equation: Equation) -> float:
    """The factor by which the equation's slowest filter forgets in one sample; 0 if it has none."""
    calls = [node for _, node in walk(equation.expression) if isinstance(node, Call)]
    taus = [node.args[1] for node in calls if node.name in FILTERS]
    return max((float(np.exp(-1 / t.value)) for t in taus if isinstance(t, Number)), default=0.0)


def free_run(program: Program, records: Records) -> Floats:
    """The simulated output, with the warm-up's measured rows as measured."""
    return _as_measured(run(program, records), records, warm_rows(records))


def _as_measured(values: Floats, records: Records, rows: Ints) -> Floats:
    rows = rows[~np.isnan(records.measured[rows])]
    values[rows] = records.measured[rows]
    return values


def steps_ahead(
    equation: Equation, columns: Mapping[str, int], records: Records, horizon: int
) -> Floats:
    """At each sample, the free run from the outputs measured `horizon` samples before it.

    One pass over all samples takes each of their predictions a step further.
    """
    starts, stops = records.segments[:, 0], records.segments[:, 2]
    tracking = records._replace(segments=np.column_stack([starts, stops, stops]))
    prediction = run(assemble(equation.terms, columns), tracking)
    if horizon > 1:
        known = np.where(np.isnan(records.measured), prediction, records.measured)
        # Each lag of the output becomes a signal of its own, so that it can hold predictions.
        lags = [lag for name, lag in equation.signals if name == equation.output]
        rows = {**columns, **{f"\0{lag}": len(columns) + i for i, lag in enumerate(lags)}}

        def detach(signal: Signal) -> Node:
            return Signal(f"\0{signal.lag}", signal.lag) if signal.name not in columns else signal

        program = assemble([map_signals(term, detach) for term in equation.terms], rows)

        def advance(past: list[Floats]) -> Floats:
            outputs = [past[-min(lag, len(past))] for lag in lags]
            signals = np.vstack([records.signals[:-1], *outputs, known])
            return evaluate(program, records._replace(signals=signals))

        past, decay = [known], slowest_decay(equation)
        offset = prediction - advance(past) if decay else np.zeros(len(known))
        offset[starts] = known[starts] - prediction[starts]
        for _ in range(horizon - 1):
            prediction[starts] = known[starts]
            past = [*past[-max(lags, default=1) :], prediction]
            offset[1:], offset[starts] = decay * offset[:-1], offset[starts]
            prediction = advance(past) + offset
    return _as_measured(prediction, records, warm_rows(records))


def resting_guesses(equation: Equation) -> list[float]:
    """Where to look for a steady state: at any level c that stands as `y - c`, then further out."""
    guesses = []
    for _, node in walk(equation.expression):
        match node:
            case Call("add", (Signal(equation.output), Number(value))):
                guesses.append(-value)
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


def first_divergence(program: Program, records: Records, values: Floats) -> int | None:
    """The first sample at which `values` is not finite or has run away, if there is one."""
    start = float(np.nan_to_num(np.abs(records.initial)).max())
    if max(values.max(), -values.min()) <= RUNAWAY * max(start, abs(values[0])) < np.inf:
        return None
    signals = records.signals.copy()
    signals[-1] = np.repeat(records.initial, records.segments[:, 2] - records.segments[:, 0])
    driven = np.abs(evaluate(program, records._replace(signals=signals)))
    bad = ~(np.abs(values) / RUNAWAY <= np.max(driven[np.isfinite(driven)], initial=start))
    return int(bad.argmax()) if bad.any() else None
