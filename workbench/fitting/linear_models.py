"""Linear models: the yardstick for every other, and the search's first guesses."""

from itertools import product

import numpy as np

from workbench.caching import per_owner
from workbench.data import Dataset
from workbench.fitting.problem import Problem
from workbench.fitting.risk import Risk
from workbench.fitting.tuning import tune, with_one_step_weights
from workbench.model.expression.nodes import Node, Number, Signal, call
from workbench.model.kernels.program import FEEDBACK, Program, parameters, with_values
from workbench.model.model import Model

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


def _grows(program: Program, rows: int) -> bool:
    """Whether a linear program has a mode that would grow noticeably over this many rows."""
    weights = program.values[np.flatnonzero(program.code[:, 0] == FEEDBACK) - 1]
    return (
        not np.isfinite(weights).all()
        or np.abs(np.roots([1.0, *-weights])).max(initial=0.0) > 1 + 0.5 / rows
    )


@per_owner
def best_linear(problem: Problem) -> Model:
    """The linear model of lowest `Risk` that does not grow, from one-step and free-run fits."""
    records, risk, risks = problem.sample, Risk(problem), {}
    for terms in [(Number(0.0),), *linear_structures(problem)]:
        program = problem.assemble(terms)
        start = with_one_step_weights(program, parameters(program), records)
        for fitted in (
            start,
            start._replace(values=tune(start, records, 12, tolerance=1e-5).values),
        ):
            if not _grows(fitted, records.rows):
                with np.errstate(all="ignore"):
                    risks[with_values(terms, fitted.values)] = risk(fitted)
    return problem.model(min(risks, key=lambda terms: risks[tuple(terms)]))


def linear_model(data: Dataset, max_lag: int | None = None) -> Model:
    """A linear model of `data`, with its orders and dead times chosen to generalise."""
    return best_linear(Problem(data, max_lag))
