"""The criterion by which models are chosen: Schwarz's, under each one's fitted disturbance.

A likelihood means something only if some model is right. So the likeliest model is tested.
If it `misfits`, the criterion `hedged` takes the place of `risk`.
"""

import math
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.fitting import criteria
from workbench.fitting.disturbances import CANDIDATES, WHITE, Explanation, Remainder, follows
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import best_run
from workbench.model import simulation
from workbench.model.kernels.program import Program
from workbench.model.system import Disturbance

_WORST = 50.0
_ORDER_ROWS = 3_000  # enough to choose a disturbance by


class Assessment(NamedTuple):
    """Two logarithms of a variance, raised for complexity, and each output's disturbance."""

    risk: float = math.inf
    hedged: float = math.inf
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


def _sizes(problem: Problem, run: Floats) -> tuple[Floats, float]:
    """The variance of each output's errors, and their mean correlation with the ones before."""
    records, scored = problem.cleaned, simulation.scored(problem.cleaned)
    errors = np.where(scored, records.measured - run[: len(scored)], 0.0)
    squares = np.einsum("ij,ij->i", errors, errors)
    shares = np.einsum("ij,ij->i", errors[:, 1:], errors[:, :-1]) / (squares + 1e-300)
    floors = [part.round_off for part in problem.parts]
    return np.maximum(squares / scored.sum(axis=1), floors), shares.mean() * problem.is_dense


def assessed(problem: Problem, program: Program, run: Floats, charge: float) -> Assessment:
    """The criteria of a plant whose complexity is `charge`, from its `run` on the cleaned records.

    `risk` is (-2 ln L + charge ln N)/N, less a constant. L is the likelihood of the errors under
    the disturbance that explains them best, so a model gets no credit for following a drift.
    `hedged` is the mean of that and its like for the errors as they are, with dearer complexity.
    """
    if not np.abs(run).max() < 1e100:
        return Assessment()
    records, count = problem.cleaned, problem.count
    rows = zip(records.measured, run, problem.parts, strict=False)
    found = [_explained(problem, y - own, part.round_off**0.5) for y, own, part in rows]
    variances, correlation = _sizes(problem, run)
    deviance = sum(each.bic for each in found) / count
    plain = float(np.average(np.log(variances), weights=[part.count for part in problem.parts]))
    price = criteria.whitened_rate(count, correlation) + criteria.plain_rate(count, correlation)
    return Assessment(
        deviance + charge * criteria.rate(count),
        (deviance + plain + charge * price) / 2,
        tuple(each.disturbance for each in found),
    )


def start_up(problem: Problem, best: Floats, used: Floats) -> float:
    """What `hedged` rises by for a run from the start that a warm-up gives, not the `best` one.

    A model may fit well only from a hidden state that no warm-up would find.
    """
    ratios = _sizes(problem, used)[0] / _sizes(problem, best)[0]
    return float(np.nan_to_num(np.log(ratios).mean(), nan=math.inf).clip(0.0, _WORST)) / 2


def misfits(problem: Problem, program: Program) -> bool:
    """Whether a plant's innovations, or their size, follow its inputs and its run.

    Those of an exact fit are rounding errors, which do.
    """
    records, run = problem.sample, best_run(program, problem.sample, True)
    if not (problem.is_dense and np.abs(run).max() < 1e100):
        return True
    inputs = np.roll(records.signals[: len(problem.columns)], 1, axis=1)
    for measured, own, part in zip(records.measured, run, problem.parts, strict=True):
        left = Remainder(measured - own, records.segments, part.round_off**0.5)
        found = left.best(CANDIDATES).disturbance
        exact = found.deviation**2 <= 2 * part.round_off
        if not exact and follows(left.innovations(found), np.vstack([inputs, run])):
            return True
    return False


def tracked_risk(problem: Problem, program: Program, charge: float) -> float:
    """`risk` from the estimator's innovations, for a plant that need not be stable."""
    found, scored = simulation.tracked(program, problem.cleaned), simulation.scored(problem.cleaned)
    innovations, variances = found.innovations[scored], found.variances[scored]
    deviance = np.log(variances).mean() + np.log(np.mean(innovations**2 / variances))
    return float(np.nan_to_num(deviance + charge * criteria.rate(problem.count), nan=math.inf))
