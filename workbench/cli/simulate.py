"""`workbench simulate`: a saved model's run on data, as CSV."""

import sys
from argparse import Namespace

import numpy as np
import pandas as pd

from workbench import Model
from workbench.cli import in_options
from workbench.cli.files import check_outputs, read_model, read_tables, write_result
from workbench.data import Aligned, resampled
from workbench.model import simulation


def run(options: Namespace) -> None:
    """Write a row for each of the data's, and tell the error where outputs were measured."""
    check_outputs([options.out], [options.model, *options.files])
    model, tables = read_model(options.model), read_tables(options.files, options)
    for table in tables if options.time else ():
        if options.time not in (*table.columns, table.index.name):
            raise ValueError(f"There is no column {options.time!r} to take the time from.")
    time = options.time or (model.origin.time if model.origin else None)
    if options.resample is not None:
        tables = [
            resampled(t, options.resample, output=model.output, time=time, trust=options.trust)
            for t in tables
        ]
    notes = [note for table in tables for note in table.attrs.get("notes", [])]
    aligned = model.align(tables if tables[1:] else tables[0], time, trust=options.trust)
    warmup = options.warmup
    if options.horizon is None:
        warmup = max(model.max_lag, 1) if warmup is None else warmup
        kind, result = "simulated", model.simulate(aligned, warmup)
    else:
        warmup = 1 if warmup is None else warmup
        kind, result = "predicted", model.predict(aligned, options.horizon, warmup)

    frame = pd.concat([_clock(table, time) for table in tables], ignore_index=True)
    if len(tables) > 1:
        frame.insert(0, "file", np.repeat(options.files, [len(table) for table in tables]), True)
    measured = aligned.series(aligned.signals[-1], model.output).to_numpy()
    if not np.isnan(measured).all():
        frame[model.output] = measured
    frame[f"{model.output} {kind}"] = result.to_numpy()
    write_result(_csv(frame), options.out)
    values = aligned.values(result)
    for note in [*notes, *aligned.notes, *_score(model, aligned, values, warmup, options.horizon)]:
        print(in_options(note), file=sys.stderr)


def _clock(table: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """The columns that say when each row is."""
    if not isinstance(table.index, pd.RangeIndex):
        return pd.DataFrame({table.index.name or "time": table.index})
    stamps = [name for name, dtype in table.dtypes.items() if dtype.kind in "mM"]
    return table[[time] if time in table.columns else stamps]


def _score(
    model: Model, aligned: Aligned, values: np.ndarray, warmup: int, horizon: int | None
) -> list[str]:
    errors = aligned.signals[-1] - values
    if errors.size and model.dynamic:
        records = simulation.warmed(aligned.signals, aligned.bounds, warmup)
        errors[simulation.warm_rows(records)] = np.nan
    errors = errors[~np.isnan(errors)]
    if not errors.size:
        return []
    kind = "Free-run RMSE" if horizon is None else f"{horizon}-step-ahead RMSE"
    score = f"{simulation.root_mean_square(errors):.4g} on {errors.size:,} rows"
    return [
        f"{kind}: {score}, after a warm-up of {warmup}." if model.dynamic else f"RMSE: {score}."
    ]


def _csv(frame: pd.DataFrame) -> str:
    """`frame` as CSV in which no name or text cell can become a spreadsheet's formula."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    for name in [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]:
        frame[name] = frame[name].map(inert)
    return frame.rename(columns=inert).to_csv(index=False, lineterminator="\n")
