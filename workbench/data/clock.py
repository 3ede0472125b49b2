"""A table's clock: where it is, its period, and the order and holes that it implies."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.arrays import Flags, Floats, Ints
from workbench.data.columns import column, names_of, numbers, refuse_infinities
from workbench.data.findings import Findings
from workbench.data.stamps import DAY, as_stamps, usual_period

HOLE = 1.5  # A step of more periods than this is a hole.
JITTER = 0.35  # A step further than this from a whole number of periods is off the beat.
UNEVEN_HOLE = 10  # Among uneven steps, a hole is this many times their 90th percentile.
TOLERATED = 0.2  # The share of steps that may be off the beat, or repeat with other values.

_HOLE_NOTE = "The clock has a hole, so a new segment starts"
_BLOCK = 16  # So many steps in a row show a rate.
UNIT_SECONDS = dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e-3)
UNIT_SECONDS |= dict.fromkeys(["us", "usec", "μs", "μsec", "micros", "microseconds"], 1e-6)
UNIT_SECONDS |= dict.fromkeys(["ns", "nsec", "nanos", "nanoseconds"], 1e-9)
UNIT_SECONDS |= dict.fromkeys(["min", "mins", "minute", "minutes"], 60)
UNIT_SECONDS |= dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600)
UNIT_SECONDS |= dict.fromkeys(["d", "day", "days"], DAY)


@dataclass(frozen=True)
class Timeline:
    """The rows of one table in time order."""

    rows: Ints | None  # Their positions in the table; None if that is all rows, as they stand.
    signals: Floats
    starts: Ints  # The rows of `signals` that follow a hole.
    period: float | None = None
    seconds: Floats | None = None  # Each row's time, where the steps may be uneven.


def clock_column(table: pd.DataFrame, time: str | None) -> str | None:
    """Name the column with the clock: `time`, or else the only one of stamps, if any."""
    if time is not None and time in names_of(table):
        return time
    stamped = [] if _holds_stamps(table.index) else stamp_columns(table)
    return stamped[0] if len(stamped) == 1 else None


def stamp_columns(table: pd.DataFrame) -> list[str]:
    """Name the columns of dates or durations."""
    kinds = [dtype.kind for dtype in table.dtypes.tolist()]
    return [name for name, kind in zip(names_of(table), kinds, strict=True) if kind in "mM"]


def clock_of(table: pd.DataFrame, time: str | None) -> pd.Index | None:
    """Give each row's time as a date, a duration or a number of seconds; None if untimed."""
    name = clock_column(table, time)
    if name is None:
        if isinstance(table.index, pd.PeriodIndex):
            return table.index.to_timestamp()
        if _holds_stamps(table.index):
            return table.index
        if time is None or table.index.name != time:
            return None
        name, cells = time, table.index.to_series()
    else:
        cells = column(table, name)
    if (stamps := as_stamps(cells, name, table.attrs.get("units", {}))) is not None:
        clock: pd.Index = pd.Index(stamps)
        return clock
    values = numbers(cells)
    refuse_infinities(values, name, table.index)
    if len(values) and np.isnan(values).all():
        raise ValueError(f"The time column {name!r} holds neither time stamps nor numbers.")
    return pd.Index(values * seconds_per_unit(name, table.attrs.get("units", {})))


def seconds_per_unit(name: str, units: Mapping[str, str]) -> float:
    """Give the scale of a numeric clock: seconds, unless its unit or name ends in another."""
    words = re.findall(
        r"[a-zμ]+", unicodedata.normalize("NFKC", f"{name} {units.get(name, '')}").lower()
    )
    return UNIT_SECONDS.get(words[-1], 1.0) if words else 1.0


def seconds_of(clock: pd.Index) -> Floats:
    """Give a clock in seconds from an arbitrary origin, with NaN where it is missing."""
    if not isinstance(clock, pd.DatetimeIndex | pd.TimedeltaIndex):
        return clock.to_numpy(np.float64)
    # Subtracting first keeps the nanoseconds that a float of the whole date would lose.
    seconds: Floats = np.asarray(clock - clock.dropna()[:1].min()) / np.timedelta64(1, "s")
    if isinstance(clock, pd.TimedeltaIndex) and clock.max() < pd.Timedelta(days=1):
        seconds[clock.notna()] = _past_midnight(seconds[clock.notna()])
    return seconds


def _past_midnight(seconds: Floats) -> Floats:
    """Let times of day run on, where they leap most of a day against their direction."""
    steps = np.diff(seconds, prepend=seconds[:1])
    direction = np.sign(np.sign(steps).sum())
    unwrapped: Floats = seconds + direction * DAY * np.cumsum(steps * direction < -0.75 * DAY)
    return unwrapped


