"""The ways in which a child differs from its parent.

Most moves leave the parent's behaviour nearly as it was, so that a few Levenberg-Marquardt steps
from the parent's numbers are enough to find what the change is worth.
"""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from workbench.expression.nodes import (
    ONE,
    Call,
    Node,
    Number,
    Signal,
    call,
    map_signals,
    total,
)
from workbench.expression.simplifying import simplify_terms, split_weight
from workbench.kernels.least_squares import explained, normal_equations
from workbench.kernels.program import extended, with_values
from workbench.kernels.sensitivities import WHOLE_MODEL
from workbench.methods.multigene.anatomy import Anatomy, Site
from workbench.methods.multigene.genes import Genes, moments, scaled, shifted
from workbench.primitives import FILTERS

_PROBES = 20
_TINY = 1e-30  # a new weight: it changes nothing, but is not simplified away as zero would be


class Context(NamedTuple):
    """What a move may draw on: a `mate`'s genes, and `hints` of what the residuals still follow."""

    genes: Genes
    mate: Sequence[Node]
    hints: Sequence[Node]
    rng: Random


Terms = Sequence[Node] | None
Move = Callable[[Anatomy, Context], Terms]


def _nearby(parent: Anatomy, context: Context) -> Node:
    """A part of the parent, or one of its signals at a neighbouring lag."""
    genes, _, _, rng = context
    node = rng.choice(parent.branches).node if parent.branches else genes.signal(rng)
    if type(node) is Signal and genes.problem.max_lag:
        return genes.lagged(node.name, node.lag + rng.choice((-2, -1, -1, 0, 1, 1, 2)))
    return node


def _best_probe(parent: Anatomy, genes: Genes, probes: list[tuple[Node, int, int]]) -> int | None:
    """Which (gene, site, scales) explains most of the residual for its size."""
    programs = [genes.compiled(gene)[0] for gene, _, _ in probes]
    sites = np.array([probe[1:] for probe in probes], np.int64)
    program, records = extended(parent.program, programs), parent.problem.sample
    gram = normal_equations(program, parent.free, sites, records, parent.whitening)
    worth = explained(gram, len(parent.free)) / np.sqrt([len(each.code) + 4.0 for each in programs])
    best = int(worth.argmax())
    return best if worth[best] > 0 and math.isfinite(gram[-1, -1]) else None


def grow(parent: Anatomy, context: Context) -> Terms:
    """Add the most promising of some genes: random ones, the mate's, and the parent's own kin."""
    genes, mate, hints, rng = context
    offered = [genes.stock(rng) for _ in range(_PROBES - 7)]
    offered += [_nearby(parent, context) for _ in range(4)]
    offered += [genes.signal(rng), *hints]
    offered += [split_weight(term)[1] for term in rng.sample(mate[1:], min(2, len(mate) - 1))]
    best = _best_probe(parent, genes, [(gene, WHOLE_MODEL, 0) for gene in offered])
    return None if best is None else [*parent.terms, scaled(_TINY, offered[best])]


def graft(parent: Anatomy, context: Context) -> Terms:
    """Add a small gene inside the parent, or scale a part by one: the most promising of some."""
    genes, _, _, rng = context
    offered = []
    for site in rng.choices(parent.branches, k=_PROBES - 4) if parent.branches else ():
        kind, scales = rng.random(), "mul" in genes.primitives and rng.random() < 0.55
        if kind < 0.15 and scales:
            gene = site.node
        elif kind < 0.45:
            gene = _nearby(parent, context)
        else:
            gene = genes.signal(rng, not site.filtered) if kind < 0.75 else genes.stock(rng)
        if not (site.filtered and genes.compiled(gene)[1]):
            offered.append((gene, site.place, int(scales)))
    best = _best_probe(parent, genes, offered) if offered else None
    if best is None:
        return None
    gene, place, scaling = offered[best]
    site = parent.sites[place]
    if scaling:
        gene = genes.centred(gene, rng)
        if len(site.path) <= 1 and rng.random() < 0.6:  # the product as a term of its own
            return [*parent.terms, scaled(_TINY, call("mul", _with_sibling(site), gene))]
        return parent.with_node(site, call("mul", site.node, call("add", ONE, scaled(_TINY, gene))))
    return parent.with_node(site, call("add", site.node, scaled(_TINY, gene)))


