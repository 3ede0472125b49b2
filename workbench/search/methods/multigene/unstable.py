"""Linear models of a plant that only feedback holds, which no free run can find."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from workbench.fitting.feedback import loops
from workbench.fitting.problem import Problem
from workbench.fitting.refitting import fitted
from workbench.model.expression.nodes import ONE, Node, Number, Signal
from workbench.model.expression.simplifying import weighted
from workbench.model.model import DivergenceError, Model
from workbench.model.simulation import scored
from workbench.search.methods.multigene.regression import eliminated

_POLES, _TAPS, _ORDERS = 4, 8, (1, 2)
_GROWTH = 8.0  # the log of what a mode grows by over the record, past which it is plainly unstable


def unstable_models(problem: Problem) -> Iterator[Model]:
    """If a sparse regression one step ahead is unstable: it, and its likes of low order.

    Those are fitted with noise on the measurement too, for which a regression needs further lags.
    """
    data, poles = problem.data, min(_POLES, problem.max_lag)
    if not (loops(data) and problem.whitens):
        return
    rows = np.flatnonzero(scored(problem.sample)[0])
    target = problem.sample.measured[0, rows]

    def regressed(parts: list[Node]) -> tuple[dict[Node, float], Model]:
        columns = np.array([problem.column(part)[rows] for part in parts])
        found = eliminated(columns, target)
        noise = float(np.std(target - [*found.values()] @ columns[[*found]]))
        weights = {parts[j]: weight for j, weight in found.items()}
        terms = (weighted(Number(weight), part) for part, weight in weights.items())
        return weights, problem.model(terms, max(noise, problem.round_off**0.5))

    past = [Signal(data.output, lag) for lag in range(1, poles + 1)]
    taps = [
        [Signal(name, lag) for lag in range(first, min(first + _TAPS, problem.max_lag + 1))]
        for name, first in problem.acting.items()
    ]
    weights, model = regressed([*past, *(each for own in taps for each in own), ONE])
    radius = np.abs(np.roots([1.0, *(-weights.get(each, 0.0) for each in past)])).max(initial=1.0)
    if np.log(radius) * len(data) < _GROWTH:
        return
    yield model
    for order in _ORDERS:
        read = [each for own in taps for each in [s for s in own if s in weights][:order]]
        start = regressed([*past[:order], *read, *[ONE] * (ONE in weights)])[1]
        with suppress(DivergenceError):
            yield problem.adopt(fitted(start, data, problem.warmup, "equations"))
