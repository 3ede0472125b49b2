"""What a data set makes of its tables' columns: the clock, the checks, the units."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping

import numpy as np
import pandas as pd

from workbench.arrays import Floats, Ints
from workbench.data.aligned import Aligned, naming_experiment
from workbench.data.clock import clock_column, clock_of, seconds_of, stamp_columns
from workbench.data.columns import (
    column,
    listed,
    names_of,
    numbers,
    refuse_infinities,
    spelling,
    status_text,
    unknown_column,
)
from workbench.data.findings import row_name
from workbench.data.units import unit_of

TIME_NAME = (
    r"(?i:(elapsed[ _]?)?time(stamp)?|(milli|micro|nano)?seconds|zeit|datenum)([ _(\[].*)?"
    r"|t( *[(\[].*|_([mµμun]?s|min|h))?"
)


def clock_name(
    frames: list[pd.DataFrame],
    time: str | None,
    taken: Collection[str],
    *,
    dynamic: bool,
    resampling: bool = False,
) -> str | None:
    """Name the clock column: the user's, the one of stamps, or one called time that counts evenly.

    The columns in `taken` have another role.
    """
    table = frames[0]
    if time is not None:
        time = spelling(str(time), names_of(table))
        for number, frame in enumerate(frames):
            with naming_experiment(number, len(frames)):
                if frame.index.name != time:
                    column(frame, time)
        return time
    if not dynamic or clock_of(table, None) is not None:
        return clock_column(table, None)
    if stamped := stamp_columns(table):
        steps = [np.diff(seconds_of(pd.Index(column(table, name)))) for name in stamped]
        if not all(np.array_equal(steps[0], other, equal_nan=True) for other in steps):
            raise ValueError(
                f"Several columns hold times: {listed(stamped)}. Name the clock with time=."
            )
        return stamped[0]
    called_time = (name for name in names_of(table) if re.fullmatch(TIME_NAME, name.strip()))
    return next(
        (
            name
            for name in called_time
            if name not in taken and _counts_evenly(table, name, resampling)
        ),
        None,
    )


def _counts_evenly(table: pd.DataFrame, name: str, resampling: bool) -> bool:
    """Tell whether a column moves on in mostly even steps, or in any if it is to be resampled."""
    try:
        clock = clock_of(table, name)
    except ValueError:
        return False
    steps = np.diff(seconds_of(clock)) if clock is not None else np.empty(0)
    steps = steps[np.isfinite(steps)]
    # Each step is held against the one before, since the rate may change.
    even = np.abs(np.diff(steps)) < 0.5 * np.abs(steps[1:])
    return bool(len(even) and (even.mean() > 0.6 or (resampling and (steps >= 0).mean() > 0.95)))


def checked_column(frames: list[pd.DataFrame], name: str) -> tuple[int, dict[str, int]]:
    """Refuse a column unfit to learn from, and count its missing values and status words."""
    words: Counter[str] = Counter()
    missing = 0
    for number, frame in enumerate(frames):
        with naming_experiment(number, len(frames)):
            cells = column(frame, name)
            values = numbers(cells)
            refuse_infinities(values, name, frame.index)
            words.update(status_text(cells, values, name))
        words.update(frame.attrs.get("status", {}).get(name, {}))
        missing += int(np.isnan(values).sum())
    if 0 < missing == sum(map(len, frames)):
        raise ValueError(f"Column {name!r} has no values: every row is missing.")
    return missing, dict(words)


def weights_label(table: pd.DataFrame, name: str | None) -> list[Hashable]:
    """Give the label of the column of weights, if there is one, in a list."""
    if name is not None and not isinstance(name, str):
        raise ValueError("weights= is the name of a column; add your weights to the table as one.")
    return [] if name is None else [column(table, name).name]


def without_weightless(
    table: pd.DataFrame, outputs: Collection[str], weights: str | None
) -> pd.DataFrame:
    """Give the table without the outputs of rows that have no weight, lest a mean take them in."""
    if weights_label(table, weights) and weights is not None:
        table, idle = table.copy(), numbers(column(table, weights)) == 0
        for cells in [column(table, name) for name in outputs]:
            table[cells.name] = np.where(idle, np.nan, numbers(cells))
    return table


def row_weights(frames: list[pd.DataFrame], name: str, aligned: Aligned) -> Floats:
    """Give the column `name` on the usable rows. One with no output needs no weight."""
    weights_label(frames[0], name)
    checked_column(frames, name)
    weights = np.concatenate([numbers(column(frame, name)) for frame in frames])
    weights = np.array(weights if aligned.rows is None else weights[aligned.rows])
    weights[np.isnan(weights) & np.isnan(aligned.measured).all(axis=0)] = 0.0
    if (bad := np.flatnonzero(~(weights >= 0))).size:
        raise ValueError(
            f"The weight in {name!r} is {'negative' if weights[bad[0]] < 0 else 'missing'} at row "
            f"{row_name(aligned.labels, bad[0])}. A weight is a number from 0."
        )
    return weights


def units_of(
    frames: list[pd.DataFrame], names: list[str], given: Mapping[str, str]
) -> dict[str, str]:
    """Gather the units of the named columns, from the user, or else the tables or names."""
    units = {spelling(str(name), names): str(unit) for name, unit in given.items()}
    for name in units.keys() - set(names_of(frames[0])):
        raise unknown_column(name, names_of(frames[0]))
    for name in names:
        stated = {unit for f in frames if (unit := unit_of(name, f.attrs.get("units", {})))}
        if name not in units and len(stated) > 1:
            raise ValueError(
                f"The experiments give {name!r} in different units ({', '.join(sorted(stated))}). "
                "Convert them, and state the common unit with units=."
            )
        if stated:
            units.setdefault(name, stated.pop())
    return {name: units[name] for name in names if name in units}


def clock_cells(frames: list[pd.DataFrame], time: str | None, rows: Ints | None) -> pd.Index | None:
    """Copy the usable rows of the clock column, if every table has one."""
    if time is None or not all(time in names_of(frame) for frame in frames):
        return None
    cells: pd.Index = pd.Index(pd.concat([column(frame, time) for frame in frames]), copy=True)
    cells = cells.astype("str") if cells.dtype == object else cells
    return cells if rows is None else cells[rows]
