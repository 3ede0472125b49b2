"""What each input does to each output: at steady state, and after a step."""

import math
import numbers

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Floats
from workbench.checks import whole_number
from workbench.data import Dataset, Tables
from workbench.data.columns import listed
from workbench.judging.analysis import operating
from workbench.judging.analysis.linearisation import linearise
from workbench.judging.analysis.operating import Point
from workbench.judging.analysis.runs import by_output, timed
from workbench.judging.outputs import chosen_outputs
from workbench.model import simulation
from workbench.model.model import Model, Signals

_CURVE_POINTS, _LONGEST_STEP, _SETTLED = 201, 200_000, 0.01


def surroundings(
    model: Model, data: Tables | Dataset | None, given: Point = None
) -> tuple[Model, dict[str, float], dict[str, tuple[float, float]]]:
    """The model at the period of `data`, the operating point, and the range of each input.

    The point is by default the data's mean. Without data, the training range stands for it.
    """
    if data is None:
        if not model.ranges.keys() >= {*model.inputs}:
            raise ValueError("A typed-in model has no operating range of its own. Pass it data.")
        return model, operating.operating_point(model, given), dict(model.ranges)
    aligned = model.align(data)
    signals = zip((*model.inputs, *model.outputs), aligned.signals, strict=True)
    known = {name: values for name, values in signals if not np.isnan(values).all()}
    means = {name: float(np.nanmean(values)) for name, values in known.items()}
    ranges = {name: (np.nanmin(values), np.nanmax(values)) for name, values in known.items()}
    return timed(model, aligned), operating.operating_point(model, given, means), ranges


def gain_curve(
    model: Model,
    data: Tables | Dataset | None,
    input: str,
    operating_point: Point = None,
    output: str | None = None,
) -> pd.DataFrame:
    """The steady-state `output` and its slope, the `gain`, as one input crosses its range.

    The other inputs stay at the operating point. The output is NaN where it never settles.
    Several outputs have these two columns each.
    """
    column = input_place(model, input)
    model, point, ranges = surroundings(model, data, operating_point)
    index = pd.Index(np.linspace(*ranges[input], _CURVE_POINTS), name=input)
    states = operating.steady_states(model, {**point, input: index})
    curves = {
        name: pd.DataFrame({"output": states.outputs[:, i], "gain": states.gains[:, i, column]})
        for name, i in chosen_outputs(model, output).items()
    }
    return by_output(curves, "columns").set_axis(index)


def step_response(
    model: Model,
    input: str,
    size: float = 1.0,
    operating_point: Point = None,
    samples: int | None = None,
    output: str | None = None,
) -> Signals:
    """The change of each output after `input` steps by `size` at sample 0, from a steady state.

    It lasts for `samples`, or until it has settled. It is NaN from where the model is undefined.
    """
    row, outputs = input_place(model, input), chosen_outputs(model, output)
    if not model.dynamic:
        raise ValueError("A steady-state model has no step response; see its gain_curve.")
    if not isinstance(size, numbers.Real) or not math.isfinite(size):
        raise ValueError(f"size must be a number, not {size!r}.")
    linear = linearise(model, operating_point)
    point, settles = linear.point, math.isfinite(linear.time_constant)
    count = 2 * model.max_lag + (
        min(200 + 20 * linear.time_constant, _LONGEST_STEP) if settles else 50
    )
    count = int(count) if samples is None else whole_number("samples", samples, 1, limits.ROWS)
    plant = operating.plant_near(model, {**point, input: [point[input], point[input] + size]})
    starts = operating.steady_states(model, point, plant).levels

    def response(step: float) -> Floats:
        signals = np.repeat([[point[n]] for n in (*model.inputs, *model.outputs)], count + 1, 1)
        signals[row, 1:] += step
        records = simulation.warmed(signals, np.array([0, count + 1]), 0, len(model.outputs))
        return simulation.run(plant.program, records, starts)[[*outputs.values()], 1:]

    with np.errstate(all="ignore"):
        change = (response(size) - response(0.0)).T
    change[~np.isfinite(change)] = np.nan
    if samples is None:
        moving = np.abs(change - change[-1]) > _SETTLED * np.abs(change).max(axis=0)
        last = (moving | np.isnan(change)).nonzero()[0].max(initial=model.max_lag)
        change = change[: int(1.4 * last) + 5]
    return pd.DataFrame(change, pd.RangeIndex(len(change), name="sample"), [*outputs]).squeeze(1)


def input_place(model: Model, name: str) -> int:
    """The place of `name` among the model's inputs."""
    if name not in model.inputs:
        raise ValueError(
            f"The model does not read {name!r}; its inputs are {listed(model.inputs) or 'none'}."
        )
    return model.inputs.index(name)
