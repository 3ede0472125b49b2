"""Information criteria, which weigh a model's error against its number of parameters."""

import math

from workbench.fitting.problem import Problem
from workbench.search.objectives.complexity import terms
from workbench.search.objectives.objective import declare
from workbench.search.objectives.trial import Trial


def _logarithm(mean_square: float, problem: Problem) -> float:
    """The log of an error, which is no lower than round-off lets it be known."""
    return math.log(max(mean_square, problem.round_off))


def _misfit(trial: Trial) -> float:
    """N ln(LTPE), summed over the outputs."""
    outputs = zip(trial.output_errors, trial.mean_squares, trial.problem.parts, strict=True)
    return sum(len(errors) * _logarithm(each, part) for errors, each, part in outputs)


@declare("AIC")
def aic(trial: Trial) -> float:
    """Akaike's criterion N ln(LTPE) + 2p, for N rows and p fitted numbers."""
    return _misfit(trial) + 2 * trial.model.parameters


@declare("FPE")
def fpe(trial: Trial) -> float:
    """The final prediction error, as N ln(LTPE) + N ln((N + p)/(N - p))."""
    rows, fitted = trial.problem.count, trial.model.parameters
    if fitted >= rows:
        return math.inf
    return _misfit(trial) + rows * math.log((rows + fitted) / (rows - fitted))


@declare("BIC")
def bic(trial: Trial) -> float:
    """The Bayesian criterion N ln(LTPE) + p ln N."""
    return _misfit(trial) + trial.model.parameters * math.log(trial.problem.count)


@declare("MDL", "nats")
def mdl(trial: Trial) -> float:
    """The length of a two-part code for the model and its errors, which is half the BIC."""
    return bic(trial) / 2


@declare("IC")
def ic(trial: Trial) -> float:
    """Rodríguez-Vázquez and Fleming's criterion ln(one-step variance) + 4 terms/N."""
    return _logarithm(trial.variance, trial.problem) + 4 * terms(trial) / trial.problem.count
