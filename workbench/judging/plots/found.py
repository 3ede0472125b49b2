"""Plots of the parts that a search filled into a template."""

import numpy as np
from matplotlib.axes import Axes

from workbench.data import Dataset, Tables
from workbench.judging.analysis.parts import arguments, only_parts, part_curve
from workbench.judging.analysis.runs import timed, units_of
from workbench.judging.plots import drawing
from workbench.judging.plots.drawing import BLUE, GREY, Panels, label, legend, with_unit
from workbench.model.dimensions import part_units
from workbench.model.model import Model

_BINS, _HEIGHT = 30, 0.15  # of the histogram, whose height is a share of the panel's


def parts(model: Model, data: Tables | Dataset, axes: Panels = None) -> list[Axes]:
    """Each found part across each argument's range, with its 95% band and where the data lies."""
    visits = {name: arguments(model, data, name) for name in only_parts(model)}
    pairs = [(name, argument) for name, each in visits.items() for argument in each]
    units = part_units(timed(model, model.align(data)), units_of(model, data))
    size = (3.6, 3.0) if pairs[1:] else (5.5, 3.6)
    found = drawing.panels(axes, len(pairs), size, alike=False)
    for ax, (name, argument) in zip(found, pairs, strict=True):
        curve, values = part_curve(model, data, name, argument), visits[name]
        ax.plot(curve.index, curve["value"], color=BLUE, label="found")
        if np.isfinite(curve["high"]).all():
            band = {"color": BLUE, "alpha": 0.25, "linewidth": 0, "label": "95% band"}
            ax.fill_between(curve.index, curve["low"], curve["high"], **band)  # type: ignore[arg-type]
        else:
            ax.plot([], [], " ", label="the data does not fix it")
        counts, edges = np.histogram(values[argument], _BINS)
        ax.stairs(
            _HEIGHT * counts / counts.max(),
            edges,
            fill=True,
            color=GREY,
            alpha=0.35,
            transform=ax.get_xaxis_transform(),
            label="data",
            zorder=0,
        )
        others = [f"{n} = {np.median(v):.4g}" for n, v in values.items() if n != argument]
        own, *taken = units.get(name, [""] * (1 + len(values)))
        title = with_unit(f"{name}({', '.join(values)})", own)
        label(ax, with_unit(argument, taken[[*values].index(argument)]), title)
        legend(ax, 3, f"at {', '.join(others)}" if others else None)
    return found
