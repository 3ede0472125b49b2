"""The ways in which a child differs from its parent.

Most moves leave the parent's behaviour nearly as it was, so that a few Levenberg-Marquardt steps
from the parent's numbers are enough to find what the change is worth.
"""

import math
from collections.abc import Callable, Iterator
from itertools import accumulate, islice

import numpy as np

from workbench.model.expression.nodes import (
    ONE,
    Call,
    Node,
    Number,
    Signal,
    call,
    map_signals,
    scaled,
    total,
)
from workbench.model.primitives import FILTERS
from workbench.search.methods.multigene.anatomy import Anatomy, Draft, tidy
from workbench.search.methods.multigene.genes import Genes, shifted
from workbench.search.methods.multigene.regression import regress
from workbench.search.methods.multigene.screening import Context, graft, grow, prune

Move = Callable[[Anatomy, Context], Iterator[Draft]]


def swap(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Prune, then grow: another model of about the same size."""
    for draft in islice(prune(parent, context), 1):
        pruned = Anatomy(draft.settled(draft.program.values), parent.problem, parent.whitening)
        yield from (grow if context.rng.random() < 0.65 else graft)(pruned, context)


def shift(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Change the lag of one signal, of one part, or of one input throughout; both ways."""
    genes, rng = context.genes, context.rng
    if not parent.branches or not genes.problem.max_lag:
        return
    site = rng.choice(parent.branches)
    far = 1 + int(rng.expovariate(2.0 if rng.random() < 0.8 else 0.2))
    throughout = (
        type(site.node) is Signal and rng.random() < 0.25 and not genes.feeds_back(site.node)
    )
    for step in (-far, far):

        def moved(signal: Signal, step: int = step) -> Node:
            chosen = not throughout or signal.name == site.node[0]
            return genes.lagged(signal.name, signal.lag + step * chosen)

        node = map_signals(site.node, moved)
        if node != site.node and throughout:
            yield parent.with_terms([map_signals(term, moved) for term in parent.terms])
        elif node != site.node:
            yield parent.with_node(site, node)


def _standing_in(new: Node, old: Node, genes: Genes) -> Node:
    """w*new + c with the mean and spread of `old`, and moving with it."""
    before, after = genes.column(old), genes.column(new)
    (mean, deviation), (new_mean, new_deviation) = genes.moments(old), genes.moments(new)
    together = np.einsum("i,i", before - mean, after)
    weight = math.copysign(deviation / new_deviation, together)
    offset, new = mean - weight * new_mean, scaled(weight, new)
    return shifted(new, offset) if abs(offset) > 0.1 * deviation else new


def _transformed(node: Node, context: Context, filtered: bool) -> Node:
    """`node` bent, filtered, or divided by something positive."""
    genes, rng = context.genes, context.rng
    kind = rng.random()
    if kind < 0.3 and genes.filters and not genes.feeds_back(node):
        return genes.filtered(node, rng)
    if kind > 0.85 and "div" in genes.primitives:
        divisor = genes.centred(genes.source(rng, not filtered), rng)
        new: Node = call("div", node, genes.denominator(divisor, rng.lognormvariate(-1.5, 1.5)))
    else:
        new = genes.bent(node, rng)
    return new if new is node or new[0] in ("min", "max") else _standing_in(new, node, genes)


def wrap(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Pass one part through a nonlinearity or a filter."""
    if parent.branches:
        site = context.rng.choice(parent.branches)
        yield parent.with_node(site, _transformed(site.node, context, site.filtered))


def bundle(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Pass several terms together through a nonlinearity or a filter."""
    kind = context.rng.random()
    inside: list[Node] = []
    outside = [parent.terms[0]]
    for term in parent.terms[1:]:
        if kind < 0.6:
            chosen = kind < 0.3 or context.rng.random() < 0.5
        else:
            chosen = context.genes.feeds_back(term) == (kind < 0.75)
        (inside if chosen else outside).append(term)
    if len(inside) > 1:
        yield parent.with_terms([*outside, _transformed(total(inside), context, False)])


def hoist(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Put one of an operation's arguments in its place."""
    if parent.calls:
        site, node = context.rng.choice(parent.calls)
        kept = context.rng.choice([arg for arg in node.args if type(arg) is not Number] or [node])
        yield parent.with_node(site, _standing_in(kept, node, context.genes))


def _core(node: Node) -> Node:
    """`node` without its weight and its offset."""
    while type(node) is Call and node.name in ("add", "mul", "abs"):
        rest = [arg for arg in node.args if type(arg) is not Number]
        if len(rest) != 1:
            break
        node = rest[0]
    return node


def exchange(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Put another nonlinearity or filter in the place of one."""
    genes, rng = context.genes, context.rng
    if calls := [pair for pair in parent.calls if pair[1].name not in ("add", "mul", "div")]:
        site, node = rng.choice(calls)
        inner, last = node.args[0], node.args[-1]
        if node.name not in FILTERS:
            new = _standing_in(genes.bent(_core(inner), rng), node, genes)
        elif node.name == "lowpass" and "resonance" in genes.filters and type(last) is Number:
            tau, period = last.value * rng.uniform(0.5, 2), 2.5 + last.value * rng.uniform(4, 12)
            new = call("resonance", inner, Number(tau), Number(period))
        else:
            new = genes.filtered(inner, rng)
        yield parent.with_node(site, new)


def soften(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Trade dead time for a filter's lag."""
    genes, rng = context.genes, context.rng
    sites = [site for site in parent.branches if not genes.feeds_back(site.node)]
    if sites and "lowpass" in genes.filters:
        site, samples = rng.choice(sites), 1 + int(rng.expovariate(0.4))
        earlier = map_signals(site.node, lambda s: genes.lagged(s.name, s.lag - samples))
        yield parent.with_node(site, call("lowpass", earlier, Number(samples + 0.4)))


def mutate(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Replace a part by a random gene, or by a part of the mate: low-level crossover."""
    if parent.branches:
        site, kind = context.rng.choice(parent.branches), context.rng.random()
        if kind < 0.35:
            new, _ = context.kin(context.mate)
        elif kind < 0.7 and type(site.node) is Signal:
            new, _ = context.signal(not site.filtered)
        else:
            new, _ = context.stock()
        if new != site.node and not (
            (site.filtered or not context.genes.feedback) and context.genes.feeds_back(new)
        ):
            yield parent.with_node(site, _standing_in(new, site.node, context.genes))


def blend(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """High-level crossover: the average of both parents, less some genes of each."""
    bias, kept = 0.0, []
    for term in (*parent.terms, *context.mate.terms):
        if (
            type(term) is not Number
            and context.rng.random() < 0.6
            and (context.genes.feedback or not context.genes.feeds_back(term))
        ):
            kept.append(scaled(0.5, term))
        else:
            bias += 0.5 * float(context.genes.column(term).mean())
    yield parent.with_terms(tidy([Number(bias), *kept]))


def integrate(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Fix a weight that is nearly 1, as that of an integrator is."""
    for site in parent.sites:
        if type(site.node) is Number and site.parent == "mul" and abs(site.node.value - 1) < 0.03:
            yield parent.with_node(site, ONE)._replace(size=parent.size - 2)


def pin(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Fix a weight at another value, or add an input with a fixed weight."""
    genes, rng = context.genes, context.rng
    weights = [s for s in parent.sites if s.path == (0,) and type(s.node) is Number]
    if weights and rng.random() < 0.7:
        site = rng.choice(weights)
        factor = rng.choice((-1, 1, 1)) * rng.lognormvariate(0.0, 0.6)
        yield parent.with_node(site, Number(factor * parent.program.values.item(site.place), True))
    else:
        signal = genes.signal(rng, feedback=False)
        weight = rng.gauss() * genes.problem.variance**0.5 / genes.moments(signal)[1] / 3
        yield parent.with_term(call("mul", Number(weight, fixed=True), signal))


def retune(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Only fit further."""
    yield Draft(parent.terms, parent.program, parent.free, (), parent.size)


_MOVES: dict[Move, float] = {
    grow: 14,
    graft: 11,
    prune: 10,
    swap: 5,
    shift: 9,
    wrap: 20,
    bundle: 5,
    hoist: 7,
    mutate: 5,
    exchange: 7,
    soften: 5,
    blend: 1,
    integrate: 2,
    retune: 4,
    regress: 1.5,
}
_CHOICES, _WEIGHTS = list(_MOVES), list(accumulate(_MOVES.values()))


def drafts(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """The drafts of one random move."""
    if context.contrary and context.rng.random() < 0.25:
        return pin(parent, context)
    return context.rng.choices(_CHOICES, cum_weights=_WEIGHTS)[0](parent, context)
