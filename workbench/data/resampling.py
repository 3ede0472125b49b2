"""Putting a table on an even grid in time."""

from collections.abc import Collection
from datetime import timedelta

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Floats, Ints
from workbench.data import spans
from workbench.data.bad_values import SHORT, codes
from workbench.data.cleaning import CODE
from workbench.data.clock import (
    HOLE,
    UNEVEN_HOLE,
    clock_column,
    clock_of,
    in_order,
    seconds_of,
    seconds_per_unit,
    usual_step,
)
from workbench.data.columns import column, names_of, numbers
from workbench.data.findings import Findings
from workbench.data.historian import stacked_roles
from workbench.data.numerals import readings

Period = str | float | timedelta

_NUDGE = 1e-6  # In intervals: it keeps 0.3 / 0.1 out of the interval before.


def resampled(
    table: pd.DataFrame,
    period: Period,
    *,
    output: str | Collection[str] = (),
    time: str | None = None,
    trust: spans.Trust = False,
) -> pd.DataFrame:
    """Average each numeric column over intervals of `period`: seconds, or text such as '5min'.

    A value holds until the next, and is averaged over time, but a hole in a column that is logged
    at even steps stays a hole. The columns in `output` are never filled in. Stretches between which
    the clock steps back stay apart. Codes such as -9999 are left out, but for those to `trust`.
    """
    outputs = [output] if isinstance(output, str) else output or ()
    step, clock, name = _duration(period), clock_of(table, time), clock_column(table, time)
    if clock is None or clock.isna().all():
        raise ValueError("resample= needs a clock: name the column of times with time=.")
    if roles := stacked_roles(table):
        raise ValueError(
            f"Each row holds one {roles[1]!r}, and resampling would average them together. "
            "Name the tags as the inputs and the output."
        )
    values = {other: numbers(column(table, other)) for other in names_of(table) if other != name}
    values = {other: signal for other, signal in values.items() if not np.isnan(signal).all()}
    signals, found = np.array([*values.values()]).reshape(-1, len(table)), Findings()
    for other, signal, trusted in zip(
        values, signals, spans.trusted(trust, [table], time, [*values]), strict=True
    ):
        signal[bad := codes(signal) & ~trusted] = np.nan
        found.add(f"{other!r} {CODE}, which is left out", table.index, np.flatnonzero(bad))

    seconds, width = seconds_of(clock), step.total_seconds()
    rows = in_order(seconds, signals, table.index, found, uneven=True)
    rows = _without_strays(rows, seconds, width, table.index, found)
    first = clock[rows[0]]
    if clock.dtype.kind == "f":
        origin = np.floor(first / width + 1e-9) * width
        lead = first - origin
    else:
        origin = first - pd.Timedelta(first.as_unit("ns").value % step.value)
        lead = (first - origin).total_seconds()
    places = (seconds[rows] - seconds[rows[0]] + lead) / width  # In intervals from the origin.

    # The stretches are laid end to end, so that memory follows the rows and not the calendar.
    starts = _stretches(places)
    stretch = np.searchsorted(starts, np.arange(len(rows)), "right") - 1
    firsts, lasts = np.floor(places[[starts, np.append(starts[1:], len(rows)) - 1]] + _NUDGE)
    sizes = lasts - firsts + 1
    if (count := int(sizes.sum())) > limits.ROWS:
        raise ValueError(
            f"resample={period!r} would make {count:,} rows, past the limit of "
            f"{limits.ROWS:,}; choose a longer period."
        )
    shifts = firsts - (np.cumsum(sizes) - sizes)
    places = places - shifts[stretch]
    places = np.maximum(places, np.floor(places + _NUDGE))
    intervals = np.arange(count) + np.repeat(shifts, sizes.astype(np.int64)).astype(np.int64)

    columns = {
        other: _mean(signal, places, count)
        if other in outputs
        else _held(signal, places, stretch, count)
        for other, signal in zip(values, signals[:, rows], strict=True)
    }
    grid = pd.DataFrame(columns, index=pd.RangeIndex(count))
    grid.attrs = dict(table.attrs)
    if notes := found.sentences():
        grid.attrs["notes"] = [*table.attrs.get("notes", []), *notes]
    times: pd.Index
    if clock.dtype.kind == "f":
        scale = seconds_per_unit(name or str(time), table.attrs.get("units", {}))
        times = pd.Index((origin + intervals * width) / scale, name=clock.name or time)
    else:
        times = (origin + pd.Index(intervals * step.to_timedelta64())).rename(clock.name)
    if name is None:
        return grid.set_axis(times)
    grid.insert(0, name, times)
    return grid


