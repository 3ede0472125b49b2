"""One figure for how badly a model may do on new data."""

import math

import numpy as np

from workbench.fitting import criteria
from workbench.fitting.problem import Problem
from workbench.fitting.stress import shuffled_records
from workbench.fitting.tuning import Fit, as_used, covariance, errors_of, gram
from workbench.model import simulation
from workbench.model.kernels.program import Program, Records

# Chosen on the development suite of benchmarks/accuracy.py, where the result is flat around them.
_PLAIN_SHARE, _EXCESS_SHARE, _START_UP_SHARE = 0.3, 0.7, 0.3
_STEADY_EXCESS = 0.05  # new steady states mostly keep the correlations that shuffling breaks
_RESTARTS, _SHORT_WARMUP, _AFTER_DEAD_TIME = 3, 15, 10
_CLEAR = 6.0  # standard errors of a cross-correlation


def _restarted(problem: Problem) -> Records | None:
    """The sample with some fresh starts, each after a short warm-up on the rows before it.

    That outlasts any dead time that the data show, which no model could make up for.
    """
    sample, evidence = problem.sample, problem.evidence
    dead_time = evidence.argmax(axis=1)[evidence.max(axis=1) > _CLEAR].max(initial=0)
    warmup = max(_SHORT_WARMUP, int(dead_time) + _AFTER_DEAD_TIME)
    _, free, stop = sample.segments.T
    longest = int((stop - free).argmax())
    if not problem.is_dense or stop[longest] - free[longest] < 2 * _RESTARTS * warmup:
        return None
    cuts = np.linspace(free[longest], stop[longest], _RESTARTS + 2).astype(int)[1:]
    starts = cuts[:-1] - warmup
    segments = np.vstack([sample.segments, np.column_stack([starts, cuts[:-1], cuts[1:]])])
    segments[longest, 2] = cuts[0]
    initial = np.vstack([sample.initial, sample.signals[-1, starts, None]])
    # From the last back, so that no warm-up overwrites the rows that are scored before it.
    order = np.argsort(-segments[:, 0], kind="stable")
    return simulation.with_segments(sample._replace(initial=initial[order]), segments[order])


class Risk:
    """A log error variance, raised for what the fit to the data hides. Lower is better.

    It is mostly an information criterion of the free-run errors after whitening, which gives no
    credit for fitting slow disturbances, and partly that of the errors as they are. Two excess
    errors add to it. Leverage is the variance that the uncertainty of the model's numbers gives
    its output on wider, shuffled inputs. Start-up is what it loses by starting in mid-record.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._shuffled, self._restarted = shuffled_records(problem), _restarted(problem)

    def __call__(self, program: Program, charge: float | None = None) -> float:
        """The risk of a program for the problem. `charge` may stand in for its complexity."""
        return self.with_plain(program, as_used(program, self._problem.cleaned), charge)[0]

    def with_plain(
        self, program: Program, fit: Fit, charge: float | None = None
    ) -> tuple[float, float]:
        """The risk, and what it would be if the errors counted only as they are.

        `fit` is the program `as_used` on the cleaned records.
        """
        problem, count = self._problem, self._problem.count
        if not math.isfinite(fit.squares):
            return math.inf, math.inf
        variance = max(fit.squares / count, problem.round_off)
        correlation = fit.correlation * problem.is_dense
        whitened = criteria.whitened_variance(variance, correlation)
        charge = criteria.complexity(program, count) if charge is None else charge
        as_whitened = math.log(whitened) + charge * criteria.whitened_rate(count, correlation)
        as_plain = math.log(variance) + charge * criteria.plain_rate(count, correlation)
        leverage = whitened * self._leverage(program, criteria.whitening(correlation))
        excess = (leverage + _START_UP_SHARE * self._start_up(program, fit)) / variance
        excess *= 1.0 if problem.data.dynamic else _STEADY_EXCESS
        mixed = as_whitened + _PLAIN_SHARE * (as_plain - as_whitened)
        extra = _EXCESS_SHARE * math.log1p(excess) if excess < math.inf else math.inf
        return mixed + extra, as_plain + extra

    def _leverage(self, program: Program, whitening: float) -> float:
        """The output's variance on the shuffled inputs, for a whitened noise of unit variance."""
        problem = self._problem
        spread = covariance(program, problem.sample, whitening)
        total = abs(float(np.sum(spread * gram(program, self._shuffled, 0.0))))
        return total / self._shuffled.rows * problem.sample_count / problem.count

    def _start_up(self, program: Program, whole: Fit) -> float:
        """What the fresh starts add to the mean square error, of which `whole` is on all rows."""
        problem, sample = self._problem, self._problem.sample
        if self._restarted is None:
            return 0.0
        plain = whole if sample is problem.cleaned else as_used(program, sample)
        restarted = errors_of(simulation.estimated(program, self._restarted)[0], sample)
        return max(restarted[0] - plain.squares, 0.0) / problem.sample_count
