"""Objectives that measure a model's error."""

import math

import numpy as np

from workbench import limits
from workbench.checks import whole_number
from workbench.search.objectives.objective import OBJECTIVES, Objective, declare, maker, places
from workbench.search.objectives.trial import Trial

OBJECTIVES["rmse"] = Objective(
    "rmse",
    "Free-run RMSE",
    "Root mean square error of a simulation from the inputs alone.",
    lambda trial: math.sqrt(trial.mean_square),
    "{output}",
    follows_error=True,
)


@maker
def rmse(output: str) -> Objective:
    """The objective `rmse(output)`: the free-run RMSE of one output, in its own unit."""
    return Objective(
        f"rmse({output})",
        f"Free-run RMSE of {output}",
        f"Root mean square error of {output} in a simulation from the inputs alone.",
        lambda trial: math.sqrt(trial.mean_squares[places(trial.problem, output)[0]]),
        "{output}",
        ("rmse", {"output": output}),
        lambda problem: places(problem, output),
        follows_error=True,
    )


@declare("Free-run MAE", "{output}", follows_error=True)
def absolute_error(trial: Trial) -> float:
    """Mean absolute error of a simulation from the inputs alone."""
    return trial.mean_absolute


@declare("Scaled free-run RMSE", follows_error=True)
def scaled_rmse(trial: Trial) -> float:
    """The free-run RMSE as a share of the output's range in the data."""
    low, high = trial.problem.origin.ranges[trial.problem.data.output]
    return math.sqrt(trial.mean_square) / (high - low)


@declare("Long-term prediction error", "{output}²", follows_error=True)
def ltpe(trial: Trial) -> float:
    """Mean square error of a simulation from the inputs alone."""
    return trial.mean_square


@declare("One-step variance", "{output}²")
def variance(trial: Trial) -> float:
    """Mean square error of predictions one sample ahead."""
    return trial.variance


@maker
def k_step(horizon: int) -> Objective:
    """The objective `k_step(horizon)`: the RMSE of predictions `horizon` samples ahead."""
    horizon = whole_number("horizon", horizon, 1, limits.LAG)
    return Objective(
        f"k_step({horizon})",
        f"{horizon}-step RMSE",
        f"Root mean square error of {horizon}-step-ahead predictions.",
        lambda trial: math.sqrt(np.mean(trial.errors_ahead(horizon) ** 2)),
        "{output}",
        ("k_step", {"horizon": horizon}),
    )
