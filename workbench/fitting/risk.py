"""The criterion by which models are chosen: Schwarz's, under each one's fitted disturbance.

A likelihood means something only if some model is right, and the data settles it. So the likeliest
model is tested. If it `misfits` or is `loose`, the criterion `hedged` takes the place of `risk`.
"""

import math
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.caching import per_owner
from workbench.fitting import criteria
from workbench.fitting.constants import TUNING
from workbench.fitting.disturbances import CANDIDATES, WHITE, Explanation, Remainder, follows
from workbench.fitting.problem import Problem
from workbench.fitting.stress import shuffled_records
from workbench.fitting.tuning import best_run, covariance, gram, noise_rows
from workbench.model import simulation
from workbench.model.kernels.program import Program
from workbench.model.system import Disturbance

_ORDER_ROWS = 3_000  # enough to choose a disturbance by
_shuffled = per_owner(shuffled_records)


class Assessment(NamedTuple):
    """Two logarithms of a variance, raised for complexity, and each output's disturbance.

    A model is `loose` if its disturbance leaves its numbers too much in doubt for new inputs.
    """

    risk: float = math.inf
    hedged: float = math.inf
    loose: bool = False
    disturbances: tuple[Disturbance, ...] = ()


def _explained(problem: Problem, errors: Floats, least: float) -> Explanation:
    segments = problem.cleaned.segments
    whole = Remainder(errors, segments, least)
    if not problem.is_dense:
        return whole.explained(WHITE)
    if len(errors) < 2 * _ORDER_ROWS:
        return whole.best(CANDIDATES)
    head = Remainder(errors[:_ORDER_ROWS], segments.clip(max=_ORDER_ROWS), least).best(CANDIDATES)
    return whole.explained(head.orders, head.roots)


def _correlation(errors: Floats, lag: int) -> Floats:
    """Each row's correlation with itself so many samples later, or zero if that is negative."""
    later, earlier = errors[:, lag:], errors[:, :-lag]
    sizes = np.einsum("ij,ij->i", later, later) * np.einsum("ij,ij->i", earlier, earlier)
    shared: Floats = np.einsum("ij,ij->i", later, earlier) / (np.sqrt(sizes) + 1e-300)
    return shared.clip(0.0, 1.0 - 1e-9)


def _leverage(problem: Problem, program: Program, variances: Floats, correlation: float) -> float:
    """The variance that doubt in the numbers gives a run on new inputs, over the errors' own."""
    whitened = criteria.whitened_variance(1.0, correlation) * variances
    shuffled, noise = _shuffled(problem), noise_rows(criteria.whitening(correlation), whitened)
    spread = covariance(program, problem.sample, noise)
    total = abs(float(np.sum(spread * gram(program, shuffled, noise_rows(0.0, variances)))))
    total *= problem.sample_count / problem.count / simulation.scored(shuffled).sum()
    return total if total < TUNING.most_leverage else TUNING.most_leverage


def assessed(problem: Problem, program: Program, run: Floats, charge: float) -> Assessment:
    """The criteria of a plant whose complexity is `charge`, from its `run` on the cleaned records.

    `risk` is (-2 ln L + charge ln N)/N, less a constant. L is the likelihood of the errors under
    the disturbance that explains them best, so a model gets no credit for following a drift.
    `hedged` is the mean of that and its like for errors predicted `TUNING.horizon` rows ahead.
    Complexity costs more in it, and so does the doubt that the numbers leave on new inputs.
    """
    if not np.abs(run).max() < 1e100:
        return Assessment()
    records, count = problem.cleaned, problem.count
    errors, scored = records.measured - run[: len(records.measured)], simulation.scored(records)
    floors = np.array([part.round_off for part in problem.parts])
    found = [
        _explained(problem, row, floor**0.5) for row, floor in zip(errors, floors, strict=True)
    ]
    errors[~scored] = 0.0
    variances = np.maximum(np.einsum("ij,ij->i", errors, errors) / scored.sum(axis=1), floors)
    next_, ahead = (_correlation(errors, lag) * problem.is_dense for lag in (1, TUNING.horizon))
    deviance, correlation = sum(each.bic for each in found) / count, float(next_.mean())
    leverage = _leverage(problem, program, variances, correlation) if problem.data.dynamic else 0.0
    risk = deviance + charge * criteria.rate(count)
    predicted = np.average(np.log(variances * (1 - ahead**2)), weights=scored.sum(axis=1))
    price = criteria.whitened_rate(count, correlation) + criteria.plain_rate(count, correlation)
    hedged = (deviance + predicted + charge * price) / 2 + TUNING.leverage * math.log1p(leverage)
    loose = leverage > TUNING.loose and any(each.orders != WHITE for each in found)
    return Assessment(risk, float(hedged), loose, tuple(each.disturbance for each in found))


def misfits(problem: Problem, program: Program) -> bool:
    """Whether a plant's innovations, or their size, follow its inputs and its run."""
    records, run = problem.sample, best_run(program, problem.sample, True)
    if not (problem.is_dense and np.abs(run).max() < 1e100):
        return True
    inputs = np.roll(records.signals[: len(problem.columns)], 1, axis=1)
    for measured, own, part in zip(records.measured, run, problem.parts, strict=True):
        left = Remainder(measured - own, records.segments, part.round_off**0.5)
        if follows(left.innovations(left.best(CANDIDATES).disturbance), np.vstack([inputs, run])):
            return True
    return False


def tracked_risk(problem: Problem, program: Program, charge: float) -> float:
    """`risk` from the estimator's innovations, for a plant that need not be stable."""
    found, scored = simulation.tracked(program, problem.cleaned), simulation.scored(problem.cleaned)
    innovations, variances = found.innovations[scored], found.variances[scored]
    deviance = np.log(variances).mean() + np.log(np.mean(innovations**2 / variances))
    return float(np.nan_to_num(deviance + charge * criteria.rate(problem.count), nan=math.inf))
