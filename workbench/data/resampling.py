"""Putting a table on an even grid in time."""

import re
from collections.abc import Collection
from datetime import timedelta

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Floats
from workbench.data.clock import HOLE, clock_column, clock_of, seconds_of, seconds_per_unit
from workbench.data.columns import NUMBER, column, names_of, numbers

Period = str | float | timedelta


def resampled(
    table: pd.DataFrame,
    period: Period,
    *,
    output: str | Collection[str] = (),
    time: str | None = None,
) -> pd.DataFrame:
    """Average each numeric column over intervals of `period`: seconds, or text such as '5min'.

    An interval with no value keeps the value before it, as long as the wait is usual for that
    column; a longer wait stays a hole. The columns in `output` are never filled in.
    """
    outputs = [output] if isinstance(output, str) else output or ()
    step, clock, name = _duration(period), clock_of(table, time), clock_column(table, time)
    if clock is None or clock.isna().all():
        raise ValueError("resample= needs a clock: name the column of times with time=.")
    seconds = seconds_of(clock)
    order = np.argsort(seconds, kind="stable")[: np.count_nonzero(~np.isnan(seconds))]
    first, width = clock[order[0]], step.total_seconds()
    if clock.dtype.kind == "f":
        origin = np.floor(first / width + 1e-9) * width
        lead = first - origin
    else:
        lead = (first.as_unit("ns").value % step.value) / 1e9
        origin = first - pd.Timedelta(first.as_unit("ns").value % step.value)
    # In intervals from the origin; the nudge keeps 0.3 / 0.1 out of the interval before.
    places = (seconds[order] - seconds[order[0]] + lead) / width + 1e-6
    count = int(places[-1]) + 1
    if count > limits.ROWS:
        raise ValueError(
            f"resample={period!r} would make {count:,} rows, past the limit of "
            f"{limits.ROWS:,}; choose a longer period."
        )

    values = {other: numbers(column(table, other)) for other in names_of(table) if other != name}
    grid = pd.DataFrame(
        {
            other: _averaged(signal[order], places, count, hold=other not in outputs)
            for other, signal in values.items()
            if not np.isnan(signal).all()
        },
        index=pd.RangeIndex(count),
    )
    grid.attrs = dict(table.attrs)
    times: pd.Index
    if clock.dtype.kind == "f":
        scale = seconds_per_unit(name or str(time), table.attrs.get("units", {}))
        times = pd.Index((origin + np.arange(count) * width) / scale, name=clock.name or time)
    else:
        times = (origin + pd.timedelta_range(0, periods=count, freq=step)).rename(clock.name)
    if name is None:
        return grid.set_axis(times)
    grid.insert(0, name, times)
    return grid


def _duration(period: Period) -> pd.Timedelta:
    try:
        # pandas would take a bare number, even in quotes, as nanoseconds.
        bare = re.fullmatch(NUMBER, str(period))
        step = pd.Timedelta(float(bare[0]), "s") if bare else pd.Timedelta(period)
        if step > pd.Timedelta(0):
            return step
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        f"resample={period!r} is not a period; give positive seconds, or text such as '5min'."
    )


def _averaged(signal: Floats, places: Floats, count: int, *, hold: bool) -> Floats:
    known = ~np.isnan(signal)
    signal, places = signal[known], places[known]
    intervals = places.astype(np.int64)
    means = np.array(pd.Series(signal).groupby(intervals).mean().reindex(range(count)), np.float64)
    if hold and len(places) > 1:
        waits = np.diff(places)
        usual = np.append(waits <= HOLE * np.quantile(waits, 0.95, method="lower"), False)
        empty = np.flatnonzero(np.isnan(means))
        before = np.searchsorted(intervals, empty) - 1
        means[empty] = np.where(usual[before], signal[before], np.nan)
    return means
