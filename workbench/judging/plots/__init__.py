"""Static plots of data, models and fronts. Each draws on the axes that it is given, or new ones."""

from workbench.judging.plots.found import parts
from workbench.judging.plots.fronts import front, trade_off
from workbench.judging.plots.responses import contributions, gain_curve, horizon, step_response
from workbench.judging.plots.signals import data, residuals, simulation, states

__all__ = [
    "contributions",
    "data",
    "front",
    "gain_curve",
    "horizon",
    "parts",
    "residuals",
    "simulation",
    "states",
    "step_response",
    "trade_off",
]
