"""Linear models: the yardstick for every other, and the search's first guesses."""

import math
from itertools import product

import numpy as np

from workbench.data import Dataset
from workbench.expression.nodes import Node, Number, Signal, call
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import tune, with_one_step_weights
from workbench.kernels.program import parameters, with_values
from workbench.model import Model

_ORDERS = ((1, 1), (1, 2), (2, 1), (2, 2), (2, 4), (3, 3), (4, 4))  # past outputs, input lags
_MOST_TERMS = 40


def linear_structures(problem: Problem) -> list[tuple[Node, ...]]:
    """Linear equations of several orders, with and without the dead times that the data show."""
    data, evidence = problem.data, problem.evidence
    varying = np.flatnonzero(np.ptp(data.signals[:-1], axis=1))
    strongest = varying[np.argsort(-evidence[varying].max(axis=1, initial=0.0), kind="stable")]
    onsets = np.argmax(evidence >= 0.6 * evidence.max(axis=1, keepdims=True), axis=1)
    late = np.where(evidence.max(axis=1) > 4.0, onsets, problem.first_lag)
    found: dict[tuple[Node, ...], None] = {}
    for (poles, taps), delayed in product(_ORDERS if data.dynamic else [(0, 1)], (True, False)):
        signals = [Signal(data.output, lag) for lag in range(1, poles + 1)]
        for row in sorted(strongest[: min(_MOST_TERMS, problem.count // 3) // taps]):
            first = int(late[row]) if delayed else problem.first_lag
            signals += [Signal(data.inputs[row], lag) for lag in range(first, first + taps)]
        terms = [call("mul", Number(0.0), each) for each in signals if each.lag <= problem.max_lag]
        found[Number(0.0), *terms] = None
    return list(found)


def best_linear(problem: Problem) -> Model:
    """The linear model, fitted in free run, that does not grow and has the lowest criterion."""
    records, scores = problem.sample, {}
    for terms in [(Number(0.0),), *linear_structures(problem)]:
        program = problem.assemble(terms)
        start = with_one_step_weights(program, parameters(program), records)
        fit = tune(start, records, 12, tolerance=1e-5)
        feedback = fit.values[np.flatnonzero(start.code[:, 1] == len(problem.columns)) - 1]
        growth = np.abs(np.roots([1.0, *-feedback])).max(initial=0.0) if problem.columns else 0.0
        if math.isfinite(fit.loss) and growth <= 1.0 + 0.5 / len(records.measured):
            charge = len(terms) * 20.0 / min(problem.count, len(records.measured))
            penalty = charge if problem.data.dynamic else 0.0
            scores[with_values(terms, fit.values)] = math.log(fit.loss + 1e-300) + penalty
    return problem.model(min(scores, key=lambda terms: scores[tuple(terms)]))


def linear_model(data: Dataset, max_lag: int | None = None) -> Model:
    """A linear model of `data`, fitted to the free-run error, with its orders chosen for it."""
    return best_linear(Problem(data, max_lag))
