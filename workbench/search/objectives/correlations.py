"""Objectives that measure what is left in a model's residuals."""

from functools import partial

from workbench.judging.residuals.correlations import BILLINGS_VOON
from workbench.search.objectives.objective import OBJECTIVES, Objective, declare
from workbench.search.objectives.trial import Trial

_SYMBOLS = {"ee": "εε", "ue": "uε", "eeu": "ε(εu)", "u2e": "u²ε", "u2e2": "u²ε²"}


@declare("Largest ACF", tests_residuals=True)
def acf(trial: Trial) -> float:
    """The largest correlation of the one-step residuals with their own past."""
    return max(each.acf for each in trial.one_step_correlations)


@declare("Largest CCF", tests_residuals=True)
def ccf(trial: Trial) -> float:
    """The largest correlation of the one-step residuals with an input."""
    return max(each.ccf for each in trial.one_step_correlations)


@declare("Correlation Φ", tests_residuals=True)
def correlation(trial: Trial) -> float:
    """How far the five correlation tests of the free-run residuals leave their band, in all."""
    return sum(each.excess for each in trial.output_correlations)


def _share(place: int, trial: Trial) -> float:
    return sum(float(each.shares[place]) for each in trial.output_correlations)


OBJECTIVES.update(
    {
        f"correlation_{test}": Objective(
            f"correlation_{test}",
            f"Correlation {_SYMBOLS[test]}",
            f"The part of Φ that comes from correlating {what}.",
            partial(_share, place),
            tests_residuals=True,
        )
        for place, (test, what) in enumerate(BILLINGS_VOON.items())
    }
)
