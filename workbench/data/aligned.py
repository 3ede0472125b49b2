"""Tables turned into one array of signals, and results put back on the tables' rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Flags, Floats, Ints
from workbench.caching import cached
from workbench.data.bad_values import ends
from workbench.data.clock import Timeline, clock_of, seconds_of, timeline
from workbench.data.columns import (
    column,
    names_of,
    numbers,
    refuse_infinities,
    spelling,
    status_text,
)
from workbench.data.findings import Findings

Tables = pd.DataFrame | Sequence[pd.DataFrame]

EXPERIMENT = "experiment"
PERIOD_TOLERANCE = 0.02  # The share by which data may differ from the period of a model.
_SAME_PERIOD = 0.1  # Experiments whose periods differ by less than this share are taken as alike.


@dataclass(frozen=True, eq=False)
class Aligned:
    """The usable rows of some tables, in time order, segment after segment.

    `signals` has a row for each input and then for each of the `outputs`; only outputs may be NaN.
    Segment `i` is `signals[:, bounds[i]:bounds[i + 1]]`. `period` is in seconds, or None if
    untimed. `rows` holds the position in `index` of each usable row, or None if all stand as given.
    `steps` has the seconds since the row before, and 0 where a segment starts, if they are uneven.
    `weights` say how much each row counts in a fit.
    """

    signals: Floats
    bounds: Ints
    period: float | None
    index: pd.Index
    rows: Ints | None = None
    notes: tuple[str, ...] = ()
    outputs: int = 1
    steps: Floats | None = None
    weights: Floats | None = None

    @property
    def inputs(self) -> Floats:
        """The inputs' rows of `signals`."""
        return self.signals[: len(self.signals) - self.outputs]

    @property
    def measured(self) -> Floats:
        """The outputs' rows of `signals`."""
        return self.signals[len(self.signals) - self.outputs :]

    @cached
    def _ends(self) -> list[tuple[float, float]]:
        """Each signal's lowest and highest value, or NaN if it lacks any."""
        return [(float(s.min(initial=np.inf)), float(s.max(initial=-np.inf))) for s in self.signals]

    @cached
    def extremes(self) -> list[tuple[float, float]]:
        """Each signal's lowest and highest value."""
        pairs = zip(self._ends, self.signals, strict=True)
        return [(low, high) if low <= high else ends(signal) for (low, high), signal in pairs]

    @property
    def labels(self) -> pd.Index:
        """The caller's label of each usable row."""
        return self.index if self.rows is None else self.index[self.rows]

    def series(self, values: Floats, name: str) -> pd.Series:
        """Put one value for each usable row on the caller's index, with NaN on other rows.

        Any notes go along in its `attrs`.
        """
        if self.rows is not None:
            usable, values = values, np.full(len(self.index), np.nan)
            values[self.rows] = usable
        series = pd.Series(values, index=self.index, name=name, copy=False)
        if self.notes:
            series.attrs["notes"] = list(self.notes)
        return series

    def frame(self, rows: Floats, names: Sequence[str]) -> pd.DataFrame:
        """Do as `series` for the first of some `rows` of values, one for each name."""
        columns = {n: self.series(row, n).array for n, row in zip(names, rows, strict=False)}
        table = pd.DataFrame(columns, self.index)
        if self.notes:
            table.attrs["notes"] = list(self.notes)
        return table

    def usable(self, flags: Flags) -> Flags:
        """Take the usable rows from flags whose last axis runs along the caller's index."""
        return flags if self.rows is None else flags[..., self.rows]

    def on(self, flags: Flags, *, dynamic: bool) -> Self:
        """Give the flagged rows. If they are `dynamic`, a segment starts after any others."""
        if flags.all():
            return self
        kept = np.flatnonzero(flags)
        starts = np.flatnonzero(np.diff(kept, prepend=-2) > 1) if dynamic else kept[:0]
        bounds = np.union1d(np.searchsorted(kept, self.bounds), starts)
        steps = None if self.steps is None else self.steps[kept]
        if steps is not None:
            steps[bounds[:-1]] = 0
        rows = kept if self.rows is None else self.rows[kept]
        signals = self.signals.take(kept, axis=1)
        weights = None if self.weights is None else self.weights[kept]
        return replace(
            self, signals=signals, bounds=bounds, rows=rows, steps=steps, weights=weights
        )

    def weighted(self, weights: Floats) -> Self:
        """Give the same with `weights`, scaled to a mean of 1. A row of none has no outputs."""
        signals = self.signals.copy()
        signals[len(self.inputs) :, weights == 0] = np.nan
        counted = weights[~np.isnan(signals[len(self.inputs) :]).all(axis=0)]
        mean = counted.mean() if len(counted) else 1.0
        return replace(self, signals=signals, weights=weights / mean)

    def noted(self, *notes: str) -> Self:
        """Give the same with more notes."""
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def values(self, series: pd.Series) -> Floats:
        """Take the values on the usable rows from the caller's index: the inverse of `series`."""
        values: Floats = series.to_numpy(np.float64)
        return values if self.rows is None else values[self.rows]

    def check_period(self, period: float | None) -> None:
        """Refuse signals that are not sampled at a model's `period`, where both are known."""
        if period and self.period and abs(self.period / period - 1) > PERIOD_TOLERANCE:
            raise ValueError(
                f"The model steps every {period:g} s, but the data is sampled every "
                f"{self.period:g} s. Bring the data to the model's period with resample={period:g}."
            )