def timeline(
    table: pd.DataFrame,
    time: str | None,
    signals: Floats,
    inputs: int,
    found: Findings,
    *,
    uneven: bool,
) -> Timeline:
    """Put a table's signals in time order, merge repeated stamps, and find the holes.

    The first `inputs` signals are inputs. With `uneven`, the steps need keep no beat.
    """
    clock, labels = clock_of(table, time), table.index
    if clock is None or len(clock) < 2:
        starts = _skipped_row_numbers(labels)
        found.add("The row numbers skip, so a new segment starts", labels, starts)
        return Timeline(None, signals, starts)
    if not uneven and (exact := _exact_beat(clock)):
        period, starts = exact
        if (np.diff(starts) == 1).sum() >= _BLOCK - 1:
            _refuse_two_rates(np.diff(seconds_of(clock)), labels[1:])
        found.add(_HOLE_NOTE, labels, starts)
        return Timeline(None, signals, starts, period)

    seconds = seconds_of(clock)
    found.add("A row has no time and is left out", labels, np.flatnonzero(np.isnan(seconds)))
    rows = in_order(seconds, signals, labels, found, uneven=uneven)
    steps = np.diff(seconds[rows])
    typical = usual_step(steps)
    repeats = steps == 0 if uneven else _repeats(steps / typical)
    if not uneven:
        _refuse_two_rates(steps, labels[rows[1:]])
        _refuse_irregular(steps, typical, _conflicts(signals, rows, repeats), labels[rows[1:]])
    found.add("A time repeats, and its first values are used", labels, rows[1:][repeats])
    if repeats.any():
        rows, signals = _merged(rows, signals, inputs, repeats)
        steps = np.diff(seconds[rows])
    elif len(rows) < len(seconds) or (np.diff(rows) < 0).any():
        signals = signals.take(rows, axis=1)

    longest = UNEVEN_HOLE * usual_step(steps, 0.9) if uneven else HOLE * typical
    holes, back = steps > longest, steps < 0
    found.add(_HOLE_NOTE, labels, rows[1:][holes])
    found.add(
        "The clock steps back, as at a restart or the end of daylight saving, "
        "so a new segment starts",
        labels,
        rows[1:][back],
    )
    breaks = holes | back
    starts = np.flatnonzero(breaks) + 1
    if uneven:
        return Timeline(rows, signals, starts, seconds=seconds[rows])
    return Timeline(rows, signals, starts, _round_period(steps[~breaks]))


def _holds_stamps(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex)


def _exact_beat(clock: pd.Index) -> tuple[float, Ints] | None:
    """Give the period and the holes of stamps that otherwise rise in equal steps, as most do."""
    if not isinstance(clock, pd.DatetimeIndex | pd.TimedeltaIndex) or pd.isna(clock[0]):
        return None
    steps = np.diff(np.asarray(clock.array.view(np.int64)))
    beat = int(steps[0])
    odd = np.flatnonzero(steps != beat)
    exact = beat > 0 and len(odd) <= TOLERATED * len(steps) and (steps[odd] > HOLE * beat).all()
    if not exact or clock[odd + 1].hasnans:
        return None
    return float(seconds_of(clock[:2])[1]), odd + 1


def _skipped_row_numbers(labels: pd.Index) -> Ints:
    """Find where rows were filtered out of an untimed table, as by `dropna`."""
    if isinstance(labels, pd.RangeIndex) or labels.dtype.kind != "i" or len(labels) < 2:
        return np.empty(0, np.int64)
    skips = np.diff(labels.to_numpy()) != 1
    return np.flatnonzero(skips & (skips.mean() < 0.5)) + 1


def usual_step(steps: Floats, share: float = 0.5) -> float:
    """Give the step that a `share` of the forward steps do not exceed, or 1 if there is none."""
    forward = steps[steps > 0]
    return float(np.quantile(forward, share, method="lower")) if len(forward) else 1.0


