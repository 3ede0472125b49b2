"""Moves that one pass of derivatives guides: growing, bending and pruning."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.fitting.constants import TUNING
from workbench.fitting.tuning import inverse_of
from workbench.model.expression.nodes import ONE, Node, Number, call, total
from workbench.search.methods.states.drafting import Draft
from workbench.search.methods.states.draws import (
    Context,
    allowed,
    feature,
    lagging,
    paired,
    period_of,
    regressed,
    shaped,
    time_constant,
)
from workbench.search.methods.states.fits import Fitted, Parts
from workbench.search.methods.states.shapes import LINE
from workbench.search.methods.states.structure import (
    Factor,
    Sketch,
    Structure,
    Term,
    Variable,
)

_DRAFTS = 2  # from each screening


_Change = Sequence[tuple[int, Parts]]  # what is added to some equations


def _tree(draft: Draft, line: int, parts: Parts, constants: Sequence[float]) -> Node:
    """Some parts as an equation would read them, through a filter if it has `constants`."""
    rows = [Number(each / draft.bench.stride, True) for each in constants if each]
    read = draft.reader(draft.middle if line >= 0 or rows else None)
    tree = total(
        call("mul", Number(weight, True), draft.trees.product(factors, read) if factors else ONE)
        for weight, factors in parts
    )
    return call("resonance" if rows[1:] else "lowpass", tree, *rows) if rows else tree


def _effects(
    host: Fitted, changes: Sequence[_Change], filters: Sequence[Sequence[float]]
) -> tuple[Floats, Floats] | None:
    """What each change does to the errors, beyond what the free numbers can do.

    For an amount a of it, the loss falls by 2a times the first result, less a² times the second.
    """
    owners = [place for place, change in enumerate(changes) for _ in change]
    probes = [
        (line, _tree(host.draft, line, parts, constants))
        for change, constants in zip(changes, filters, strict=True)
        for line, parts in change
    ]
    if not probes or (gram := host.gram(probes)) is None:
        return None
    count, gram = len(host.free[0]), np.tril(gram) + np.tril(gram, -1).T
    shared, whole = gram[count:, :count], gram[count:, count:]
    rest = whole - shared @ inverse_of(gram[:count, :count]) @ shared.T
    sums = np.equal.outer(np.arange(len(changes)), owners) * float(host.bench.stride)
    sizes, before = (np.einsum("ij,ij->i", sums @ each[:-1, :-1], sums) for each in (rest, whole))
    return sums @ rest[:-1, -1] * (sizes > 1e-9 * before), np.abs(sizes)


class _Probe(NamedTuple):
    """Some `factors` for an equation, perhaps through a new lag or a ringing pair of states."""

    line: int
    factors: tuple[Factor, ...]
    tau: float = 0.0
    period: float = 0.0


def _screened(host: Fitted, probes: list[_Probe], price: float) -> list[_Probe]:
    """The few that explain most of the residual, for what they cost."""
    changes = [[(probe.line, [(1.0, probe.factors)])] for probe in probes]
    if (found := _effects(host, changes, [probe[2:] for probe in probes])) is None:
        return []
    known, worth = host.structure.factors(), {}
    for probe, pull, size in zip(probes, *found, strict=True):
        new = [each for each in probe.factors if each not in known and each.shape != LINE]
        cost = 1.0 + sum(1 + bool(each.width) + bool(each.ratio) for each in new)
        cost += 2 * bool(probe.tau) + 3 * bool(probe.period) + 0.7 * len(probe.factors[1:])
        if 2 > (share := pull**2 / (size + 1e-300) / host.loss) > 0.4 * price * cost:
            worth[probe] = share / cost**0.5
    return sorted(worth, key=worth.__getitem__, reverse=True)[:_DRAFTS]


def grow(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Add the term that helps most of many, in any equation, and perhaps through new states."""
    own, scratch, rng = parent.structure, Sketch(parent.structure), context.rng
    outputs, stride = range(len(parent.bench.spreads)), parent.bench.stride
    lines, probes = [*own.starts, *own.starts, *(~j for j in outputs)], []
    for _ in range(TUNING.probes):
        probe, kind = _Probe(rng.choice(lines), feature(parent, scratch, context)), rng.random()
        if kind < 0.2:
            tau = time_constant(stride, context)
            probe = probe._replace(tau=tau, period=period_of(tau, stride, rng) * (kind < 0.05))
        if probe.tau or allowed(probe.line, probe.factors, context):
            probes.append(probe)
    host = parent.widened(scratch)
    for line, factors, tau, period in _screened(host, probes, context.price):
        sketch = Sketch(host.structure)
        if tau:
            start = float(host.column(factors).mean())
            factors = (Factor(lagging(sketch, [(1.0, factors)], tau, period, start)),)
        sketch.add(line, 1e-6, *factors)
        yield sketch.done()