def align(
    tables: Tables,
    inputs: Sequence[str],
    outputs: str | Sequence[str],
    *,
    dynamic: bool,
    time: str | None = None,
    uneven: bool = False,
) -> Aligned:
    """Gather the named columns of one table, or of several experiments, into segments.

    A hole in the clock or in an input starts a new segment; steady-state data is one segment.
    The output columns are optional, and whatever in them is not a finite number is missing. A table
    without the column `time` falls back on its own time stamps, if it has any. With `uneven`, the
    steps may have any length, only a very long one is a hole, and the period is their median.
    """
    frames, found = experiments(tables), Findings()
    outputs = [outputs] if isinstance(outputs, str) else outputs
    lines = []
    for number, table in enumerate(frames):
        with naming_experiment(number, len(frames)):
            signals = _signals(table, inputs, outputs)
            if dynamic:
                lines.append(timeline(table, time, signals, len(inputs), found, uneven=uneven))
            else:
                lines.append(_sorted(table, time, signals))

    signals, rows = _joined(lines, frames)
    edges = np.cumsum([0] + [line.signals.shape[1] for line in lines])
    starts = [edge + line.starts for edge, line in zip(edges, lines, strict=False)]
    bounds = np.unique(np.concatenate([edges, *starts]) if dynamic else edges[[0, -1]])
    index = tables.index if isinstance(tables, pd.DataFrame) else _stacked(frames)
    period, steps = _steps(lines, bounds) if uneven else (_common_period(lines), None)
    aligned = Aligned(signals, bounds, period, index, rows, found.sentences(), len(outputs), steps)
    whole = np.isfinite(aligned._ends[: len(inputs)]).all() and not np.isinf(aligned.extremes).any()
    return aligned if whole else _with_inputs(aligned, inputs, dynamic)


def experiments(tables: Tables) -> list[pd.DataFrame]:
    """Give one table for each experiment; an outer index level `experiment` also parts them."""
    if isinstance(tables, pd.DataFrame):
        frames = [tables]
        if tables.index.nlevels > 1 and tables.index.names[0] == EXPERIMENT:
            cuts = [0, *np.flatnonzero(np.diff(tables.index.codes[0])) + 1, len(tables)]  # type: ignore[attr-defined]
            frames = [tables.iloc[a:b].droplevel(0) for a, b in pairwise(cuts)]
    else:
        frames = list(tables) if isinstance(tables, Iterable) else []
    if not frames or not all(isinstance(frame, pd.DataFrame) for frame in frames):
        raise ValueError(
            "The data must be a pandas DataFrame, or a list of one or more, "
            f"not this {type(tables).__name__}. To load a file, use read_table."
        )
    if sum(map(len, frames)) > limits.ROWS:
        raise ValueError(f"The data has more than the limit of {limits.ROWS:,} rows; use a part.")
    return frames


