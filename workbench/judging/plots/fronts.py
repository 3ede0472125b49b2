"""Plots of many models' scores."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from workbench.arrays import Flags, Floats
from workbench.data.columns import listed
from workbench.judging.analysis.runs import units_of
from workbench.judging.plots import drawing
from workbench.judging.plots.drawing import BLUE, GREY, ORANGE, RED, label, legend
from workbench.model.model import Model
from workbench.search.loop import Search
from workbench.search.objectives import OBJECTIVES
from workbench.search.population import Population

_HOPELESS = 100  # an error of this many output ranges is drawn as a divergence
_INFINITY = 1.18  # the height of an infinite score, where finite ones run from 0 to 1


def front(
    source: Population | Search,
    x: str | None = None,
    y: str | None = None,
    mark: Model | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two objectives against each other, with the front in colour and the goals as lines.

    `y` is by default the first objective, and `x` the next. `mark` is a model to ring, such as
    `search.best()`.
    """
    models = _models(source)
    names, on_front = models.aims.names, models.ranks == 0
    x, y = getattr(x, "name", x), getattr(y, "name", y)
    y = y or next(name for name in [*names, "size"] if name != x)
    x = x or next(name for name in [*names, "size"] if name != y)
    (across, x_title), (up, y_title) = _scores(models, x), _scores(models, y)
    ax = drawing.panel(ax, (6.0, 4.0))
    if not on_front.all():
        style: dict[str, Any] = {"color": GREY, "markersize": 4, "mew": 0, "alpha": 0.6}
        ax.plot(across[~on_front], up[~on_front], "o", label="other models", **style)
    ax.plot(across[on_front], up[on_front], "o", color=BLUE, markersize=5, label="front")
    if (marked := _marked(models, mark)).any():
        style = {"color": ORANGE, "markersize": 11, "mew": 2, "mfc": "none"}
        ax.plot(across[marked], up[marked], "o", label="chosen", **style)
    for name, line in ((x, ax.axvline), (y, ax.axhline)):
        for goal in models.aims.goals:
            if goal.objective == name and np.isfinite(goal.value):
                line(goal.value, color=RED, linewidth=1, linestyle="--", label=f"goal: {goal}")
    if hidden := (~np.isfinite(across + up)).sum():
        ax.plot([], [], " ", label=f"{hidden} off the scale")
    drawing.fit_scale(ax, np.append(up, _goals(models, y)))
    for axis, values in ((ax.xaxis, across), (ax.yaxis, up)):
        if axis.get_scale() == "linear" and (values == values.round()).all():
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    label(ax, x_title, y_title)
    legend(ax)
    return ax


def trade_off(
    source: Population | Search, mark: Model | None = None, ax: Axes | None = None
) -> Axes:
    """Parallel coordinates: a line for each model of a search's front, through its scores.

    Lower is better on every axis, and lines that cross show objectives that conflict. Crosses
    are the goals, and `mark` is a model to pick out.
    """
    models = _models(source)
    marked = _marked(models, mark)
    shown = np.flatnonzero((models.ranks == 0) | marked | (not isinstance(source, Search)))
    names, on_front = models.aims.names, models.ranks[shown] == 0
    ax = drawing.panel(ax, (max(6.0, 1.25 * len(names)), 4.0))
    heights, goals, titles = np.empty((len(shown), len(names))), [], []
    for place, name in enumerate(names):
        scores, title = _scores(models, name)
        values = np.append(scores[shown], _goals(models, name))
        scaled, logarithmic = _draw_scale(ax, place, values)
        heights[:, place] = scaled[: len(shown)]
        goals += [(place, height) for height in scaled[len(shown) :]]
        notes = ["[log scale]"] * logarithmic + ["[monitored]"] * (
            name not in models.aims.ranked_names
        )
        titles.append("\n".join([textwrap.fill(title, 15, max_lines=4), *notes]))
    lines = np.stack(np.broadcast_arrays(np.arange(len(names)), heights), axis=-1)
    faint = float(np.clip(4 / np.sqrt(len(shown)), 0.08, 0.8))
    for rows, name, colour, width, alpha in (
        (~on_front, "other models", GREY, 0.8, faint / 2),
        (on_front, "front", BLUE, 1.2, faint),
        (marked[shown], "chosen", ORANGE, 2.5, 1.0),
    ):
        if rows.any():
            ax.add_collection(
                LineCollection(list(lines[rows]), color=colour, lw=width, alpha=alpha)
            )
            ax.plot(*lines[rows].reshape(-1, 2).T, ".", color=colour, alpha=alpha)
            ax.plot([], [], color=colour, linewidth=width, label=name)
    if goals:
        ax.plot(*np.transpose(goals), "X", color=RED, markersize=9, mew=0, label="goal", zorder=5)
    ax.set_xticks(range(len(names)), titles, fontsize="small", parse_math=False)
    ax.set(xlim=(-0.4, len(names) - 0.6), ylim=(-0.1, max(heights.max(), 1.0) + 0.1), yticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    legend(ax, 4)
    return ax


def _draw_scale(ax: Axes, place: int, values: Floats) -> tuple[Floats, bool]:
    """Draw one objective's axis. Gives the heights of `values` on it, and whether it is log."""
    finite, logarithmic = np.isfinite(values), drawing.spans_decades(values)
    heights = np.where(values < 0, 0.0, _INFINITY)
    ax.plot([place, place], [0, 1], color=drawing.ink(ax), linewidth=0.8, zorder=1)

    def write(text: str, height: float, side: int) -> None:
        note = ax.annotate(text, (place, height), (0, 11 * side), textcoords="offset points")
        note.set(ha="center", va="center", fontsize="small", color=drawing.ink(ax))

    if finite.any():
        known = np.log(values[finite]) if logarithmic else values[finite]
        heights[finite] = (known - known.min()) / (np.ptp(known) or 1.0)
        write(f"{values[finite].min():.4g}", 0, -1)
        if np.ptp(known):
            write(f"{values[finite].max():.4g}", 1, 1)
    if not finite.all():
        write("∞", _INFINITY, 1)
    return heights, logarithmic


def _models(source: Population | Search) -> Population:
    models = source.archive if isinstance(source, Search) else source
    if not isinstance(models, Population):
        raise ValueError(f"Give a Search or its front, not this {type(source).__name__}.")
    if not len(models):
        raise ValueError("There is no model yet: run the search first.")
    return models


def _scores(models: Population, name: str) -> tuple[Floats, str]:
    """Every model's score on an objective, and its label. The size is known even if not scored."""
    known = dict(zip(models.aims.names, models.aims.objectives, strict=True))
    if name in known:
        objective, scores, model = known[name], models.column(name), models[0]
        if objective.follows_error and model.origin:
            output = objective.output or model.output
            span = np.ptp(model.origin.ranges[output]) if objective.unit else 1.0
            ceiling = (_HOPELESS * span) ** (1 + objective.unit.endswith("²"))
            scores = np.where(scores > ceiling, np.inf, scores)
        unit = objective.output_unit(model.outputs, units_of(model))
        return scores, objective.axis_label(unit)
    if name != "size":
        raise ValueError(f"These models have no score on {name!r}, only on {listed(known)}.")
    return np.array([model.size for model in models], float), OBJECTIVES[name].axis_label()


def _goals(models: Population, name: str) -> list[float]:
    goals = models.aims.goals
    return [goal.value for goal in goals if goal.objective == name and np.isfinite(goal.value)]


def _marked(models: Population, mark: Model | None) -> Flags:
    marked = np.array([model == mark for model in models])
    if mark is not None and not marked.any():
        raise ValueError("The model to mark is not among these models.")
    return marked
