"""Polynomial NARX and NARMAX models: sets of monomials, fitted one step ahead."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import groupby

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.caching import remembering
from workbench.compiling import kernel
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import ONE, Call, Node, Signal, call, signals
from workbench.papers.methods.generations import candidate
from workbench.papers.methods.sums import (
    Sums,
    pseudo_inverse_flops,
    pseudo_inverse_weights,
    weighted_terms,
)
from workbench.search.population import Candidate, Traits

Monomial = tuple[Signal, ...]
"""The factors of a product, in sorted order. The empty product is the constant term."""

_POWERS = {"square": 2, "cube": 3}
_PASSES, _SETTLED = 30, 1e-6  # of extended least squares; the relative change that ends it
_UNSTABLE = 2.0  # residuals that grow this much in a pass come of an unstable noise model


def regressors(problem: Problem, lags: int) -> list[Signal]:
    """The output and each input from 1 to `lags` samples back, or a steady state's inputs."""
    data = problem.data
    if not data.dynamic:
        return [Signal(name) for name in data.inputs]
    reach = range(1, min(lags, problem.max_lag) + 1)
    return [Signal(name, lag) for name in (data.output, *data.inputs) for lag in reach]


def expanded(tree: Node, most: int) -> set[Monomial] | None:
    """The distinct monomials of `tree` when multiplied out, or None if there are over `most`.

    Any other function, from a user's equation, stands for the sum of the signals that it reads.
    """
    if not isinstance(tree, Call):
        return {(tree,) if isinstance(tree, Signal) else ()}
    name, args = tree
    if name in _POWERS:
        name, args = "mul", args * _POWERS[name]
    elif name not in ("add", "sub", "neg", "mul"):
        name, args = "add", tuple(signals(tree)) or (ONE,)
    found: set[Monomial] = {()} if name == "mul" else set()
    for arg in args:
        part = expanded(arg, most)
        if part is None:
            return None
        found = (
            {tuple(sorted(a + b)) for a in found for b in part} if name == "mul" else found | part
        )
        if len(found) > most:
            return None
    return found


@lru_cache(4096)
def product(monomial: Monomial) -> Node:
    """The tree of `monomial`, with squares and cubes for repeated factors."""
    factors: list[Node] = []
    for signal, copies in groupby(monomial):
        cubes, rest = divmod(len(list(copies)), 3)
        factors += [call("cube", signal)] * cubes
        factors += [signal if rest == 1 else call("square", signal)] * (rest > 0)
    return reduce(lambda a, b: call("mul", a, b), factors) if factors else ONE


def in_order(monomials: Iterable[Monomial]) -> tuple[Monomial, ...]:
    """The distinct `monomials`, from the lowest degree to the highest."""
    return tuple(sorted(set(monomials), key=lambda monomial: (len(monomial), monomial)))


class Regression:
    """Fits sets of monomials by least squares, with `noise_lags` past residuals beside them."""

    def __init__(self, problem: Problem, noise_lags: int = 0) -> None:
        if noise_lags > problem.max_lag:
            raise ValueError(
                f"noise_lags is {noise_lags}, but this search's lags end at {problem.max_lag}. "
                "Noise terms need dynamic data and a max_lag at least as large."
            )
        self.problem, self.sums = problem, Sums(problem)
        # For each scored row, where its past residuals stand; unknown ones, past the end.
        places = np.where(problem.scored, problem.scored.cumsum() - 1, problem.count)
        rows, bounds = np.flatnonzero(problem.scored)[:, None], problem.data.bounds
        starts = bounds[np.searchsorted(bounds, rows, "right") - 1]  # which are never scored
        self.past = places[np.maximum(rows - np.arange(1, noise_lags + 1), starts)]
        self.fit = remembering(self._fit, 2048)

    def _fit(self, monomials: tuple[Monomial, ...]) -> Candidate:
        problem, target = self.problem, self.sums.target
        trees, traits = [product(monomial) for monomial in monomials], {}
        columns = self.sums.columns(trees)
        weights = _least_squares(columns, target)
        flops = len(target) * sum(map(len, monomials)) + pseudo_inverse_flops(*columns.shape)
        if self.past.size and np.isfinite(weights).all():
            weights, variance, passes = self._extended(columns, weights)
            flops += passes * pseudo_inverse_flops(len(target), len(weights))
            weights, noise = np.split(weights, [len(trees)])
            traits = {f"e[k-{lag}]": weight for lag, weight in enumerate(noise.tolist(), 1)}
            traits["noise variance"] = variance
        program, places = self.sums.program(trees)
        program.values[places] = weights
        terms = weighted_terms(trees, weights.tolist())
        return replace(candidate(problem, terms, program, (), flops), traits=Traits(noise=traits))

    def _extended(self, columns: Floats, weights: Floats) -> tuple[Floats, float, int]:
        """Refit with the last pass's residuals as noise terms, until they settle.

        Returns the weights with the noise terms' last, the residuals' mean square, and the passes.
        """
        target, count = self.sums.target, len(weights)
        residuals, passes, change = target - columns @ weights, 0, np.inf
        weights = np.append(weights, np.zeros(self.past.shape[1]))
        while passes < _PASSES and change > _SETTLED * (residuals @ residuals):
            extended = np.hstack([columns, np.append(residuals, 0.0)[self.past]])
            trial, passes = _least_squares(extended, target), passes + 1
            following = _innovations(target - columns @ trial[:count], trial[count:], self.past)
            if not following @ following < _UNSTABLE * (residuals @ residuals):
                break
            change = float(np.sum((following - residuals) ** 2))
            weights, residuals = trial, following
        return weights, float(np.mean(residuals**2)), passes


@kernel
def _innovations(errors: Floats, noise_weights: Floats, past: Ints) -> Floats:
    """What the noise terms leave of `errors`, each worked out from those before it."""
    found = np.zeros(len(errors) + 1)
    for k in range(len(errors)):
        found[k] = errors[k]
        for j in range(len(noise_weights)):
            found[k] -= noise_weights[j] * found[past[k, j]]
    return found[:-1]


def _least_squares(columns: Floats, target: Floats) -> Floats:
    """Columns are brought to one size first, since powers of raw units differ by many orders."""
    sizes = np.abs(columns).max(axis=0) + 1e-300
    weights: Floats = pseudo_inverse_weights(columns / sizes, target) / sizes
    return weights