def _with_sibling(site: Site) -> Node:
    return site.node if site.parent is None else split_weight(site.parent)[1]


def prune(parent: Anatomy, context: Context) -> Terms:
    """Set one of the numbers that matter least to zero, and let the others make up for it."""
    values, free, covariance = parent.program.values.copy(), parent.free, parent.covariance
    sites = [parent.sites[place] for place in free]
    kinds = [site.parent.name if site.parent else "" for site in sites]
    loose = [j for j, kind in enumerate(kinds) if kind in ("add", "mul", "div")]
    if not loose:
        return None
    harm = values[free] ** 2 / np.abs(covariance.diagonal())
    j = sorted(loose, key=harm.__getitem__)[min(int(context.rng.expovariate(0.5)), len(loose) - 1)]
    change = -values[free[j]] / covariance[j, j] * covariance[j]
    linear = [
        len(site.path) <= 1 and kind not in FILTERS for site, kind in zip(sites, kinds, strict=True)
    ]
    if context.rng.random() < 0.7:  # far from the fit, only the weights' response can be trusted
        held = np.flatnonzero(~np.array(linear) | (np.arange(len(free)) == j))
        wanted = np.where(held == j, -values[free[j]], 0.0)
        change = covariance[:, held] @ np.linalg.solve(covariance[np.ix_(held, held)], wanted)
    movable = np.array([kind not in FILTERS for kind in kinds])
    values[free[movable]] += change[movable]
    values[free[j]] = 0.0
    return with_values(parent.terms, values) if np.isfinite(values).all() else None


def swap(parent: Anatomy, context: Context) -> Terms:
    """Prune, then grow: another model of about the same size."""
    terms = prune(parent, context)
    if terms is None:
        return None
    pruned = Anatomy(tidy(terms), parent.problem, parent.whitening)
    return (grow if context.rng.random() < 0.65 else graft)(pruned, context)


def shift(parent: Anatomy, context: Context) -> Terms:
    """Change the lag of one signal, of one part, or of one input throughout."""
    genes, _, _, rng = context
    if not parent.branches or not genes.problem.max_lag:
        return None
    site = rng.choice(parent.branches)
    step = rng.choice((-1, 1)) * (1 + int(rng.expovariate(1.0 if rng.random() < 0.8 else 0.2)))
    name = site.node.name if type(site.node) is Signal and rng.random() < 0.3 else None

    def moved(signal: Signal) -> Node:
        return genes.lagged(signal.name, signal.lag + step * (name in (None, signal.name)))

    if name is None or name == genes.output:
        return parent.with_node(site, map_signals(site.node, moved))
    return [map_signals(term, moved) for term in parent.terms]


def _standing_in(new: Node, old: Node, genes: Genes) -> Node:
    """w*new + c with the mean and spread of `old`, and moving with it."""
    before, after = genes.column(old), genes.column(new)
    (mean, deviation), (new_mean, new_deviation) = moments(before), moments(after)
    together = np.einsum("i,i", before - mean, after - new_mean)
    weight = math.copysign(deviation / new_deviation, together)
    offset = mean - weight * new_mean
    return (
        shifted(scaled(weight, new), offset)
        if abs(offset) > 0.1 * deviation
        else scaled(weight, new)
    )


