"""Random parts for state equations, whose numbers suit the run of their parent."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from workbench.arrays import Floats
from workbench.search.methods.states.fits import Fitted, Parts
from workbench.search.methods.states.shapes import HINGE, LINE, ROOT, SHAPES
from workbench.search.methods.states.structure import (
    Factor,
    Sketch,
    Source,
    Term,
    Variable,
)


class Context(NamedTuple):
    """What a move may draw on.

    `inputs` has the first lag at which each usable one may act, and `zeros` the standard score of
    each measured signal's zero. Dead times reach to `max_lag`, and new time constants to `slowest`.
    `price` is what a unit of complexity costs, as a share of the loss.
    """

    inputs: dict[int, int]
    zeros: dict[Variable, float]
    shapes: Sequence[str]
    multiplies: bool
    max_lag: int
    slowest: float
    price: float
    rng: Random


def time_constant(stride: int, context: Context) -> float:
    """A random one, from about a row to the slowest."""
    return float(stride * max(context.slowest / stride, 2.0) ** context.rng.random())


def delayed(sketch: Sketch, column: int, samples: float) -> Source:
    """An input after any dead time."""
    return Source(column, sketch.number(samples) if samples > 0 else "")


def lagging(
    sketch: Sketch,
    drive: Parts,
    tau: float,
    period: float = 0.0,
    start: float = 0.0,
) -> int:
    """A new state that follows a sum of weighted products, and rings if it has a `period`."""
    state = line = sketch.state(start)
    rate = 1 / tau
    if period:
        rate, line = math.hypot(1 / tau, 2 * math.pi / period), sketch.state()
        sketch.add(state, rate, Factor(line))
        sketch.add(line, -2 / tau, Factor(line))
    for weight, factors in [*drive, (-1.0, (Factor(state),))]:
        sketch.add(line, rate * weight, *factors)
    return state


def _variable(parent: Fitted, sketch: Sketch, context: Context) -> Variable:
    """Mostly one that is read already."""
    own, rng = parent.structure, context.rng
    if own.starts and (rng.random() < 0.6 or not context.inputs):
        return rng.choice(list(own.starts))
    sources = own.sources()
    if sources and rng.random() < (0.85 if len(sources) >= len(context.inputs) else 0.5):
        return rng.choice(sources)
    column = rng.choice(list(context.inputs))
    known = [own.value(each.delay) for each in sources if each.column == column] or [0.0]
    lag = rng.choice((0, rng.choice(known) + rng.randint(-2, 2), rng.randint(0, context.max_lag)))
    return delayed(sketch, column, min(round(lag), context.max_lag))


def _zero(parent: Fitted, plain: Factor, context: Context) -> float:
    """The value of a variable at which it is zero in the user's units, or a rate stops."""
    own, variable = parent.structure, plain.variable
    if plain.other is not None:
        return 0.0
    if isinstance(variable, Source):
        return context.zeros[Source(variable.column)]
    for line in sorted({term.line for term in own.terms}):
        if [term.linear_in for term in own.of(line) if term.factors] == [variable]:
            zero = context.zeros.get(line, 0.0) - own.bias(line)
            return zero / (own.slope(line, variable) or 1.0)
    return math.nan


def period_of(tau: float, stride: int, rng: Random) -> float:
    """A random period for a mode that decays with this time constant."""
    return 5 * stride + tau * rng.uniform(0.5, 5)


def shaped(parent: Fitted, sketch: Sketch, plain: Factor, context: Context) -> Factor:
    """A random shape of a plain factor, with its bend where that has values."""
    rng, z = context.rng, parent.values_of(plain.variable)
    if plain.other is not None:
        z = z + sketch.values[plain.ratio] * parent.values_of(plain.other)
    name = rng.choices(context.shapes, [SHAPES[each].often for each in context.shapes])[0]
    shape, low, high = SHAPES[name], float(z.min()), float(z.max())
    sign, span = 1 if shape.parity or rng.random() < 0.7 else -1, high - low + 1e-9
    one, other = (float(z[rng.randrange(len(z))]) for _ in range(2))
    zero = _zero(parent, plain, context)
    usual = zero if low - 0.5 * span < zero < high else float(z.mean())
    centre, width = rng.choice((one, usual, usual)), span * rng.lognormvariate(-1.7, 0.9)
    if name == ROOT or (name in ("monod", "fold") and rng.random() < 0.6):
        outside = span * rng.uniform(-0.2 if name == "fold" else -0.02, 0.3)
        centre, width = low - outside if sign > 0 else high + outside, 2 * width
        centre = zero if zero < low and sign > 0 and rng.random() < 0.4 else centre
    elif name == "clip":
        centre, width, sign = min(one, other) - 0.1 * span, abs(one - other) + 0.2 * span, 1
    elif name in ("exp", "sin"):
        width = span * rng.uniform(0.25, 0.7)
    elif name == HINGE:
        centre, sign = one, rng.choice((-1, 1))
    centred = sketch.number(centre, name == "exp")
    return plain._replace(
        shape=name, centre=centred, width=sketch.number(width) * shape.wide, sign=sign
    )


def paired(parent: Fitted, sketch: Sketch, term: Term, rng: Random) -> Factor:
    """A linear term's factor, now and then with another of its equation beside it."""
    own, (factor,) = parent.structure, term.factors
    others = [each for each in own.of(term.line) if each.linear_in not in (None, factor.variable)]
    if not others or rng.random() > 0.25 or not own.weight(term):
        return factor
    other = rng.choice(others)
    ratio = sketch.number(own.weight(other) / own.weight(term))
    return factor._replace(other=other.linear_in, ratio=ratio)


def feature(parent: Fitted, sketch: Sketch, context: Context) -> tuple[Factor, ...]:
    """A variable, a shape of one, a part that is in use, or a product."""
    own, rng = parent.structure, context.rng
    kind, factor = rng.random(), Factor(_variable(parent, sketch, context))
    used = [term.factors for term in own.terms if term.factors]
    if kind < 0.3 or not used:
        return (factor,)
    if kind < 0.42:
        return rng.choice(used)
    if kind < 0.68 and context.multiplies:
        first = rng.choice([each for each in used if len(each) < 3] or [(factor,)])
        first = first if rng.random() < 0.6 else (Factor(_variable(parent, sketch, context)),)
        if any(each.shape != LINE and each.variable == factor.variable for each in first):
            return (factor,)
        if rng.random() < 0.15 and context.shapes:
            factor = shaped(parent, sketch, factor, context)
        return tuple(sorted((*first, factor), key=str))
    linear = [term for term in own.terms if term.linear_in is not None]
    if linear and rng.random() < 0.6:
        factor = paired(parent, sketch, rng.choice(linear), rng)
    return (shaped(parent, sketch, factor, context) if context.shapes else factor,)


def allowed(line: int, factors: Sequence[Factor], context: Context) -> bool:
    """An output may read an input directly only if that can act at once."""
    read = (each for factor in factors for each in factor.variables)
    return line >= 0 or not any(isinstance(v, Source) and context.inputs[v.column] for v in read)


def regressed(target: Floats, values: Floats) -> tuple[float, float]:
    """The slope and the offset that bring `values` nearest to `target`."""
    centred = values - values.mean()
    slope = float(centred @ target / (centred @ centred + 1e-300))
    return slope, float(target.mean() - slope * values.mean())
