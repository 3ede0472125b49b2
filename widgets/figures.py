"""Still figures for the panels. They are bare `Figure`s, which any thread may draw."""

import base64
import io
import math
import textwrap
import threading
from collections.abc import Callable, Mapping

from matplotlib.figure import Figure, SubFigure

import workbench as wb
from widgets.desk import Desk
from workbench import plots
from workbench.judging.plots.drawing import with_unit

_DRAWING = threading.Lock()  # Matplotlib's text layout is shared between figures
_WIDTH = 10.5
_MOST_INPUTS = 8


def blank(height: float) -> Figure:
    """An empty figure as wide as a panel."""
    return Figure((_WIDTH, height), layout="constrained")


def png(draw: Callable[[], Figure], transparent: bool = False) -> str:
    """A figure as an image in Base64. A `transparent` one is sharper, and suits any theme."""
    image = io.BytesIO()
    with _DRAWING:
        figure = draw()
        for ax in figure.axes:
            ax.spines[["top", "right"]].set_visible(False)
        figure.savefig(image, format="png", dpi=150 if transparent else 90, transparent=transparent)
    return base64.b64encode(image.getvalue()).decode()


def notice(message: str) -> Figure:
    """A figure that holds only words."""
    figure = blank(0.8)
    figure.text(0.5, 0.5, textwrap.fill(message, 120), ha="center", va="center", parse_math=False)
    return figure


def titled(figure: Figure, *lines: str) -> Figure:
    """`figure` under some lines of plain text."""
    joined = (line.replace("\n", "; ") for line in lines)
    wrapped = (textwrap.fill(line, 125, max_lines=3, placeholder=" …") for line in joined)
    figure.suptitle("\n".join(wrapped), fontsize=10, x=0.01, ha="left", parse_math=False)
    return figure


def front(desk: Desk, canvas: Figure | SubFigure, view: Mapping[str, str]) -> None:
    """The archive as the live front shows it under `view`."""
    archive, ax = desk.search.archive, canvas.subplots()
    mark = desk.shown.model if desk.shown and desk.shown.model in archive else None
    if view.get("chart", "trade-off" if archive.aims.ranked[2:] else "front") == "front":
        x, y = (view.get(axis) if view.get(axis) in archive.aims.names else None for axis in "xy")
        plots.front(archive, x, y, mark, ax)
    else:
        plots.trade_off(archive, mark, ax)


def simulation(model: wb.Model, data: wb.Dataset, baseline: wb.Model) -> Figure:
    """The free run against the data, beside the linear model's."""
    figure = blank(1.2 + 2.0 * len(model.outputs))
    if data.dynamic:
        plots.simulation(model, data, baseline, ax=figure)
    else:
        left, right = figure.subplots(1, 2)
        plots.simulation(model, data, baseline, ax=left)
        plots.residuals(model, data, ax=right)
    return figure


def responses(model: wb.Model, data: wb.Dataset) -> Figure:
    """The gain curve of each input, after its step response if the model is dynamic."""
    inputs = model.inputs[: _MOST_INPUTS // min(len(model.outputs), 2)]
    if not inputs:
        raise ValueError("This model reads no input, so it has no step response or gain curve.")
    kinds = {"Step response": plots.step_response} if model.dynamic else {}
    kinds["Gain curve"] = plots.gain_curve
    several = bool(model.outputs[1:])  # then each has a row, and each input a column
    rows = len(inputs) if model.dynamic else math.ceil(len(inputs) / 4)
    rows = len(model.outputs) * len(kinds) if several else rows
    figure = blank(0.6 + 2.4 * rows)
    parts = figure.subfigures(*((len(kinds), 1) if several else (1, len(kinds))), squeeze=False)
    for part, (title, plot) in zip(parts.flat, kinds.items(), strict=True):
        part.suptitle(title, fontsize=11)
        try:
            plot(
                model,
                data,
                inputs,
                axes=part.subplots(rows, sharey=True) if model.dynamic and not several else part,
            )
        except ValueError as error:  # an integrator has a step response, but no gain curve
            part.clear()
            part.text(0.5, 0.5, textwrap.fill(str(error), 55), ha="center", parse_math=False)
    return figure


def correlations(tests: wb.residuals.CorrelationTests, data: wb.Dataset) -> Figure:
    """The correlation plots, without the verdicts that the panel gives as text."""
    figure = tests.plot(data.inputs[:_MOST_INPUTS], blank(1.0))
    figure.suptitle("")
    figure.set_size_inches(_WIDTH, figure.get_figheight() - 0.5)
    return figure


def comparison(models: Mapping[str, wb.Model], data: wb.Dataset) -> Figure:
    """The residuals of several models, on one scale for each output."""
    figure, shape = blank(0.6 + 1.35 * len(models)), (len(models), len(data.outputs))
    axes = figure.subplots(*shape, sharex=True, sharey="col", squeeze=False)
    for column, output in zip(axes.T, data.outputs, strict=True):
        reach = 0.0
        for ax, (name, model) in zip(column, models.items(), strict=True):
            plots.residuals(model, data, ax=ax, output=output)
            ax.set_ylim(-(reach := max(reach, ax.get_ylim()[1])), reach)
            ax.set_ylabel(name * (output == data.output), rotation=0, ha="right", fontweight="bold")
            ax.set_xlabel(ax.get_xlabel() * (ax is column[-1]))
    titles = [with_unit(output, data.units.get(output)) for output in data.outputs]
    for ax, title in zip(axes[0], titles if titles[1:] else (), strict=False):
        ax.set_title(title, fontsize=10, loc="right", parse_math=False)
    unit = None if titles[1:] else data.units.get(data.output)
    figure.supylabel(with_unit("residual", unit), fontsize=10, parse_math=False)
    return figure
