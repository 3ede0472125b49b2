"""Spares numbers: those that are exactly 0, 1 or alike, and those that the data allow to be."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from workbench.fitting.tuning import inverse_of
from workbench.search.methods.states.fits import Fitted
from workbench.search.methods.states.shapes import BOUNDS, ROOT
from workbench.search.methods.states.structure import (
    Factor,
    Limit,
    Sketch,
    Source,
    Structure,
    Term,
    Variable,
)
from workbench.search.methods.states.units import rate_of

_EXACT = 1e-9
_SURE = 0.03  # a guess counts only if the data could have refuted it by this share of its size


class Guess(NamedTuple):
    """That the number `name` is `value`, or `value` times `other`. It is of about this `size`."""

    name: str
    value: float
    size: float
    other: str = ""

    def miss(self, values: Mapping[str, float]) -> float:
        """How far off it is."""
        return values[self.name] - self.value * (values[self.other] if self.other else 1.0)


def _follows(own: Structure, a: Term, b: Term) -> bool:
    """Whether one term is what a state, or its position, falls back by, and the other drives it."""
    read, position = (a.linear_in, b.linear_in), rate_of(own, a.line)
    falls = a.line in read if position is None else position in read and a.line not in read
    return a.line == b.line and falls


def _balances(a: Term, b: Term) -> bool:
    """Whether the terms may be one flow, out of one state and into another."""
    return a.factors == b.factors and a.linear_in is None and min(a.line, b.line) >= 0


def _guesses(own: Structure, swings: Mapping[str, float]) -> Iterator[Guess]:
    """`swings` has how far each centre's variable moves, and each weight's term."""
    values = own.values
    for term in own.terms:
        largest = max(swings.get(each.weight, 0.0) for each in own.of(term.line))
        yield Guess(term.weight, 0.0, math.inf if term.factors else 3 * largest)
        if term.factors:
            yield Guess(
                term.weight, math.copysign(1, values[term.weight]), 1.0 if term.line < 0 else 0.0
            )
    for a, b in combinations((term for term in own.terms if term.factors), 2):
        opposed = a.weight != b.weight and values[a.weight] * values[b.weight] < 0
        if opposed and (_follows(own, a, b) or _balances(a, b)):
            yield Guess(a.weight, -1.0, abs(values[a.weight]), b.weight)
    for factor in own.factors():
        if factor.centre and factor.centre not in own.pinned and factor.shape != BOUNDS:
            yield Guess(factor.centre, 0.0, 30 * swings.get(factor.centre, 0.0))
        if factor.ratio:
            yield Guess(factor.ratio, math.copysign(1, values[factor.ratio]), 3.0)
    for limit in own.limits:
        yield Guess(limit.level, 0.0, 3 * swings.get(limit.level, 0.0))
    for source in own.sources():
        yield from (Guess(name, 0.0, math.inf) for name in (source.delay, source.play) if name)


def _granted(own: Structure, guesses: list[Guess], values: Mapping[str, float]) -> Structure:
    """The structure with these `values`, in which the guesses hold by its form."""
    sketch = Sketch(own)
    sketch.values |= values
    for name, value, _, other in guesses:
        if other:
            tied = [
                t._replace(weight=other, sign=-t.sign) for t in sketch.terms if t.weight == name
            ]
            sketch.terms = [*(t for t in sketch.terms if t.weight != name), *tied]
        else:
            sketch.values[name] = value
            sketch.pinned.add(name)
    gone = {name for name in sketch.pinned if not sketch.values[name]}

    def named(name: str) -> str:
        return "" if name in gone else name

    def direct(variable: Variable) -> Variable:
        if isinstance(variable, Source):
            return Source(variable.column, named(variable.delay), named(variable.play))
        return variable

    def bare(factor: Factor) -> Factor:
        other = None if factor.other is None else direct(factor.other)
        return factor._replace(
            variable=direct(factor.variable), other=other, centre=named(factor.centre)
        )

    kept = (term for term in sketch.terms if term.weight not in gone)
    sketch.terms = [term._replace(factors=tuple(map(bare, term.factors))) for term in kept]
    return sketch.done()


def exact(own: Structure, swings: Mapping[str, float]) -> Structure:
    """`own` without the numbers that the choice of units has settled."""
    granted: list[Guess] = []
    for guess in _guesses(own, swings):
        size = (
            abs(own.values[guess.name])
            if guess.value
            else guess.size
            if guess.size < math.inf
            else 0.0
        )
        taken = {name for each in granted for name in (each.name, each.other) if name}
        if abs(guess.miss(own.values)) <= _EXACT * size and taken.isdisjoint(
            (guess.name, guess.other)
        ):
            granted.append(guess)
    return _granted(own, granted, {})


def likely(fitted: Fitted, swings: Mapping[str, float], price: float) -> Structure:
    """The structure under each guess that raises the loss by less than the share `price`.

    These are Wald tests, one at a time, after each of which the other numbers make up for it.
    """
    own, (names, _), gram = fitted.structure, fitted.free, fitted.curvature
    if gram is None or not names:
        return own
    covariance, values = inverse_of(gram[:-1, :-1]), np.array([own.values[n] for n in names])
    guesses = [g for g in _guesses(own, swings) if g.name in names and g.other in ("", *names)]
    rows = np.array([[(n == g.name) - g.value * (n == g.other) for n in names] for g in guesses])
    targets = np.array([0.0 if g.other else g.value for g in guesses])
    sizes, granted = np.array([g.size for g in guesses]), list[Guess]()
    while len(granted) < len(guesses):
        misses, spreads = rows @ values - targets, np.einsum("ij,jk,ik->i", rows, covariance, rows)
        harms = np.where(
            (spreads > 0) & (spreads <= (_SURE * sizes) ** 2), misses**2 / spreads, np.inf
        )
        if not harms[i := int(harms.argmin())] < price * fitted.loss:
            break
        shared = covariance @ rows[i]
        values = values - shared * misses[i] / spreads[i]
        covariance = covariance - np.outer(shared, shared) / spreads[i]
        granted.append(guess := guesses[i])
        sizes[
            [not {g.name, g.other}.isdisjoint({guess.name, guess.other} - {""}) for g in guesses]
        ] = 0
    return (
        _granted(own, granted, dict(zip(names, values.tolist(), strict=True))) if granted else own
    )


def floored(fitted: Fitted) -> Structure:
    """The structure in which a state that is under a root, and never below zero, stops there."""
    own, sketch = fitted.structure, Sketch(fitted.structure)
    for state, run in fitted.states.items():
        limited = any(each[:2] == (state, -1) for each in own.limits)
        if Factor(state, ROOT) in own.factors() and run.min() >= 0 and not limited:
            sketch.limits.append(Limit(state, -1, sketch.number(0.0, True)))
    return sketch.done()
