"""Plots of the data, and of a model's run beside it."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from workbench.arrays import Flags, Floats
from workbench.data import Aligned, Dataset, Tables
from workbench.data.columns import listed, unknown_column
from workbench.judging.analysis import runs
from workbench.judging.analysis.runs import units_of
from workbench.judging.outputs import chosen_outputs
from workbench.judging.plots import drawing
from workbench.judging.plots.drawing import BLUE, GREY, ORANGE, RED, Panels, label, legend
from workbench.judging.plots.marks import dots, shade, time_axis, trace
from workbench.model.model import DivergenceError, Model, Run
from workbench.model.simulation import warm_rows

_MOST_SIGNALS = 12
_OUTSIDE = "outside the training range"
_WARM: dict[str, Any] = {"color": GREY, "alpha": 0.2, "label": "warm-up"}


def data(
    dataset: Dataset, inputs: str | Sequence[str] | None = None, axes: Panels = None
) -> list[Axes]:
    """The outputs and the `inputs` (by default the first 12) against time, a panel each.

    Steady-state data has a panel for each output and input, with the one against the other.
    """
    if not isinstance(dataset, Dataset):
        raise ValueError("Wrap the table first: Dataset(table, inputs=[...], output=...).")
    names = drawing.chosen(inputs, dataset.inputs[:_MOST_SIGNALS]) if dataset.inputs else []
    for name in set(names) - set(dataset.inputs):
        raise unknown_column(name, list(dataset.inputs))
    outputs = dataset.outputs
    signals = dict(zip((*dataset.inputs, *outputs), dataset.signals, strict=True))
    titles = {name: drawing.with_unit(name, dataset.units.get(name)) for name in signals}
    if not dataset.dynamic:
        found = drawing.panels(axes, len(outputs) * len(names), (2.8, 2.8), kinds=len(outputs))
        for ax, (output, name) in zip(found, product(outputs, names), strict=True):
            dots(ax, signals[name], signals[output], color=BLUE)
            label(ax, titles[name], titles[output] if drawing.leads_row(ax) else None)
        return found
    found, x = _over_time(axes, len(outputs) + len(names), (7.6, 1.3), dataset.aligned, dataset)
    for ax, name in zip(found, [*outputs, *names], strict=True):
        colour = drawing.ink(ax) if name in outputs else BLUE
        trace(ax, x, signals[name], dataset.bounds, color=colour, linewidth=0.9)
        label(ax, y=titles[name], width=16)
    return found


def simulation(
    model: Model,
    data: Tables | Dataset,
    baseline: Model | None = None,
    warmup: int | None = None,
    ax: Panels = None,
    output: str | None = None,
) -> Any:
    """The measured output and the free run, with the warm-up and any extrapolation marked.

    `baseline` is a second model, such as `search.linear`, run from the same warm-up. A
    steady-state model is drawn as predicted against measured. Several outputs have a panel each.
    If a model with `noise` diverges, as one of an unstable plant does, both predict a sample ahead.
    """
    outputs, units = chosen_outputs(model, output), units_of(model, data)
    horizon = _horizon(model, data, warmup)
    run, warm = _free_run(model, data, warmup, horizon)
    aligned, outside = run.aligned, _outside(model, data, run.aligned)
    ahead = " a sample ahead" * bool(horizon)
    curves = {
        "model" + ", which diverges," * bool(horizon) + ahead: dict(
            zip(model.outputs, run.values, strict=False)
        )
    }
    if baseline is not None:
        if outputs.keys().isdisjoint(baseline.outputs):
            raise ValueError(f"The baseline is a model of another output, {baseline.output!r}.")
        try:
            other = runs.free_run(
                baseline, data, model.warmup if warmup is None else warmup, horizon
            )
            rows = (aligned.values(other.aligned.series(row, "")) for row in other.values)
            curves["baseline" + ahead] = dict(zip(baseline.outputs, rows, strict=False))
        except DivergenceError:
            curves["baseline, which diverges"] = dict.fromkeys(baseline.outputs, warm * np.nan)
    if model.dynamic:
        found, x = _over_time(ax, len(outputs), (8.0, 1.8 + 1.1 / len(outputs)), aligned, data)
    elif np.isnan(aligned.measured[[*outputs.values()]]).all():
        raise ValueError(f"The data has no measured {listed(outputs)} to compare with.")
    else:
        found = drawing.panels(ax, len(outputs), (4.8, 4.8), kinds=len(outputs))
    for ax, (name, place) in zip(found, outputs.items(), strict=True):
        measured, unit = aligned.measured[place], units.get(name, "")
        title = drawing.with_unit(name, unit)
        if model.dynamic and not np.isnan(measured).all():
            style = {"color": drawing.ink(ax), "alpha": 0.75, "zorder": 2.5, "label": "measured"}
            trace(ax, x, measured, aligned.bounds, linewidth=0.8, **style)
        for (kind, each), colour, z in zip(curves.items(), (BLUE, ORANGE), (3, 2), strict=False):
            if name in each:
                values = np.where(warm, np.nan, each[name])
                style = {
                    "label": kind + _error(measured - values, unit),
                    "color": colour,
                    "zorder": z,
                }
                if model.dynamic:
                    trace(ax, x, values, aligned.bounds, linewidth=1.2, **style)
                else:
                    dots(ax, measured, values, **style)
        if model.dynamic:
            shade(ax, x, warm, **_WARM)
            shade(ax, x, outside, 0.025, color=RED, label=_OUTSIDE)
            label(ax, y=title, width=16 if len(outputs) > 1 else 32)
        else:
            _ring(ax, measured, run.values[place], outside)
            middle = float(np.nan_to_num(np.fmin.reduce(measured)))
            ax.axline((middle, middle), slope=1, color=GREY, linewidth=0.8, zorder=1)
            label(ax, f"measured {title}", f"predicted {title}", width=40)
        legend(ax, 3 if model.dynamic and not horizon else 1)
    return drawing.one_or_all(found)


def states(
    model: Model, data: Tables | Dataset, warmup: int | None = None, axes: Panels = None
) -> list[Axes]:
    """Each hidden signal along the free run, with any limit that it reaches, a panel each."""
    if not model.hidden:
        raise ValueError("The model has no hidden signal to draw.")
    run, warm = _free_run(model, data, warmup)
    found, x = _over_time(axes, len(model.hidden), (8.0, 1.8), run.aligned, data)
    for ax, name, values in zip(found, model.hidden, run.values[len(model.outputs) :], strict=True):
        trace(ax, x, values, run.aligned.bounds, color=BLUE, linewidth=1.2, label="model")
        for limit in (model.defined[name].low, model.defined[name].high):
            if limit and limit.value in values:
                text = f"limit {limit.value:.4g}"
                ax.axhline(limit.value, color=RED, linewidth=0.8, linestyle="--", label=text)
        shade(ax, x, warm, **_WARM)
        label(ax, y=name, width=20)
        legend(ax, 4)
    return found


def residuals(
    model: Model,
    data: Tables | Dataset,
    warmup: int | None = None,
    horizon: int | None = None,
    ax: Panels = None,
    output: str | None = None,
) -> Any:
    """Measured minus modelled output against time, or against the prediction at steady state.

    The residuals are those of the free run unless `horizon` is given. Several outputs have a panel
    each.
    """
    outputs, units = chosen_outputs(model, output), units_of(model, data)
    every, aligned = np.atleast_2d(model.residuals(data, warmup, horizon).T), model.align(data)
    outside, size = _outside(model, data, aligned), (8.0, 1.7 + 0.6 / len(outputs))
    kind = "" if not model.dynamic else f"{horizon}-step " if horizon else "free-run "
    if model.dynamic:
        found, x = _over_time(ax, len(outputs), size, aligned, data)
    else:
        found = drawing.panels(ax, len(outputs), (8.0, 2.8), kinds=len(outputs))
    for ax, (name, place) in zip(found, outputs.items(), strict=True):
        errors, unit = every[place], units.get(name, "")
        text = f"{kind}residual{_error(errors, unit)}"
        if model.dynamic:
            trace(ax, x, errors, aligned.bounds, color=BLUE, linewidth=0.9, label=text)
            shade(ax, x, outside, 0.03, color=RED, label=_OUTSIDE)
        else:
            predicted = aligned.measured[place] - errors
            dots(ax, predicted, errors, color=BLUE, label=text)
            _ring(ax, predicted, errors, outside)
            label(ax, drawing.with_unit(f"predicted {name}", unit))
        ax.axhline(0, color=GREY, linewidth=0.8)
        reach = 1.1 * float(np.nanmax(np.abs(errors), initial=0.0)) or 1.0
        ax.set_ylim(-reach, reach)
        label(ax, y=drawing.with_unit(f"residual of {name}", unit), width=26)
        legend(ax)
    return drawing.one_or_all(found)


def _horizon(model: Model, data: Tables | Dataset, warmup: int | None) -> int | None:
    """1 if the model is fit only to predict the measured outputs, and else None."""
    if any(each.noise for each in model.equations):
        try:
            runs.free_run(model, data, warmup)
        except DivergenceError:
            return None if np.isnan(model.align(data).measured).all() else 1
    return None


def _free_run(
    model: Model, data: Tables | Dataset, warmup: int | None, horizon: int | None = None
) -> tuple[Run, Flags]:
    """The run, and which rows are a warm-up. Without a measurement there is none."""
    run = runs.free_run(model, data, warmup, horizon)
    if not run.values.size:
        raise ValueError("The data has no usable row to draw.")
    warm = np.zeros(run.records.rows, bool)
    warm[warm_rows(run.records)] = not np.isnan(run.aligned.measured).all()
    return run, warm


def _over_time(
    axes: Panels, count: int, size: tuple[float, float], aligned: Aligned, data: object
) -> tuple[list[Axes], Floats]:
    """Panels above one another, and each row's place along them."""
    found = drawing.panels(axes, count, size, stacked=True)
    for ax in found:
        x = time_axis(ax, aligned, data)
        label(ax, None if ax is found[-1] else "")
    found[0].figure.align_ylabels(found)
    return found, x


def _outside(model: Model, data: Tables | Dataset, aligned: Aligned) -> Flags:
    if not model.ranges:
        return np.zeros(aligned.signals.shape[1], bool)
    return aligned.values(runs.outside_range(model, data).any(axis=1)).astype(bool)


def _ring(ax: Axes, x: Floats, y: Floats, outside: Flags) -> None:
    if outside.any():
        style = {"markersize": 7, "mew": 1, "mfc": "none", "color": RED, "zorder": 4}
        dots(ax, x[outside], y[outside], label=_OUTSIDE, **style)


def _error(errors: Floats, unit: str) -> str:
    return "" if np.isnan(errors).all() else f", RMSE {runs.rms(errors):.3g} {unit}".rstrip()