def in_order(
    seconds: Floats, signals: Floats, labels: pd.Index, found: Findings, *, uneven: bool
) -> Ints:
    """Give the positions of the timed rows, oldest first."""
    rows = np.flatnonzero(~np.isnan(seconds))
    steps = np.diff(seconds[rows])
    if (steps < 0).sum() > (1 - TOLERATED) * (steps != 0).sum():
        rows, steps = rows[::-1], -steps[::-1]
        found.add("A table runs newest first, and is read from its end", labels, rows[:1])
    back = np.flatnonzero(steps < 0) + 1
    if not len(back):
        return rows
    ordered = rows[np.argsort(seconds[rows], kind="stable")]
    if len(back) < 2 * TOLERATED * len(steps):
        # A clock that was set back covers the same times again with other values, and sorting
        # would shuffle two stretches of the plant's history together.
        steps = np.diff(seconds[ordered])
        # With no beat to go by, a stray row shows as three leaps in the file, and no more.
        mixed = np.abs(np.diff(ordered)) > 1 if uneven else steps < usual_step(steps) / 2
        if _conflicts(signals, ordered, mixed).sum() >= (4 if uneven else 2) * len(back):
            return rows
    found.add("A row is out of order, and is sorted by time", labels, rows[back])
    return ordered


def _repeats(periods: Floats) -> Flags:
    """Mark the steps, given in periods, that are too short to reach the next sample."""
    short = (periods >= 0) & (periods <= 0.5)
    short[1:] &= ~(short[:-1] & (periods[:-1] + periods[1:] > 0.9))
    return short


def _conflicts(signals: Floats, rows: Ints, repeats: Flags) -> Flags:
    """Mark the repeats whose values differ from those of the row before."""
    conflicts = repeats.copy()
    change = signals[:, rows[1:][repeats]] - signals[:, rows[:-1][repeats]]
    conflicts[repeats] = (np.abs(change) > 0).any(axis=0)
    return conflicts


def _refuse_two_rates(steps: Floats, labels: pd.Index) -> None:
    """Raise if the steps are steady at one length in one place, and at another elsewhere."""
    blocks = steps[: len(steps) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    means, spreads = blocks.mean(axis=1), blocks.std(axis=1)
    steady = np.flatnonzero(spreads < 0.1 * means)
    if not len(steady):
        return
    doubts = 5 * spreads[steady] / math.sqrt(_BLOCK)
    pair = steady[[(means[steady] + doubts).argmin(), (means[steady] - doubts).argmax()]]
    if (means[steady] - doubts).max() > 1.05 * (means[steady] + doubts).min():
        first, later = (usual_period(mean) or float(f"{mean:.4g}") for mean in means[np.sort(pair)])
        near = np.abs(steps - later) < np.abs(steps - first)
        change = np.cumsum(
            np.where(near, -1, 1)[pair.min() * _BLOCK : (pair.max() + 1) * _BLOCK]
        ).argmax()
        raise ValueError(
            f"The sample period changes from {first:g} s to {later:g} s, near row "
            f"{labels[pair.min() * _BLOCK + int(change)]}. Put the rows on one grid with "
            f"resample={max(first, later):g}, or use the rows of one period."
        )


def _refuse_irregular(steps: Floats, typical: float, conflicts: Flags, labels: pd.Index) -> None:
    periods = steps / typical
    uneven = (np.abs(periods - np.round(periods)) > JITTER) | (conflicts & (steps > 0))
    for faults, cause in [
        (conflicts & (steps == 0), "rows repeat the time before them with other values"),
        (uneven, f"steps are far from the usual {typical:g} s"),
    ]:
        if faults.sum() > max(2, TOLERATED * len(steps)):
            raise ValueError(
                f"The rows are not evenly spaced in time: {faults.sum():,} {cause}, first at row "
                f"{labels[int(faults.argmax())]}. Put them on a grid with resample= (such as "
                "resample='1min'), or drop the clock to take each row as one sample."
            )


def _merged(rows: Ints, signals: Floats, inputs: int, repeats: Flags) -> tuple[Ints, Floats]:
    """Make one row of each run of repeats, with the first value that each signal has there."""
    sample = np.concatenate([[0], np.cumsum(~repeats)])
    values = signals[:, rows]
    # A lab result logged between two samples must not stand in for the sample itself.
    complete_first = np.lexsort((np.isnan(values[:inputs]).any(axis=0), sample))
    kept = complete_first[np.concatenate([[True], ~repeats])]
    merged = pd.DataFrame(values.T[complete_first]).groupby(sample).first()
    return rows[kept], np.array(merged.to_numpy().T, order="C")


def _round_period(steps: Floats) -> float | None:
    """Give the roundest number that the mean step cannot be told from."""
    if not len(steps):
        return None
    mean = float(steps.mean())
    if steps.std() > 1e-6 * mean and (usual := usual_period(mean)):
        return usual  # A logger that waits between samples runs a little slow.
    doubt = 2 * float(steps.std()) / math.sqrt(len(steps)) + 1e-12 * mean
    roundings = (float(f"{mean:.{digits}g}") for digits in range(1, 18))
    return next(period for period in roundings if abs(period - mean) <= doubt)
