"""Tells a run that has blown up from one that is only large.

A run is suspect once it strays much further than its start and its inputs explain, even if they
were integrated. It has diverged if it then goes on growing exponentially when the same inputs are
repeated. So integrators, and growth that levels off, are results; unstable modes are not.
"""

import numpy as np

from workbench.arrays import Floats
from workbench.model.kernels.interpreter import run
from workbench.model.kernels.program import Program, Records
from workbench.model.simulation import evaluate

_LEVELS = 100.0  # a run within this many times a known output is never suspect
_PUSHES = 1_000  # nor is one within this many of the largest first step, plus two for each sample
_GLANCE = 4_096  # the first rows mostly clear a long run
_REPEATS, _GROWTH = 5, 1e4  # a power of time up to the fifth grows by less in five times as long
_HOPELESS = 1e12  # this far past suspicion, even a run that comes back is no result


def first_divergence(
    program: Program, records: Records, values: Floats, level: float = 0.0
) -> int | None:
    """The first sample at which `values` has run away or is not finite, if there is one.

    `level` is the magnitude that the output is known to reach. A segment with no initial output
    has nothing to be judged by, and is skipped.
    """
    starts = records.segments[:, 0]
    peaks = np.maximum(np.maximum.reduceat(values, starts), -np.minimum.reduceat(values, starts))
    bounds = _LEVELS * np.maximum(np.abs(records.initial), level)
    for segment in np.flatnonzero(~(peaks <= bounds) & ~np.isnan(bounds)):
        start, free, stop = records.segments[segment]
        alone = Records(
            records.signals[:, start:stop],
            records.measured[start:stop],
            np.array([[0, free - start, stop - start]]),
            records.initial[segment : segment + 1],
        )
        with np.errstate(all="ignore"):
            row = _runaway(program, alone, values[start:stop], peaks[segment], level)
        if row is not None:
            return int(start + row)
    return None


def _runaway(
    program: Program, records: Records, values: Floats, peak: float, level: float
) -> int | None:
    """`first_divergence` in one segment, whose largest magnitude is `peak`."""
    warm = np.abs(records.measured[: records.segments[0, 1]])
    known = np.nanmax(warm, initial=max(level, abs(records.initial[0])))
    for rows in sorted({min(len(values), _GLANCE), len(values)}):
        push = _largest_push(program, records, rows)
        limit = max(_LEVELS * known, (_PUSHES + 2 * len(values)) * push)
        if peak <= limit < np.inf:
            return None
    if (
        peak < _HOPELESS * limit
        and not (np.abs(_repeated(program, records)) > _GROWTH * peak).any()
    ):
        return None
    return int(np.argmax(~np.isfinite(values) | (np.abs(values) > limit)))


def _largest_push(program: Program, records: Records, rows: int) -> float:
    """The most that the inputs of the first `rows` move the output from its start in one step."""
    signals = records.signals[:, :rows].copy()
    signals[-1] = records.initial
    held = Records(signals, signals[-1], np.array([[0, 0, rows]]), records.initial)
    pushes = np.abs(evaluate(program, held) - records.initial)
    return float(np.max(pushes, where=np.isfinite(pushes), initial=0.0))


def _repeated(program: Program, records: Records) -> Floats:
    """The free run when the segment's inputs come again and again."""
    signals = np.ascontiguousarray(np.tile(records.signals, _REPEATS))
    measured, segments = np.tile(records.measured, _REPEATS), records.segments.copy()
    segments[0, 2] *= _REPEATS
    return run(program, Records(signals, measured, segments, records.initial))