def _duration(period: Period) -> pd.Timedelta:
    try:
        # pandas would take a bare number, even in quotes, as nanoseconds.
        bare = readings(str(period)).get(".")
        step = pd.Timedelta(period) if bare is None else pd.Timedelta(bare, "s")
        if step > pd.Timedelta(0):
            return step
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        f"resample={period!r} is not a period; give positive seconds, or text such as '5min'."
    )


def _stretches(places: Floats) -> Ints:
    """Give the rows that start a stretch: the clock steps back, or the whole log falls silent."""
    steps = np.diff(places)
    silent = steps > max(UNEVEN_HOLE * usual_step(steps, 0.9), 2)
    return np.flatnonzero(np.append(True, (steps < 0) | silent))


def _without_strays(
    rows: Ints, seconds: Floats, width: float, labels: pd.Index, found: Findings
) -> Ints:
    """Drop the few rows, such as those stamped 1970, that lie ages from all others."""
    times = seconds[rows]
    if len(rows) > 5 * SHORT:
        low, high = np.sort(times)[[SHORT, -SHORT - 1]]
        stray = np.abs(times - (low + high) / 2) > 100 * max(high - low, width)
        found.add("A row's time is far from all others, and it is left out", labels, rows[stray])
        return np.asarray(rows[~stray])
    return rows


def _mean(signal: Floats, places: Floats, count: int, weights: Floats | None = None) -> Floats:
    """Average in each interval, so that equal values give that very value."""
    known = ~np.isnan(signal)
    signal, intervals = signal[known], places[known].astype(np.int64)
    weights = np.ones(len(signal)) if weights is None else weights[known]
    means = np.full(count, np.nan)
    means[intervals] = signal
    with np.errstate(invalid="ignore"):
        rest = np.bincount(intervals, weights * (signal - means[intervals]), count)
        return np.asarray(means + rest / np.bincount(intervals, weights, count))


def _held(signal: Floats, places: Floats, stretch: Ints, count: int) -> Floats:
    """Average over time a signal whose every value holds until the next."""
    known = ~np.isnan(signal)
    signal, places, stretch = signal[known], places[known], stretch[known]
    if not len(signal):
        return np.full(count, np.nan)
    waits = np.diff(places, append=count)
    within = waits[:-1][(waits[:-1] > 0) & (np.diff(stretch) == 0)]
    ends, usual = np.append(places[1:], count), usual_step(within)
    if len(within) >= 2 * SHORT and np.mean(np.abs(within - usual) <= usual / 2) > 0.8:
        # It is logged by the clock and not on change, so a long wait is a hole.
        hole = waits > HOLE * usual_step(within, 0.95)
        hole |= np.diff(stretch, append=-1) != 0
        ends[hole] = np.minimum(ends, np.minimum(places + usual, np.floor(places) + 1))[hole]
    cuts = np.unique(np.concatenate([places, ends, np.arange(count + 1)]))
    latest = np.searchsorted(places, cuts[:-1], "right") - 1
    pieces = np.where((latest >= 0) & (cuts[:-1] < ends[latest]), signal[latest], np.nan)
    return _mean(pieces, cuts[:-1], count, np.diff(cuts))
