"""Plots of the data, and of a model's run beside it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from workbench.arrays import Flags, Floats
from workbench.data import Aligned, Dataset, Tables
from workbench.data.columns import unknown_column
from workbench.judging.analysis import runs
from workbench.judging.plots import drawing
from workbench.judging.plots.drawing import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    Panels,
    label,
    legend,
    with_unit,
)
from workbench.judging.plots.marks import dots, shade, time_axis, trace
from workbench.model.model import DivergenceError, Model
from workbench.model.simulation import root_mean_square

_MOST_SIGNALS = 12
_OUTSIDE = "outside the training range"


def data(
    dataset: Dataset, inputs: str | Sequence[str] | None = None, axes: Panels = None
) -> list[Axes]:
    """The output and the `inputs` (by default the first 12) against time, a panel each.

    Steady-state data has a panel for each input, with the output against it.
    """
    if not isinstance(dataset, Dataset):
        raise ValueError("Wrap the table first: Dataset(table, inputs=[...], output=...).")
    names = drawing.chosen(inputs, dataset.inputs[:_MOST_SIGNALS]) if dataset.inputs else []
    for name in set(names) - set(dataset.inputs):
        raise unknown_column(name, list(dataset.inputs))
    signals = dict(zip((*dataset.inputs, dataset.output), dataset.signals, strict=True))
    titles = {name: with_unit(name, dataset.units.get(name)) for name in signals}
    if not dataset.dynamic:
        found = drawing.panels(axes, len(names), (2.8, 2.8))
        for ax, name in zip(found, names, strict=True):
            dots(ax, signals[name], signals[dataset.output], color=BLUE)
            label(ax, titles[name], titles[dataset.output] if drawing.leads_row(ax) else None)
        return found
    found = drawing.panels(axes, 1 + len(names), (7.6, 1.3), stacked=True)
    for ax, name in zip(found, [dataset.output, *names], strict=True):
        x = time_axis(ax, dataset.aligned, dataset)
        colour = drawing.ink(ax) if name == dataset.output else BLUE
        trace(ax, x, signals[name], dataset.bounds, color=colour, linewidth=0.9)
        label(ax, None if ax is found[-1] else "", titles[name], width=16)
    found[0].figure.align_ylabels(found)
    return found


def simulation(
    model: Model,
    data: Tables | Dataset,
    baseline: Model | None = None,
    warmup: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The measured output and the free run, with the warm-up and any extrapolation marked.

    `baseline` is a second model, such as `search.linear`, run from the same warm-up. A
    steady-state model is drawn as predicted against measured.
    """
    run = runs.free_run(model, data, warmup)
    aligned, measured = run.aligned, run.aligned.signals[-1]
    if not len(measured):
        raise ValueError("The data has no usable row to draw.")
    unit = drawing.units_of(model, data).get(model.output, "")
    outside, curves = _outside(model, data, aligned), {"model": run.values}
    if baseline is not None:
        try:
            other = runs.free_run(baseline, data, run.warmup)
            curves["baseline"] = aligned.values(other.aligned.series(other.values, ""))
        except DivergenceError:
            curves["baseline, which diverges"] = np.full(len(measured), np.nan)
    styles = [
        {"label": name + _error(measured - values, ~run.warm, unit), "color": colour, "zorder": z}
        for (name, values), colour, z in zip(curves.items(), (BLUE, ORANGE), (3, 2), strict=False)
    ]
    if not model.dynamic:
        if np.isnan(measured).all():
            raise ValueError(f"The data has no measured {model.output!r} to compare with.")
        ax = drawing.panel(ax, (4.8, 4.8))
        for values, style in zip(curves.values(), styles, strict=True):
            dots(ax, measured, values, **style)
        _ring(ax, measured, run.values, outside)
        ax.axline((float(np.nanmean(measured)),) * 2, slope=1, color=GREY, linewidth=0.8, zorder=1)
        name = with_unit(model.output, unit)
        label(ax, f"measured {name}", f"predicted {name}", width=40)
        legend(ax, 1)
        return ax
    ax = drawing.panel(ax)
    x = time_axis(ax, aligned, data)
    if not np.isnan(measured).all():
        style = {"color": drawing.ink(ax), "alpha": 0.75, "zorder": 2.5, "label": "measured"}
        trace(ax, x, measured, aligned.bounds, linewidth=0.8, **style)
    for values, style in zip(curves.values(), styles, strict=True):
        trace(ax, x, np.where(run.warm, np.nan, values), aligned.bounds, linewidth=1.2, **style)
    shade(ax, x, run.warm, color=GREY, alpha=0.2, label="warm-up")
    shade(ax, x, outside, 0.025, color=RED, label=_OUTSIDE)
    label(ax, y=with_unit(model.output, unit))
    legend(ax)
    return ax


def residuals(
    model: Model,
    data: Tables | Dataset,
    warmup: int | None = None,
    horizon: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Measured minus modelled output against time, or against the prediction at steady state.

    The residuals are those of the free run unless `horizon` is given.
    """
    errors, aligned = model.residuals(data, warmup, horizon), model.align(data)
    unit = drawing.units_of(model, data).get(model.output, "")
    outside, ax = _outside(model, data, aligned), drawing.panel(ax, (8.0, 2.8))
    kind = "" if not model.dynamic else f"{horizon}-step " if horizon else "free-run "
    name = f"{kind}residual{_error(errors, ~np.isnan(errors), unit)}"
    if model.dynamic:
        x = time_axis(ax, aligned, data)
        trace(ax, x, errors, aligned.bounds, color=BLUE, linewidth=0.9, label=name)
        shade(ax, x, outside, 0.03, color=RED, label=_OUTSIDE)
    else:
        predicted = aligned.signals[-1] - errors
        dots(ax, predicted, errors, color=BLUE, label=name)
        _ring(ax, predicted, errors, outside)
        label(ax, with_unit(f"predicted {model.output}", unit))
    ax.axhline(0, color=GREY, linewidth=0.8)
    reach = 1.1 * float(np.nanmax(np.abs(errors))) or 1.0
    ax.set_ylim(-reach, reach)
    label(ax, y=with_unit(f"residual of {model.output}", unit), width=26)
    legend(ax)
    return ax


def _outside(model: Model, data: Tables | Dataset, aligned: Aligned) -> Flags:
    if model.origin is None:
        return np.zeros(aligned.signals.shape[1], bool)
    return aligned.values(runs.outside_range(model, data).any(axis=1)).astype(bool)


def _ring(ax: Axes, x: Floats, y: Floats, outside: Flags) -> None:
    if outside.any():
        style = {"markersize": 7, "mew": 1, "mfc": "none", "color": RED, "zorder": 4}
        dots(ax, x[outside], y[outside], label=_OUTSIDE, **style)


def _error(errors: Floats, scored: Flags, unit: str) -> str:
    known = errors[scored & ~np.isnan(errors)]
    return f", RMSE {root_mean_square(known):.3g} {unit}".rstrip() if len(known) else ""