def _transformed(node: Node, context: Context, filtered: bool) -> Node:
    """`node` bent, filtered, or divided by something positive."""
    genes, _, _, rng = context
    kind = rng.random()
    if kind < 0.3 and genes.filters and not genes.feeds_back(node):
        return genes.filtered(node, rng)
    if kind > 0.85 and "div" in genes.primitives:
        divisor = genes.centred(genes.source(rng, not filtered), rng)
        new: Node = call("div", node, genes.denominator(divisor, rng.lognormvariate(-1.5, 1.5)))
    else:
        new = genes.bent(node, rng)
    return new if new is node or new.name in ("min", "max") else _standing_in(new, node, genes)  # type: ignore[union-attr]


def wrap(parent: Anatomy, context: Context) -> Terms:
    """Pass one part through a nonlinearity or a filter."""
    if not parent.branches:
        return None
    site = context.rng.choice(parent.branches)
    return parent.with_node(site, _transformed(site.node, context, site.filtered))


def bundle(parent: Anatomy, context: Context) -> Terms:
    """Pass several terms together through a nonlinearity or a filter."""
    genes, _, _, rng = context
    kind, inside, outside = rng.random(), [], [parent.terms[0]]
    for term in parent.terms[1:]:
        chosen = kind < 0.3 or (
            rng.random() < 0.5 if kind < 0.6 else genes.feeds_back(term) == (kind < 0.75)
        )
        (inside if chosen else outside).append(term)
    return [*outside, _transformed(total(inside), context, False)] if len(inside) > 1 else None


def hoist(parent: Anatomy, context: Context) -> Terms:
    """Put one of an operation's arguments in its place."""
    calls = [site for site in parent.branches if type(site.node) is Call]
    if not calls:
        return None
    site = context.rng.choice(calls)
    kept = context.rng.choice([arg for arg in site.node.args if type(arg) is not Number])  # type: ignore[union-attr]
    return parent.with_node(site, _standing_in(kept, site.node, context.genes))


def mutate(parent: Anatomy, context: Context) -> Terms:
    """Replace a part by a random gene, or by a part of the mate: low-level crossover."""
    genes, mate, _, rng = context
    if not parent.branches:
        return None
    site, kind = rng.choice(parent.branches), rng.random()
    if kind < 0.35:
        new = _nearby(Anatomy(mate, parent.problem, 0.0), context)
    elif kind < 0.7 and type(site.node) is Signal:
        new = genes.signal(rng, not site.filtered)
    else:
        new = genes.stock(rng)
    return parent.with_node(site, _standing_in(new, site.node, genes))


def blend(parent: Anatomy, context: Context) -> Terms:
    """High-level crossover: the average of both parents, less some genes of each."""
    rng, kept = context.rng, []
    for term in (*parent.terms, *context.mate):
        part = scaled(0.5, term)
        kept.append(part if rng.random() < 0.7 else Number(0.5 * context.genes.moments(term)[0]))
    return kept


def integrate(parent: Anatomy, context: Context) -> Terms:
    """Fix a weight that is nearly 1, as that of an integrator is."""
    near = [
        site
        for site in parent.sites
        if type(site.node) is Number and abs(site.node.value - 1) < 0.03
    ]
    weights = [site for site in near if site.parent and site.parent.name == "mul"]
    return parent.with_node(context.rng.choice(weights), ONE) if weights else None


def retune(parent: Anatomy, context: Context) -> Terms:
    """Only fit further."""
    return parent.terms


def tidy(terms: Sequence[Node]) -> tuple[Node, ...]:
    """`terms` simplified, with a bias first."""
    terms = simplify_terms(terms)
    return (
        (Number(terms[0].value), *terms[1:]) if type(terms[0]) is Number else (Number(0.0), *terms)
    )


MOVES: dict[Move, float] = {
    grow: 20,
    graft: 14,
    prune: 13,
    swap: 10,
    shift: 9,
    wrap: 12,
    bundle: 4,
    hoist: 4,
    mutate: 7,
    blend: 2,
    integrate: 1,
    retune: 3,
}
"""How often each move is drawn."""
