"""The ways in which the tree at a site changes. Most leave its values nearly as they were."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from workbench.model.expression.nodes import (
    ONE,
    Call,
    Node,
    Number,
    Path,
    call,
    replace,
    scaled,
    summands,
    total,
    walk,
)
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.written.laws import Variable
from workbench.search.methods.written.sites import Site

_DRAWS, _PROBES, _SLIGHT = 4, 16, 1e-4
_POWERS = {0.5: "sqrt", 2.0: "square", 3.0: "cube"}


class Context(NamedTuple):
    """`law` draws one of some variables, and `screen` chooses which of some to add to a branch.

    Without `offsets`, no constant is added to a tree.
    """

    law: Callable[[Sequence[Variable]], Node]
    screen: Callable[[Site, Path, Sequence[Node]], Node]
    offsets: bool
    grammar: Grammar
    rng: Random


def _standing_in(site: Site, old: Node, choices: Sequence[Sequence[Node]]) -> Node | None:
    """The weighted sum that comes nearest to the values of `old`, of the best of some `choices`."""
    target, best, least = site.values(old), None, math.inf
    for terms in choices:
        columns = np.array([site.values(each) for each in terms])
        scales = np.abs(columns).max(axis=1)
        if not (np.isfinite(scales).all() and scales.all() and np.isfinite(target).all()):
            continue
        weights = np.linalg.lstsq(columns.T / scales, target)[0] / scales
        if (left := float(np.std(target - weights @ columns))) < least:
            weights = np.where(weights == 0, _SLIGHT / scales, weights)
            best, least = total(map(scaled, weights.tolist(), terms)), left
    return best


def _beside(site: Site, old: Node, context: Context) -> list[Node]:
    """Now and then a constant or a line, to go with a new law."""
    rng = context.rng
    line = [rng.choice(site.within(old)).node] * (rng.random() < 0.25)
    return line + [ONE] * (context.offsets and rng.random() < 0.4)


def renew(site: Site, context: Context) -> Node | None:
    """Put one law in the place of the whole."""
    beside = _beside(site, site.tree, context)
    draws = context.rng.randint(1, _DRAWS)
    return _standing_in(
        site, site.tree, [[context.law(site.variables), *beside] for _ in range(draws)]
    )


def separate(site: Site, context: Context) -> Node | None:
    """Put a product in the place of the whole: of a law of one variable, and one of the others."""
    first, *others = context.rng.sample(site.variables, len(site.variables))
    if not others or not context.grammar.has("mul"):
        return None
    sides = [
        [each[0].node, *(context.law(each) for _ in range(_PROBES))] for each in ([first], others)
    ]
    left, right = (np.array([site.values(law) for law in side]) for side in sides)
    likeness = ((left * site.values(site.tree)) @ right.T) ** 2 / (left**2 @ right.T**2)
    i, j = np.unravel_index(np.nan_to_num(likeness, posinf=0.0).argmax(), likeness.shape)
    return _standing_in(site, site.tree, [[call("mul", sides[0][i], sides[1][j])]])


def exchange(site: Site, context: Context) -> Node | None:
    """Put a law of the same variables in the place of a term or of any other branch."""
    path, old = context.rng.choice([*site.branches()])
    beside = [ONE] * (context.offsets and context.rng.random() < 0.3)
    draws = context.rng.randint(1, _DRAWS)
    new = _standing_in(site, old, [[context.law(site.within(old)), *beside] for _ in range(draws)])
    return new and replace(site.tree, path, new)


def grow(site: Site, context: Context) -> Node | None:
    """Add the best of many laws, or a constant: mostly as a term, and else to a branch."""
    rng = context.rng
    path, old = rng.choice([*site.branches()]) if rng.random() < 0.25 else ((), site.tree)
    laws = [ONE] * context.offsets + [context.law(site.variables) for _ in range(_PROBES)]
    new = context.screen(site, path, [e for e in laws if np.isfinite(site.values(e)).all()])
    weight = _SLIGHT * (np.abs(site.values(old)).max() or _SLIGHT) / np.abs(site.values(new)).max()
    if not 0 < weight < math.inf:
        return None
    return replace(site.tree, path, call("add", old, scaled(float(weight), new)))


def scale(site: Site, context: Context) -> Node | None:
    """Multiply a term by a law, or multiply or divide it by one plus a slight one."""
    rng, terms = context.rng, summands(site.tree)
    if not context.grammar.has("mul"):
        return None
    old = terms.pop(rng.randrange(len(terms)))
    if rng.random() < 0.4:
        choices = [[call("mul", old, context.law(site.variables))] for _ in range(_DRAWS)]
        new = _standing_in(site, old, choices)
        return new and total([*terms, new])
    factor = context.law(site.variables)
    if not 0 < (largest := float(np.abs(site.values(factor)).max())) < math.inf:
        return None
    factor = call("add", ONE, scaled(0.05 / largest, factor))
    return total(
        [*terms, call(rng.choice(("mul", "div")[: 1 + context.grammar.has("div")]), old, factor)]
    )


def drop(site: Site, context: Context) -> Node | None:
    """Leave out a term, or put one of an operation's arguments in its place."""
    rng, terms = context.rng, summands(site.tree)
    if rng.random() < 0.5:
        del terms[rng.randrange(len(terms))]
        return _standing_in(site, site.tree, [terms]) if terms else Number(0.0)
    path, old = rng.choice([*site.branches()])
    kept = rng.choice(old.args) if isinstance(old, Call) else ONE
    new = kept if path and isinstance(old, Call) and old.name in ("add", "sub") else None
    new = new or _standing_in(site, old, [[ONE if isinstance(kept, Number) else kept]])
    return new and replace(site.tree, path, new)


def snap(site: Site, context: Context) -> Node | None:
    """Fix a fitted exponent at the nearest half."""
    for path, old in walk(site.tree):
        match old:
            case Call("pow", (base, Number(value, False))) if context.rng.random() < 0.7:
                exponent = max(round(2 * value), 1) / 2
                new = call("pow", base, Number(exponent, True)) if exponent != 1 else base
                new = call(_POWERS[exponent], base) if exponent in _POWERS else new
                fitted = _standing_in(site, old, [[new]])
                return fitted and replace(site.tree, path, fitted)
    return None


Move = Callable[[Site, Context], Node | None]
PART_MOVES: tuple[Move, ...] = (renew, renew, separate, exchange, grow, scale, drop, snap)
EQUATION_MOVES: tuple[Move, ...] = (exchange, grow, drop)
