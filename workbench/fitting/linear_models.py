"""Linear models: the yardstick for every other, and the search's first guesses."""

from dataclasses import replace
from itertools import product

import numpy as np

from workbench.caching import per_owner
from workbench.data import Dataset
from workbench.fitting.orders import likeliest_linear
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import Node, Number, Signal, call
from workbench.model.model import Model

_ORDERS = ((1, 1), (1, 2), (2, 1), (2, 2), (2, 4), (3, 3), (4, 4))  # past outputs, input lags
_MOST_TERMS = 40


def linear_structures(problem: Problem) -> list[tuple[Node, ...]]:
    """Linear equations of several orders, with and without the dead times that the data show."""
    data, evidence = problem.data, problem.evidence
    rows = {problem.columns[name]: lag for name, lag in problem.acting.items()}
    strongest = sorted(rows, key=lambda row: -evidence[row].max())
    onsets = np.argmax(evidence >= 0.6 * evidence.max(axis=1, keepdims=True), axis=1)
    late = np.where(evidence.max(axis=1) > 4.0, onsets, 0)
    found: dict[tuple[Node, ...], None] = {}
    for (poles, taps), delayed in product(_ORDERS if data.dynamic else [(0, 1)], (True, False)):
        signals = [Signal(data.output, lag) for lag in range(1, poles + 1)]
        for row in sorted(strongest[: min(_MOST_TERMS, problem.count // 3) // taps]):
            first = max(int(late[row]) * delayed, rows[row])
            signals += [Signal(data.inputs[row], lag) for lag in range(first, first + taps)]
        terms = [call("mul", Number(0.0), each) for each in signals if each.lag <= problem.max_lag]
        found[Number(0.0), *terms] = None
    return list(found)


@per_owner
def best_linear(problem: Problem) -> Model:
    """The likeliest linear model that does not grow: for each output, a sum and its disturbance."""
    if len(problem.parts) == 1:
        return likeliest_linear(problem)
    models, origin = [*map(best_linear, problem.parts)], problem.origin
    equations = tuple(model.equations[0] for model in models)
    return replace(models[0], equations=equations, ranges=origin.ranges, origin=origin)


def linear_model(data: Dataset, max_lag: int | None = None) -> Model:
    """A linear model of `data`, with the likeliest orders, dead times and disturbance."""
    return best_linear(Problem(data, max_lag))
