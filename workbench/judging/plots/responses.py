"""Plots of how a model behaves: by horizon, by input and by term."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from workbench.data import Dataset, Tables
from workbench.judging import analysis
from workbench.judging.analysis.responses import Point, check_input, surroundings
from workbench.judging.analysis.runs import warmup_of
from workbench.judging.analysis.steady import steady_state
from workbench.judging.plots import drawing
from workbench.judging.plots.drawing import BLUE, GREY, ORANGE, Panels, label, legend, with_unit
from workbench.judging.plots.marks import extremes
from workbench.model.model import Model

_STEP = 0.25  # of an input's range
_MOST_TERMS = 25


def horizon(
    model: Model,
    data: Tables | Dataset,
    baseline: Model | None = None,
    horizons: Sequence[int] | None = None,
    warmup: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The RMSE against how far ahead is predicted, beside that of predicting no change."""
    warmup = warmup_of(model, warmup)
    errors = analysis.horizon_errors(model, data, horizons, warmup)
    curves = {"model": (errors["model"], BLUE), "no change": (errors["no change"], GREY)}
    if baseline is not None:
        curves["baseline"] = analysis.horizon_errors(baseline, data, horizons, warmup).model, ORANGE
    ax, steps = drawing.panel(ax, (6.0, 3.6)), errors.index[:-1].to_numpy()
    for name, (curve, colour) in curves.items():
        ax.plot(steps, curve.iloc[:-1], "o-", color=colour, markersize=4, label=name)
    if np.isfinite(free := errors["model"].iloc[-1]):
        ax.axhline(free, color=BLUE, linewidth=0.9, linestyle="--", label="model in free run")
    ax.set_xscale("log")
    ax.set_xticks(steps, [f"{step:g}" for step in steps])
    ax.set_xticks([], minor=True)
    drawing.fit_scale(ax, np.concatenate([curve.iloc[:-1] for curve, _ in curves.values()]))
    unit = drawing.units_of(model, data).get(model.output)
    each = f" of {model.period:g} s" if model.period else ""
    label(ax, f"horizon (samples{each})", with_unit(f"RMSE of {model.output}", unit))
    legend(ax, 4)
    return ax


def step_response(
    model: Model,
    data: Tables | Dataset | None = None,
    inputs: str | Sequence[str] | None = None,
    operating_point: Point = None,
    axes: Panels = None,
) -> list[Axes]:
    """For each input, the output's answer to a step up and a step down, of a quarter of its range.

    They start from the steady state of the operating point, by default the data's mean. A linear
    model's two answers are mirror images.
    """
    names, units = drawing.chosen(inputs, model.inputs), drawing.units_of(model, data)
    point, ranges = surroundings(model, data, operating_point)
    answers = []
    for name in names:
        check_input(model, name)
        size = _STEP * float(np.ptp(ranges[name])) or 1.0
        count = max(len(analysis.step_response(model, name, s, point)) for s in (size, -size))
        answers.append(
            {s: analysis.step_response(model, name, s, point, count) for s in (size, -size)}
        )
    found = drawing.panels(axes, len(names), (3.2, 3.0) if names[1:] else (6.0, 3.4))
    period = model.period or (None if data is None else model.align(data).period)
    for ax, name, pair in zip(found, names, answers, strict=True):
        for (size, answer), colour in zip(pair.items(), (BLUE, ORANGE), strict=True):
            step, time = drawing.time_unit(period, len(answer))
            change = np.append(0.0, answer)
            rows = extremes(change)
            text = f"{size:+.3g} {units.get(name, '')}".rstrip().replace("-", "−", 1)
            ax.step((rows - 1) * step, change[rows], where="post", color=colour, label=text)
        ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        title = with_unit(f"change in {model.output}", units.get(model.output))
        label(ax, f"time ({time})", title if drawing.leads_row(ax) else None)
        legend(ax, 2, f"step in {name} from {point[name]:.4g}")
    return found


def gain_curve(
    model: Model,
    data: Tables | Dataset | None = None,
    inputs: str | Sequence[str] | None = None,
    operating_point: Point = None,
    axes: Panels = None,
) -> list[Axes]:
    """For each input, the steady-state output across its range, whose slope is the gain.

    The other inputs stay at the operating point, by default the data's mean, which a dot marks.
    """
    names, units = drawing.chosen(inputs, model.inputs), drawing.units_of(model, data)
    point, _ = surroundings(model, data, operating_point)
    curves = [analysis.gain_curve(model, data, name, operating_point) for name in names]
    here = steady_state(model, point)
    found = drawing.panels(axes, len(names), (3.2, 3.0) if names[1:] else (5.0, 3.6))
    for ax, name, curve in zip(found, names, curves, strict=True):
        ax.plot(curve.index, curve["output"], color=BLUE)
        if here.rests[0]:
            text = f"gain {here.gain(name)[0]:.3g} at {point[name]:.4g}".replace(" -", " −")
            ax.plot(point[name], here.levels[0], "o", color=drawing.ink(ax), label=text)
            legend(ax)
        elif curve["output"].isna().all():
            ax.text(0.5, 0.5, "no steady state", ha="center", transform=ax.transAxes)
            ax.set_yticks([])
        ax.update_datalim([(curve.index[0], 0), (curve.index[-1], 0)], updatey=False)
        title = with_unit(f"steady-state {model.output}", units.get(model.output))
        label(ax, with_unit(name, units.get(name)), title if drawing.leads_row(ax) else None)
    return found


def contributions(
    model: Model, data: Tables | Dataset, warmup: int | None = None, ax: Axes | None = None
) -> Axes:
    """How much each term moves along the free run, for the 25 that move most."""
    spread = analysis.contributions(model, data, warmup)["std"]
    spread = (spread[spread > 0] if spread.any() else spread).nlargest(_MOST_TERMS)
    ax, places = drawing.panel(ax, (8.0, 1.0 + 0.4 * len(spread))), np.arange(len(spread))
    bars = ax.barh(places, spread, height=0.65, color=BLUE)
    ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small", color=drawing.ink(ax))
    terms = [textwrap.fill(term, 46, max_lines=2, placeholder=" …") for term in spread.index]
    ax.set_yticks(places, terms, fontsize="small", parse_math=False)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(spread) - 0.4, -0.6)
    ax.margins(x=0.12)
    unit = drawing.units_of(model, data).get(model.output)
    label(ax, with_unit("standard deviation of the term", unit))
    return ax
