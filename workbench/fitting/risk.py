"""One figure for how badly a model may do on new data."""

import math

import numpy as np

from workbench.arrays import Floats
from workbench.fitting import criteria
from workbench.fitting.problem import Problem
from workbench.fitting.stress import shuffled_records
from workbench.fitting.tuning import covariance, gram, tune
from workbench.kernels.program import Program

_PLAIN_SHARE, _CAUTION, _LEVERAGE_SHARE = 0.25, 1.3, 0.25


class Risk:
    """A log error variance, raised for complexity and for leverage. Lower is better.

    It is mostly the Bayesian information criterion of the free-run errors after whitening, which
    gives no credit for fitting slow disturbances, and partly that of the errors as they are.
    Leverage is the variance that the uncertainty of the model's numbers gives its output on
    inputs that are like the data's, but shuffled.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._unseen = problem, shuffled_records(problem)

    def __call__(self, program: Program) -> float:
        """The risk of a program that was assembled for the problem."""
        problem, count = self._problem, self._problem.count
        fit = tune(program, problem.cleaned, 0)
        if not math.isfinite(fit.squares):
            return math.inf
        variance = max(fit.squares / count, problem.round_off)
        correlation = fit.correlation * problem.is_dense
        whitened = criteria.whitened_variance(variance, correlation)
        charge = _CAUTION * criteria.complexity(program, count)
        as_whitened = math.log(whitened) + charge * criteria.rate(count)
        worth = criteria.effective_count(count, correlation)
        as_plain = math.log(variance) + charge * criteria.rate(worth)
        leverage = self._leverage(program, criteria.whitening(correlation)) * whitened / variance
        mixed = as_whitened + _PLAIN_SHARE * (as_plain - as_whitened)
        return mixed + _LEVERAGE_SHARE * math.log1p(leverage)

    def _leverage(self, program: Program, whitening: float) -> float:
        """The output's variance on the shuffled inputs, for a whitened noise of unit variance."""
        problem = self._problem
        spread = (
            covariance(program, problem.sample, whitening) * problem.sample_count / problem.count
        )
        unseen: Floats = gram(program, self._unseen, 0.0)
        leverage = abs(float(np.sum(spread * unseen))) / len(self._unseen.measured)
        return leverage if math.isfinite(leverage) else math.inf
