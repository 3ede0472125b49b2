"""`workbench simulate`: a model's run on data, as CSV."""

import sys
from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pandas as pd

from workbench import Model
from workbench.cli import in_options
from workbench.cli.files import check_outputs, read_model, read_tables, write_result
from workbench.data import resampled
from workbench.model import simulation
from workbench.model.model import Run


def run(options: Namespace) -> None:
    """Write a row for each of the data's, and tell the error where outputs were measured."""
    check_outputs([options.out], [options.model, *options.files])
    model, tables = read_model(options.model), read_tables(options.files, options)
    for table in tables if options.time else ():
        if options.time not in (*table.columns, table.index.name):
            raise ValueError(f"There is no column {options.time!r} to take the time from.")
    time = options.time or model.clock_column(tables)
    if options.resample is not None:
        tables = [
            resampled(t, options.resample, output=model.outputs, time=time, trust=options.trust)
            for t in tables
        ]
    notes = [note for table in tables for note in table.attrs.get("notes", [])]
    aligned = model.align(tables if tables[1:] else tables[0], time, trust=options.trust)
    warmup = model.warmup if options.warmup is None else options.warmup
    result = model.run(aligned, warmup, options.horizon)

    frame = pd.concat([_clock(table, time) for table in tables], ignore_index=True)
    if len(tables) > 1:
        frame.insert(0, "file", np.repeat(options.files, [len(table) for table in tables]), True)
    kind = "simulated" if options.horizon is None else "predicted"
    for name, measured, values in zip(model.outputs, aligned.measured, result.values, strict=False):
        for head, column in {name: measured, f"{name} {kind}": values}.items():
            if column is values or not np.isnan(column).all():
                frame.insert(frame.shape[1], head, aligned.series(column, head).to_numpy(), True)
    write_result(_csv(frame), options.out)
    for note in [*notes, *aligned.notes, *_scores(model, result, warmup, options.horizon)]:
        print(in_options(note), file=sys.stderr)


def _clock(table: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """The columns that say when each row is."""
    if not isinstance(table.index, pd.RangeIndex):
        return pd.DataFrame({table.index.name or "time": table.index})
    stamps = [name for name, dtype in table.dtypes.items() if dtype.kind in "mM"]
    return table[[time] if time in table.columns else stamps]


def _scores(model: Model, result: Run, warmup: int, horizon: int | None) -> Iterator[str]:
    kind = "Free-run RMSE" if horizon is None else f"{horizon}-step-ahead RMSE"
    kind, after = (kind, f", after a warm-up of {warmup}") if model.dynamic else ("RMSE", "")
    for name, errors in zip(model.outputs, result.errors, strict=True):
        if count := np.count_nonzero(~np.isnan(errors)):
            whose, score = (
                f" of {name!r}" * (len(model.outputs) > 1),
                simulation.root_mean_square(errors),
            )
            yield f"{kind}{whose}: {score:.4g} on {count:,} rows{after}."


def _csv(frame: pd.DataFrame) -> str:
    """`frame` as CSV in which no name or text cell can become a spreadsheet's formula."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    for name in [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]:
        frame[name] = frame[name].map(inert)
    return frame.rename(columns=inert).to_csv(index=False, lineterminator="\n")
