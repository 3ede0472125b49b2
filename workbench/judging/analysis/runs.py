"""A model's run on data, taken apart: by term, by horizon, and by where it extrapolates."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Floats
from workbench.checks import whole_number
from workbench.data import Aligned, Dataset, Tables
from workbench.judging.outputs import chosen_outputs
from workbench.model import simulation
from workbench.model.expression import printing
from workbench.model.expression.nodes import Call, Node, Number, call, signals, summands
from workbench.model.model import Data, DivergenceError, Model, Run
from workbench.model.system import Equation, Kind

_HORIZONS = (1, 2, 3, 5, 8, 12, 20, 30, 50)


def by_output(tables: dict[str, pd.DataFrame], axis: Literal["index", "columns"]) -> pd.DataFrame:
    """The only table as it is, or several under their outputs' names."""
    first, *others = tables.values()
    return pd.concat(tables, axis=axis, names=["output"]) if others else first


def timed(model: Model, aligned: Aligned) -> Model:
    """The model at the period at which it runs on `aligned`."""
    own = (model.sampled and model.period) or aligned.period in (None, model.period)
    return model if own else replace(model, period=aligned.period)


def units_of(model: Model | None, data: object = None) -> dict[str, str]:
    """The units that the model remembers, and those of the data."""
    given = data.units if isinstance(data, Dataset) else getattr(data, "attrs", {}).get("units", {})
    return dict(given) | (model.origin.units if model and model.origin else {})


def free_run(
    model: Model, data: Data, warmup: int | None = None, horizon: int | None = None
) -> Run:
    """The run whose errors `model.residuals` gives, also where nothing is measured."""
    aligned = model.align(data)
    return model.run(aligned, warmup, horizon, scoring=not np.isnan(aligned.measured).all())


def rms(errors: Floats) -> float:
    """The root mean square of the errors that are known, or NaN."""
    return math.nan if np.isnan(errors).all() else simulation.root_mean_square(errors)


def _rmse_or_infinity(
    model: Model, data: Data, warmup: int | None, horizon: int | None = None
) -> Floats:
    """Each output's RMSE, which is infinite if the model diverges."""
    try:
        return np.array(model.rmse(data, warmup, horizon), ndmin=1)
    except DivergenceError:
        return np.full(len(model.outputs), np.inf)


def _parted(terms: tuple[Node, ...]) -> tuple[Node, ...]:
    """The terms of an equation, with a lone `(a + b)/tau` as `a/tau` and `b/tau`."""
    match terms:
        case (Call("div", (above, below)),) if not signals(below):
            return tuple(call("div", each, below) for each in summands(above))
    return terms


def contributions(model: Model, data: Tables | Dataset, warmup: int | None = None) -> pd.DataFrame:
    """For each term, its `mean` and `std` along the free run, in the unit of its equation.

    `rmse if held` is the free-run error with that term frozen at its mean and nothing refitted.
    Several equations have rows by equation and term, and several outputs a column of errors each.
    """
    aligned, warmup = model.align(data), model.warmup if warmup is None else warmup
    measured, tables = not np.isnan(aligned.measured).all(), {}
    heads = [f"rmse{f' of {name}' * (aligned.outputs > 1)} if held" for name in model.outputs]
    for name, terms, kind, *_ in model.equations:
        rows, sampled, terms = [], kind == Kind.DIFFERENCE, _parted(terms)
        for place, term in enumerate(terms):
            probe = Equation("\0term", (term,), kind if sampled else Kind.ALGEBRAIC, hidden=True)
            run = free_run(replace(model, equations=(*model.equations, probe)), aligned, warmup)
            values = np.delete(run.values[-1], simulation.warm_rows(run.records))
            if not len(values):
                raise ValueError("No row follows the warm-up.")
            mean = Number(float(values.mean()))
            held = model.with_terms((*terms[:place], mean, *terms[place + 1 :]), name)
            errors = _rmse_or_infinity(held, data, warmup) if measured else [np.nan] * len(heads)
            rows.append((mean.value, (values - values[0]).std(), *errors))
        index = pd.Index(map(printing.plain(sampled, 4).write, terms), name="term")
        tables[name] = pd.DataFrame(rows, index, ["mean", "std", *heads])
    return pd.concat(tables, names=["equation"]) if model.equations[1:] else tables[model.output]


def horizon_errors(
    model: Model,
    data: Tables | Dataset,
    horizons: Iterable[int] | None = None,
    warmup: int | None = None,
    output: str | None = None,
) -> pd.DataFrame:
    """The `model`'s RMSE at each horizon, beside that of predicting `no change` of the output.

    The last row, at a horizon of infinity, is the free run. All are scored on the same rows.
    Several outputs have these two columns each.
    """
    if not model.dynamic:
        raise ValueError("A steady-state model has no horizon; use model.rmse(data).")
    aligned, outputs = model.align(data), chosen_outputs(model, output)
    warmup = model.warmup if warmup is None else whole_number("warmup", warmup, 0)
    if horizons is None:
        longest = np.diff(aligned.bounds).max(initial=0)
        horizons = [each for each in _HORIZONS if each <= max(longest // 2, 1)]
    steps = sorted({whole_number("A horizon", each, 1, limits.LAG) for each in horizons})
    errors = np.array([_rmse_or_infinity(model, aligned, warmup, h) for h in [*steps, None]])
    records = simulation.warmed(aligned.signals, aligned.bounds, warmup, aligned.outputs, wait=True)
    (starts, free, stops), rows = records.segments.T, np.arange(records.rows)
    warm_end, tables = np.repeat(free, stops - starts), {}
    known = [np.maximum(rows - horizon, warm_end - 1) for horizon in [*steps, len(rows)]]
    for name, place in outputs.items():
        measured = records.measured[place]
        latest = pd.Series(measured).groupby(warm_end).ffill().to_numpy()
        stale = [rms((measured - latest[each])[rows >= warm_end]) for each in known]
        tables[name] = pd.DataFrame({"model": errors[:, place], "no change": stale})
    return by_output(tables, "columns").set_axis(pd.Index([*steps, math.inf], name="horizon"))


def outside_range(model: Model, data: Tables | Dataset) -> pd.DataFrame:
    """For each row, input and output, whether it lies outside the training range."""
    if not model.ranges:
        raise ValueError(
            "The model has no training range, as it was typed in. Fit it with refit(model, data)."
        )
    aligned, names = model.align(data, trust=True), [*model.inputs, *model.outputs]
    lows, highs = np.array([model.ranges.get(n, (-np.inf, np.inf)) for n in names]).T[:, :, None]
    outside = np.zeros((len(aligned.index), len(names)), bool)
    rows = slice(None) if aligned.rows is None else aligned.rows
    outside[rows] = ((aligned.signals < lows) | (aligned.signals > highs)).T
    return pd.DataFrame(outside, aligned.index, names)
