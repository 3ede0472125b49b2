"""Residuals beside the signals that they are tested against, gathered from the user's tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.arrays import Flags, Floats, Ints
from workbench.data import Aligned, align, roles
from workbench.data.aligned import naming_experiment
from workbench.data.columns import column, numbers, refuse_infinities, status_text
from workbench.data.guessing import default_inputs


@dataclass(frozen=True, eq=False)
class Residuals:
    """Experiments laid end to end. A residual is NaN on a row that is not scored."""

    residuals: Floats
    inputs: Floats
    """Indexed [input, row]."""
    names: tuple[str, ...]
    bounds: Ints
    """The offsets of the experiments, from 0 to the number of rows."""
    output: Floats | None
    notes: tuple[str, ...] = ()
    """Columns and rows of the tables that were left out."""
    name: str | None = None
    """The output's."""

    @property
    def scored(self) -> Flags:
        """The rows that have a residual."""
        return ~np.isnan(self.residuals)

    @property
    def experiment(self) -> Ints:
        """The number of each row's experiment."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @property
    def output_size(self) -> float:
        """The magnitude that round-off is judged against; 1 when the output is not known."""
        if self.output is None:
            return 1.0
        return float(np.abs(self.output[self.scored]).max(initial=0.0))


def from_aligned(
    residuals: Any, aligned: Aligned, inputs: tuple[str, ...], name: str, place: int
) -> Residuals:
    """Set residuals, one for each usable row, beside the inputs and the output at `place`."""
    output = aligned.measured[place]
    values = np.where(np.isnan(output), np.nan, _on_rows(residuals, aligned.labels, "residuals"))
    return Residuals(values, aligned.inputs, inputs, aligned.bounds, output, name=name)


def from_tables(residuals: Any, tables: Any, output: Any, *, dynamic: bool) -> Residuals:
    """Match residuals, and the output or its column's name, to the rows of the input tables.

    The rows are then ordered and cut into segments as those of a Dataset are.
    """
    parts = _experiments(residuals)
    if tables is None:
        tables = [pd.DataFrame(index=pd.Series(_flat(part, "residuals")).index) for part in parts]
    listed = isinstance(tables, list | tuple) and len(tables) > 0
    several = listed and (parts[0] is not residuals or isinstance(tables[0], pd.DataFrame))
    frames = [_frame(table) for table in (tables if several else [tables])]
    values = _joined(parts, frames, "residuals")
    if isinstance(output, str):
        output = [column(frame, output) for frame in frames]
    measured = None if output is None else _joined(_experiments(output), frames, "output")

    taken = [] if measured is None else _columns_holding(measured, frames[0])
    time = roles.clock_name(frames, None, taken, dynamic=dynamic)
    names, notes = default_inputs(frames[0], taken, time, dynamic=dynamic, resampling=False)
    aligned = align(frames if frames[1:] else frames[0], names, "", dynamic=dynamic, time=time)
    rows = slice(None) if aligned.rows is None else aligned.rows
    if not aligned.signals.shape[1]:
        raise ValueError("No row of the input table has a value for every input.")
    if measured is not None:
        measured = measured[rows]
        if (np.isnan(measured) & ~np.isnan(values[rows])).any():
            raise ValueError("The output is missing on a row that has a residual; omit output=.")
    inputs, handled = aligned.signals[:-1], (*notes, *aligned.notes)
    return Residuals(values[rows], inputs, tuple(names), aligned.bounds, measured, handled)


def _columns_holding(values: Floats, table: pd.DataFrame) -> list[str]:
    """Find the output by its values: a Series computed from an input inherits that one's name."""
    return [
        str(name)
        for name, cells in table.items()
        if np.array_equal(numbers(cells), values[: len(table)], equal_nan=True)
    ]


def _experiments(signal: Any) -> list[Any]:
    """A list of arrays holds experiments; a list of numbers is one signal."""
    nested = isinstance(signal, list | tuple) and len(signal) > 0 and np.ndim(signal[0]) > 0
    return list(signal) if nested else [signal]


def _frame(table: Any) -> pd.DataFrame:
    """A table as it is; unnamed inputs become u, or u1, u2 and so on."""
    if isinstance(table, pd.DataFrame | Mapping):
        return pd.DataFrame(table)
    if isinstance(table, pd.Series):
        return table.to_frame("u" if table.name is None else table.name)
    if np.ndim(table) not in (1, 2):
        raise ValueError(
            f"input_table must be a DataFrame or an array, not this {type(table).__name__}."
        )
    frame = pd.DataFrame(table)
    return frame.rename(columns=lambda i: f"u{i + 1}" if frame.shape[1] > 1 else "u")


def _joined(parts: list[Any], frames: list[pd.DataFrame], name: str) -> Floats:
    """One value for each row of each table, end to end."""
    if len(parts) != len(frames):
        raise ValueError(
            f"There are {len(frames)} input table(s) but {len(parts)} set(s) of {name}; "
            "give two lists with one entry for each experiment."
        )
    values = []
    for number, (part, frame) in enumerate(zip(parts, frames, strict=True)):
        with naming_experiment(number, len(frames)):
            values.append(_on_rows(part, frame.index, name))
    return np.concatenate(values)


def _on_rows(signal: Any, index: pd.Index, name: str) -> Floats:
    """A Series is matched to the rows by its labels, and anything else by position."""
    cells = pd.Series(_flat(signal, name))
    if isinstance(signal, pd.Series | pd.DataFrame) and not cells.index.equals(index):
        if cells.index.is_unique and index.is_unique and cells.index.isin(index).all():
            cells = cells.reindex(index)
        elif not index.equals(pd.RangeIndex(len(cells))):
            raise ValueError(
                f"The index of the {name} does not match that of the input table. Give both the "
                "same index, or pass an array to match them row by row."
            )
    if len(cells) != len(index):
        raise ValueError(
            f"The input table has {len(index):,} rows but the {name} {len(cells):,}. "
            "Give one value a row, with NaN where there is none."
        )
    values = numbers(cells)
    status_text(cells, values, name)
    refuse_infinities(values, name, index)
    return values


def _flat(signal: Any, name: str) -> Any:
    """A signal in one dimension, also when it came as a table of one column."""
    shape = np.shape(signal)
    if not shape or shape[1:] not in [(), (1,)]:
        raise ValueError(
            f"The {name} must be one column of numbers, or a list with one for each experiment, "
            f"not this {type(signal).__name__} of shape {shape}."
        )
    if isinstance(signal, pd.DataFrame):
        return signal.iloc[:, 0]
    return signal if isinstance(signal, pd.Series) else np.ravel(signal)
