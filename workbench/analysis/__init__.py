"""Numbers about one model: its gains and poles, its errors, and what each of its parts does."""

from workbench.analysis.linear import Linearisation, linearise
from workbench.analysis.responses import gain_curve, gains, step_response
from workbench.analysis.runs import contributions, horizon_errors, outside_range
from workbench.analysis.uncertainty import parameters

__all__ = [
    "Linearisation",
    "contributions",
    "gain_curve",
    "gains",
    "horizon_errors",
    "linearise",
    "outside_range",
    "parameters",
    "step_response",
]
