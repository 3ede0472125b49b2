"""A move that starts afresh: a sparse polynomial or ratio, in some of a model's signals."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np

from workbench.arrays import Floats
from workbench.model.expression.nodes import ONE, Node, Number, Signal, call, scaled, total
from workbench.search.methods.multigene.anatomy import Anatomy, Draft, tidy
from workbench.search.methods.multigene.screening import Context

_MOST_SIGNALS, _MOST_TERMS, _MOST_ROWS = 5, 16, 1000


def eliminated(columns: Floats, target: Floats) -> dict[int, float]:
    """The weights of the first column and of those that backward elimination keeps."""
    norms = np.sqrt(np.einsum("ij,ij->i", columns, columns)) + 1e-150
    columns = columns / norms[:, None]
    inverse = np.linalg.inv(np.einsum("ik,jk->ij", columns, columns) + 1e-13 * np.eye(len(columns)))
    weights = inverse @ np.einsum("ij,j", columns, target)
    loss = np.sum((target - np.einsum("i,ij", weights, columns)) ** 2) + 1e-9 * target.var()
    kept, limit = list(range(1, len(columns))), 2 * math.log(len(target)) / len(target)
    while kept:
        harm = weights[kept] ** 2 / np.abs(inverse.diagonal()[kept])
        if harm.min() > limit * loss and len(kept) <= _MOST_TERMS:
            break
        j, loss = kept.pop(int(harm.argmin())), loss + harm.min()
        weights = weights - weights[j] / inverse[j, j] * inverse[j]
        inverse = inverse - inverse[j, :, None] * (inverse[j] / inverse[j, j])
    return {j: float(weights[j] / norms[j]) for j in (0, *kept)}


def _factors(parent: Anatomy, context: Context) -> list[Node]:
    """The latest outputs, and inputs that the parent reads."""
    genes, rng = context.genes, context.rng
    poles = rng.choice((1, 2, 2, 3)) * genes.problem.data.dynamic
    read = [site.node for site in parent.branches if type(site.node) is Signal]
    inputs = [signal for signal in read if signal.name != genes.output] or [genes.signal(rng)]
    chosen = [genes.lagged(genes.output, lag + 1) for lag in range(poles)]
    chosen += rng.choices([*inputs, genes.signal(rng, False)], k=_MOST_SIGNALS - poles)
    factors: list[Node] = []
    for signal in dict.fromkeys(chosen):
        mean, deviation = genes.moments(signal)
        far = abs(mean) > 4 * deviation
        factors.append(call("add", signal, Number(-mean, fixed=True)) if far else signal)
    return factors


def regress(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Fit y·(1 + Σ d·x²) = a cubic in the signals x, one step ahead, with or without the d."""
    genes, problem = context.genes, parent.problem
    if not genes.feedback or "mul" not in genes.primitives:
        return
    factors = _factors(parent, context)
    rows = np.flatnonzero(~np.isnan(problem.sample.measured[0]))[problem.warmup :][:_MOST_ROWS]
    values = np.array([problem.column(factor)[rows] for factor in factors])
    target = problem.sample.measured[0, rows]
    indices = range(len(factors))
    powers = [list(p) for n in range(4) for p in combinations_with_replacement(indices, n)]
    if len(rows) < 2 * len(powers):
        return
    columns = [values[power].prod(axis=0) for power in powers]
    if "div" in genes.primitives and context.rng.random() < 0.5:
        columns += list(-target * values**2)
    above: list[Node] = []
    below: list[Node] = [ONE]
    for j, weight in eliminated(np.array(columns), target).items():
        if j < len(powers):
            parts: list[Node] = [Number(weight), *(factors[i] for i in powers[j])]
            above.append(reduce(lambda a, b: call("mul", a, b), parts))
        elif weight > 0:
            below.append(scaled(weight, call("square", factors[j - len(powers)])))
        else:
            return
    yield parent.with_terms(tidy([call("div", total(above), total(below))] if below[1:] else above))
