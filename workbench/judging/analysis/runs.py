"""A model's run on data, taken apart: by term, by horizon, and by where it extrapolates."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Flags, Floats
from workbench.checks import whole_number
from workbench.data import Aligned, Dataset, Tables
from workbench.model import simulation
from workbench.model.expression import printing
from workbench.model.expression.nodes import Number
from workbench.model.kernels.program import assemble
from workbench.model.model import Data, DivergenceError, Model

_HORIZONS = (1, 2, 3, 5, 8, 12, 20, 30, 50)


class Run(NamedTuple):
    """The simulated output on each of the `aligned` rows, and which of them are its warm-up."""

    aligned: Aligned
    values: Floats
    warm: Flags
    warmup: int


def warmup_of(model: Model, warmup: int | None) -> int:
    """`warmup`, or by default that which `model.residuals` takes."""
    if warmup is None:
        warmup = model.origin.warmup if model.origin else max(model.max_lag, 1)
    return whole_number("warmup", warmup, 0) * model.dynamic


def free_run(model: Model, data: Tables | Dataset, warmup: int | None = None) -> Run:
    """The free run whose errors `model.residuals` gives, on the unmeasured rows as well."""
    aligned, warmup = model.align(data), warmup_of(model, warmup)
    warm = np.zeros(aligned.signals.shape[1], bool)
    if np.isnan(aligned.signals[-1]).all():
        return Run(aligned, aligned.values(model.simulate(aligned, warmup)), warm, warmup)
    model.residuals(aligned, warmup)  # names the row, if it diverges
    records = simulation.warmed(aligned.signals, aligned.bounds, warmup, wait=model.dynamic)
    warm[simulation.warm_rows(records)] = True
    return Run(aligned, simulation.free_run(model.program, records), warm, warmup)


def _rmse_or_infinity(
    model: Model, data: Data, warmup: int | None, horizon: int | None = None
) -> float:
    """The model's RMSE, which is infinite if it diverges."""
    try:
        return model.rmse(data, warmup, horizon)
    except DivergenceError:
        return math.inf


def contributions(model: Model, data: Tables | Dataset, warmup: int | None = None) -> pd.DataFrame:
    """For each term, its `mean` and `std` along the free run, in the output's unit.

    `rmse if held` is the free-run error with that term frozen at its mean and nothing refitted.
    """
    run, rows = free_run(model, data, warmup), []
    signals = np.vstack([run.aligned.signals[:-1], run.values])
    records = simulation.warmed(signals, run.aligned.bounds, 1)
    measured = not np.isnan(run.aligned.signals[-1]).all()
    for place, term in enumerate(model.terms):
        values = simulation.evaluate(assemble([term], model.columns), records)[~run.warm]
        mean = float(values.mean())
        held = replace(model, terms=(*model.terms[:place], Number(mean), *model.terms[place + 1 :]))
        error = _rmse_or_infinity(held, data, run.warmup) if measured else math.nan
        rows.append((mean, (values - values[0]).std(), error))
    index = pd.Index(map(printing.plain(model.dynamic, 4).write, model.terms), name="term")
    return pd.DataFrame(rows, index, ["mean", "std", "rmse if held"])


def horizon_errors(
    model: Model,
    data: Tables | Dataset,
    horizons: Iterable[int] | None = None,
    warmup: int | None = None,
) -> pd.DataFrame:
    """The `model`'s RMSE at each horizon, beside that of predicting `no change` of the output.

    The last row, at a horizon of infinity, is the free run. All are scored on the same rows.
    """
    if not model.dynamic:
        raise ValueError("A steady-state model has no horizon; use model.rmse(data).")
    aligned, warmup = model.align(data), warmup_of(model, warmup)
    if horizons is None:
        longest = np.diff(aligned.bounds).max(initial=0)
        horizons = [each for each in _HORIZONS if each <= max(longest // 2, 1)]
    steps = sorted({whole_number("A horizon", each, 1, limits.LAG) for each in horizons})
    records = simulation.warmed(aligned.signals, aligned.bounds, warmup, wait=True)
    latest = pd.Series(records.measured).ffill().to_numpy()
    starts, free, stops = records.segments.T
    rows = np.arange(len(latest))
    warm_end = np.repeat(free, stops - starts)

    def no_change(horizon: int | None) -> float:
        known = np.maximum(rows - (horizon or len(rows)), warm_end - 1)
        return simulation.root_mean_square((records.measured - latest[known])[rows >= warm_end])

    errors = [(_rmse_or_infinity(model, aligned, warmup, h), no_change(h)) for h in [*steps, None]]
    return pd.DataFrame(
        errors, pd.Index([*steps, math.inf], name="horizon"), ["model", "no change"]
    )


def outside_range(model: Model, data: Tables | Dataset) -> pd.DataFrame:
    """For each row and each of the model's signals, whether it lies outside the training range."""
    if model.origin is None:
        raise ValueError(
            "The model has no training range, as it was typed in. Fit it with refit(model, data)."
        )
    aligned, names = model.align(data, trust=True), [*model.inputs, model.output]
    lows, highs = np.array([model.origin.ranges[name] for name in names]).T[:, :, None]
    outside = np.zeros((len(aligned.index), len(names)), bool)
    rows = slice(None) if aligned.rows is None else aligned.rows
    outside[rows] = ((aligned.signals < lows) | (aligned.signals > highs)).T
    return pd.DataFrame(outside, aligned.index, names)
