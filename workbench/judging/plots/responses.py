"""Plots of how a model behaves: by horizon, by input and by term."""

import textwrap
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from workbench.data import Dataset, Tables
from workbench.judging import analysis
from workbench.judging.analysis.operating import Point, steady_states
from workbench.judging.analysis.responses import input_place, surroundings
from workbench.judging.analysis.runs import timed, units_of
from workbench.judging.outputs import chosen_outputs
from workbench.judging.plots import drawing
from workbench.judging.plots.drawing import BLUE, GREY, ORANGE, Panels, label, legend, with_unit
from workbench.judging.plots.marks import extremes
from workbench.model.model import Model
from workbench.model.system import Kind

_STEP = 0.25  # of an input's range
_MOST_TERMS = 25


def horizon(
    model: Model,
    data: Tables | Dataset,
    baseline: Model | None = None,
    horizons: Sequence[int] | None = None,
    warmup: int | None = None,
    ax: Panels = None,
    output: str | None = None,
) -> Any:
    """Each output's RMSE against how far ahead is predicted, beside that of no change."""
    warmup, units = model.warmup if warmup is None else warmup, units_of(model, data)
    tables = {
        name: analysis.horizon_errors(model, data, horizons, warmup, name)
        for name in chosen_outputs(model, output)
    }
    found = drawing.panels(ax, len(tables), (6.0, 1.7 + 1.4 / len(tables)), stacked=True)
    aligned = model.align(data)
    period, about = timed(model, aligned).period, "about " * (aligned.steps is not None)
    for ax, (name, errors) in zip(found, tables.items(), strict=True):
        curves = {"model": (errors["model"], BLUE), "no change": (errors["no change"], GREY)}
        if baseline is not None and (
            name in baseline.outputs or tables.keys().isdisjoint(baseline.outputs)
        ):
            other = analysis.horizon_errors(baseline, data, horizons, warmup, name)
            curves["baseline"] = other["model"], ORANGE
        steps = errors.index[:-1].to_numpy()
        for text, (curve, colour) in curves.items():
            ax.plot(steps, curve.iloc[:-1], "o-", color=colour, markersize=4, label=text)
        if np.isfinite(free := errors["model"].iloc[-1]):
            ax.axhline(free, color=BLUE, linewidth=0.9, linestyle="--", label="model in free run")
        drawing.fit_scale(ax, np.concatenate([curve.iloc[:-1] for curve, _ in curves.values()]))
        label(ax, y=with_unit(f"RMSE of {name}", units.get(name)))
        legend(ax, 4)
    for ax in found:
        ax.set_xscale("log")
        ax.set_xticks(steps, [f"{step:g}" for step in steps])
        ax.set_xticks([], minor=True)
    label(found[-1], f"horizon (samples{f' of {about}{period:.3g} s' if period else ''})")
    return drawing.one_or_all(found)


def step_response(
    model: Model,
    data: Tables | Dataset | None = None,
    inputs: str | Sequence[str] | None = None,
    operating_point: Point = None,
    axes: Panels = None,
    output: str | None = None,
) -> list[Axes]:
    """Each output's answer to a step up and down in each input, of a quarter of its range.

    They start from the steady state of the operating point, by default the data's mean. A linear
    model's two answers are mirror images.
    """
    names, units = drawing.chosen(inputs, model.inputs), units_of(model, data)
    model, point, ranges = surroundings(model, data, operating_point)
    outputs, answers = chosen_outputs(model, output), {}
    for name in names:
        input_place(model, name)
        sizes = np.array([1, -1]) * (_STEP * float(np.ptp(ranges[name])) or 1.0)
        count = max(len(analysis.step_response(model, name, s, point, None, output)) for s in sizes)
        for each in outputs:
            answers[each, name] = {
                s: analysis.step_response(model, name, s, point, count, each) for s in sizes
            }
    size = (3.2, 3.0) if names[1:] else (6.0, 2.0 + 1.4 / len(outputs))
    found = drawing.panels(axes, len(answers), size, kinds=len(outputs))
    for ax, (each, name) in zip(found, product(outputs, names), strict=True):
        for (jump, answer), colour in zip(answers[each, name].items(), (BLUE, ORANGE), strict=True):
            step, time = drawing.time_unit(model.period, len(answer))
            change = np.append(0.0, answer)
            rows, style = extremes(change), "default" if model.integrates else "steps-post"
            text = f"{jump:+.3g} {units.get(name, '')}".rstrip().replace("-", "−", 1)
            ax.plot((rows - 1) * step, change[rows], drawstyle=style, color=colour, label=text)
        ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        title = with_unit(f"change in {each}", units.get(each))
        label(ax, f"time ({time})", title if drawing.leads_row(ax) else None)
        legend(ax, 2, f"step in {name} from {point[name]:.4g}")
    return found