def bend(parent: Fitted, context: Context) -> Iterator[Structure]:
    """One shape of a variable takes the place of all that it does alone, in some equations.

    That is in one equation or, as in a balance, in all the rates. Many shapes are screened.
    """
    own, scratch, rng = parent.structure, Sketch(parent.structure), context.rng
    if not (alone := [term for term in own.terms if _subject(term) is not None]):
        return
    first = rng.choices(alone, [1 + (term.line < 0) for term in alone])[0]
    plain = first.factors[0]
    plain = Factor(plain.variable, other=plain.other, ratio=plain.ratio)
    plain = paired(parent, scratch, first, rng) if first.linear_in is not None else plain
    lines = {first.line, *list(own.starts) * (rng.random() < 0.7)}
    old = [t for t in alone if t.line in lines and _subject(t) == _subject(first)]
    if rng.random() < 0.25 and first.linear_in is None:
        old = [term for term in old if term.linear_in is None]
    shapes = [
        shaped(parent, scratch, plain, context) for _ in range(TUNING.shapes * bool(context.shapes))
    ]
    for shape in shapes[::2] if (bent := first.factors[0]).centre and bent.shape != "exp" else ():
        scratch.values[shape.centre] = own.values[bent.centre]  # it may bend in the right place
    shapes += [Factor(plain.variable)] * any(term.linear_in is None for term in old)
    host = parent.widened(scratch)
    # For each equation, what goes from it: with the other variable's share, if that is new.
    going: dict[int, list[tuple[float, tuple[Factor, ...]]]] = {}
    for term in old:
        going.setdefault(term.line, []).append((own.weight(term), term.factors))
        if plain.other is not None and None not in (first.linear_in, term.linear_in):
            share = own.weight(term) * scratch.values[plain.ratio]
            going[term.line].append((share, (Factor(plain.other),)))
    targets = {line: host.total(parts) for line, parts in going.items()}
    changes = []
    for shape in shapes:
        change, column = [], host.column([shape])
        for line, parts in going.items():
            slope, offset = regressed(targets[line], column)
            change.append((line, [(slope, (shape,)), (offset, ()), *((-w, f) for w, f in parts)]))
        changes.append(change)
    if (found := _effects(host, changes, [()] * len(changes))) is None:
        return
    pulls, sizes = found
    amounts = np.clip(pulls / (sizes + 1e-300), 0.3, 2.0)
    widths = np.array([bool(each.width) + 2 * bool(each.centre) for each in shapes])
    worth = amounts * (2 * pulls - amounts * sizes) / parent.loss - context.price * widths
    for best in np.argsort(-np.nan_to_num(worth, nan=-np.inf))[:_DRAFTS]:
        sketch = Sketch(host.structure)
        for line, parts in changes[best]:
            for weight, factors in parts:
                sketch.add(line, weight, *factors)
        sketch.terms = [
            t for t in sketch.terms if not t.factors or abs(sketch.values[t.weight]) > 1e-12
        ]
        yield sketch.done()


def _subject(term: Term) -> tuple[Variable, ...] | None:
    """What a term is a function of, if all its factors read the same."""
    read = {factor.variables for factor in term.factors}
    return read.pop() if len(read) == 1 else None


def prune(parent: Fitted, context: Context, boldly: bool = True) -> Iterator[Structure]:
    """Drop terms that matter little, and let the other weights make up for them."""
    rng, allowance = context.rng, context.price
    own, (names, _) = parent.structure, parent.free
    places = {name: place for place, name in enumerate(names)}
    loose = [term for term in own.terms if term.factors and term.weight in places]
    if not loose or (gram := parent.curvature) is None:
        return
    covariance, values = inverse_of(gram[:-1, :-1]), np.array([own.values[n] for n in names])
    sketch, first = Sketch(own), True
    while loose:
        harms = values**2 / (np.abs(covariance.diagonal()) + 1e-300) / parent.loss
        loose.sort(key=lambda term: harms[places[term.weight]])
        term = loose.pop(min(int(rng.expovariate(0.8)), len(loose) - 1) * first * boldly)
        if harms[j := places[term.weight]] > allowance * ((8 if boldly else 1.5) if first else 0.5):
            break
        column, first = covariance[j] / covariance[j, j], False
        values, covariance = (
            values - values[j] * column,
            covariance - np.outer(covariance[j], column),
        )
        sketch.remove(term)
    if not first:
        weights = {term.weight for term in own.terms}
        sketch.values |= {n: v for n, v in zip(names, values.tolist(), strict=True) if n in weights}
        yield sketch.done()
