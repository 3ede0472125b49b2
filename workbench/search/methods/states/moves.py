"""The ways in which state equations differ from their parent.

Most moves leave the parent's behaviour nearly as it was, so that a few steps of fitting show what
the change is worth.
"""

from collections.abc import Callable, Iterator

import numpy as np

from workbench.search.methods.states.draws import (
    Context,
    allowed,
    delayed,
    lagging,
    regressed,
    shaped,
    time_constant,
)
from workbench.search.methods.states.fits import Fitted
from workbench.search.methods.states.screening import bend, grow, prune
from workbench.search.methods.states.shapes import LINE
from workbench.search.methods.states.structure import (
    Factor,
    Limit,
    Sketch,
    Structure,
)

Move = Callable[[Fitted, Context], Iterator[Structure]]


def exchange(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Put another shape, or none, in the place of one."""
    own, sketch, rng = parent.structure, Sketch(parent.structure), context.rng
    if bent := [factor for factor in own.factors() if factor.shape != LINE]:
        old = rng.choice(bent)
        new = Factor(old.variable, other=old.other, ratio=old.ratio)
        new = Factor(rng.choice(old.variables)) if rng.random() < 0.3 else new
        new = shaped(parent, sketch, new, context) if rng.random() < 0.75 else new
        if new.shape == LINE:
            new = Factor(new.variable)
        host = parent.widened(sketch)
        slope, offset = regressed(host.column([old]), host.column([new]))
        for term in own.terms:
            if old in term.factors:
                rest, weight = [each for each in term.factors if each != old], sketch.remove(term)
                sketch.add(term.line, weight * slope, *sorted([*rest, new], key=str))
                sketch.add(term.line, weight * offset, *rest)
        yield sketch.done()


def drop(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Put a term's mean in its place, or lift a limit."""
    own, sketch = parent.structure, Sketch(parent.structure)
    terms = [term for term in own.terms if term.factors]
    place = context.rng.randrange(len(terms) + len(own.limits) or 1)
    if place < len(terms):
        term = terms[place]
        sketch.add(term.line, sketch.remove(term) * parent.column(term.factors).mean())
    else:
        sketch.limits = [each for i, each in enumerate(own.limits) if i != place - len(terms)]
    yield sketch.done()


def lag(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Put a new state in the way of what drives an equation, or of all of it, as inertia does."""
    own, sketch, rng = parent.structure, Sketch(parent.structure), context.rng
    term, kind = rng.choice(own.terms), rng.random()
    terms = [each for each in own.of(term.line) if kind < 0.35 or not each.reads(term.line)]
    terms = [term] if kind > 0.7 else terms
    drive = [(own.weight(each), each.factors) for each in terms]
    values = parent.total(drive)
    if not (spread := float(np.std(values))) > 1e-9:
        return
    for each in terms:
        sketch.remove(each)
    stride = parent.bench.stride
    tau = stride * 1.1 + rng.random() ** 2 * 0.3 * time_constant(stride, context)
    drive = [(weight / spread, factors) for weight, factors in drive]
    state = lagging(sketch, drive, tau, 0.0, float(values[0]) / spread)
    sketch.add(term.line, spread, Factor(state))
    sketch.add(term.line, 0.0)
    for source in own.sources():
        if source.delay and all(each in terms for each in own.terms if each.reads(source)):
            sketch.values[source.delay] = max(round(own.values[source.delay] - tau), 0.0)
    yield sketch.done()


def settle(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Remove a state: take it to be always at rest, or to be the variable that is most like it."""
    own, sketch, rng = parent.structure, Sketch(parent.structure), context.rng
    if not own.starts:
        return
    state = rng.choice(list(own.starts))
    drive = [(own.weight(t), t.factors) for t in own.of(state) if not t.reads(state)]
    if (decay := -own.slope(state, state)) > 0 and rng.random() < 0.6:
        drive = [(weight / decay, factors) for weight, factors in drive]
    elif others := [each for each in own.variables() if each != state]:
        target = parent.values_of(state)
        likeness = [abs(np.corrcoef(target, parent.values_of(each))[0, 1]) for each in others]
        like = others[int(np.nan_to_num(likeness).argmax())]
        slope, offset = regressed(target, parent.values_of(like))
        drive = [(slope, (Factor(like),)), (offset, ())]
    else:
        return
    for term in own.terms:
        if term.line != state and term.reads(state):
            weight = sketch.remove(term)
            for share, factors in drive if term.linear_in == state else ():
                sketch.add(term.line, weight * share, *factors)
    yield sketch.done()


def shift(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Give an input another dead time, or none, or that of another way in which it is read."""
    own, rng = parent.structure, context.rng
    if sources := own.sources():
        old, sketch, kind = rng.choice(sources), Sketch(own), rng.random()
        now, stride = own.value(old.delay), parent.bench.stride
        samples = abs(now + stride * rng.choice((-1, 1)) * (0.3 + rng.expovariate(0.7)))
        if kind < 0.3 and now:
            samples = 0.0
        elif kind > 0.9:
            samples = rng.uniform(0, context.max_lag)
        new = delayed(sketch, old.column, min(samples, context.max_lag - 1.0))._replace(
            play=old.play
        )
        twins = [each for each in sources if each.column == old.column and each != old]
        sketch.rewire(old, rng.choice(twins) if twins and rng.random() < 0.6 else new)
        yield sketch.done()


def limit(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Let a state saturate, or give an input play, or take its play away."""
    own, sketch, rng = parent.structure, Sketch(parent.structure), context.rng
    if "clip" not in context.shapes:
        return
    if rng.random() < 0.3 and (sources := own.sources()):
        old = rng.choice(sources)
        sketch.rewire(
            old, old._replace(play="" if old.play else sketch.number(rng.uniform(0.02, 0.5)))
        )
    elif own.starts:
        state, side = rng.choice(list(own.starts)), rng.choice((-1, 1, 1))
        level = side * np.quantile(side * parent.values_of(state), rng.uniform(0.75, 0.98))
        sketch.limits = [each for each in own.limits if each[:2] != (state, side)]
        sketch.limits.append(Limit(state, side, sketch.number(level)))
    yield sketch.done()


def rub(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Give dry friction to a state that is the speed of another: it turns where that one stops.

    So sharp a bend helps only in the right place, which a screening seldom draws.
    """
    own, sketch, rng = parent.structure, Sketch(parent.structure), context.rng
    drives = [t for t in own.terms if t.line >= 0 and t.linear_in in own.starts.keys() - {t.line}]
    if "tanh" not in context.shapes or not drives:
        return
    term = rng.choice(drives)
    (speed,) = term.factors
    state = speed.variable
    assert isinstance(state, int)
    values = parent.values_of(state)
    rate = parent.total([(own.weight(each), each.factors) for each in own.of(term.line)])
    centre = values.mean() - rate.mean() / (own.weight(term) or 1.0)
    width = float(values.std()) * rng.uniform(0.03, 0.2)
    friction = speed._replace(
        shape="tanh", centre=sketch.number(centre), width=sketch.number(width)
    )
    sketch.add(state, -rng.uniform(0.1, 0.8) * width / parent.bench.stride, friction)
    yield sketch.done()


def retune(parent: Fitted, context: Context) -> Iterator[Structure]:
    """Only fit further."""
    yield parent.structure


_MOVES: dict[Move, float] = {
    grow: 20,
    bend: 20,
    prune: 20,
    exchange: 3,
    drop: 5,
    lag: 9,
    settle: 5,
    shift: 9,
    limit: 6,
    rub: 3,
    retune: 2,
}


def _is_driven(own: Structure) -> bool:
    """Whether an input reaches every state. Any other state would only stand in for a drift."""
    reached = set(own.variables()) - own.starts.keys()
    for _ in own.starts:
        reached |= {
            t.line for t in own.terms for f in t.factors if not reached.isdisjoint(f.variables)
        }
    return own.starts.keys() <= reached


def drafts(parent: Fitted, context: Context) -> Iterator[Structure]:
    """The drafts of one random move."""
    move = context.rng.choices(list(_MOVES), list(_MOVES.values()))[0]
    for draft in move(parent, context):
        if all(allowed(term.line, term.factors, context) for term in draft.terms) and _is_driven(
            draft
        ):
            yield draft
