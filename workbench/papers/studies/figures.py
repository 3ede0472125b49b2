"""The figures of a study. Each draws on the axes that it is given, or new ones."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from workbench.arrays import Floats
from workbench.judging.plots import drawing
from workbench.judging.plots.drawing import BLUE, GREY, ORANGE, RED, Panels, label, legend
from workbench.papers.studies import fronts
from workbench.papers.studies.results import Study
from workbench.search.objectives import OBJECTIVES
from workbench.search.preferences import Goal

_COLOURS = (ORANGE, BLUE, "#009e73", "#cc79a7", RED, "#6a51a3", GREY)
_MARKERS = "os^Dvp*"
_EXACT = 1e-6  # a lower error is drawn at the end of its axis, which rounding would else stretch
_BINS = 24
_EFFORT = {"flops": "estimated floating-point operations", "seconds": "CPU time (s)"}


def histograms(
    study: Study,
    published: Mapping[str, tuple[float, float, float]] | None = None,
    column: str = "validation",
    axes: Panels = None,
) -> list[Axes]:
    """Each method's errors, with its `published` lowest, mean and highest error above them.

    Errors beyond the axis count in the bin at that end.
    """
    quoted = {name: each for name, each in (published or {}).items() if name in study.methods}
    floor = _floor([*study.table[column], *(each[0] for each in quoted.values())])
    errors = {name: study.values(name, column).clip(floor, 10) for name in study.methods}
    known = np.concatenate([*errors.values(), *quoted.values()])
    bins = np.geomspace(known.min() / 1.1, known.max() * 1.1, 2 * _BINS)
    found = drawing.panels(axes, len(errors), (7.0, 0.85), stacked=True)
    top = max(np.histogram(each, bins)[0].max() for each in errors.values())
    for ax, (name, values) in zip(found, errors.items(), strict=True):
        ax.hist(values, bins.tolist(), color=BLUE, rwidth=0.9, label="our runs")
        style: dict[str, Any] = {"color": ORANGE, "marker": "D", "markevery": [1], "markersize": 5}
        spread = quoted.get(name, (np.nan,) * 3)
        ax.plot(spread, [1.2 * top] * 3, label="published range and mean", **style)
        if exact := np.sum(values == floor):
            ax.annotate(f"{exact} exact", (bins[1], 0), (3, 3), textcoords="offset points")
        ax.set(xlim=bins[[0, -1]], ylim=(0, 1.4 * top))
        ax.yaxis.set_major_locator(MaxNLocator(2, integer=True))
        ax.text(1.01, 0.4, str(name), transform=ax.transAxes, parse_math=False, va="center")
        _logarithmic(ax, "x")
        label(ax, f"{column} RMS on {study.case.name}" if ax is found[-1] else None, "runs")
    if quoted:
        legend(found[0])
    return found


def effort(study: Study, axes: Panels = None) -> list[Axes]:
    """The mean validation error ± one standard deviation, against operations and against time."""
    found = drawing.panels(axes, 2, (3.9, 3.2))
    methods, floor = study.progress["method"].unique(), _floor(study.progress["validation"])
    for ax, (against, title) in zip(found, _EFFORT.items(), strict=True):
        for place, method in enumerate(methods):
            curve, colour = study.effort(method, against), _COLOURS[place % len(_COLOURS)]
            mean = curve["mean"].clip(lower=floor)
            ax.plot(mean, color=colour, label=str(method))
            bars = slice(place % 9, None, 9)
            # A bar that would pass zero has no end on this scale, and stops at a fifth of the mean.
            reach = [curve["sd"].clip(upper=0.8 * mean).iloc[bars], curve["sd"].iloc[bars]]
            ax.errorbar(mean.index[bars], mean.iloc[bars], reach, ls="", color=colour, lw=0.7)
        ax.set_xscale("log")
        _logarithmic(ax, "y")
        label(ax, title, f"validation RMS on {study.case.name}" if ax is found[0] else None, 45)
    _shared_legend(found[0])
    return found


def sweeps(
    studies: Mapping[str, Study], published: Mapping[str, Mapping[int, float]], axes: Panels = None
) -> list[Axes]:
    """Validation error against hidden units, a panel for each study that `Plan.sweep` gave."""
    found = drawing.panels(axes, len(studies), (2.5, 3.0))
    for ax, (name, study) in zip(found, studies.items(), strict=True):
        ours = study.summary().sort_index()
        ax.plot(ours["mean"], "o-", color=BLUE, markersize=4, label="our mean")
        style: dict[str, Any] = {"color": BLUE, "alpha": 0.15, "linewidth": 0, "label": "our range"}
        ax.fill_between(ours.index, ours["min"], ours["max"], **style)
        theirs = pd.Series(published.get(name, {}), dtype=float).sort_index()
        ax.plot(theirs, "D--", color=ORANGE, markersize=4, label="published mean")
        ax.set_xticks([size for size in ours.index if size % 2])
        ax.set_title(name, fontsize="medium", parse_math=False)
        _logarithmic(ax, "y")
        label(ax, "hidden units", "validation RMS" if drawing.leads_row(ax) else None)
    _shared_legend(found[0])
    return found


def trade_offs(
    study: Study, x: str, y: str, goals: Iterable[Goal] = (), axes: Panels = None
) -> list[Axes]:
    """Each method's pooled front, and the surface that half of its runs attain.

    The band lies between the surfaces of a quarter and of three quarters of the runs. An exact fit
    is drawn just below all other errors.
    """
    left, right = found = drawing.panels(axes, 2, (3.9, 3.4))
    models = study.fronts.assign(**{y: study.fronts[y].clip(lower=_floor(study.fronts[y]))})
    pooled, surfaces = fronts.pooled(models, [x, y]), fronts.attainment(models, x, y)
    grid = np.unique([*surfaces[x], _finite(pooled[x]).max()])
    for place, (method, own) in enumerate(pooled.groupby("method", sort=False)):
        colour, marker = _COLOURS[place % len(_COLOURS)], _MARKERS[place % len(_MARKERS)]
        style: dict[str, Any] = {"color": colour, "ms": 3.5, "lw": 0.7, "label": str(method)}
        left.plot(own[x], own[y], drawstyle="steps-post", marker=marker, **style)
        attained = surfaces[surfaces["method"] == method]
        best, median, worst = (
            _stairs(attained.loc[attained["percentile"] == share, [x, y]].to_numpy(float), grid)
            for share in (25, 50, 75)
        )
        right.step(grid, median, where="post", color=colour)
        right.fill_between(grid, best, worst, step="post", color=colour, alpha=0.15, linewidth=0)
    goals = tuple(goals)
    for ax, title in zip(found, ("all runs pooled", "median run, and quartiles"), strict=True):
        ax.set_title(f"{study.case.name}: {title}", fontsize="medium", parse_math=False)
        _frame(ax, x, y, goals)
    _shared_legend(left)
    return found


def populations(
    study: Study, x: str, y: str, goals: Iterable[Goal] = (), axes: Panels = None
) -> list[Axes]:
    """Each method's final populations, as a histogram over two objectives.

    Scores beyond the axes count in the bins at their ends.
    """
    members, goals = study.populations, tuple(goals)
    across, up = _finite(members[x]), _finite(members[y]).clip(_floor(members[y]), 1.0)
    bins = (
        np.linspace(0, max(np.quantile(across, 0.99), 1.0), _BINS + 1),
        np.geomspace(up.min() / 1.1, up.max() * 1.1, _BINS + 1),
    )
    counts = {
        method: np.histogram2d(
            own[x].fillna(np.inf).clip(*bins[0][[0, -1]]), own[y].clip(*bins[1][[0, -1]]), bins
        )[0]
        for method, own in members.groupby("method", sort=False)
    }
    found = drawing.panels(axes, len(counts), (2.3, 2.9))
    norm = LogNorm(1, max(10, *(each.max() for each in counts.values())))
    colours = LinearSegmentedColormap.from_list("members", ["#d7e9f5", BLUE, "#08233d"])
    for ax, (method, each) in zip(found, counts.items(), strict=True):
        mesh = ax.pcolormesh(*bins, each.T, norm=norm, cmap=colours)
        ax.set_title(str(method), fontsize="medium", parse_math=False)
        _frame(ax, x, y, goals)
    bar = found[0].figure.colorbar(mesh, ax=found, format="%g", pad=0.01)
    label(bar.ax, y=f"models, on {study.case.name}")
    return found


def _floor(errors: Iterable[float]) -> float:
    """Where exact fits are drawn: a little below all other errors."""
    return min((each for each in errors if _EXACT < each < np.inf), default=_EXACT) / 2


def _finite(values: "pd.Series[float]") -> Floats:
    return np.asarray(values[np.isfinite(values)], float)


def _stairs(corners: Floats, grid: Floats) -> Floats:
    """The height of a surface over each point of `grid`, and NaN before its first corner."""
    heights: Floats = np.append(np.nan, corners[:, 1])[corners[:, 0].searchsorted(grid, "right")]
    return heights


def _frame(ax: Axes, x: str, y: str, goals: Sequence[Goal]) -> None:
    for goal in goals:
        if goal.objective in (x, y) and 0 < goal.value < np.inf:
            line = ax.axvline if goal.objective == x else ax.axhline
            line(goal.value, color=RED, linewidth=0.8, linestyle="--", label="goal")
    _logarithmic(ax, "y")
    across, up = (OBJECTIVES[name].axis_label() for name in (x, y))
    label(ax, across, up if drawing.leads_row(ax) else None)


def _logarithmic(ax: Axes, which: str) -> None:
    """A logarithmic axis with plain numbers, at 1, 2 and 5 if it spans few decades."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _shared_legend(ax: Axes) -> None:
    """The legend of `ax`, above all the panels of its figure."""
    handles, names = ax.get_legend_handles_labels()
    distinct = dict(zip(names, handles, strict=True))
    box = ax.figure.legend(
        distinct.values(),
        distinct,
        loc="outside upper center",
        ncols=6,
        frameon=False,
        fontsize="small",
    )
    for text in box.get_texts():
        text.set_parse_math(False)
