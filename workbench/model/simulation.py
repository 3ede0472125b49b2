"""Free run and prediction of a program on records.

They differ only in which outputs the estimator may see. Where it has nothing to weigh, because the
state is all measured, the interpreter takes each measurement as it is.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.model import steady
from workbench.model.expression.nodes import Node, Signal, map_signals, signals
from workbench.model.kernels import estimator, interpreter
from workbench.model.kernels.prior import state_prior
from workbench.model.kernels.program import (
    INPUT,
    LINE,
    ROUNDING,
    Program,
    Records,
    assemble,
    opened,
)
from workbench.model.kernels.wiring import wire
from workbench.model.step import Step

NO_PASTS, _NO_LINES, _NO_STATES = np.empty((0, 0, 0)), np.empty(0, np.int64), np.empty((0, 0))
_FORGETTING = 64  # a horizon from which it pays to ask whether a longer one differs


def warmed(
    signals: Floats, bounds: Ints, warmup: int, outputs: int = 1, *, wait: bool = False
) -> Records:
    """Records in which the first `warmup` rows of each segment show their outputs.

    Each output starts from the first value measured in its warm-up, or from NaN if there is none.
    With `wait`, a warm-up lasts at least until an output has been measured.
    """
    starts, stops, measured = bounds[:-1], bounds[1:], signals[len(signals) - outputs :]
    free = starts + np.minimum(min(warmup, measured.shape[1]), stops - starts)
    firsts = np.tile(starts, (outputs, 1))
    for first, values in zip(firsts, measured, strict=True):
        if np.isnan(values[starts]).any():
            known = np.append(np.flatnonzero(~np.isnan(values)), len(values))
            first[:] = known[np.searchsorted(known, starts)]
    if wait:
        free = np.maximum(free, np.minimum(firsts.min(axis=0) + 1, stops))
    found = np.take_along_axis(measured, np.minimum(firsts, stops - 1), axis=1)
    initial = np.ascontiguousarray(np.where(firsts < free, found, np.nan).T)
    return with_segments(
        Records(signals, measured, bounds, initial, True), np.column_stack([starts, free, stops])
    )


def with_segments(records: Records, segments: Ints) -> Records:
    """`records` with other warm-ups."""
    warm = records.measured[:, spans(segments[:, 0], segments[:, 1])]
    return records._replace(segments=np.ascontiguousarray(segments), dense=not np.isnan(warm).any())


def unwarmed(records: Records) -> Records:
    """`records` with no warm-up: every segment runs free from its initial outputs."""
    return records._replace(segments=records.segments[:, [0, 0, 2]].copy(), dense=True)


def scored_from(records: Records, rows: int) -> Records:
    """`records` for a fit of the start too, in which only the first `rows` go unscored."""
    starts, _, stops = records.segments.T
    segments = np.column_stack([starts, np.minimum(starts + rows, stops), stops])
    return records._replace(segments=segments, dense=False)


def spans(starts: Ints, stops: Ints) -> Ints:
    """The samples from each start up to its stop."""
    lengths = stops - starts
    rows: Ints = np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    return rows


def warm_rows(records: Records) -> Ints:
    """The samples of every warm-up."""
    return spans(records.segments[:, 0], records.segments[:, 1])


def scored(records: Records) -> Flags:
    """Which outputs are measured after a warm-up: [output, row]."""
    flags: Flags = ~np.isnan(records.measured)
    flags[:, warm_rows(records)] = False
    return flags


def weighed(records: Records, weights: Floats | None, absolute: bool = False) -> Records:
    """`records` for a fit in which the rows have `weights`, of squared or `absolute` errors."""
    if weights is not None:
        records = records._replace(weights=np.sqrt(weights))
    if absolute:
        spreads = np.ma.masked_invalid(records.measured).std(axis=1).filled(0.0)
        records = records._replace(scales=np.where(spreads > 0, spreads, 1.0))
    return records


def residuals(records: Records, run: Floats, natural: bool = False) -> Floats:
    """The errors whose squares a fit adds up, [output, row], and NaN where nothing is measured.

    Under an absolute loss, `natural` ones have the deviation of Gaussian errors of the same size.
    """
    errors: Floats = records.measured - run[: len(records.measured)]
    if len(records.scales):
        errors /= np.sqrt(np.abs(errors) / records.scales[:, None] + ROUNDING)
    if len(records.weights):
        errors *= records.weights
    if natural and len(records.scales):
        squares = np.ma.masked_where(~scored(records), errors**2).mean(axis=1).filled(0.0)
        errors *= (np.sqrt(np.pi / 2 * squares) / records.scales)[:, None]
    return errors


def root_mean_square(errors: Floats) -> float:
    """The RMS of the errors that are not NaN, even where their squares would overflow."""
    scale = 2.0 ** (math.frexp(np.nanmax(np.abs(errors)))[1] - 1)  # a power of two loses no digit
    return scale * math.sqrt(np.nanmean((errors / scale) ** 2))


def run(
    program: Program,
    records: Records,
    starts: Floats,
    pasts: Floats = NO_PASTS,
    lines: Ints = _NO_LINES,
) -> Floats:
    """The outputs, and then other `lines`, from a given start and with no estimator."""
    result = np.empty((len(records.measured) + len(lines), records.rows))
    interpreter.run(program, records, starts, pasts, False, lines, result)
    return result


def evaluate(program: Program, records: Records) -> Floats:
    """The value of a one-line program at every sample, with past outputs read from the signals."""
    values: Floats = run(opened(program), records, records.initial)[0]
    return values


def tabulated(tree: Node, columns: Mapping[str, Floats]) -> Floats:
    """The value of a tree on each row of some columns."""
    signals, ranges = np.array([*columns.values()]), np.zeros((len(columns), 2))
    blank = Program(_NO_LINES, ranges[:, 0], 0, np.zeros(1, LINE), np.zeros((1, 1)), ranges)
    program = assemble([tree], {name: row for row, name in enumerate(columns)}, blank)
    records = Records(
        signals, signals[:1], np.array([[0, 0, signals.shape[1]]]), blank.prior, False
    )
    values: Floats = run(program, records, records.initial)[0]
    return values


def is_measured(program: Program, records: Records) -> bool:
    """Whether the warm-ups leave nothing to estimate."""
    if program.has_filters:
        return bool((records.segments[:, 0] == records.segments[:, 1]).all())
    if records.dense and len(program.lines) == 1:
        return True
    return not (steady.remembered(program) & ~(program.lines["exact"] & records.dense)).any()


def estimated(program: Program, records: Records, lines: Sequence[int] = ()) -> Floats:
    """Each output at every sample, before that sample is measured; and then other `lines`.

    The estimator follows each warm-up, and the model runs free from there.
    """
    starts = steady.starts(program, records)
    shown = np.array(lines, np.int64) if lines else _NO_LINES
    if is_measured(program, records) or np.isnan(records.initial).all():
        return run(program, records, starts, lines=shown)
    result = np.empty((len(records.measured) + len(shown), records.rows))
    prior = state_prior(program)
    pasts = estimator.track(program, records, starts, *prior, shown, result, _NO_STATES, NO_PASTS)
    interpreter.run(program, records, starts, pasts, True, shown, result)
    return result


def free_run(program: Program, records: Records, lines: Sequence[int] = ()) -> Floats:
    """`estimated`, with the outputs that the warm-ups measure as measured."""
    values, rows = estimated(program, records, lines), warm_rows(records)
    for simulated, measured in zip(values, records.measured, strict=False):
        known = rows[~np.isnan(measured[rows])]
        simulated[known] = measured[known]
    return values


class Tracked(NamedTuple):
    """The estimator's way through all the rows, from its `starts`.

    `states` has the corrected state after each row. `innovations` has what was new in each
    measurement, given all before it, and `variances` how large that was expected to be: infinite
    where nothing was measured. Both are indexed [output, row].
    """

    starts: Floats
    states: Floats
    innovations: Floats
    variances: Floats


def tracked(program: Program, records: Records, keep_states: bool = False) -> Tracked:
    """Show the estimator every measurement."""
    records, outputs = with_segments(records, records.segments[:, [0, 2, 2]]), len(records.measured)
    starts, (prior, unscaled) = steady.starts(program, records), state_prior(program)
    states = np.empty((records.rows, len(prior))) if keep_states else _NO_STATES
    found, result = np.empty((records.rows, 2, outputs)), np.empty(records.measured.shape)
    estimator.track(program, records, starts, prior, unscaled, _NO_LINES, result, states, found)
    return Tracked(starts, states, found[:, 0].T, found[:, 1].T)


def steps_ahead(
    program: Program, step: Callable[[], Step], records: Records, horizon: int
) -> Floats:
    """At each sample, the free run from the outputs measured up to `horizon` samples before it.

    The warm-up's outputs are always known, so the first samples are those of the plain free run.
    `step` gives the step that `program` is of.
    """
    horizon = min(horizon, records.rows)
    (starts, free, stops), outputs = records.segments.T, len(records.measured)
    bounds = np.append(starts, records.rows)
    known = warmed(records.measured, bounds, 0, outputs, wait=True)
    ends = np.minimum(np.maximum(free, known.segments[:, 1] - 1) + horizon, stops)
    early = spans(starts, ends)
    values = free_run(program, records._replace(segments=np.column_stack([starts, free, ends])))
    if len(early) == records.rows:
        return values
    initial = np.where(np.isnan(records.initial), known.initial, records.initial)
    tracking = with_segments(records._replace(initial=initial), records.segments[:, [0, 2, 2]])
    if horizon == 1:
        prediction = estimated(program, tracking)
    else:
        with np.errstate(all="ignore"):
            prediction = _further(program, step(), tracking, horizon, early)
    prediction[:, early] = values[:, early]
    return prediction


def _further(program: Program, step: Step, tracking: Records, horizon: int, unused: Ints) -> Floats:
    """Take the estimate after every row on by `horizon` steps, one in each pass over them all."""
    (unfiltered, filters), inputs = step.unfiltered(), len(program.ranges)
    read = [leaf.name for leaf in signals(*step.trees) if leaf.name in step.inputs]
    columns = dict(zip(read, program.code[program.code[:, 0] == INPUT, 1].tolist(), strict=True))
    depths = {
        name: lag for name, lag in unfiltered.depths.items() if lag and name in unfiltered.places
    }
    numbers = {name: s for s, name in enumerate([*step.places, *filters]) if name in depths}
    if is_measured(program, tracking):
        starts, anchors = steady.starts(program, tracking), program.lines["anchor"]
        pasts = {name: tracking.measured[anchors[s], :, None] for name, s in numbers.items()}
    else:
        (starts, states, *_), places = tracked(program, tracking, True), wire(program).places
        pasts = {name: states[:, places[s] : places[s + 1]] for name, s in numbers.items()}

    # Each lag of a line becomes an input of its own, so that it can hold a column of predictions.
    detached: dict[Signal, str] = {}

    def detach(signal: Signal) -> Node:
        lagged = signal.lag and signal.name in depths
        return Signal(detached.setdefault(signal, f"\0past {len(detached)}")) if lagged else signal

    lines = [
        line._replace(terms=tuple(map_signals(t, detach) for t in line.terms))
        for line in unfiltered.lines
    ]
    rows = {name: inputs + i for i, name in enumerate(detached.values())}
    flat = replace(unfiltered, lines=tuple(lines)).program({**columns, **rows})
    held = np.vstack([tracking.signals[:inputs], np.zeros((len(rows), tracking.rows))])
    records, outputs = unwarmed(tracking)._replace(signals=held), len(tracking.measured)
    shown = np.array([unfiltered.places[name] for name in depths], np.int64)
    zeros, (first, _, stops) = np.zeros((len(starts), len(lines))), tracking.segments.T

    passes: list[Floats] = []
    for done in range(horizon):
        for column, (name, lag) in zip(held[inputs:], detached, strict=True):
            if lag <= done:
                column[lag:] = passes[-lag][outputs + list(depths).index(name), :-lag]
                continue
            place = min(lag - done, pasts[name].shape[1]) - 1
            column[:] = np.roll(pasts[name][:, place], back := lag - place)
            if numbers[name] < starts.shape[1]:
                ends = np.minimum(first + back, stops)
                column[spans(first, ends)] = np.repeat(starts[:, numbers[name]], ends - first)
        passes = [
            *passes[-max(depths.values(), default=1) :],
            run(flat, records, zeros, lines=shown),
        ]
        if done % _FORGETTING == _FORGETTING - 1 and done >= len(passes):
            change = np.delete(np.abs(passes[-1] - passes[0]), unused, axis=1).max(axis=1)
            if (change <= 1e-15 * np.abs(np.delete(passes[-1], unused, axis=1)).max(axis=1)).all():
                break  # the model has forgotten the measurements, so a longer horizon is the same
    return passes[-1][:outputs]