@contextmanager
def naming_experiment(number: int, count: int) -> Iterator[None]:
    """Add to a ValueError which of several experiments it is about."""
    try:
        yield
    except ValueError as error:
        if count == 1:
            raise
        raise ValueError(f"Experiment {number}: {error}") from None


def _signals(table: pd.DataFrame, inputs: Sequence[str], outputs: Sequence[str]) -> Floats:
    signals = np.empty((len(inputs) + len(outputs), len(table)))
    for signal, name in zip(signals, inputs, strict=False):
        cells = column(table, name)
        signal[:] = numbers(cells)
        status_text(cells, signal, name)
    names = names_of(table)
    for signal, name in zip(signals[len(inputs) :], outputs, strict=True):
        signal[:] = numbers(column(table, name)) if spelling(name, names) in names else np.nan
    return signals


def _sorted(table: pd.DataFrame, time: str | None, signals: Floats) -> Timeline:
    """Order steady-state rows by time, so that a split still holds back the latest."""
    clock, no_holes = clock_of(table, time), np.empty(0, np.int64)
    if clock is None or clock.is_monotonic_increasing:
        return Timeline(None, signals, no_holes)
    rows = np.argsort(seconds_of(clock), kind="stable")
    return Timeline(rows, signals.take(rows, axis=1), no_holes)


def _with_inputs(aligned: Aligned, names: Sequence[str], dynamic: bool) -> Aligned:
    """Leave out the rows that lack an input, and the outputs that are infinite."""
    missing, found = np.asarray(np.isnan(aligned.inputs).any(axis=0)), Findings()
    often = aligned.period and missing.sum() > 0.4 * len(missing)
    hint = "; if it is logged on change, give resample=" * bool(often)
    found.add(f"A row lacks an input and is left out{hint}", aligned.labels, missing.nonzero()[0])
    aligned = aligned.on(~missing, dynamic=dynamic).noted(*found.sentences())
    if not np.isinf(aligned.extremes).any():
        return aligned
    for signal, name in zip(aligned.signals, names, strict=False):
        refuse_infinities(signal, name, aligned.labels)
    return replace(aligned, signals=np.where(np.isinf(aligned.signals), np.nan, aligned.signals))


def _joined(lines: list[Timeline], frames: list[pd.DataFrame]) -> tuple[Floats, Ints | None]:
    if len(lines) == 1:
        return lines[0].signals, lines[0].rows
    offsets = np.cumsum([0, *map(len, frames)])
    rows = [
        offset + (np.arange(len(frame)) if line.rows is None else line.rows)
        for offset, frame, line in zip(offsets, frames, lines, strict=False)
    ]
    return np.concatenate([line.signals for line in lines], axis=1), np.concatenate(rows)


def _stacked(frames: list[pd.DataFrame]) -> pd.Index:
    bare = [pd.DataFrame(index=frame.index.to_flat_index()) for frame in frames]
    return pd.concat(bare, keys=range(len(frames)), names=[EXPERIMENT]).index


def _steps(lines: list[Timeline], bounds: Ints) -> tuple[float | None, Floats | None]:
    """Give the median step within segments, and each row's step unless all are that long."""
    clocks = [
        np.full(line.signals.shape[1], np.nan) if line.seconds is None else line.seconds
        for line in lines
    ]
    steps = np.diff(np.concatenate(clocks), prepend=0)
    steps[bounds[:-1]] = 0
    within = steps[steps > 0]
    if not len(within):
        return None, None
    period = float(f"{np.median(within):.12g}")
    if (np.abs(within - period) <= 1e-9 * period).all():
        return period, None
    return period, np.nan_to_num(steps, nan=period)  # An experiment with no clock keeps the beat.


def _common_period(lines: list[Timeline]) -> float | None:
    periods = {number: line.period for number, line in enumerate(lines) if line.period}
    if not periods:
        return None
    longest = max(periods, key=lambda number: lines[number].signals.shape[1])
    for number, period in periods.items():
        if abs(period / periods[longest] - 1) > _SAME_PERIOD:
            raise ValueError(
                f"Experiment {number} is sampled every {period:g} s, but experiment {longest} "
                f"every {periods[longest]:g} s. Bring them to one period with resample=."
            )
    return periods[longest]
