"""Tells a run that has blown up from one that is only large.

A run is suspect once it strays much further than its start and its inputs explain, even if they
were integrated. It has diverged if it then goes on growing exponentially when the same inputs are
repeated. So integrators, and growth that levels off, are results; unstable modes are not.
"""

import numpy as np

from workbench.arrays import Floats
from workbench.model import simulation, steady
from workbench.model.kernels.program import Program, Records

LEVELS = 100.0  # a run within this many times a known output is never suspect
PUSHES = 1_000  # nor is one within this many of the largest first move, plus two for each sample
REPEATS, GROWTH = 5, 1e4  # a power of time up to the fifth grows by less in five times as long
HOPELESS = 1e12  # this far past suspicion, even a run that comes back is no result
_GLANCE = 256  # rows whose inputs stand for all


def first_divergence(
    program: Program, records: Records, values: Floats, levels: Floats
) -> int | None:
    """The first sample at which an output of `values` has run away or is not finite, if any.

    `levels` are the magnitudes that the outputs are known to reach. A segment that is all warm-up,
    and has no measurement, has nothing to be judged by.
    """
    (starts, free, stops), unmeasured = records.segments.T, np.isnan(records.initial).all(axis=1)
    highs, lows = (way.reduceat(values, starts, axis=1).T for way in (np.maximum, np.minimum))
    peaks, known = np.maximum(highs, -lows), np.fmax(np.abs(records.initial), levels)
    suspect = ~(peaks <= LEVELS * known).all(axis=1) & ~(unmeasured & (free == stops))
    for segment in np.flatnonzero(suspect):
        rows = slice(starts[segment], stops[segment])
        alone = Records(
            np.ascontiguousarray(records.signals[:, rows]),
            np.ascontiguousarray(records.measured[:, rows]),
            records.segments[segment : segment + 1] - rows.start,
            records.initial[segment : segment + 1],
            records.dense,
        )
        with np.errstate(all="ignore"):
            row = _runaway(program, alone, values[:, rows], peaks[segment], known[segment])
        if row is not None:
            return int(rows.start + row)
    return None


def _runaway(
    program: Program, records: Records, values: Floats, peaks: Floats, known: Floats
) -> int | None:
    """`first_divergence` in one segment, whose largest magnitudes are `peaks`."""
    limits = np.full(len(peaks), np.finfo(float).max)
    if steady.remembered(program).any():
        warm = np.abs(records.measured[:, : records.segments[0, 1]])
        known = np.fmax.reduce([known, np.abs(values[:, 0]), *warm.T])
        pushes = (PUSHES + 2 * records.rows) * _largest_push(program, records)
        limits = np.minimum(np.maximum(LEVELS * known, pushes), limits)
    if (peaks <= limits).all():
        return None
    if (peaks < HOPELESS * limits).all() and not (
        GROWTH * peaks < np.abs(_repeated(program, records)).T
    ).any():
        return None
    return int(np.argmax(~(np.abs(values.T) <= limits).all(axis=1)))


def _largest_push(program: Program, records: Records) -> Floats:
    """The largest output in the first few steps from the start, with the inputs held at any row."""
    inputs, steps = records.signals[: len(program.ranges)], steady.remembered(program).sum() + 1
    spaced = np.linspace(0, records.rows - 1, _GLANCE).astype(int)
    rows = np.unique([*spaced, *inputs.argmin(axis=1), *inputs.argmax(axis=1)])
    signals = np.repeat(records.signals[:, rows], steps, axis=1)
    held = simulation.warmed(
        signals, np.arange(0, signals.shape[1] + 1, steps), 0, len(records.measured)
    )
    starts = np.repeat(steady.starts(program, records), len(rows), axis=0)
    values = simulation.run(program, held, starts)
    pushes = np.abs(values - np.nan_to_num(records.initial.T))
    largest: Floats = np.max(pushes, axis=1, where=np.isfinite(pushes), initial=0.0)
    return largest


def _repeated(program: Program, records: Records) -> Floats:
    """The free run when the segment's inputs come again and again."""
    signals, measured = (np.tile(each, REPEATS) for each in (records.signals, records.measured))
    segments = records.segments * np.array([1, 1, REPEATS], np.int64)
    return simulation.estimated(
        program, records._replace(signals=signals, measured=measured, segments=segments)
    )
