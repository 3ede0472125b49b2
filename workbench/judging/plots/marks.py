"""Lines, dots and shading that look the same, and draw as quickly, for any number of rows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from workbench.arrays import Flags, Floats, Ints
from workbench.data import Aligned, Dataset
from workbench.data.clock import seconds_per_unit
from workbench.judging.plots.drawing import GREY, label, time_unit, with_unit

_COLUMNS = 1_500  # about the pixels across a wide plot
_CELLS = 250
_MOST_RULES = 50


def extremes(values: Floats) -> Ints:
    """The places of both ends, and of the lowest and the highest value in each narrow column."""
    if len(values) <= 2 * _COLUMNS:
        return np.arange(len(values))
    width = -(-len(values) // _COLUMNS)
    columns = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    starts = np.arange(len(columns)) * width
    found = [starts + columns.argmin(axis=1), starts + columns.argmax(axis=1), [0, len(values) - 1]]
    return np.unique(np.concatenate(found))


def trace(ax: Axes, x: Floats, y: Floats, bounds: Ints, **style: Any) -> None:
    """A line that breaks between segments, or dots if most of its values are missing."""
    known = np.flatnonzero(np.isfinite(y))
    rows = known[extremes(y[known])]
    if 2 * len(known) < len(y):
        style |= {"linestyle": "", "marker": "o", "markersize": 3}
    breaks = np.flatnonzero(np.diff(np.searchsorted(bounds, rows, side="right"))) + 1
    breaks = breaks[: len(breaks) * (len(breaks) < _COLUMNS / 3)]  # too many would leave no line
    ax.plot(np.insert(x[rows], breaks, np.nan), np.insert(y[rows], breaks, np.nan), **style)


def dots(ax: Axes, x: Floats, y: Floats, **style: Any) -> None:
    """A scatter plot that leaves out only dots which others would cover."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) > 2 * _COLUMNS:
        across, up = (((v - v.min()) / (np.ptp(v) or 1.0) * _CELLS).astype(int) for v in (x, y))
        owners = np.full((_CELLS + 1, _CELLS + 1), -1)
        owners[across, up] = np.arange(len(x))
        x, y = x[owners[owners >= 0]], y[owners[owners >= 0]]
    size = 4.0 if len(x) < 1_000 else 2.0
    style = {"markersize": size, "mew": 0, "alpha": 0.7} | style
    ax.plot(x, y, "o", **style)


def shade(ax: Axes, x: Floats, rows: Flags, height: float = 1.0, **style: Any) -> None:
    """Tint the marked rows, from the bottom of the axes up to a share `height` of them."""
    if not rows.any():
        return
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False))
    half = max(np.median(np.diff(x[:1000])) if len(x) > 1 else 1.0, np.ptp(x) / _COLUMNS) / 2
    starts, stops = x[edges[::2]] - half, x[edges[1::2] - 1] + half
    apart = starts[1:] > stops[:-1]
    starts, stops = starts[np.append(True, apart)], stops[np.append(apart, True)]
    spans = list(zip(starts, stops - starts, strict=True))
    limits = ax.get_ylim()
    ax.broken_barh(spans, (0, height), transform=ax.get_xaxis_transform(), linewidth=0, **style)
    ax.set_ylim(limits)


def time_axis(ax: Axes, aligned: Aligned, data: object) -> Floats:
    """Lay the x axis out by the data's own clock or row labels, and give each row's place on it."""
    clock, name = aligned.labels, "row"
    if isinstance(data, Dataset) and data.time in (frame := data.frame):
        clock, name = pd.Index(frame[data.time]), str(data.time)
        in_seconds = seconds_per_unit(name, {}) == 1 and not name.endswith((")", "]"))
        name = with_unit(name, data.units.get(name, "s" * in_seconds))
    elif aligned.steps is not None and not isinstance(clock, pd.DatetimeIndex):
        steps = np.where(aligned.steps > 0, aligned.steps, aligned.period or 1.0)
        scale, unit = time_unit(1.0, steps.sum())
        clock, name = pd.Index((steps.cumsum() - steps[0]) * scale), f"time from the start ({unit})"
    if isinstance(clock, pd.DatetimeIndex) and clock.is_monotonic_increasing:
        locator = dates.AutoDateLocator(clock.tz, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, clock.tz))  # type: ignore[no-untyped-call]
        stamps = clock.tz_convert(None) if clock.tz else clock
        x, name = dates.date2num(stamps.to_numpy()), ""  # type: ignore[no-untyped-call]
    elif pd.api.types.is_any_real_numeric_dtype(clock) and clock.is_monotonic_increasing:
        x = clock.to_numpy(float)
    else:
        x, name = np.arange(len(clock), dtype=float), "sample"
    for start in aligned.bounds[1:-1] if len(aligned.bounds) < _MOST_RULES else ():
        ax.axvline(x[start], color=GREY, linewidth=0.6, linestyle=":")
    ax.margins(x=0.005)
    label(ax, name)
    return np.asarray(x, np.float64)
