"""The correlation tests, from a model and its data or from bare residuals."""

from typing import Any

import numpy as np

from workbench import limits
from workbench.checks import whole_number
from workbench.data import Dataset, Tables
from workbench.data.aligned import experiments
from workbench.data.columns import listed, names_of
from workbench.judging.outputs import chosen_outputs
from workbench.judging.residuals.correlations import EXCESS_LAGS, Correlator
from workbench.judging.residuals.curves import measure
from workbench.judging.residuals.gathering import Residuals, from_aligned, from_tables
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
        output: With a model, the one output to test; by default all that are measured, together.
            With bare residuals, the measured output or its column's name. It adds the two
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
    if isinstance(residuals, Model):
        return _test_model(residuals, input_table, output, lags, kind or "free run", warmup)
    if warmup is not None:
        raise ValueError("warmup= needs a model. To skip rows, set their residuals to NaN.")
    lags, data = _DEFAULT_LAGS if lags is None else lags, input_table
    if not isinstance(data, Dataset):
        return _test([from_tables(residuals, data, output, dynamic=lags > 0)], lags, kind)
    chosen, *others = chosen_outputs(data, output).items()
    if others:
        raise ValueError(f"Say with output= whose residuals these are: {listed(data.outputs)}.")
    record = from_aligned(residuals, data.aligned, data.inputs, *chosen)
    return _test([record], lags * data.dynamic, kind)


def _test_model(
    model: Model,
    data: Tables | Dataset,
    output: str | None,
    lags: int | None,
    kind: str,
    warmup: int | None,
) -> CorrelationTests:
    chosen, origin, optimised = chosen_outputs(model, output), model.origin, False
    if not isinstance(data, Dataset) and (model.sampled or model.align(data).steps is None):
        data = offered_data(model, data)
    if isinstance(data, Dataset):
        aligned, inputs, outputs, dynamic = data.aligned, data.inputs, data.outputs, data.dynamic
        ranked = origin.objectives if origin and origin.trained_on(data) else ()
        optimised = any(name.partition("_")[0] in ("correlation", "acf", "ccf") for name in ranked)
    else:  # uneven stamps, which no Dataset holds
        aligned, inputs, outputs, dynamic = model.align(data), model.inputs, model.outputs, True
    known = [n for n, row in zip(outputs, aligned.measured, strict=True) if not np.isnan(row).all()]
    if not (names := [name for name in chosen if name in known]):
        found = listed(known) or "missing"
        raise ValueError(f"The model gives {listed(chosen)}, but the data's output is {found}.")
    if lags is None:
        lags = max(_DEFAULT_LAGS, model.max_lag, origin.max_lag if origin else 0)
    errors = np.atleast_2d(model.residuals(data, warmup, _HORIZONS[kind]).T)
    records = [from_aligned(errors[chosen[n]], aligned, inputs, n, outputs.index(n)) for n in names]
    disturbed = [n for n in names if (own := model.defined[n].disturbance) and (own.ar or own.ma)]
    return _test(records, lags * dynamic, kind, optimised, tuple(disturbed))


def offered_data(model: Model, tables: Tables) -> Dataset:
    """The model's inputs, and those that its search left out: they may be what is missing."""
    origin, present = model.origin, names_of(experiments(tables)[0])
    offered = [name for name in (origin.ranges if origin else ()) if name in present]
    inputs = [
        name for name in dict.fromkeys([*offered, *model.inputs]) if name not in model.defined
    ]
    outputs = [name for name in model.outputs if name in present] or model.outputs
    time = origin.time if origin and origin.time in present else None
    return Dataset(tables, inputs, outputs, dynamic=model.dynamic, time=time)


def _test(
    records: list[Residuals],
    lags: int,
    kind: str | None,
    optimised: bool = False,
    disturbed: tuple[str, ...] = (),
) -> CorrelationTests:
    excess, first, reach = 0.0, records[0], EXCESS_LAGS if lags else 0
    for each in records:
        objective = Correlator(each.inputs, each.bounds, each.scored, reach, each.output_size)
        excess += objective(each.residuals).excess
    lags = min(lags, int(np.diff(first.bounds).max()) - 1)
    curves, order = measure(records, lags)
    samples = sum(int(each.scored.sum()) for each in records)
    return CorrelationTests(
        tuple(curves), excess, kind, samples, lags, order, first.notes, optimised, disturbed
    )
