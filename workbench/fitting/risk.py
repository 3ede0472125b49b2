"""The one figure by which models are chosen: Schwarz's criterion, under a fitted disturbance."""

import math
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.fitting import criteria
from workbench.fitting.disturbances import CANDIDATES, WHITE, Remainder
from workbench.fitting.problem import Problem
from workbench.model import simulation
from workbench.model.kernels.program import Program
from workbench.model.system import Disturbance

_ORDER_ROWS = 3_000  # enough to choose a disturbance by


class Assessment(NamedTuple):
    """A model's `risk`, and the likeliest `disturbances` of its outputs."""

    risk: float
    disturbances: tuple[Disturbance, ...] = ()


def assessed(problem: Problem, run: Floats, charge: float) -> Assessment:
    """(-2 ln L + `charge` ln N)/N for a `run` on the cleaned records, less a constant.

    L is the likelihood of what the run leaves, under the disturbance that explains that best. So a
    model gets no credit for following a drift. The risk is about the log of the noise's variance.
    """
    records, total, found = problem.cleaned, 0.0, list[Disturbance]()
    errors = records.measured - run[: len(records.measured)]
    if not np.abs(run).max() < 1e100:
        return Assessment(math.inf)
    for row, part in zip(errors, problem.parts, strict=True):
        least, head = part.round_off**0.5, records.segments.clip(max=_ORDER_ROWS)
        whole = Remainder(row, records.segments, least)
        if not problem.is_dense:
            best = whole.explained(WHITE)
        elif len(row) < 2 * _ORDER_ROWS:
            best = whole.best(CANDIDATES)
        else:
            best = whole.explained(*Remainder(row[:_ORDER_ROWS], head, least).best(CANDIDATES)[1:3])
        total, found = total + best.bic, [*found, best.disturbance]
    return Assessment(total / problem.count + charge * criteria.rate(problem.count), tuple(found))


def predicted(problem: Problem, program: Program, charge: float) -> float:
    """The same risk from the estimator's innovations, for a plant that need not be stable."""
    found, scored = simulation.tracked(program, problem.cleaned), simulation.scored(problem.cleaned)
    innovations, variances = found.innovations[scored], found.variances[scored]
    deviance = np.log(variances).mean() + np.log(np.mean(innovations**2 / variances))
    return float(np.nan_to_num(deviance + charge * criteria.rate(problem.count), nan=math.inf))