def gain_curve(
    model: Model,
    data: Tables | Dataset | None = None,
    inputs: str | Sequence[str] | None = None,
    operating_point: Point = None,
    axes: Panels = None,
    output: str | None = None,
) -> list[Axes]:
    """Each steady-state output across the range of each input. The slope is the gain.

    The other inputs stay at the operating point, by default the data's mean, which a dot marks.
    """
    names, units = drawing.chosen(inputs, model.inputs), units_of(model, data)
    model, point, _ = surroundings(model, data, operating_point)
    outputs, here = chosen_outputs(model, output), steady_states(model, point)
    curves = {
        (each, name): analysis.gain_curve(model, data, name, operating_point, each)["output"]
        for each, name in product(outputs, names)
    }
    size = (3.2, 3.0) if names[1:] else (5.0, 2.0 + 1.6 / len(outputs))
    found = drawing.panels(axes, len(curves), size, kinds=len(outputs))
    for ax, ((each, name), curve) in zip(found, curves.items(), strict=True):
        ax.plot(curve.index, curve, color=BLUE)
        if np.isfinite(level := here.outputs[0, outputs[each]]):
            gain = here.gains[0, outputs[each], input_place(model, name)]
            text = f"gain {gain:.3g} at {point[name]:.4g}".replace(" -", " −")
            ax.plot(point[name], level, "o", color=drawing.ink(ax), label=text)
            legend(ax)
        elif curve.isna().all():
            ax.text(0.5, 0.5, "no steady state", ha="center", transform=ax.transAxes)
            ax.set_yticks([])
        ax.update_datalim([(curve.index[0], 0), (curve.index[-1], 0)], updatey=False)
        title = with_unit(f"steady-state {each}", units.get(each))
        label(ax, with_unit(name, units.get(name)), title if drawing.leads_row(ax) else None)
    return found


def contributions(
    model: Model, data: Tables | Dataset, warmup: int | None = None, ax: Panels = None
) -> Any:
    """How much each term moves along the free run: the 25 that move most, for each equation."""
    table, count = analysis.contributions(model, data, warmup)["std"], len(model.equations)
    time = "s" if timed(model, model.align(data)).period else "sample"
    spreads = [table.loc[name] for name in model.defined] if count > 1 else [table]
    spreads = [(each[each > 0] if each.any() else each).nlargest(_MOST_TERMS) for each in spreads]
    rows = [len(each) for each in spreads]
    found = drawing.panels(ax, count, (8.0, 0.6 + 0.4 * (1 + sum(rows)) / count), kinds=count)
    if ax is None and (grid := found[0].get_gridspec()):
        grid.set_height_ratios(rows)
    found[0].figure.align_ylabels(found)
    for ax, equation, spread in zip(found, model.equations, spreads, strict=True):
        places = np.arange(len(spread))
        bars = ax.barh(places, spread, height=0.65, color=BLUE)
        ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small", color=drawing.ink(ax))
        terms = [textwrap.fill(term, 46, max_lines=2, placeholder=" …") for term in spread.index]
        ax.set_yticks(places, terms, fontsize="small", parse_math=False)
        ax.tick_params(axis="y", length=0)
        ax.set_ylim(len(spread) - 0.4, -0.6)
        ax.margins(x=0.12)
        name, unit = equation.name, units_of(model, data).get(equation.name)
        if equation.kind == Kind.DIFFERENTIAL:
            name, unit = f"d({name})/dt", unit and f"{unit} per {time}"
        title = with_unit("standard deviation" + " of the term" * (count == 1), unit)
        label(ax, title, name if count > 1 else None, 16)
    return drawing.one_or_all(found)
