"""Objectives that measure a model's error."""

import math

from workbench.objectives.objective import declare
from workbench.objectives.trial import Trial


@declare("Free-run RMSE", "{output}")
def rmse(trial: Trial) -> float:
    """Root mean square error of a simulation from the inputs alone."""
    return math.sqrt(trial.mean_square)
