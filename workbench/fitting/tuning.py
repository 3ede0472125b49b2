"""Fits the numbers of an equation to the free-run error."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.data import Dataset
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import Node
from workbench.model.kernels import least_squares
from workbench.model.kernels.program import Program, Records, opened, parameters, with_values
from workbench.model.model import DivergenceError, Model

_NO_PROBES = np.empty((0, 2), np.int64)


class Fit(NamedTuple):
    """A program's tuned `values`, and the sums that they leave.

    `loss` is the sum of the squared errors after whitening, `squares` that before, and `lagged`
    the sum of each error times the one before it. A run that diverges has an infinite loss.
    """

    values: Floats
    loss: float
    squares: float
    lagged: float

    @property
    def correlation(self) -> float:
        """The errors' autocorrelation at lag one."""
        return self.lagged / self.squares if 0 < self.squares < math.inf else 0.0


def tune(
    program: Program,
    records: Records,
    iterations: int,
    free: Ints | None = None,
    whitening: float = 0.0,
    tolerance: float = 1e-9,
    useful: float = math.inf,
    slowest: float = math.inf,
) -> Fit:
    """Levenberg-Marquardt from the program's own numbers, on those at `free` or on all."""
    free = parameters(program) if free is None else free
    return Fit(
        *least_squares.fit(
            program, free, records, whitening, iterations, tolerance, useful, slowest
        )
    )


def with_one_step_weights(program: Program, free: Ints, records: Records) -> Program:
    """`program` with its weights among `free` from one-step least squares, which needs no start."""
    weights = least_squares.weights(program, free)
    return program._replace(values=tune(opened(program), records, 2, weights).values)


def gram(program: Program, records: Records, whitening: float) -> Floats:
    """JᵀJ, where J holds the whitened free run's derivatives by the tuned numbers."""
    free = parameters(program)
    lower = least_squares.normal_equations(program, free, _NO_PROBES, records, whitening)[:-1, :-1]
    full: Floats = lower + lower.T
    np.fill_diagonal(full, lower.diagonal())
    return full


def covariance(program: Program, records: Records, whitening: float) -> Floats:
    """The inverse of `gram`: the numbers' covariance, for a whitened noise of unit variance."""
    products = np.nan_to_num(gram(program, records, whitening), copy=False, posinf=0.0, neginf=0.0)
    scale = np.sqrt(products.diagonal()) + 1e-150
    scales = scale[:, None] * scale
    products /= scales
    np.fill_diagonal(products, 1.0 + 1e-10)  # numbers may be redundant
    inverse: Floats = np.linalg.inv(products) / scales
    return inverse


def tuned_terms(problem: Problem, terms: Sequence[Node], iterations: int = 100) -> tuple[Node, ...]:
    """`terms` fitted to all the data, from their own numbers or from one-step weights."""
    program = problem.assemble(terms)
    starts = (program, with_one_step_weights(program, parameters(program), problem.sample))
    best = min((tune(start, problem.sample, iterations) for start in starts), key=lambda f: f.loss)
    if problem.sample is not problem.cleaned:
        best = tune(program._replace(values=best.values), problem.cleaned, 5, tolerance=1e-5)
    if not math.isfinite(best.loss):
        raise DivergenceError("The equation diverges on this data. Try other starting numbers.")
    return with_values(terms, best.values)


def refit(equation: Model | str, data: Dataset, warmup: int | None = None) -> Model:
    """The same equation with its numbers fitted to the free-run error on `data`.

    The numbers that it holds are the starting guess. `warmup` rows of each segment are not
    scored: by default as many as in the model's search, or else its largest lag.
    """
    model = equation if isinstance(equation, Model) else Model.parse(equation)
    if warmup is None:
        warmup = model.origin.warmup if model.origin else max(model.max_lag, 1)
    problem = Problem(data, max(model.max_lag, 1), warmup=warmup)
    return problem.model(tuned_terms(problem, problem.adopt(model).terms))
