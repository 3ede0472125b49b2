"""The correlation tests, from a model and its data or from bare residuals."""

from numbers import Integral
from typing import Any

import numpy as np

from workbench import limits
from workbench.data import Dataset
from workbench.residuals.correlations import EXCESS_LAGS, Correlator
from workbench.residuals.curves import measure
from workbench.residuals.record import Record, from_dataset, from_tables
from workbench.residuals.verdicts import CorrelationTests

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
    if lags is not None and not (isinstance(lags, Integral) and 0 <= lags <= limits.LAG):
        raise ValueError(f"lags must be a whole number from 0 to {limits.LAG:,}, not {lags!r}.")
    if output is not None and (hasattr(residuals, "residuals") or isinstance(input_table, Dataset)):
        raise ValueError("A model or a Dataset already names its output; omit output=.")
    if hasattr(residuals, "residuals") and hasattr(residuals, "origin"):
        return _test_model(residuals, input_table, lags, kind or "free run", warmup)
    if warmup is not None:
        raise ValueError("warmup= needs a model. To skip rows, set their residuals to NaN.")
    lags = _DEFAULT_LAGS if lags is None else lags
    if isinstance(input_table, Dataset):
        return _test(from_dataset(residuals, input_table), lags * input_table.dynamic, kind)
    return _test(from_tables(residuals, input_table, output, dynamic=lags > 0), lags, kind)


def _test_model(
    model: Any, data: Any, lags: int | None, kind: str, warmup: int | None
) -> CorrelationTests:
    if not isinstance(data, Dataset):
        data = Dataset(data, model.inputs, model.output, dynamic=model.dynamic)
    origin, optimised = model.origin, False
    if lags is None:
        lags = max(_DEFAULT_LAGS, model.max_lag, origin.max_lag if origin else 0)
    if origin and origin.trained_on(data):
        warmup = origin.warmup if warmup is None else warmup
        optimised = any(
            name.startswith(("correlation", "acf", "ccf")) for name in origin.objectives
        )
    record = from_dataset(model.residuals(data, warmup, _HORIZONS[kind]), data)
    return _test(record, lags * data.dynamic, kind, optimised=optimised)


def _test(
    record: Record, lags: int, kind: str | None, *, optimised: bool = False
) -> CorrelationTests:
    scored, size = record.scored, record.output_size
    objective = Correlator(record.inputs, record.bounds, scored, EXCESS_LAGS if lags else 0, size)
    excess = objective(record.residuals).excess
    lags = min(int(lags), int(np.diff(record.bounds).max()) - 1)
    curves, order = measure(record, lags)
    samples = int(scored.sum())
    return CorrelationTests(
        tuple(curves), excess, kind, samples, lags, order, record.notes, optimised
    )
