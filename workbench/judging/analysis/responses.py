"""What each input does to the output: at steady state, and after a step."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Floats
from workbench.checks import whole_number
from workbench.data import Dataset, Tables
from workbench.data.columns import listed
from workbench.judging.analysis import steady
from workbench.judging.analysis.linearisation import linearise
from workbench.model import simulation
from workbench.model.kernels.program import Records
from workbench.model.model import Model

Point = Mapping[str, Any] | None

_CURVE_POINTS, _LONGEST_STEP, _SETTLED = 201, 200_000, 0.01


def surroundings(
    model: Model, data: Tables | Dataset | None, given: Point = None
) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
    """The operating point, by default the means of `data`, and the range of each input there.

    Without data, they are the middle and the ends of the training range.
    """
    if data is None:
        if model.origin is None and model.inputs:
            raise ValueError("A typed-in model has no operating range of its own. Pass it data.")
        return steady.operating_point(model, given), model.origin.ranges if model.origin else {}
    signals = zip((*model.inputs, model.output), model.align(data).signals, strict=True)
    known = {name: values for name, values in signals if not np.isnan(values).all()}
    means = {name: float(np.nanmean(values)) for name, values in known.items()}
    ranges = {name: (np.nanmin(values), np.nanmax(values)) for name, values in known.items()}
    return steady.operating_point(model, given, means), ranges


def gains(model: Model, data: Tables | Dataset, operating_point: Point = None) -> pd.DataFrame:
    """Each input's steady-state `gain` at the operating point, which is by default the data's mean.

    `lowest` and `highest` are over the data's operating range, as the objective `gain` takes it.
    A dynamic model adds each input's `dead time`: its smallest lag, in samples.
    """
    point, _ = surroundings(model, data, operating_point)
    here = steady.steady_state(model, point)
    if isinstance(data, Dataset):
        names, signals = (*data.inputs, data.output), data.signals
    else:
        names, signals = (*model.inputs, model.output), model.align(data).signals.copy()
        if np.isnan(signals[-1]).all():
            signals[-1] = point[model.output]
    everywhere = steady.steady_states(model, steady.operating_range(names, signals))
    rows = []
    for name in model.inputs:
        gain, lags = here.gain(name)[0], [lag for each, lag in model.signals if each == name]
        spread = np.append(everywhere.gain(name), gain)
        rows.append((gain, np.fmin.reduce(spread), np.fmax.reduce(spread), min(lags)))
    columns = ["gain", "lowest", "highest", "dead time"]
    table = pd.DataFrame(rows, pd.Index(model.inputs, name="input"), columns)
    return table if model.dynamic else table.drop(columns="dead time")


def gain_curve(
    model: Model, data: Tables | Dataset | None, input: str, operating_point: Point = None
) -> pd.DataFrame:
    """The steady-state `output` and its slope, the `gain`, as one input crosses its range.

    The other inputs stay at the operating point. The output is NaN where it never settles.
    """
    check_input(model, input)
    point, ranges = surroundings(model, data, operating_point)
    points = {name: np.full(_CURVE_POINTS, value) for name, value in point.items()}
    points[input] = np.linspace(*ranges[input], _CURVE_POINTS)
    states = steady.steady_states(model, points)
    return pd.DataFrame(
        {"output": states.outputs, "gain": states.gain(input)}, pd.Index(points[input], name=input)
    )


def step_response(
    model: Model,
    input: str,
    size: float = 1.0,
    operating_point: Point = None,
    samples: int | None = None,
) -> "pd.Series[float]":
    """The change of the output after `input` steps by `size` at sample 0, from a steady state.

    It lasts for `samples`, or until it has settled. It is NaN from where the model is undefined.
    """
    check_input(model, input)
    if not model.dynamic:
        raise ValueError("A steady-state model has no step response; see its gain_curve.")
    if not isinstance(size, numbers.Real) or not math.isfinite(size):
        raise ValueError(f"size must be a number, not {size!r}.")
    linear = linearise(model, operating_point)
    settles = math.isfinite(linear.time_constant)
    count = 2 * model.max_lag + (
        min(200 + 20 * linear.time_constant, _LONGEST_STEP) if settles else 50
    )
    count = int(count) if samples is None else whole_number("samples", samples, 1, limits.ROWS)

    def response(step: float) -> Floats:
        signals = np.repeat(np.array([*linear.point.values()])[:, None], count + 1, axis=1)
        signals[model.columns[input], 1:] += step
        segments, unmeasured = np.array([[0, 0, count + 1]]), np.full(count + 1, np.nan)
        records = Records(signals, unmeasured, segments, signals[-1, :1].copy())
        return simulation.free_run(model.program, records)[1:]

    with np.errstate(all="ignore"):
        change = response(size) - response(0.0)
    change[~np.isfinite(change)] = np.nan
    if samples is None:
        moving = np.abs(change - change[-1]) > _SETTLED * np.abs(change).max()
        last = np.flatnonzero(moving | np.isnan(change)).max(initial=model.max_lag)
        change = change[: int(1.4 * last) + 5]
    return pd.Series(change, pd.RangeIndex(len(change), name="sample"), name=model.output)


def check_input(model: Model, name: str) -> None:
    """Raise a ValueError unless the model reads the input `name`."""
    if name not in model.inputs:
        raise ValueError(
            f"The model does not read {name!r}; its inputs are {listed(model.inputs) or 'none'}."
        )
