"""What a data set makes of its tables' columns: the clock, the default inputs, the units."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from workbench.arrays import Ints
from workbench.data.aligned import naming_experiment
from workbench.data.clock import clock_column
from workbench.data.columns import (
    column,
    names_of,
    numbers,
    refuse_infinities,
    status_text,
    unknown_column,
)

_TIME_NAME = (
    r"(?i:(?:elapsed[ _]?)?time(?:stamp)?|seconds|zeit)(?:[ _]*[(\[ _].*)?|t(?: *[(\[].*|_s)?"
)


def clock_name(frames: list[pd.DataFrame], time: str | None) -> str | None:
    """Give the name of the clock column, which every table must have if the user named it."""
    if time is None:
        return clock_column(frames[0], None)
    for frame in frames:
        if frame.index.name != time:
            column(frame, str(time))
    return str(time)


def elapsed_time(table: pd.DataFrame, output: str) -> str | None:
    """Find a column that is called time and counts evenly, as that is no input to a plant."""
    for name in names_of(table):
        if name != output and re.fullmatch(_TIME_NAME, name):
            steps = np.diff(numbers(column(table, name)))
            steps = steps[np.isfinite(steps)]
            usual = np.median(steps) if len(steps) else 0
            if usual and np.mean(np.abs(steps / usual - 1) < 0.5) > 0.8:
                return name
    return None


def numeric_columns(table: pd.DataFrame, without: set[str | None]) -> list[str]:
    """Name the columns that hold numbers, leaving out those in `without`."""
    return [
        name
        for name in names_of(table)
        if name not in without
        and (cells := column(table, name)).dtype.kind not in "mM"
        and 2 * np.count_nonzero(~np.isnan(numbers(cells))) > cells.count()
    ]


def checked_column(frames: list[pd.DataFrame], name: str) -> dict[str, int]:
    """Refuse a column that is unfit to learn from, and count the status words in it."""
    words: Counter[str] = Counter()
    empty = True
    for number, frame in enumerate(frames):
        with naming_experiment(number, len(frames)):
            cells = column(frame, name)
            values = numbers(cells)
            refuse_infinities(values, name, frame.index)
            words.update(status_text(cells, values, name))
        words.update(frame.attrs.get("status", {}).get(name, {}))
        empty &= bool(np.isnan(values).all())
    if empty and any(map(len, frames)):
        raise ValueError(f"Column {name!r} has no values: every row is missing.")
    return dict(words)


def units_of(
    frames: list[pd.DataFrame], names: list[str], given: Mapping[str, str]
) -> dict[str, str]:
    """Gather the units of the named columns, from the user and else from the tables."""
    units = {str(name): str(unit) for name, unit in given.items()}
    for name in units.keys() - set(names_of(frames[0])):
        raise unknown_column(name, names_of(frames[0]))
    for name in names:
        stated = {frame.attrs.get("units", {}).get(name) for frame in frames} - {None}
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
    cells = pd.Index(pd.concat([column(frame, time) for frame in frames]), copy=True)
    cells = cells.astype("str") if cells.dtype == object else cells
    return cells if rows is None else cells[rows]
