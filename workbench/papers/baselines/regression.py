"""The papers' regression baselines: a linear model, and two ways to select polynomial terms."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from workbench import limits
from workbench.arrays import Floats
from workbench.checks import whole_number
from workbench.data import Dataset
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import tuned_terms
from workbench.model.expression.nodes import ONE, Node
from workbench.model.model import Model
from workbench.papers.methods.monomials import Regression, in_order, product, regressors
from workbench.papers.methods.sums import weighted_terms

F_TO_ENTER, F_TO_LEAVE = 4.0, 3.9
MOST_VALUES = 50_000_000  # rows times candidate terms
_DEPENDENT = 1e-18  # of a unit column's square, below which the chosen ones already span it


def linear(data: Dataset) -> Model:
    """A bias plus one weight for each signal (Hinchliffe 2001, appendices A.3 and A.6).

    A dynamic model reads each input and its own output one sample back, and is fitted to the
    free-run error. A steady-state one is plain least squares.
    """
    problem = Problem(data, max_lag=1)
    trees: list[Node] = [ONE, *regressors(problem, 1)]
    return problem.model(tuned_terms(problem, weighted_terms(trees, [0.0] * len(trees)))).checked()


def stepwise(data: Dataset, degree: int = 2, max_lag: int = 2, terms: int | None = None) -> Model:
    """Efroymson's stepwise regression on the one-step error, starting from the constant term.

    The monomials up to `degree`, in signals from 1 to `max_lag` samples back, enter at a partial
    F above 4 and leave below 3.9. The model has at most `terms` of them, the constant included.
    """
    pool, chosen = _Pool(data, degree, max_lag, terms), [0]
    for _ in range(10 * pool.most):  # a bound that only rounding could reach
        best, before, after = pool.best_addition(chosen)
        if len(chosen) >= pool.most or pool.partial_f(before, after, len(chosen) + 1) <= F_TO_ENTER:
            break
        chosen.append(best)
        while len(chosen) > 1:
            loss, place = min(
                (pool.loss(chosen[:i] + chosen[i + 1 :]), i) for i in range(1, len(chosen))
            )
            if pool.partial_f(loss, pool.loss(chosen), len(chosen)) >= F_TO_LEAVE:
                break
            del chosen[place]
    return pool.model(chosen)


def orthogonal(data: Dataset, degree: int = 2, max_lag: int = 2, terms: int | None = None) -> Model:
    """Orthogonal forward regression: each new term has the largest error reduction ratio.

    The candidates are those of `stepwise`. Selection ends at `terms` terms or an exact fit. With
    no `terms`, it ends when the criterion ln(VAR) + 4p/N stops falling.
    """
    pool = _Pool(data, degree, max_lag, terms)
    chosen: list[int] = []
    least_gain = 4.0 / len(pool.target) if terms is None else 0.0
    while len(chosen) < pool.most:
        best, before, after = pool.best_addition(chosen)
        if chosen and math.log(before / after) <= least_gain:
            break
        chosen.append(best)
    return pool.model(chosen)


class _Pool:
    """The candidate monomials as unit columns on the scored rows, the constant first."""

    def __init__(self, data: Dataset, degree: int, max_lag: int, terms: int | None) -> None:
        degree, max_lag = whole_number("degree", degree, 1, 20), whole_number("max_lag", max_lag, 1)
        problem, most = Problem(data, max_lag), limits.EQUATION_TERMS
        factors = sorted(regressors(problem, max_lag))
        count = math.comb(len(factors) + degree, degree)
        if count * max(problem.count, 100) > MOST_VALUES:
            raise ValueError(
                f"{count:,} candidate terms on {problem.count:,} rows are too many to compare. "
                "Lower degree or max_lag, or use fewer rows."
            )
        most = most if terms is None else whole_number("terms", terms, 1, most)
        self.most, self.regression = min(most, problem.count - 2), Regression(problem)
        self.monomials = [
            each for n in range(degree + 1) for each in combinations_with_replacement(factors, n)
        ]
        self.target, self.floor = self.regression.sums.target, problem.round_off * problem.count
        self.columns = self.regression.sums.columns([product(each) for each in self.monomials])
        self.columns /= np.linalg.norm(self.columns, axis=0) + 1e-300

    def _rest(self, chosen: Sequence[int], values: Floats) -> Floats:
        """What is left of `values` once the chosen columns are projected out."""
        basis = np.linalg.qr(self.columns[:, chosen])[0]
        rest: Floats = values - basis @ (basis.T @ values)
        return rest

    def loss(self, chosen: Sequence[int]) -> float:
        """The sum of the squared residuals, down to rounding."""
        return max(float(np.sum(self._rest(chosen, self.target) ** 2)), self.floor)

    def best_addition(self, chosen: Sequence[int]) -> tuple[int, float, float]:
        """The candidate that lowers the loss most, and the loss before and after it joins."""
        rest, residuals = self._rest(chosen, self.columns), self._rest(chosen, self.target)
        own, before = np.einsum("ij,ij->j", rest, rest), self.loss(chosen)
        drops = (residuals @ rest) ** 2 / np.where(own > _DEPENDENT, own, np.inf)
        best = int(np.argmax(drops >= (1 - 1e-9) * drops.max()))  # a tie goes to the lowest degree
        return best, before, self.loss([*chosen, best]) if drops[best] else before

    def partial_f(self, without: float, within: float, terms: int) -> float:
        """The F statistic of one term among `terms`, from the loss without it and with it."""
        return (without - within) / within * (len(self.target) - terms)

    def model(self, chosen: Sequence[int]) -> Model:
        """The least-squares model of the chosen monomials."""
        return self.regression.fit(in_order(self.monomials[place] for place in chosen)).model
