"""The criterion by which models are chosen: Schwarz's, under each one's fitted disturbance.

A likelihood means something only if some model is right. So the likeliest model is tested.
If it `misfits`, the criterion `hedged` takes the place of `risk`.
"""

import math
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.fitting import criteria
from workbench.fitting.constants import TUNING
from workbench.fitting.disturbances import CANDIDATES, WHITE, Explanation, Remainder, follows
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import best_run
from workbench.model import simulation
from workbench.model.kernels.program import Program, Records
from workbench.model.system import Disturbance

_WORST = 50.0  # a rise in the log of the variance that stands for a run that diverges
_ORDER_ROWS = 3_000  # enough to choose a disturbance by


class Assessment(NamedTuple):
    """Two logarithms of a variance, raised for a `charge` of complexity, and what is left over."""

    risk: float = math.inf
    hedged: float = math.inf
    charge: float = math.inf
    disturbances: tuple[Disturbance, ...] = ()
    variances: Floats = np.ones(1)


def _explained(problem: Problem, errors: Floats, least: float) -> Explanation:
    segments = problem.cleaned.segments
    whole = Remainder(errors, segments, least)
    if not problem.whitens:
        return whole.explained(WHITE)
    if len(errors) < 2 * _ORDER_ROWS:
        return whole.best(CANDIDATES)
    head = Remainder(errors[:_ORDER_ROWS], segments.clip(max=_ORDER_ROWS), least).best(CANDIDATES)
    return whole.explained(head.orders, head.roots)


def sizes(records: Records, run: Floats, natural: bool = False) -> tuple[Floats, float]:
    """The variance of each output's errors, and their mean correlation with the ones before."""
    scored = simulation.scored(records)
    errors = np.where(scored, simulation.residuals(records, run, natural), 0.0)
    squares = np.einsum("ij,ij->i", errors, errors)
    shares = np.einsum("ij,ij->i", errors[:, 1:], errors[:, :-1]) / (squares + 1e-300)
    return squares / np.maximum(scored.sum(axis=1), 1), float(shares.mean())


def _sizes(problem: Problem, run: Floats) -> tuple[Floats, float]:
    variances, correlation = sizes(problem.cleaned, run, True)
    floors = [part.round_off for part in problem.parts]
    return np.maximum(variances, floors), correlation * problem.is_dense


def assessed(problem: Problem, run: Floats, charge: float) -> Assessment:
    """The criteria of a plant whose complexity is `charge`, from its `run` on the cleaned records.

    `risk` is (-2 ln L + charge ln N)/N, less a constant. L is the likelihood of the errors under
    the disturbance that explains them best, so a model gets no credit for following a drift.
    `hedged` is the mean of that and its like for the errors as they are, with dearer complexity.
    """
    if not np.abs(run).max() < 1e100:
        return Assessment()
    records, count = problem.cleaned, problem.count
    rows = zip(simulation.residuals(records, run, True), problem.parts, strict=True)
    found = [_explained(problem, errors, part.round_off**0.5) for errors, part in rows]
    variances, correlation = _sizes(problem, run)
    deviance = sum(each.bic for each in found) / count
    plain = float(np.average(np.log(variances), weights=[part.count for part in problem.parts]))
    price = criteria.whitened_rate(count, correlation) + criteria.plain_rate(count, correlation)
    return Assessment(
        deviance + charge * criteria.rate(count),
        (deviance + plain + charge * price) / 2,
        charge,
        tuple(each.disturbance for each in found),
        variances,
    )


def started(problem: Problem, found: Assessment, used: Floats) -> Assessment:
    """The criteria of the best start, raised for the run that is `used`: that from a warm-up.

    A model may fit well only from a hidden state that no warm-up would find. A drift alone
    explains some rise, so only a gross one counts in `risk`. So it is for the models of a
    template, which share their states and so differ in a slight rise only by chance.
    """
    ratios = _sizes(problem, used)[0] / found.variances
    rise = float(np.nan_to_num(np.log(ratios).mean(), nan=math.inf).clip(0.0, _WORST)) / 2
    gross = max(rise - math.log(TUNING.bad_start), 0.0)
    hedged = found.hedged + (gross if problem.template else rise)
    return found._replace(risk=found.risk + gross, hedged=hedged)


def misfits(problem: Problem, program: Program) -> bool:
    """Whether a plant's innovations, or their size, follow its inputs and its run.

    Those of an exact fit are rounding errors, which do.
    """
    records, run = problem.sample, best_run(program, problem.sample, True)
    if not (problem.whitens and np.abs(run).max() < 1e100):
        return True
    inputs = np.roll(records.signals[: len(problem.columns)], 1, axis=1)
    for errors, part in zip(simulation.residuals(records, run), problem.parts, strict=True):
        left = Remainder(errors, records.segments, part.round_off**0.5)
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
