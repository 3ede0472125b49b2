"""The correlation tests as a grid: the residuals' own on top, then a row for each input."""

import textwrap
from collections.abc import Sequence
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from workbench.data.columns import unknown_column
from workbench.judging.residuals.curves import TESTS, Curve

_INSIDE, _OUTSIDE, _POINTWISE, _FAMILYWISE = "#28527a", "#d1381f", "#bfd0e0", "#e6edf4"


def draw(
    curves: Sequence[Curve],
    title: str,
    caption: str,
    inputs: str | Sequence[str] | None,
    figure: Figure | None = None,
) -> Figure:
    """Draw the curves of the named inputs, or of all, with the caption above the legend."""
    known = list(dict.fromkeys(curve.input for curve in curves if curve.input is not None))
    names = known if inputs is None else [inputs] if isinstance(inputs, str) else list(inputs)
    for name in set(names) - set(known):
        raise unknown_column(name, known)
    drawn = {curve.test for curve in curves if not curve.untestable} or {"ee", "ue"}
    found = {(each.output, each.input, each.test): each for each in curves if each.test in drawn}
    heads = product(dict.fromkeys(curve.output for curve in curves), [None, *names])
    rows = [[found[*head, test] for test in TESTS if (*head, test) in found] for head in heads]
    rows = [row for row in rows if row]

    width, height = max([8.5, *(2.1 * len(row) for row in rows)]), 1.5 + 1.45 * len(rows)
    shown = figure is None
    figure = plt.figure() if figure is None else figure
    figure.set_size_inches(width, height)
    figure.set_layout_engine("constrained")
    figure.suptitle(title, fontsize=11, linespacing=1.6)
    grid = figure.add_gridspec(max(len(rows), 1), max(map(len, rows), default=1))
    for r, row in enumerate(rows):
        span = grid.ncols // len(row)
        panels = [figure.add_subplot(grid[r, c * span : (c + 1) * span]) for c in range(len(row))]
        for axes, curve in zip(panels, row, strict=True):
            axes.tick_params(labelleft=axes is panels[0])
            _draw_curve(axes, curve, _reach(row))
            if r == 0 or None in (curve.input, rows[r - 1][0].input):
                test = TESTS[curve.test]
                axes.set_title(f"{test.title}\n{test.symbol}", fontsize=9)
            if row is rows[-1] and len(curve.values) > 1:
                axes.set_xlabel("lag τ", fontsize=9)
        about = ": ".join(filter(None, [row[0].output, row[0].input or "residuals"]))
        label = textwrap.fill(about, 16, max_lines=3)
        panels[0].set_ylabel(label, fontsize=10, parse_math=False)
    figure.align_ylabels()
    _add_legend(figure, caption)
    if shown and "inline" in plt.get_backend():
        plt.close(figure)  # a notebook shows the returned figure, and would show an open one too
    return figure


def _reach(row: list[Curve]) -> float:
    """A limit for the vertical axis that holds every value and band of a row."""
    sizes = np.abs([[curve.values, curve.familywise] for curve in row])
    return 1.15 * float(np.nan_to_num(sizes).max()) or 1.0


def _draw_curve(axes: Axes, curve: Curve, reach: float) -> None:
    lags = np.arange(len(curve.values))
    axes.set(xlim=(-1, len(lags)), ylim=(-reach, reach))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]))
    axes.tick_params(labelsize=8, length=2, color="0.6")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("0.6")
    if len(lags) == 1:
        axes.set_xticks([])
    if curve.untestable:
        text = "not testable:\n" + textwrap.fill(curve.untestable, 28)
        axes.text((len(lags) - 1) / 2, 0, text, ha="center", va="center", size=8, color="0.4")
        axes.tick_params(labelbottom=False, labelleft=False, length=0)
        return
    edges = np.arange(len(lags) + 1) - 0.5
    for band, colour in [(curve.familywise, _FAMILYWISE), (curve.pointwise, _POINTWISE)]:
        axes.stairs(band, edges, baseline=-band, fill=True, color=colour, linewidth=0)
    axes.axhline(0, color="0.5", linewidth=0.5)
    colours = np.where(curve.outside, _OUTSIDE, _INSIDE).tolist()
    axes.vlines(lags, 0, np.nan_to_num(curve.values), colours, linewidth=1.2)
    axes.plot(lags[curve.outside], curve.values[curve.outside], "o", color=_OUTSIDE, markersize=3.5)


def _add_legend(figure: Figure, caption: str) -> None:
    handles = [
        Patch(color=_POINTWISE, label="95% band for one lag"),
        Patch(color=_FAMILYWISE, label="95% band for the whole family of tests"),
        Line2D([], [], color=_OUTSIDE, marker="o", markersize=3.5, label="outside it"),
    ]
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=3,
        frameon=False,
        fontsize=9,
        title=caption,
        title_fontsize=9,
    )
