"""Fits the numbers of an equation to the free-run error."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.fitting.problem import Problem
from workbench.model import simulation, steady
from workbench.model.expression.nodes import Node
from workbench.model.kernels import least_squares
from workbench.model.kernels.least_squares import NO_BOUNDS, NO_NUMBERS, NO_SITES, Effort
from workbench.model.kernels.program import (
    Program,
    Records,
    opened,
    parameters,
    with_values,
)
from workbench.model.model import DivergenceError

_LEAST_NOISE = 1e-6  # of the output's range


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


@lru_cache(256)
def _noise(whitening: float) -> Floats:
    """`disturbances.filter_row` of one pole, in closed form, since each child has its own."""
    return np.array([(whitening, 0.0, 1.0, 0.0, 1 / (1 - whitening**2), 0.0, 0.0)])


def _noise_rows(whitening: float, variances: Floats) -> Floats:
    """The same for several outputs, whose whitened errors have these variances."""
    rows: Floats = _noise(whitening) * variances[:, None] ** np.array([0, 0, 0.5, 0.5, 1, 1, 1])
    return rows


def _solved(
    program: Program,
    records: Records,
    free: Ints,
    sites: Ints,
    noise: Floats,
    effort: Effort,
) -> tuple[Floats, float, tuple[float, float, float], Floats, Floats]:
    starts = steady.starts(program, records)
    return least_squares.fit(program, records, starts, noise, effort, free, NO_BOUNDS, sites)


def tune(
    program: Program,
    records: Records,
    iterations: int,
    free: Ints | None = None,
    whitening: float = 0.0,
    tolerance: float = 1e-9,
    useful: float = math.inf,
) -> Fit:
    """Levenberg-Marquardt from the program's own numbers, on those at `free` or on all.

    What a warm-up leaves open of each segment's initial state is fitted with them.
    """
    free = parameters(program) if free is None else free
    effort = Effort(iterations, tolerance, useful, seeding=True)
    values, loss, totals, _, _ = _solved(
        program, records, free, NO_SITES, _noise(whitening), effort
    )
    squares, lagged, _ = totals
    return Fit(values, loss, squares, lagged) if loss < math.inf else Fit(values, loss, loss, 0.0)


def from_best_start(program: Program, records: Records) -> Fit:
    """The errors of `program` as it is, once its initial state is fitted."""
    return tune(program, records, 3, NO_NUMBERS, tolerance=1e-4)


def best_run(program: Program, records: Records, whitened: bool = False) -> Floats:
    """The outputs of `program` as it is, from the initial state that fits them or their changes."""
    starts = steady.starts(program, records)
    if simulation.is_measured(program, records):
        return simulation.run(program, records, starts)
    noise = _noise_rows(0.9 * whitened, np.nanvar(records.measured, axis=1))
    pasts = _solved(program, records, NO_NUMBERS, NO_SITES, noise, Effort(4, 1e-4, seeding=True))[3]
    return simulation.run(program, records, starts, pasts)


def errors_of(values: Floats, records: Records) -> tuple[float, float]:
    """The sum of the squared errors of a run, and that of each error times the one before it."""
    errors = simulation.residuals(records, values[None])[0]
    errors[np.isnan(records.measured[0])] = 0.0
    for start, free, _ in records.segments.tolist():
        errors[start:free] = 0.0
    squares = float(np.einsum("i,i", errors, errors))
    return (
        (squares, float(np.einsum("i,i", errors[1:], errors[:-1])))
        if squares < math.inf
        else (math.inf, 0.0)
    )


def as_used(program: Program, records: Records) -> Fit:
    """The errors of `program` as a user gets them: from the start that its warm-up gives."""
    squares, lagged = errors_of(simulation.estimated(program, records)[0], records)
    return Fit(program.values, squares, squares, lagged)


def with_one_step_weights(program: Program, free: Ints, records: Records) -> Program:
    """`program` with its weights among `free` from one-step least squares, which needs no start."""
    weights = least_squares.weights(program, free)
    return program._replace(values=tune(opened(program), records, 2, weights).values)


def normal_equations(
    program: Program, records: Records, whitening: float, free: Ints, sites: Ints = NO_SITES
) -> Floats:
    """The lower triangle of [J e]ᵀ[J e], for the numbers at nodes `free` and then any probes.

    The initial state is eliminated. Nothing is finite if the simulation is not.
    """
    effort = Effort(seeding=bool(records.segments[0, 1]), gram=True)
    _, loss, _, _, grams = _solved(program, records, free, sites, _noise(whitening), effort)
    lower: Floats = grams[0]
    return lower if loss < math.inf else np.full_like(lower, math.inf)


def covariance(program: Program, records: Records, whitening: float) -> Floats:
    """The covariance of the tuned numbers, for a whitened noise of unit variance."""
    return inverse_of(normal_equations(program, records, whitening, parameters(program))[:-1, :-1])


def inverse_of(lower: Floats) -> Floats:
    """The inverse of the symmetric matrix that has this lower triangle."""
    products = np.tril(lower) + np.tril(lower, -1).T
    products[~np.isfinite(products)] = 0.0
    scale = np.sqrt(np.abs(products.diagonal())) + 1e-150
    scales = scale[:, None] * scale
    products = products.clip(-scales, scales) / scales  # rounding can leave a correlation past 1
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


def equation_noise(problem: Problem, program: Program) -> float | None:
    """The one-step error of a program of one line, by which the estimator weighs its filters."""
    if not program.has_filters:
        return None
    variance = from_best_start(opened(program), problem.sample).squares / problem.sample_count
    low, high = problem.origin.ranges[problem.data.output]
    noise = max(math.sqrt(variance), _LEAST_NOISE * (high - low))
    return float(f"{noise:.3g}") if noise < math.inf else None
