"""Numbers about one model: its gains and poles, its errors, and what each of its parts does."""

from workbench.judging.analysis.effects import gains
from workbench.judging.analysis.linearisation import Linearisation, linearise
from workbench.judging.analysis.parts import part_curve
from workbench.judging.analysis.responses import gain_curve, step_response
from workbench.judging.analysis.runs import contributions, horizon_errors, outside_range
from workbench.judging.analysis.uncertainty import parameters

__all__ = [
    "Linearisation",
    "contributions",
    "gain_curve",
    "gains",
    "horizon_errors",
    "linearise",
    "outside_range",
    "parameters",
    "part_curve",
    "step_response",
]
