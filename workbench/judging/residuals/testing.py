"""The correlation tests, from a model and its data or from bare residuals."""

from typing import Any

import numpy as np

from workbench import limits
from workbench.checks import whole_number
from workbench.data import Dataset, Tables
from workbench.data.aligned import experiments
from workbench.data.columns import names_of
from workbench.judging.residuals.correlations import EXCESS_LAGS, Correlator
from workbench.judging.residuals.curves import measure
from workbench.judging.residuals.gathering import Residuals, from_dataset, from_tables
from workbench.judging.residuals.verdicts import CorrelationTests
from workbench.model.model import Model

_DEFAULT_LAGS = 30
_HORIZONS = {"free run": None, "one step": 1}


def correlation_tests(
    residuals: Any,
    input_table: Any = None,
    *,
    output: Any = None,
    lags: int | None = None,
    kind: str | None = None,
    warmup: int | None = None,
) -> CorrelationTests:
    """Test whether residuals still hold something that a model should have explained.

    Call it as `correlation_tests(model, data)` or as `correlation_tests(residuals, input_table)`.

    Args:
        residuals: A Model; or an array or Series, NaN where there is no residual; or a list of
            those, one for each experiment.
        input_table: A table or Dataset, or a list of tables. With bare residuals, every numeric
            column but the clock and the output is an input.
        output: With bare residuals, the measured output or its column's name. It adds the two
            Billings-Zhu tests, and sets the scale of round-off.
        lags: The longest lag to test: 30 by default, or as far as the model or its search reached
            if that is further. 0 declares the rows to be steady states.
        kind: "free run" (a model's default) or "one step". Bare residuals are only labelled by it.
        warmup: How many measured outputs start a model's simulation of each segment.
    """
    if kind not in (None, *_HORIZONS):
        raise ValueError(f"kind must be 'free run' or 'one step', not {kind!r}.")
    if lags is not None:
        lags = whole_number("lags", lags, 0, limits.LAG)
    if output is not None and (isinstance(residuals, Model) or isinstance(input_table, Dataset)):
        raise ValueError("A model or a Dataset already names its output; omit output=.")
    if isinstance(residuals, Model):
        return _test_model(residuals, input_table, lags, kind or "free run", warmup)
    if warmup is not None:
        raise ValueError("warmup= needs a model. To skip rows, set their residuals to NaN.")
    lags = _DEFAULT_LAGS if lags is None else lags
    if isinstance(input_table, Dataset):
        return _test(from_dataset(residuals, input_table), lags * input_table.dynamic, kind)
    return _test(from_tables(residuals, input_table, output, dynamic=lags > 0), lags, kind)


def _test_model(
    model: Model, data: Tables | Dataset, lags: int | None, kind: str, warmup: int | None
) -> CorrelationTests:
    data = data if isinstance(data, Dataset) else _dataset(model, data)
    if data.output != model.output:
        raise ValueError(
            f"The model gives {model.output!r}, but the data's output is {data.output!r}."
        )
    origin = model.origin
    if lags is None:
        lags = max(_DEFAULT_LAGS, model.max_lag, origin.max_lag if origin else 0)
    ranked = origin.objectives if origin and origin.trained_on(data) else ()
    optimised = any(name.partition("_")[0] in ("correlation", "acf", "ccf") for name in ranked)
    record = from_dataset(model.residuals(data, warmup, _HORIZONS[kind]), data)
    return _test(record, lags * data.dynamic, kind, optimised=optimised)


def _dataset(model: Model, tables: Tables) -> Dataset:
    """The model's inputs, and those that its search left out: they may be what is missing."""
    origin, present = model.origin, names_of(experiments(tables)[0])
    offered = [name for name in (origin.ranges if origin else ()) if name in present]
    inputs = [name for name in dict.fromkeys([*offered, *model.inputs]) if name != model.output]
    time = origin.time if origin and origin.time in present else None
    return Dataset(tables, inputs, model.output, dynamic=model.dynamic, time=time)


def _test(
    record: Residuals, lags: int, kind: str | None, *, optimised: bool = False
) -> CorrelationTests:
    scored, size = record.scored, record.output_size
    objective = Correlator(record.inputs, record.bounds, scored, EXCESS_LAGS if lags else 0, size)
    excess = objective(record.residuals).excess
    lags = min(lags, int(np.diff(record.bounds).max()) - 1)
    curves, order = measure(record, lags)
    samples = int(scored.sum())
    return CorrelationTests(
        tuple(curves), excess, kind, samples, lags, order, record.notes, optimised
    )
