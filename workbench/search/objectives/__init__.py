"""The figures by which models are ranked. All are minimised."""

from workbench.search.objectives import accuracy, complexity, correlations, information, physics
from workbench.search.objectives.accuracy import k_step, rmse
from workbench.search.objectives.objective import MAKERS, OBJECTIVES, Objective, from_dict
from workbench.search.objectives.own import Wanted, custom, resolve
from workbench.search.objectives.physics import bounds, dead_time, gain
from workbench.search.objectives.trial import Trial

__all__ = [
    "MAKERS",
    "OBJECTIVES",
    "Objective",
    "Trial",
    "Wanted",
    "accuracy",
    "bounds",
    "complexity",
    "correlations",
    "custom",
    "dead_time",
    "from_dict",
    "gain",
    "information",
    "k_step",
    "physics",
    "resolve",
    "rmse",
]
